package sqlite

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/sql/sqldb"
)

// JSONLoader returns a guard's Load that reads each row as one JSON object,
// with the key and the given columns; "*" stands for all of them.
func (db *DB) JSONLoader(ctx context.Context, table, key string, columns []string) (doorlist.LoadFunc[string, json.RawMessage], error) {
	return sqldb.JSONLoader(ctx, &source{db: db, table: table, key: key}, columns)
}

// Read implements [doorlist.Reader].
func (s *source) Read(ctx context.Context, query doorlist.Query, each func(doorlist.Row) error) error {
	outdated := func(err error) bool { return strings.Contains(err.Error(), "no such column") }
	return sqldb.Reader{Layout: s.layout, Outdated: outdated}.Read(ctx, query, each)
}

// A versionedLayout is a layout with the CREATE TABLE statement that it was made for.
type versionedLayout struct {
	sqldb.Layout
	definition string
}

const selectDefinition = "SELECT coalesce(max(sql), '') FROM sqlite_schema WHERE type = 'table' AND name = ? COLLATE NOCASE"

// layout looks at the table's definition each time, since a key of the wrong
// type would cause no error: it would find nothing.
func (s *source) layout(ctx context.Context, fresh bool) (sqldb.Layout, error) {
	if latest := s.latest.Load(); latest != nil && !fresh {
		var definition string
		if err := s.db.definition.QueryRowContext(ctx, s.table).Scan(&definition); err != nil {
			return sqldb.Layout{}, fmt.Errorf("loading rows of %q: %w", s.table, err)
		}
		if definition == latest.definition {
			return latest.Layout, nil
		}
	}
	return inSnapshot(ctx, s.db.loads, func(tx *sql.Tx) (sqldb.Layout, error) {
		t, err := describe(ctx, tx, s.table, s.key)
		if err != nil {
			return sqldb.Layout{}, err
		}
		latest := &versionedLayout{Layout: t.layout(s.db.loads, s.uuids)}
		if err := tx.QueryRowContext(ctx, selectDefinition, s.table).Scan(&latest.definition); err != nil {
			return sqldb.Layout{}, err
		}
		s.latest.Store(latest)
		return latest.Layout, nil
	})
}

func (t *table) layout(pool *sql.DB, uuids bool) sqldb.Layout {
	key := name(t.Table) + "." + name(t.key.name)
	layout := sqldb.Layout{
		Schema: t.Schema, Key: []sqldb.KeyColumn{{Name: t.key.name, Binary: t.keyType.affinity == blobAffinity, Spell: spell}}, From: name(t.Table),
		Select: func(columns []string, asJSON bool) (string, sqldb.Querier) {
			return t.selectList(columns, asJSON), pool
		},
		Match:  sqldb.In(sqldb.Operand{SQL: key, Bind: t.keyType.bind, Placeholder: t.keyType.placeholder}),
		Format: func(c *sql.ColumnType) sqldb.Format { return t.column(c.Name()).format() },
	}
	if t.comparesUUIDs(uuids) {
		layout.Key[0].Binary, layout.Match, layout.Key[0].Spell = true, matchUUIDs(key), spellUUID
	}
	return layout
}

func (t *table) selectList(columns []string, asJSON bool) string {
	if columns == nil {
		columns = t.Columns
	}
	list := make([]string, len(columns))
	for i, column := range columns {
		value := name(column)
		switch {
		case asJSON && t.column(column).format() == sqldb.JSON && column != t.key.name: // a blob may be JSONB
			value = fmt.Sprintf("iif(typeof(%s) = 'blob' AND json_valid(%[1]s, 8), json(%[1]s), %[1]s)", value)
		case asJSON, column == t.key.name:
			value = asStored(column)
		}
		list[i] = value + " AS " + name(column)
	}
	return strings.Join(list, ", ")
}

func (c column) format() sqldb.Format {
	switch {
	case strings.HasPrefix(c.declared, "JSON"):
		return sqldb.JSON
	case strings.HasPrefix(c.declared, "DATETIME"), strings.HasPrefix(c.declared, "TIMESTAMP"):
		return sqldb.LocalTime
	}
	return sqldb.Native
}
