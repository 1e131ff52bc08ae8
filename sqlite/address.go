package sqlite

import "github.com/doorlist-go/doorlist"

// Address implements [doorlist.Relational].
func (s *source) Address() doorlist.Address {
	return doorlist.Address{Database: "sqlite:" + s.db.place, Lookup: s.lookup, UUIDs: s.uuids}
}

// Sibling implements [doorlist.Relational].
func (s *source) Sibling(a doorlist.Address) doorlist.Source[string] {
	return &source{db: s.db, lookup: a.Lookup, uuids: a.UUIDs}
}

// Server is empty: another process that shares the feed is on the same host, and sees the same file.
func (*source) Server() string { return "" }
