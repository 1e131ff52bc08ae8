package postgres

import (
	"context"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/sql/sqldb"
)

func (s *subscription) Scan(ctx context.Context, emit func([]doorlist.ID) error) error {
	keys := s.table.keys
	if keys.opaque != "" {
		return nil // no key has an ID
	}
	var ids []doorlist.ID
	if keys.kind == doorlist.Signed {
		return scan(ctx, s.db, s.table, "int8", "$1::int8", func(chunk []int64) error {
			ids = ids[:0]
			for _, n := range chunk {
				ids = append(ids, doorlist.ID{Int: n})
			}
			return emit(ids)
		})
	}
	return scanText(ctx, s.db, s.table, func(chunk []string) (err error) {
		ids = ids[:0]
		for _, text := range chunk {
			if ids, err = keys.appendID(ids, text); err != nil {
				return err
			}
		}
		return emit(ids)
	})
}

// Keys passes emit every stored key: an integer in decimal, bytea as its bytes.
// It needs only SELECT, and no set-up.
func (db *DB) Keys(ctx context.Context, table, key string, emit func(key string) error) error {
	t, err := db.describe(ctx, doorlist.Lookup{Table: table, Key: key, Many: true})
	if err != nil {
		return err
	}
	return scanText(ctx, db, t, func(chunk []string) error {
		for _, text := range chunk {
			key, err := t.keys.key(text)
			if err == nil {
				err = emit(key)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

func scanText(ctx context.Context, db *DB, t *table, emit func([]string) error) error {
	return scan(ctx, db, t, "text", "$1::text::"+t.keys.sql, emit)
}

// scan casts what it selects, so that a prepared statement outlives a change of
// the column's type.
func scan[T int64 | string](ctx context.Context, db *DB, t *table, as, placeholder string, emit func([]T) error) error {
	return sqldb.Scan[T]{
		Select:  quote(t.key.name) + "::" + as,
		Table:   t.root().name,
		Order:   []string{t.root().name + "." + quote(t.key.name)},
		Fields:  sqldb.One[T],
		Cursor:  func(key T) ([]string, []any) { return []string{placeholder}, []any{key} },
		Attempt: db.control.ask,
	}.Run(ctx, db.control, emit)
}
