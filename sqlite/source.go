package sqlite

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/core/keytext"
)

// Table returns the source for a table, looked up by key columns that are unique
// together, or by its primary key if there are none.
func Table[K doorlist.Key](db *DB, name string, key ...string) doorlist.Source[K] {
	return newSource[K](db, doorlist.Lookup{Table: name, Key: strings.Join(key, "+")})
}

// List returns the source for all the rows of a table that have a key, in primary-key order.
func List[K doorlist.Key](db *DB, name string, key ...string) doorlist.Source[K] {
	return newSource[K](db, doorlist.Lookup{Table: name, Key: strings.Join(key, "+"), Many: true})
}

func newSource[K doorlist.Key](db *DB, lookup doorlist.Lookup) *source {
	codec, _ := keytext.CodecOf[K]() // the guard refuses a type that is no key
	return &source{db: db, lookup: lookup, uuids: doorlist.PartSet(codec.UUIDs())}
}

type source struct {
	db     *DB
	lookup doorlist.Lookup
	uuids  doorlist.PartSet // the parts that are looked up by [16]byte
	latest atomic.Pointer[versionedLayout]
}

func (s *source) Database() *doorlist.Database { return s.db.database }

// Describe implements [doorlist.Describer]. It needs no triggers.
func (s *source) Describe(ctx context.Context) (doorlist.Table, error) {
	l, err := s.db.describe(ctx, s.lookup, s.uuids)
	if err != nil {
		return doorlist.Table{}, fmt.Errorf("describing table %q: %w", s.lookup.Table, err)
	}
	return l.forGuard(s.db.place), nil
}

func (s *source) Follow(ctx context.Context, sink doorlist.Sink) (doorlist.Subscription, error) {
	sub := &subscription{db: s.db, Sink: sink}
	f := s.db.feed
	if err := f.Join(ctx, sub, func(only bool) error { return f.prepare(ctx, sub, s, only) }); err != nil {
		return nil, fmt.Errorf("following table %q: %w", s.lookup.Table, err)
	}
	return sub, nil
}

type subscription struct {
	doorlist.Sink
	db         *DB
	lookup     *lookup
	label      string // of the table's entries in the change table
	width      int    // how many values each of those holds
	places     []int  // where the key's columns are among them
	definition []object
}

func (s *subscription) Table() doorlist.Table { return s.lookup.forGuard(s.db.place) }

func (s *subscription) Close() { s.db.feed.Leave(s) }
