// Package sqldb holds what the SQL sources share: choosing columns, scanning
// keys, loading rows as JSON, reporting checks, running set-up plans and keeping
// track of subscriptions.
package sqldb

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"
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
	// Unique lists the columns that a whole, unconditional index keeps unique alone.
	Unique []string
	// FoldCase is set if the database ignores the case of column names.
	FoldCase bool
}

// Key returns the table's spelling of the key column, or says why name cannot
// be the key. An empty name means the primary key.
func (s Schema) Key(name string) (string, error) {
	if name == "" {
		if len(s.Primary) == 1 {
			return s.Primary[0], nil
		}
		problem := "no primary key"
		if len(s.Primary) > 1 {
			problem = fmt.Sprintf("a composite primary key (%s)", strings.Join(s.Primary, ", "))
		}
		return "", fmt.Errorf("table %q has %s, and a key is one unique column: %s", s.Table, problem, s.advice())
	}
	column, err := s.column(name)
	if err != nil {
		return "", err
	}
	if !slices.Contains(s.keys(), column) {
		return "", fmt.Errorf("column %q of table %q is not unique by itself: %s", column, s.Table, s.advice())
	}
	return column, nil
}

// Select returns the key and the wanted columns in table order, or nil if "*"
// is among them.
func (s Schema) Select(key string, wanted []string) ([]string, error) {
	chosen := map[string]bool{key: true}
	for _, name := range wanted {
		if name == "*" {
			continue
		}
		column, err := s.column(name)
		if err != nil {
			return nil, err
		}
		chosen[column] = true
	}
	if slices.Contains(wanted, "*") {
		return nil, nil
	}
	return slices.DeleteFunc(slices.Clone(s.Columns), func(c string) bool { return !chosen[c] }), nil
}

// SelectList returns the result of [Schema.Select] as SQL, quoted with mark.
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
	return "", fmt.Errorf("table %q has no column %q: its columns are %s", s.Table, name, strings.Join(s.Columns, ", "))
}

func (s Schema) keys() []string {
	keys := slices.Clone(s.Unique)
	if len(s.Primary) == 1 {
		keys = append(keys, s.Primary[0])
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

func (s Schema) advice() string {
	if keys := s.keys(); len(keys) > 0 {
		return fmt.Sprintf("name one of its unique columns (%s) as the key, or add a unique index", strings.Join(keys, ", "))
	}
	return "add a unique index on one column and name that column as the key"
}
