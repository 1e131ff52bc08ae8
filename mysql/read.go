package mysql

import (
	"context"
	"database/sql"
	"encoding/json"
	"slices"
	"strings"

	wire "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/sql/sqldb"
)

// JSONLoader returns a Load that reads rows as JSON objects. They hold the key
// and the given columns, or all columns if one is "*".
func (db *DB) JSONLoader(ctx context.Context, table, key string, columns []string) (doorlist.LoadFunc[string, json.RawMessage], error) {
	return sqldb.JSONLoader(ctx, source{db, doorlist.Lookup{Table: table, Key: key}}, columns)
}

// Read implements [doorlist.Reader].
func (s source) Read(ctx context.Context, query doorlist.Query, each func(doorlist.Row) error) error {
	outdated := func(err error) bool { return hasCode(err, wire.ER_BAD_FIELD_ERROR) }
	return sqldb.Reader{Layout: s.layout, Outdated: outdated}.Read(ctx, query, each)
}

// roomToSort lets MySQL sort a list of large JSON values, which it fails to do in
// its default 256 KiB. It takes only as much as it needs.
const roomToSort = "/*+ SET_VAR(sort_buffer_size = 67108864) */ "

func (s source) layout(ctx context.Context, fresh bool) (_ sqldb.Layout, err error) {
	server := s.db.server
	// DDL can change the key's type, and a guard then describes the table again.
	t := server.catalog.latest(s.lookup)
	if fresh || t == nil {
		if t, err = server.describe(ctx, server.admin, s.lookup); err != nil {
			return sqldb.Layout{}, err
		}
	}
	layout := sqldb.Layout{
		Schema: t.schema, From: t.name.String(), Where: t.whereSQL(),
		Select: func(columns []string, asJSON bool) (string, sqldb.Querier) {
			list, db := t.selectList(server.loads, columns, asJSON)
			if s.lookup.Many && !server.mariadb {
				list = roomToSort + list
			}
			return list, db
		},
		Format: t.format,
	}
	operands := make([]sqldb.Operand, len(t.key))
	for i, c := range t.key {
		operands[i] = sqldb.Operand{SQL: c.sql(), Bind: c.bind, Placeholder: c.placeholder}
		layout.Key = append(layout.Key, sqldb.KeyColumn{Name: c.name, Binary: c.holdsUUIDBytes(), Spell: c.spell})
	}
	if layout.Match = sqldb.In(operands...); s.lookup.Many {
		layout.Order = t.listOrder()
	}
	return layout, nil
}

// listOrder is [sqldb.Layout.Order]. It names the table, since the select list may repeat a column.
func (t *table) listOrder() string {
	var terms []string
	for _, name := range slices.Concat(t.keyNames(), t.schema.Primary) {
		if term := t.name.String() + "." + quote(name); !slices.Contains(terms, term) {
			terms = append(terms, term)
		}
	}
	return strings.Join(terms, ", ")
}

// holdsUUIDBytes is [doorlist.Table.Binary]. A BINARY(36) column holds a UUID's text.
func (c column) holdsUUIDBytes() bool { return c.binaryUUID() || c.dataType == "varbinary" }

func (c column) invisible() bool { return strings.Contains(c.extra, "INVISIBLE") }

// selectList is [sqldb.Layout.Select].
func (t *table) selectList(pool *sql.DB, columns []string, asJSON bool) (string, sqldb.Querier) {
	list, db := []string{sqldb.SelectList("`", columns)}, sqldb.Querier(pool)
	if columns == nil {
		list = nil
		for _, c := range t.key {
			if c.invisible() {
				list = append(list, c.sql())
			}
		}
		list = append(list, t.name.String()+".*")
	}
	for _, c := range t.columns {
		if !slices.Contains(columns, c.name) && (columns != nil || c.invisible()) {
			continue
		}
		switch c.dataType {
		case "float":
			db = preparing{pool}
		case "date", "datetime", "timestamp":
			if asJSON { // a time.Time cannot hold a zero date, or a zero day or month
				list = append(list, "CAST("+quote(c.name)+" AS CHAR) AS "+quote(c.name))
			}
		}
	}
	return strings.Join(list, ", "), db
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
	case name == "DATE":
		return sqldb.Date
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
