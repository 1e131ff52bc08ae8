package sqlite

import "github.com/doorlist-go/doorlist"

// Address implements [doorlist.Addressable].
func (s *source) Address() doorlist.Address {
	return doorlist.Address{Database: "sqlite:" + s.db.place, Lookup: doorlist.Lookup{Table: s.table, Key: s.key}, UUIDs: onlyPart(s.uuids)}
}

func onlyPart(in bool) doorlist.PartSet {
	if in {
		return 1
	}
	return 0
}

// Sibling implements [doorlist.Addressable].
func (s *source) Sibling(a doorlist.Address) doorlist.Source[string] {
	return &source{db: s.db, table: a.Table, key: a.Key, uuids: a.UUIDs.Has(0)}
}

// Server implements [doorlist.Addressable]. A reader is on the same host, and sees the same file.
func (*source) Server() string { return "" }
