// Package changetable is the feed that polls a table which triggers append to.
//
// [Poll] reads SQLite's, which has the columns seq, stamp, source, op and k.
// Entries are numbered by seq in commit order with no gaps, and stamp tells an
// entry from one of the same number in another history. Writers prune old entries
// but never the last, and set-up inserts a first, so it is never empty.
package changetable

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/sql/sqldb"
)

const (
	// Name is the table's name, which carries the version of its format.
	Name = "doorlist_changes_v1"
	// Keep is how many entries writers leave in the table when they prune it.
	Keep = 100_000

	pageRows = 4096
)

// An Op says what happened to a key.
type Op string

// The operations, named after the methods of [doorlist.Sink].
const (
	Written    Op = "w"
	Deleted    Op = "d"
	DropValues Op = "x"
)

// Deliver tells sink of the operation.
func (op Op) Deliver(sink doorlist.Sink, ids ...doorlist.ID) {
	switch op {
	case Written:
		sink.Written(ids...)
	case Deleted:
		sink.Deleted(ids...)
	case DropValues:
		sink.DropValues()
	default:
		sink.Lost(fmt.Errorf("the change table holds the unknown operation %q", op))
	}
}

// An Entry is a row of the change table, whose key is read into a K.
type Entry[K any] struct {
	Cursor
	// Source names the table and key column that the trigger watches.
	Source string
	Op     Op
	Key    K
}

// A Cursor is the last entry that a reader has seen.
type Cursor struct{ Seq, Stamp int64 }

var (
	// ErrGap means that changes may have been missed. The reader must start again.
	ErrGap = errors.New("changes may have gone unread")
	// ErrPruned is the gap that a reader finds when the last entry it saw is gone.
	ErrPruned = fmt.Errorf("%w: the change table was pruned, or the database was restored from a backup", ErrGap)
)

// Last returns a cursor at the end of the change table, whose quoted name is table.
func Last(ctx context.Context, db sqldb.Querier, table string) (Cursor, error) {
	var c Cursor
	err := db.QueryRowContext(ctx, "SELECT seq, stamp FROM "+table+" ORDER BY seq DESC LIMIT 1").Scan(&c.Seq, &c.Stamp)
	if errors.Is(err, sql.ErrNoRows) {
		return c, fmt.Errorf(`the change table %s was emptied: run "doorlist setup"`, table)
	} else if err != nil {
		return c, fmt.Errorf("reading the change table: %w", err)
	}
	return c, nil
}

// Poll passes deliver the entries after the cursor, a page at a time, and moves
// the cursor past each page that deliver accepts. It is the barrier: when it
// returns nil, every commit that returned before the call has been delivered.
//
// Each page starts at the cursor's own entry. Finding that with the same stamp
// proves, in the one query, that the history read so far is still the table's.
func Poll[K any](ctx context.Context, db sqldb.Querier, table string, cursor *Cursor, deliver func([]Entry[K]) error) error {
	fields := func(e *Entry[K]) []any { return []any{&e.Seq, &e.Stamp, &e.Source, &e.Op, &e.Key} }
	for {
		query := fmt.Sprintf("SELECT seq, stamp, source, op, k FROM %s WHERE seq >= %d ORDER BY seq LIMIT %d", table, cursor.Seq, pageRows)
		page, err := sqldb.Collect(ctx, db, fields, query)
		if err != nil {
			return fmt.Errorf("reading the change table: %w", err)
		}
		last := len(page) - 1
		if last < 0 || page[0].Cursor != *cursor || page[last].Seq != cursor.Seq+int64(last) {
			return ErrPruned
		}
		if last > 0 {
			if err := deliver(page[1:]); err != nil {
				return err
			}
			*cursor = page[last].Cursor
		}
		if len(page) < pageRows {
			return nil
		}
	}
}
