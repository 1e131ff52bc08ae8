package sqldb

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// ChunkRows is how many keys one query of a [Scan] reads: few enough that a
// waiting ALTER TABLE, and the writers queued behind it, are not held up.
const ChunkRows = 20_000

// A Scan reads a table's keys a chunk at a time, into rows of type T.
type Scan[T any] struct {
	// Select is the select list, Table a quoted name, and Where a condition or empty.
	Select, Table, Where string
	// Order has the columns of [Schema.Paging] as SQL, with their table, so that the
	// select list hides none. Rows that hold NULL in one are left out.
	Order []string
	// NoRowValues is set if the database compares those without its index.
	NoRowValues bool
	// Fields says where the values of the select list go.
	Fields func(*T) []any
	// Cursor returns a row's values for Order: as SQL, and the arguments of that.
	// With NoRowValues the SQL is repeated.
	Cursor func(T) (values []string, args []any)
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
	conditions := []string{strings.Join(s.Order, " IS NOT NULL AND ") + " IS NOT NULL"}
	if s.Where != "" {
		conditions = append(conditions, "("+s.Where+")")
	}
	condition, args := strings.Join(conditions, " AND "), []any(nil)
	for {
		query := fmt.Sprintf("SELECT %s FROM %s WHERE %s ORDER BY %s LIMIT %d", s.Select, s.Table, condition, strings.Join(s.Order, ", "), ChunkRows)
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
		var values []string
		if values, args = s.Cursor(chunk[len(chunk)-1]); len(s.Order) == 1 {
			conditions[0] = s.after(values) // which no NULL passes
			condition = strings.Join(conditions, " AND ")
		} else {
			condition = strings.Join(conditions, " AND ") + " AND " + s.after(values)
		}
		if err := emit(chunk); err != nil || last {
			return err
		}
	}
}

// after returns the condition for the rows that follow the given one.
func (s Scan[T]) after(values []string) string {
	last := len(values) - 1
	if !s.NoRowValues && last > 0 {
		return "(" + strings.Join(s.Order, ", ") + ") > (" + strings.Join(values, ", ") + ")"
	}
	condition := s.Order[last] + " > " + values[last]
	for i := last - 1; i >= 0; i-- {
		condition = fmt.Sprintf("(%[1]s > %[2]s OR %[1]s = %[2]s AND %[3]s)", s.Order[i], values[i], condition)
	}
	return condition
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
