package mysql

import (
	"context"
	"database/sql"
	"encoding/json"
	"slices"
	"strings"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/sql/sqldb"
)

// JSONLoader returns a Load that reads rows as JSON objects. They hold the key
// and the given columns, or all columns if one is "*".
func (db *DB) JSONLoader(ctx context.Context, table, key string, columns []string) (doorlist.LoadFunc[string, json.RawMessage], error) {
	t, err := db.server.describe(ctx, db.server.admin, table, key)
	if err != nil {
		return nil, err
	}
	chosen, err := t.schema.Select(t.key.name, columns)
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context, keys []string) (map[string]json.RawMessage, error) {
		// DDL can change the key's type, and a guard then describes the table again.
		return db.server.catalog.latest(table, key).loader(db.server.jsonLoads, chosen).Load(ctx, keys)
	}, nil
}

// loader reads the chosen columns, or all if chosen is nil.
func (t *table) loader(db *sql.DB, chosen []string) sqldb.Loader {
	l := sqldb.Loader{
		DB: db, Select: sqldb.SelectList("`", chosen), Table: t.name.String(),
		Key: quote(t.key.name), KeyName: t.key.name, Bind: t.key.bind, Spell: t.key.spell, Format: t.format,
	}
	switch {
	case chosen == nil && strings.Contains(t.key.extra, "INVISIBLE"):
		l.Select = l.Key + ", " + l.Table + ".*"
	case chosen != nil && !containsFold(chosen, t.key.name): // another column has become the primary key
		l.Select = l.Key + ", " + l.Select
	}
	if slices.ContainsFunc(t.columns, func(c column) bool {
		return c.dataType == "float" && (chosen == nil || containsFold(chosen, c.name))
	}) {
		l.DB = preparing{db}
	}
	return l
}

// preparing queries through prepared statements. That costs a round trip, but
// otherwise the server rounds a FLOAT to six digits.
type preparing struct{ *sql.DB }

func (p preparing) QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	statement, err := p.PrepareContext(ctx, query)
	if err != nil {
		return nil, err
	}
	defer statement.Close() // it lives on until its rows are closed
	return statement.QueryContext(ctx, args...)
}

func (t *table) format(c *sql.ColumnType) sqldb.Format {
	switch name := c.DatabaseTypeName(); {
	case name == "JSON", strings.HasSuffix(name, "TEXT") && t.holdsJSON(c.Name()):
		return sqldb.JSON
	case name == "DECIMAL", strings.HasSuffix(name, "BIGINT"):
		return sqldb.Number
	case name == "DATETIME":
		return sqldb.LocalTime
	case name == "TIMESTAMP":
		return sqldb.UTCTime
	case strings.HasSuffix(name, "BINARY"), strings.HasSuffix(name, "BLOB"), name == "BIT", name == "GEOMETRY", name == "VECTOR":
		return sqldb.Binary
	}
	return sqldb.Text
}

// holdsJSON reports whether a column is of MariaDB's type JSON, which is text with a check.
func (t *table) holdsJSON(column string) bool {
	return strings.Contains(t.definition, "CHECK (json_valid("+quote(column)+"))")
}
