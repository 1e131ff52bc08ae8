package sqlite

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/core/keytext"
	"github.com/doorlist-go/doorlist/internal/sql/sqldb"
)

// JSONLoader returns a guard's Load that reads each row as one JSON object,
// with the key and the given columns; "*" stands for all of them.
func (db *DB) JSONLoader(ctx context.Context, table, key string, columns []string) (doorlist.LoadFunc[string, json.RawMessage], error) {
	return sqldb.JSONLoader(ctx, &source{db: db, lookup: doorlist.Lookup{Table: table, Key: key}}, columns)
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
		if err := s.db.definition.QueryRowContext(ctx, s.lookup.Table).Scan(&definition); err != nil {
			return sqldb.Layout{}, fmt.Errorf("loading rows of %q: %w", s.lookup.Table, err)
		}
		if definition == latest.definition {
			return latest.Layout, nil
		}
	}
	return inSnapshot(ctx, s.db.loads, func(tx *sql.Tx) (sqldb.Layout, error) {
		l, err := describe(ctx, tx, s.lookup, s.uuids)
		if err != nil {
			return sqldb.Layout{}, err
		}
		latest := &versionedLayout{Layout: l.layout(s.db.loads)}
		if err := tx.QueryRowContext(ctx, selectDefinition, s.lookup.Table).Scan(&latest.definition); err != nil {
			return sqldb.Layout{}, err
		}
		s.latest.Store(latest)
		return latest.Layout, nil
	})
}

func (l *lookup) layout(pool *sql.DB) sqldb.Layout {
	layout := sqldb.Layout{
		Schema: l.Schema, From: name(l.Table), Match: l.match,
		Select: func(columns []string, asJSON bool) (string, sqldb.Querier) {
			return l.selectList(columns, asJSON), pool
		},
		Format: func(c *sql.ColumnType) sqldb.Format { return l.column(c.Name()).format() },
	}
	for i, c := range l.key {
		layout.Key = append(layout.Key, sqldb.KeyColumn{Name: c.name, Binary: l.types[i].Binary, Spell: spell})
		if c.isUUID {
			layout.Key[i].Spell = spellUUID
		}
	}
	if l.asked.Many {
		layout.Order = l.order()
	}
	return layout
}

// match is [sqldb.Layout.Match]. It applies the row filter too, within each term:
// SQLite would not use a partial index for an OR whose predicate stood outside it.
func (l *lookup) match(keys []string) (string, []any) {
	var args []any
	var terms []string
	where := l.where()
	addTerm := func(forms ...[]any) {
		var conditions []string
		for i, values := range forms {
			conditions = append(conditions, l.qualified(l.key[i].name)+" IN (?"+strings.Repeat(",?", len(values)-1)+")")
			args = append(args, values...)
		}
		if where != "" {
			conditions = append(conditions, "("+where+")")
		}
		terms = append(terms, strings.Join(conditions, " AND "))
	}
	var single []any // of all the keys, if they have one column
	for _, key := range keys {
		if forms := l.forms(key); len(forms) == 1 {
			single = append(single, forms[0]...)
		} else if forms != nil {
			addTerm(forms...)
		}
	}
	if single != nil {
		addTerm(single)
	}
	return "(" + strings.Join(terms, " OR ") + ")", args
}

// forms returns the values that a key finds in each column, or nil if no row can have it.
func (l *lookup) forms(key string) [][]any {
	parts, ok := keytext.Split(key, len(l.key))
	forms := make([][]any, len(l.key))
	for i, c := range l.key {
		if forms[i] = c.forms(parts[i]); !ok || forms[i] == nil {
			return nil
		}
	}
	return forms
}

// order is [sqldb.Layout.Order]. It begins with the key, as the index does, if that
// cannot part the rows of one list.
func (l *lookup) order() string {
	var columns []string
	unindexed := "+" // or SQLite may read the whole table in its order, to spare the sort
	if len(l.key) == 1 && l.key[0].hasOneForm() {
		columns, unindexed = []string{l.qualified(l.key[0].name)}, ""
	}
	for _, column := range l.Primary {
		columns = append(columns, unindexed+l.qualified(column))
	}
	if len(l.Primary) == 0 && len(l.storage) > 0 {
		columns = append(columns, unindexed+l.qualified(l.storage[0].column))
	}
	return strings.Join(columns, ", ")
}

func (l *lookup) selectList(columns []string, asJSON bool) string {
	if columns == nil {
		columns = l.Columns
	}
	var list, keyTexts []string
	for _, column := range columns {
		_, isKey := findColumn(l.key, column)
		value := name(column)
		switch {
		case asJSON && l.column(column).format() == sqldb.JSON && !isKey: // a blob may be JSONB
			value = fmt.Sprintf("iif(typeof(%s) = 'blob' AND json_valid(%[1]s, 8), json(%[1]s), %[1]s)", value)
		case asJSON:
			value = asStored(column)
		case isKey && l.column(column).isTime():
			keyTexts = append(keyTexts, asStored(column)+" AS "+name(column))
		}
		list = append(list, value+" AS "+name(column))
	}
	return strings.Join(append(list, keyTexts...), ", ")
}

// isTime reports whether the driver may parse the column's values.
func (c column) isTime() bool {
	return strings.Contains(c.declared, "DATE") || strings.Contains(c.declared, "TIME")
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
