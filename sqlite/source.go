package sqlite

import (
	"context"
	"fmt"
	"reflect"
	"sync/atomic"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/core/keytext"
	"github.com/doorlist-go/doorlist/internal/sql/sqldb"
)

// Table returns the source for a table, looked up by the unique column key, or
// by its primary key if key is empty.
func Table[K doorlist.Key](db *DB, name, key string) doorlist.Source[K] {
	return &source{db: db, table: name, key: key, uuids: reflect.TypeFor[K]().Kind() == reflect.Array}
}

type source struct {
	db         *DB
	table, key string
	uuids      bool // it is looked up by [16]byte
	latest     atomic.Pointer[versionedLayout]
}

func (s *source) Database() *doorlist.Database { return s.db.database }

// Describe implements [doorlist.Describer]. It needs no triggers.
func (s *source) Describe(ctx context.Context) (doorlist.Table, error) {
	t, err := s.db.describe(ctx, s.table, s.key)
	if err != nil {
		return doorlist.Table{}, fmt.Errorf("describing table %q: %w", s.table, err)
	}
	return s.db.describeForGuard(t, s.uuids), nil
}

func (db *DB) describeForGuard(t *table, uuids bool) doorlist.Table {
	described := doorlist.Table{Name: t.Table, Scope: "sqlite:" + db.place + ":" + t.source(), PausableScan: true}
	if t.comparesUUIDs(uuids) { // its IDs are not those of a guard with string keys
		described.Kind, described.Binary, described.Scope = doorlist.Text, 1, described.Scope+":uuid"
	} else {
		t.keyType.describe(&described)
	}
	return described
}

func (s *source) Follow(ctx context.Context, sink doorlist.Sink) (doorlist.Subscription, error) {
	sub := &subscription{db: s.db, uuids: s.uuids, Sink: sink}
	f := s.db.feed
	if err := f.Join(ctx, sub, func(only bool) error { return f.prepare(ctx, sub, s.table, s.key, only) }); err != nil {
		return nil, fmt.Errorf("following table %q: %w", s.table, err)
	}
	return sub, nil
}

type subscription struct {
	doorlist.Sink
	db         *DB
	uuids      bool
	table      *table
	source     string // the table's label in the change table
	definition []object
}

func (s *subscription) Table() doorlist.Table { return s.db.describeForGuard(s.table, s.uuids) }

// id returns the ID of a stored key, or false if no lookup can equal it.
func (s *subscription) id(stored any) (doorlist.ID, bool) {
	if s.table.comparesUUIDs(s.uuids) {
		id, ok := keytext.ParseUUID(spellUUID(stored))
		return doorlist.ID{Text: string(id[:])}, ok
	}
	return s.table.keyType.id(stored)
}

func (s *subscription) Scan(ctx context.Context, emit func([]doorlist.ID) error) error {
	var ids []doorlist.ID
	return s.table.scan(ctx, s.db.own, func(chunk []any) error {
		ids = ids[:0]
		for _, stored := range chunk {
			if id, ok := s.id(stored); ok {
				ids = append(ids, id)
			}
		}
		return emit(ids)
	})
}

func (s *subscription) Close() { s.db.feed.Leave(s) }

// Keys passes emit every stored key as text, in key order. It needs no triggers.
func (db *DB) Keys(ctx context.Context, table, key string, emit func(key string) error) error {
	t, err := db.describe(ctx, table, key)
	if err != nil {
		return err
	}
	return t.scan(ctx, db.own, func(chunk []any) error {
		for _, stored := range chunk {
			if err := emit(spell(stored)); err != nil {
				return err
			}
		}
		return nil
	})
}

// scan reads the keys as they are stored, which may be in several types.
func (t *table) scan(ctx context.Context, db sqldb.Querier, emit func([]any) error) error {
	return sqldb.Scan[any]{
		Select: asStored(t.key.name), Table: name(t.Table), Order: []string{name(t.Table) + "." + name(t.key.name)},
		Fields: sqldb.One[any], Cursor: func(stored any) ([]string, []any) { return []string{"?"}, []any{stored} },
	}.Run(ctx, db, emit)
}

// asStored hides a column's declared type from the driver, which would parse
// the text of a DATETIME column and give it a zone.
func asStored(column string) string { return "+" + name(column) }
