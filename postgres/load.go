package postgres

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/sql/sqldb"
)

// JSONLoader returns a guard's Load for rows as JSON objects. They hold the key
// and the given columns; "*" means all.
func (db *DB) JSONLoader(ctx context.Context, table, key string, columns []string) (doorlist.LoadFunc[string, json.RawMessage], error) {
	return sqldb.JSONLoader(ctx, source{db, doorlist.Lookup{Table: table, Key: key}}, columns)
}

// Read implements [doorlist.Reader].
func (src source) Read(ctx context.Context, query doorlist.Query, each func(doorlist.Row) error) error {
	var t *table
	layout := func(ctx context.Context, fresh bool) (_ sqldb.Layout, err error) {
		// DDL can change the key's type, and a guard then describes the table again.
		if t = src.history().table.Load(); fresh || t == nil {
			if t, err = src.db.describe(ctx, src.lookup); err != nil {
				return sqldb.Layout{}, err
			}
			src.history().table.Store(t)
		}
		return t.layout(src.db), nil
	}
	seen := map[string]bool{} // even with no children, since one may be newer than the description
	return sqldb.Reader{Layout: layout, Outdated: outdated}.Read(ctx, query, func(row doorlist.Row) error {
		if !src.lookup.Many && t.repeats(seen, row.Key()) {
			return fmt.Errorf("%w: the key has several in %s, counting any tables that inherit from it: guard it as a list",
				doorlist.ErrTooManyRows, t.root().name)
		}
		return each(row)
	})
}

// repeats reports whether a stored key equals one that was seen, and adds it. With
// children it errs towards yes: a guard takes a batch that fails apart, which settles it.
func (t *table) repeats(seen map[string]bool, key string) bool {
	if t.inherited() {
		if identify := t.types.Describe(doorlist.Table{}, t.lookup).Identify; identify != nil {
			identity, err := identify(nil, key)
			if key = string(identity); err != nil {
				key = "" // all unjudged keys count as one
			}
		}
	}
	again := seen[key]
	seen[key] = true
	return again
}

// outdated reports whether a column is gone, or the key's type has changed.
func outdated(err error) bool {
	const undefinedColumn, undefinedOperator, undefinedType, cannotCast = "42703", "42883", "42704", "42846"
	return slices.Contains([]string{undefinedColumn, undefinedOperator, undefinedType, cannotCast}, sqlState(err))
}

func (t *table) layout(db *DB) sqldb.Layout {
	layout := sqldb.Layout{
		Schema: t.schema, From: t.from, Where: t.where, Format: format,
		Select: func(columns []string, _ bool) (string, sqldb.Querier) {
			return sqldb.SelectList(`"`, columns), unprepared{db.loads.DB}
		},
	}
	for _, part := range t.key {
		layout.Key = append(layout.Key, sqldb.KeyColumn{Name: part.name, Binary: part.Binary, Spell: part.spellValue})
	}
	layout.Match, layout.Order = t.matchKeys, t.listOrder()
	return layout
}

// spellValue returns the key that the driver has read.
func (p *keyPart) spellValue(value any) string {
	if t, ok := value.(time.Time); ok {
		return t.UTC().Format(string(p.layout))
	}
	return sqldb.Spell(value)
}

// unprepared keeps no statements, each of which would fail once after an ALTER TABLE.
type unprepared struct{ *sql.DB }

func (u unprepared) QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	return u.DB.QueryContext(ctx, query, append([]any{pgx.QueryExecModeExec}, args...)...)
}

func format(column *sql.ColumnType) sqldb.Format {
	switch column.DatabaseTypeName() {
	case "BYTEA":
		return sqldb.Binary
	case "NUMERIC":
		return sqldb.Number
	case "FLOAT4":
		return sqldb.Float32
	case "JSON", "JSONB":
		return sqldb.JSON
	case "DATE":
		return sqldb.Date
	case "TIMESTAMP":
		return sqldb.LocalTime
	case "TIMESTAMPTZ":
		return sqldb.UTCTime
	}
	return sqldb.Text
}
