package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/doorlist-go/doorlist/internal/sql/sqldb"
)

// A table is what the catalog says of a table.
type table struct {
	sqldb.Schema
	columns []column
	indexes []index     // with the rowid, if it has one
	storage []indexPart // what rows are stored by: the rowid, or else the primary key
}

type column struct {
	name, declared     string
	notNull, generated bool
}

type index struct {
	name, sql                string
	unique, partial, primary bool
	parts                    []indexPart
}

type indexPart struct {
	column    string // empty for an expression
	collation string // empty for the rowid, which holds only integers
}

// An unfitError says why a table cannot be guarded as it is.
type unfitError struct {
	detail, fix string
	cause       error
}

func (e *unfitError) Error() string { return e.detail + ": " + e.fix }

// name quotes a name for a query. In double quotes SQLite would take the name
// of a dropped column for a string.
func name(s string) string { return sqldb.Quote("`", s) }

// qualified names a column so that no alias in a select list hides it.
func (t *table) qualified(column string) string { return name(t.Table) + "." + name(column) }

func readTable(ctx context.Context, tx *sql.Tx, tableName string) (*table, error) {
	t := &table{Schema: sqldb.Schema{FoldCase: true}}
	var kind string
	var withoutRowid bool
	err := tx.QueryRowContext(ctx, "SELECT name, type, wr FROM pragma_table_list WHERE schema = 'main' AND name = ? COLLATE NOCASE",
		tableName).Scan(&t.Table, &kind, &withoutRowid)
	switch {
	case errors.Is(err, sql.ErrNoRows):
		return nil, &unfitError{detail: fmt.Sprintf("the database has no table %q", tableName), fix: "check the table's name and the file's path"}
	case err != nil:
		return nil, err
	case kind != "table":
		return nil, &unfitError{detail: fmt.Sprintf("%q is of type %q, whose changes triggers cannot see", t.Table, kind), fix: "guard an ordinary table"}
	}
	if err := t.readColumns(ctx, tx); err != nil {
		return nil, err
	}
	if err := t.readIndexes(ctx, tx); err != nil {
		return nil, err
	}
	if withoutRowid {
		t.storage = t.indexes[slices.IndexFunc(t.indexes, func(i index) bool { return i.primary })].parts
	} else if rowid, ok := t.rowid(); ok {
		t.storage = []indexPart{{column: rowid}}
		t.indexes = append(t.indexes, index{name: "rowid", unique: true, parts: t.storage})
	}
	t.Indexes = t.plainIndexes(func(indexPart) bool { return true })
	return t, nil
}

func (t *table) readColumns(ctx context.Context, tx *sql.Tx) (err error) {
	t.columns, err = sqldb.Collect(ctx, tx,
		func(c *column) []any { return []any{&c.name, &c.declared, &c.notNull, &c.generated} },
		`SELECT name, upper(type), "notnull", hidden > 1 FROM pragma_table_xinfo(?) ORDER BY cid`, t.Table)
	if err != nil {
		return err
	}
	for _, c := range t.columns {
		t.Columns = append(t.Columns, c.name)
	}
	t.Primary, err = sqldb.Collect(ctx, tx, sqldb.One[string], "SELECT name FROM pragma_table_xinfo(?) WHERE pk > 0 ORDER BY pk", t.Table)
	return err
}

func (t *table) readIndexes(ctx context.Context, tx *sql.Tx) (err error) {
	t.indexes, err = sqldb.Collect(ctx, tx,
		func(i *index) []any { return []any{&i.name, &i.sql, &i.unique, &i.partial, &i.primary} },
		`SELECT i.name, coalesce(s.sql, ''), i."unique", i.partial, i.origin = 'pk'
		FROM pragma_index_list(?) i LEFT JOIN sqlite_schema s ON s.type = 'index' AND s.name = i.name ORDER BY i.name`, t.Table)
	for i := 0; err == nil && i < len(t.indexes); i++ {
		t.indexes[i].parts, err = sqldb.Collect(ctx, tx, func(p *indexPart) []any { return []any{&p.column, &p.collation} },
			"SELECT coalesce(name, ''), upper(coll) FROM pragma_index_xinfo(?) WHERE key ORDER BY seqno", t.indexes[i].name)
	}
	return err
}

// rowid returns the column that is the rowid's alias, or else a name of it that no column hides.
func (t *table) rowid() (string, bool) {
	if len(t.Primary) == 1 && !slices.ContainsFunc(t.indexes, func(i index) bool { return i.primary }) {
		return t.Primary[0], true
	}
	for _, alias := range []string{"rowid", "_rowid_", "oid"} {
		if t.Has([]string{alias}) != nil {
			return alias, true
		}
	}
	return "", false
}

// plainIndexes returns the indexes whose parts are all columns that pass a test.
func (t *table) plainIndexes(passes func(indexPart) bool) (plain []sqldb.Index) {
	for _, i := range t.indexes {
		var columns []string
		for _, p := range i.parts {
			if slices.Contains(t.Columns, p.column) && passes(p) {
				columns = append(columns, p.column)
			}
		}
		if len(columns) == len(i.parts) {
			plain = append(plain, sqldb.Index{Columns: columns, Unique: i.unique, Where: i.where()})
		}
	}
	return plain
}

var whereClause = regexp.MustCompile(`(?i)\)\s*WHERE\b`)

// predicate returns the condition of a partial index, or false if its text leaves any doubt.
func (i index) predicate() (string, bool) {
	halves := whereClause.Split(i.sql, -1)
	if len(halves) != 2 || strings.Contains(i.sql, "--") || strings.Contains(i.sql, "/*") {
		return "", false
	}
	return strings.TrimSpace(halves[1]), true
}

// where returns [sqldb.Index.Where].
func (i index) where() string {
	if predicate, ok := i.predicate(); ok || !i.partial {
		return predicate
	}
	return i.sql // which no row filter implies
}

// column returns the named column, or the zero column for the rowid.
func (t *table) column(name string) column {
	if i := slices.Index(t.Columns, name); i >= 0 {
		return t.columns[i]
	}
	return column{}
}
