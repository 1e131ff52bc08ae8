package mysql

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/core/keytext"
	"github.com/doorlist-go/doorlist/internal/sql/sqldb"
)

func (f followed) Scan(ctx context.Context, emit func([]doorlist.ID) error) error {
	if f.unjudged() {
		return nil // no lookup will consult the filter
	}
	b, pool := f.newIDBuilder(), f.server.follows
	for i := range b.parts {
		b.parts[i].transient = true
	}
	return f.server.newScan(f.table, column.storedSQL).run(ctx, pool, b.addScanned, func() error {
		ids, err := b.finish(ctx, pool)
		if err != nil || len(ids) == 0 {
			return err
		}
		if f.lookup.Many {
			ids = slices.Compact(ids)
		}
		return emit(ids)
	})
}

// addScanned adds a key as the driver returns it.
func (b *idBuilder) addScanned(key []driver.Value) (err error) {
	for i := 0; i < len(key) && err == nil; i++ {
		switch value := key[i].(type) {
		case []byte:
			err = b.parts[i].add(borrow(value))
		case int64:
			err = b.parts[i].addInt(value)
		case uint64:
			err = b.parts[i].addInt(int64(value))
		default:
			err = errRedefined
		}
	}
	return err
}

// Keys passes emit every stored key of a table as text, a BINARY(16) one as a
// UUID. One that is not unique may come again. It needs only SELECT, and starts no feed.
func (db *DB) Keys(ctx context.Context, table, key string, emit func(key string) error) error {
	t, err := db.server.describe(ctx, db.server.admin, doorlist.Lookup{Table: table, Key: key, Many: true})
	if err != nil {
		return err
	}
	var keys []string
	parts := make([]string, len(t.key))
	add := func(key []driver.Value) error {
		for i, c := range t.key {
			parts[i] = c.spell(key[i])
		}
		keys = append(keys, keytext.Join(parts...))
		return nil
	}
	return db.server.newScan(t, column.sql).run(ctx, db.server.admin, add, func() error {
		for _, key := range slices.Compact(keys) {
			if err := emit(key); err != nil {
				return err
			}
		}
		keys = keys[:0]
		return nil
	})
}

// run passes add each key, in the driver's memory, while the server reads the next.
// After each chunk it calls flush, and holds no connection meanwhile.
func (s *scan) run(ctx context.Context, pool connSource, add func(key []driver.Value) error, flush func() error) error {
	for more := true; more; {
		conn, err := pool.Conn(ctx)
		if err == nil {
			// The rows of database/sql would double what a key costs us.
			err = conn.Raw(func(c any) (err error) {
				more, err = s.readChunk(ctx, c.(driver.QueryerContext), add)
				return err
			})
			conn.Close()
		}
		if err != nil {
			return fmt.Errorf("scanning the keys of %s: %w", s.from, err)
		}
		if err := flush(); err != nil {
			return err
		}
	}
	return nil
}

var errCannotPage = fmt.Errorf("the server cannot page through %d keys in a row: they hold control characters, "+
	"or bytes that their character set lacks; make the column binary", sqldb.ChunkRows)

func (s *scan) readChunk(ctx context.Context, conn driver.QueryerContext, add func([]driver.Value) error) (more bool, _ error) {
	rows, err := conn.QueryContext(ctx, s.query(), nil)
	if err != nil {
		return false, err
	}
	defer rows.Close()
	row, moved := make([]driver.Value, len(s.selected)), false
	key := row[:s.keyColumns]
	for n := 1; ; n++ {
		if err := rows.Next(row); errors.Is(err, io.EOF) {
			if more = n > sqldb.ChunkRows; more && !moved {
				return false, errCannotPage
			}
			return more, nil
		} else if err != nil {
			return false, err
		}
		if !slices.Contains(key, nil) && (s.passesAt == 0 || row[s.passesAt] != int64(0)) {
			if err := add(key); err != nil {
				return false, err
			}
		}
		if n == sqldb.ChunkRows || s.fussy {
			moved = s.moveTo(row) || moved
		}
	}
}
