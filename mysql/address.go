package mysql

import "github.com/doorlist-go/doorlist"

// Address implements [doorlist.Relational].
func (s source) Address() doorlist.Address {
	return doorlist.Address{Database: "mysql:" + s.db.server.schema, Lookup: s.lookup}
}

// Sibling implements [doorlist.Relational].
func (s source) Sibling(a doorlist.Address) doorlist.Source[string] {
	return source{s.db, a.Lookup}
}

// Server implements [doorlist.Addressable].
func (s source) Server() string {
	if t := s.db.server.primary.term(); s.db.server.primary.serves(t) {
		return t.identity
	}
	return ""
}
