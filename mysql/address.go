package mysql

import "github.com/doorlist-go/doorlist"

// Address implements [doorlist.Addressable].
func (s source) Address() doorlist.Address {
	return doorlist.Address{Database: "mysql:" + s.db.server.schema, Lookup: doorlist.Lookup{Table: s.name, Key: s.key}}
}

// Sibling implements [doorlist.Addressable].
func (s source) Sibling(a doorlist.Address) doorlist.Source[string] {
	return Table[string](s.db, a.Table, a.Key)
}

// Server implements [doorlist.Addressable].
func (s source) Server() string {
	if t := s.db.server.primary.term(); s.db.server.primary.serves(t) {
		return t.identity
	}
	return ""
}
