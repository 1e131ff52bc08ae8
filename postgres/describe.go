package postgres

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/sql/rowfilter"
	"github.com/doorlist-go/doorlist/internal/sql/sqldb"
)

// describe finds a lookup's table, its key, and how the server compares keys.
func (db *DB) describe(ctx context.Context, lookup doorlist.Lookup) (t *table, err error) {
	err = db.control.ask(ctx, func(ctx context.Context) error {
		if t, err = db.findTable(ctx, lookup.Table); err != nil {
			return err
		}
		if !t.root().isTable() {
			return fmt.Errorf("%q is a view or another relation whose changes cannot be followed: guard the table behind it", lookup.Table)
		}
		t.lookup = lookup
		if err := db.readColumns(ctx, t); err != nil {
			return err
		}
		if err := db.findKey(ctx, t); err != nil {
			return err
		}
		return db.findFilter(ctx, t)
	})
	return t, err
}

func (db *DB) findKey(ctx context.Context, t *table) error {
	leftOut, err := db.readIndexes(ctx, t, false)
	if err != nil {
		return err
	}
	names, err := t.schema.Key(t.lookup)
	if err != nil && leftOut {
		if _, err = db.readIndexes(ctx, t, true); err == nil {
			names, err = t.schema.Key(t.lookup)
		}
	}
	if err != nil {
		return err
	}
	for _, name := range names {
		part, err := db.keyPart(ctx, t, name)
		if err != nil {
			return err
		}
		t.key, t.types = append(t.key, part), append(t.types, part.KeyType)
	}
	return nil
}

// findFilter has the server try the row filter on NULLs of its columns' types, which locks no table.
func (db *DB) findFilter(ctx context.Context, t *table) (err error) {
	if t.filter, err = t.schema.Filter(t.lookup); err != nil {
		return err
	}
	t.where = t.filter.SQL(rowfilter.Dialect{Text: literal, Column: func(name string) string {
		c, _ := t.column(name)
		return c.operand("")
	}})
	if t.where == "" {
		return nil
	}
	var nulls []string
	for _, name := range t.filter.Columns() {
		c, _ := t.column(name)
		nulls = append(nulls, "NULL::"+c.typeSQL()+" AS "+quote(name))
	}
	_, err = db.control.ExecContext(ctx, "SELECT FROM (SELECT "+strings.Join(nulls, ", ")+") t WHERE "+t.where)
	if err != nil {
		return fmt.Errorf("trying the row filter %q on table %q: %w", t.lookup.Where, t.lookup.Table, err)
	}
	return nil
}

// labels returns the key's parts as a lookup names them.
func (t *table) labels() (labels []string) {
	for _, part := range t.key {
		labels = append(labels, part.label())
	}
	return labels
}

func (t *table) keyName() string { return strings.Join(t.labels(), "+") }

func (t *table) keyColumns() (names []string) {
	for _, part := range t.key {
		names = append(names, part.name)
	}
	return names
}

// deciding returns the columns that decide which keys there are.
func (t *table) deciding() []string { return append(t.keyColumns(), t.filter.Columns()...) }

// opaque returns a part of the key that only the server can compare, or nil.
func (t *table) opaque() *keyPart {
	if i := slices.IndexFunc(t.key, func(p *keyPart) bool { return p.opaque != "" }); i >= 0 {
		return t.key[i]
	}
	return nil
}

// on describes the table, as a server has it, to a guard.
func (t *table) on(s *server) doorlist.Table {
	return t.types.Describe(doorlist.Table{
		Name: t.lookup.Table,
		// A clone has its original's system identifier, but not its start time.
		Scope:        fmt.Sprintf("postgres:%s %s/%s/%s/%s", s.system, s.pulse, quote(s.database), t.root().name, sqldb.SelectList(`"`, t.labels())),
		Rows:         t.rows(),
		PausableScan: true,
	}, t.lookup)
}
