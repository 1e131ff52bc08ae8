package sqldb

import (
	"context"
	"fmt"
)

// ChunkRows is how many keys one query of a [Scan] reads: few enough that a
// waiting ALTER TABLE, and the writers queued behind it, are not held up.
const ChunkRows = 20_000

// ChunkQuery selects the chunk whose keys follow after, which is SQL, or the
// first chunk if after is empty. table and key are quoted names.
func ChunkQuery(selectList, table, key, after string) string {
	condition := "IS NOT NULL"
	if after != "" {
		condition = "> " + after
	}
	return fmt.Sprintf("SELECT %s FROM %s WHERE %[3]s %[4]s ORDER BY %[2]s.%[3]s LIMIT %[5]d", selectList, table, key, condition, ChunkRows)
}

// A Scan reads a table's keys in key order, a chunk at a time, into rows of type T.
type Scan[T any] struct {
	// Select is the select list; Table and Key are quoted names.
	Select, Table, Key string
	// Placeholder is the SQL for the query's one argument, such as "?".
	Placeholder string
	// Fields says where the values of the select list go.
	Fields func(*T) []any
	// Cursor returns a row's key as a query argument.
	Cursor func(T) any
	// Attempt, if set, runs the query of each chunk, and may run it again.
	Attempt func(ctx context.Context, query func(context.Context) error) error
}

// Run passes emit every chunk. No query is open while emit runs.
func (s Scan[T]) Run(ctx context.Context, db Querier, emit func([]T) error) error {
	after, args := "", []any(nil)
	attempt := s.Attempt
	if attempt == nil {
		attempt = func(ctx context.Context, query func(context.Context) error) error { return query(ctx) }
	}
	for {
		query := ChunkQuery(s.Select, s.Table, s.Key, after)
		var chunk []T
		err := attempt(ctx, func(ctx context.Context) (err error) {
			chunk, err = Collect(ctx, db, s.Fields, query, args...)
			return err
		})
		if err != nil {
			return fmt.Errorf("scanning the keys of %s: %w", s.Table, err)
		}
		if len(chunk) == 0 {
			return nil
		}
		after, args = s.Placeholder, []any{s.Cursor(chunk[len(chunk)-1])}
		if err := emit(chunk); err != nil || len(chunk) < ChunkRows {
			return err
		}
	}
}
