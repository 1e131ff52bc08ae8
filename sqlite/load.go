package sqlite

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/sql/sqldb"
)

// JSONLoader returns a guard's Load that reads each row as one JSON object,
// with the key and the given columns; "*" stands for all of them.
func (db *DB) JSONLoader(ctx context.Context, table, key string, columns []string) (doorlist.LoadFunc[string, json.RawMessage], error) {
	l := &jsonLoader{pool: db.loads, table: table, key: key, columns: columns}
	if _, err := l.prepare(ctx); err != nil {
		return nil, err
	}
	return l.load, nil
}

type jsonLoader struct {
	pool       *sql.DB
	table, key string
	columns    []string
	current    atomic.Pointer[versionedLoader]
}

type versionedLoader struct {
	sqldb.Loader
	definition string // the CREATE TABLE statement that it was made for
}

const selectDefinition = "SELECT coalesce(max(sql), '') FROM sqlite_schema WHERE type = 'table' AND name = ? COLLATE NOCASE"

func (l *jsonLoader) load(ctx context.Context, keys []string) (map[string]json.RawMessage, error) {
	var definition string
	err := l.pool.QueryRowContext(ctx, selectDefinition, l.table).Scan(&definition)
	loader := l.current.Load()
	if err == nil && definition != loader.definition {
		loader, err = l.prepare(ctx)
	}
	if err != nil {
		return nil, fmt.Errorf("loading rows of %q: %w", l.table, err)
	}
	return loader.Load(ctx, keys)
}

func (l *jsonLoader) prepare(ctx context.Context) (*versionedLoader, error) {
	return inSnapshot(ctx, l.pool, func(tx *sql.Tx) (*versionedLoader, error) {
		t, err := describe(ctx, tx, l.table, l.key)
		if err != nil {
			return nil, err
		}
		columns, err := t.Select(t.key.name, l.columns)
		if err != nil {
			return nil, err
		}
		if columns == nil {
			columns = t.Columns
		}
		loader := &versionedLoader{Loader: t.loader(l.pool, columns)}
		if err := tx.QueryRowContext(ctx, selectDefinition, l.table).Scan(&loader.definition); err != nil {
			return nil, err
		}
		l.current.Store(loader)
		return loader, nil
	})
}

func (t *table) loader(pool *sql.DB, columns []string) sqldb.Loader {
	list := make([]string, len(columns))
	for i, column := range columns {
		value := asStored(column)
		if t.column(column).format() == sqldb.JSON && column != t.key.name { // a blob may be JSONB
			value = fmt.Sprintf("iif(typeof(%s) = 'blob' AND json_valid(%[1]s, 8), json(%[1]s), %[1]s)", name(column))
		}
		list[i] = value + " AS " + name(column)
	}
	loader := sqldb.Loader{
		DB: pool, Select: strings.Join(list, ", "), Table: name(t.Table),
		Key: name(t.Table) + "." + name(t.key.name), KeyName: t.key.name,
		Placeholder: t.keyType.placeholder, Spell: spell,
		Format: func(c *sql.ColumnType) sqldb.Format { return t.column(c.Name()).format() },
	}
	if t.keyType.affinity == integerAffinity {
		loader.Bind = sqldb.BindSigned
	}
	return loader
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
