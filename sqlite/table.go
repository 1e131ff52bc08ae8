package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/sql/sqldb"
)

// A table is what the catalog says of a table and of the column chosen as its key.
type table struct {
	sqldb.Schema
	columns []column
	unique  []index // with the rowid, if it has one
	key     column
	keyType keyType
}

type column struct {
	name, declared     string
	notNull, generated bool
	primary            bool
}

// An index is a uniqueness constraint.
type index struct {
	name, sql        string
	partial, primary bool
	parts            []indexPart
}

type indexPart struct {
	column    string // empty for an expression
	collation string // empty for the rowid, which holds only integers
}

// An unfitError says why a table cannot be guarded as it is.
type unfitError struct{ detail, fix string }

func (e *unfitError) Error() string { return e.detail + ": " + e.fix }

// name quotes a name for a query. In double quotes SQLite would take the name
// of a dropped column for a string.
func name(s string) string { return sqldb.Quote("`", s) }

// describe reads a table's definition and chooses its key column.
func describe(ctx context.Context, tx *sql.Tx, tableName, key string) (*table, error) {
	t := &table{Schema: sqldb.Schema{FoldCase: true}}
	var kind string
	var withoutRowid bool
	err := tx.QueryRowContext(ctx, "SELECT name, type, wr FROM pragma_table_list WHERE schema = 'main' AND name = ? COLLATE NOCASE",
		tableName).Scan(&t.Table, &kind, &withoutRowid)
	switch {
	case errors.Is(err, sql.ErrNoRows):
		return nil, &unfitError{fmt.Sprintf("the database has no table %q", tableName), "check the table's name and the file's path"}
	case err != nil:
		return nil, err
	case kind != "table":
		return nil, &unfitError{fmt.Sprintf("%q is of type %q, whose changes triggers cannot see", t.Table, kind), "guard an ordinary table"}
	}
	if err := t.readColumns(ctx, tx); err != nil {
		return nil, err
	}
	if err := t.readIndexes(ctx, tx); err != nil {
		return nil, err
	}
	if !withoutRowid {
		t.addRowid()
	}
	names, err := t.Key(doorlist.Lookup{Key: key})
	if err != nil {
		detail, fix, _ := strings.Cut(err.Error(), ": ")
		return nil, &unfitError{detail, fix}
	}
	t.key = t.column(names[0])
	t.keyType, err = t.judgeKey(ctx, tx)
	return t, err
}

func (t *table) readColumns(ctx context.Context, tx *sql.Tx) (err error) {
	t.columns, err = sqldb.Collect(ctx, tx,
		func(c *column) []any { return []any{&c.name, &c.declared, &c.notNull, &c.generated, &c.primary} },
		`SELECT name, upper(type), "notnull", hidden > 1, pk > 0 FROM pragma_table_xinfo(?) ORDER BY cid`, t.Table)
	for _, c := range t.columns {
		t.Columns = append(t.Columns, c.name)
		if c.primary {
			t.Primary = append(t.Primary, c.name)
		}
	}
	return err
}

func (t *table) readIndexes(ctx context.Context, tx *sql.Tx) (err error) {
	t.unique, err = sqldb.Collect(ctx, tx,
		func(i *index) []any { return []any{&i.name, &i.sql, &i.partial, &i.primary} },
		`SELECT i.name, coalesce(s.sql, ''), i.partial, i.origin = 'pk'
		FROM pragma_index_list(?) i LEFT JOIN sqlite_schema s ON s.type = 'index' AND s.name = i.name
		WHERE i."unique" ORDER BY i.name`, t.Table)
	if err != nil {
		return err
	}
	for i, index := range t.unique {
		parts, err := sqldb.Collect(ctx, tx, func(p *indexPart) []any { return []any{&p.column, &p.collation} },
			"SELECT coalesce(name, ''), upper(coll) FROM pragma_index_xinfo(?) WHERE key ORDER BY seqno", index.name)
		if err != nil {
			return err
		}
		t.unique[i].parts = parts
		if len(parts) == 1 && parts[0].column != "" && !index.partial {
			t.Indexes = append(t.Indexes, sqldb.Index{Columns: []string{parts[0].column}, Unique: true})
		}
	}
	return nil
}

// addRowid adds the constraint that has no index of its own.
func (t *table) addRowid() {
	add := func(column string) {
		t.unique = append(t.unique, index{name: "rowid", parts: []indexPart{{column: column}}})
	}
	if len(t.Primary) == 1 && !slices.ContainsFunc(t.unique, func(i index) bool { return i.primary }) {
		add(t.Primary[0])
		return
	}
	for _, alias := range []string{"rowid", "_rowid_", "oid"} {
		if !slices.ContainsFunc(t.Columns, func(c string) bool { return strings.EqualFold(c, alias) }) {
			add(alias)
			return
		}
	}
}

// column returns the named column, or the zero column for the rowid.
func (t *table) column(name string) column {
	if i := slices.Index(t.Columns, name); i >= 0 {
		return t.columns[i]
	}
	return column{}
}

// source names the table and its key in the change table.
func (t *table) source() string { return name(t.Table) + "." + name(t.key.name) }

func (db *DB) describe(ctx context.Context, tableName, key string) (*table, error) {
	return inSnapshot(ctx, db.own, func(tx *sql.Tx) (*table, error) { return describe(ctx, tx, tableName, key) })
}
