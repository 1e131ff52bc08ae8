// Package sqldb holds what the SQL sources share: choosing columns, scanning
// keys, reading rows, reporting checks, running set-up plans and keeping
// track of subscriptions.
package sqldb

import (
	"cmp"
	"context"
	"database/sql"
	"slices"
	"strings"

	"github.com/doorlist-go/doorlist"
)

// A Querier is a pool, a connection or a transaction.
type Querier interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
	QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row
}

// Collect runs a query and returns its rows. fields says where a row's values go.
func Collect[T any](ctx context.Context, db Querier, fields func(*T) []any, query string, args ...any) ([]T, error) {
	return appendRows(ctx, nil, db, fields, query, args)
}

func appendRows[T any](ctx context.Context, all []T, db Querier, fields func(*T) []any, query string, args []any) ([]T, error) {
	rows, err := db.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var row T
	dest := fields(&row)
	for rows.Next() {
		if err := rows.Scan(dest...); err != nil {
			return nil, err
		}
		all = append(all, row)
	}
	return all, rows.Err()
}

// One is the fields function of [Collect] for a query with one column.
func One[T any](value *T) []any { return []any{value} }

// Quote returns text between two marks, with any mark inside it doubled.
func Quote(mark, text string) string {
	return mark + strings.ReplaceAll(text, mark, mark+mark) + mark
}

// A Schema is a table's columns and keys, by name.
type Schema struct {
	Table   string
	Columns []string // in table order
	Primary []string
	Indexes []Index
	// FoldCase is set if the database ignores the case of column names.
	FoldCase bool
}

// Has returns a [doorlist.ColumnError] for the first of columns, other than "*",
// that the table lacks.
func (s Schema) Has(columns []string) error {
	for _, name := range columns {
		if _, err := s.column(name); err != nil && name != "*" {
			return err
		}
	}
	return nil
}

// spell returns columns as the table spells them, or as they are if it lacks them.
func (s Schema) spell(columns []string) []string {
	spelled := make([]string, len(columns), len(columns)+1)
	for i, name := range columns {
		column, _ := s.column(name)
		spelled[i] = cmp.Or(column, name)
	}
	return spelled
}

// inTableOrder sorts columns and drops repeats. It returns nil if "*" is among them.
func (s Schema) inTableOrder(columns []string) []string {
	if slices.Contains(columns, "*") {
		return nil
	}
	order := slices.Concat(s.Columns, columns) // one that was added since the description goes last
	slices.SortFunc(columns, func(a, b string) int { return slices.Index(order, a) - slices.Index(order, b) })
	return slices.Compact(columns)
}

// SelectList returns columns as SQL, quoted with mark, or "*" for nil.
func SelectList(mark string, columns []string) string {
	if columns == nil {
		return "*"
	}
	quoted := make([]string, len(columns))
	for i, column := range columns {
		quoted[i] = Quote(mark, column)
	}
	return strings.Join(quoted, ", ")
}

func (s Schema) column(name string) (string, error) {
	if slices.Contains(s.Columns, name) {
		return name, nil
	}
	for _, column := range s.Columns {
		if s.FoldCase && strings.EqualFold(column, name) {
			return column, nil
		}
	}
	return "", &doorlist.ColumnError{Table: s.Table, Column: name, Columns: s.Columns}
}
