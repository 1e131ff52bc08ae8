package doorlist

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
)

// A Reader is a [Source] that reads its table's rows, so that its guard needs no
// [Config.Load]. It needs only the right to read the table, followed or not.
type Reader interface {
	// Read passes each the rows that query finds, and stops at its first error. The
	// rows of one key come in primary-key order. With no keys it only checks the table
	// and the columns.
	//
	// It fails with a [*ColumnError] if a column is missing. A query of several
	// keys fails with [ErrBatchTooLarge] once its rows pass about 4 MiB.
	Read(ctx context.Context, query Query, each func(Row) error) error
}

// A Query asks a [Reader] for rows by key.
type Query struct {
	// Keys are text: integers in decimal, and composite ones as by [JoinKey]. A key
	// that the columns cannot hold finds no row.
	Keys []string

	// UUIDs are the parts that are the 16 bytes of a UUID. A column that does not
	// hold bytes is searched for its canonical text.
	UUIDs PartSet

	// Columns are read besides the key. With none, and no JSON, rows that have the
	// same key may come as one.
	Columns []string

	// Limit, if set, is the most rows to read.
	Limit int

	// JSON reads rows for [Row.JSON] instead of [Row.Scan]. The column "*" then
	// stands for all.
	JSON bool
}

// A Row is one result of a [Query]. It is valid during the call that receives it.
type Row interface {
	// Key returns the row's key as text, spelled as it is stored.
	Key() string

	// Scan copies the query's columns to dest, in order, as package database/sql does.
	Scan(dest ...any) error

	// JSON returns an object with the key and the query's columns, in the table's
	// order. The caller may keep it.
	JSON() (json.RawMessage, error)
}

// A ColumnError says that a table lacks a column that was asked for.
type ColumnError struct {
	Table, Column string
	// Columns are those that the table has.
	Columns []string
}

func (e *ColumnError) Error() string {
	return fmt.Sprintf("table %q has no column %q: its columns are %s", e.Table, e.Column, strings.Join(e.Columns, ", "))
}
