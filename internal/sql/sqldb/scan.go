package sqldb

import (
	"context"
	"fmt"
	"slices"
)

// ChunkRows is how many keys one query of a [Scan] reads: few enough that a
// waiting ALTER TABLE, and the writers queued behind it, are not held up.
const ChunkRows = 20_000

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
	// Literal, if set, returns a row's key as SQL, in place of Placeholder and Cursor.
	Literal func(T) string
	// Resumable, if set, reports whether the keys that are greater than a row's
	// are just those that follow it. A chunk is cut back to end in such a row.
	Resumable func(T) bool
	// Attempt, if set, runs the query of each chunk, and may run it again.
	Attempt func(ctx context.Context, query func(context.Context) error) error
}

// Run passes emit every chunk, in one slice that it reuses. No query is open while emit runs.
func (s Scan[T]) Run(ctx context.Context, db Querier, emit func([]T) error) error {
	attempt := s.Attempt
	if attempt == nil {
		attempt = func(ctx context.Context, query func(context.Context) error) error { return query(ctx) }
	}
	var chunk []T
	condition, args := "IS NOT NULL", []any(nil)
	for {
		query := fmt.Sprintf("SELECT %s FROM %s WHERE %[3]s %[4]s ORDER BY %[2]s.%[3]s LIMIT %[5]d", s.Select, s.Table, s.Key, condition, ChunkRows)
		err := attempt(ctx, func(ctx context.Context) (err error) {
			chunk, err = appendRows(ctx, chunk[:0], db, s.Fields, query, args)
			return err
		})
		last := len(chunk) < ChunkRows
		if err == nil && !last {
			chunk, err = s.cutBack(chunk)
		}
		if err != nil {
			return fmt.Errorf("scanning the keys of %s: %w", s.Table, err)
		}
		if len(chunk) == 0 {
			return nil
		}
		if end := chunk[len(chunk)-1]; s.Literal != nil {
			condition = "> " + s.Literal(end)
		} else {
			condition, args = "> "+s.Placeholder, []any{s.Cursor(end)}
		}
		if err := emit(chunk); err != nil || last {
			return err
		}
	}
}

// cutBack leaves the rows after the last resumable one to the next chunk.
func (s Scan[T]) cutBack(chunk []T) ([]T, error) {
	for i, row := range slices.Backward(chunk) {
		if s.Resumable == nil || s.Resumable(row) {
			return chunk[:i+1], nil
		}
	}
	return nil, fmt.Errorf("the server cannot page through %d keys in a row: they hold control characters, "+
		"or bytes that their character set lacks; make the column binary", len(chunk))
}
