package postgres

import "github.com/doorlist-go/doorlist"

// Address implements [doorlist.Relational].
func (src source) Address() doorlist.Address {
	return doorlist.Address{Database: "postgres:" + src.db.server.Load().database, Lookup: src.lookup}
}

// Sibling implements [doorlist.Relational].
func (src source) Sibling(a doorlist.Address) doorlist.Source[string] {
	return source{src.db, a.Lookup}
}

// Server implements [doorlist.Addressable].
func (src source) Server() string {
	s := src.db.server.Load()
	return s.system + " " + s.pulse
}
