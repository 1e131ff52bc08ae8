package postgres

import "github.com/doorlist-go/doorlist"

// Address implements [doorlist.Addressable].
func (src source) Address() doorlist.Address {
	return doorlist.Address{Database: "postgres:" + src.db.server.Load().database, Lookup: doorlist.Lookup{Table: src.name, Key: src.key}}
}

// Sibling implements [doorlist.Addressable].
func (src source) Sibling(a doorlist.Address) doorlist.Source[string] {
	return Table[string](src.db, a.Table, a.Key)
}

// Server implements [doorlist.Addressable].
func (src source) Server() string {
	s := src.db.server.Load()
	return s.system + " " + s.pulse
}
