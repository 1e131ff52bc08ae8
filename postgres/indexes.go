package postgres

import (
	"context"
	"fmt"
	"slices"

	"github.com/doorlist-go/doorlist/internal/sql/sqldb"
)

// An indexColumn is one column or expression of an index.
type indexColumn struct {
	place           int
	primary, unique bool
	predicate       string
	number          int // of the table's column, or 0 for an expression
	expression      string
	collationID     uint32
	// ordinary is set if it sorts and compares as the column's type does.
	ordinary bool
}

// unprinted stands for a predicate that was not asked for. No row filter implies it.
const unprinted = "?"

// readIndexes reports whether it left out predicates or expressions, which it does
// unless told to print them: printing one takes a lock on the table.
func (db *DB) readIndexes(ctx context.Context, t *table, printed bool) (leftOut bool, _ error) {
	columns, err := sqldb.Collect(ctx, db.control, func(c *indexColumn) []any {
		return []any{&c.place, &c.primary, &c.unique, &c.predicate, &c.number, &c.expression, &c.collationID, &c.ordinary}
	}, `
		SELECT n, indisprimary, indisunique,
			CASE WHEN indpred IS NULL THEN '' WHEN $2 THEN concat(pg_get_expr(indpred, indrelid)) ELSE '`+unprinted+`' END,
			indkey[n], concat(CASE WHEN $2 AND indkey[n] = 0 THEN pg_get_indexdef(indexrelid, n + 1, true) END), indcollation[n],
			(SELECT opcdefault AND opcmethod = 403 /* btree */ FROM pg_opclass WHERE oid = indclass[n])
		FROM pg_index, generate_series(0, indnkeyatts - 1) n
		WHERE indrelid = $1 AND indisvalid
			AND (SELECT set_config('lock_timeout', '500ms', true) || set_config('DateStyle', 'ISO', true)) IS NOT NULL
		ORDER BY indexrelid, n`, t.root().oid, printed)
	if err != nil {
		return false, fmt.Errorf("reading the indexes of %q: %w", t.lookup.Table, err)
	}
	t.schema.Primary, t.schema.Indexes, t.searchable = nil, nil, nil
	for len(columns) > 0 {
		end := 1
		for end < len(columns) && columns[end].place > 0 {
			end++
		}
		t.addIndex(columns[:end])
		leftOut = leftOut || slices.ContainsFunc(columns[:end], func(c indexColumn) bool { return c.predicate != "" || c.number == 0 })
		columns = columns[end:]
	}
	return leftOut && !printed, nil
}

// addIndex takes an index as far as its columns are ones that a lookup can name.
func (t *table) addIndex(columns []indexColumn) {
	first := columns[0]
	if name := t.nameOf(first); name != "" {
		t.searchable = append(t.searchable, name)
	}
	index := sqldb.Index{Unique: first.unique, Where: first.predicate}
	for _, c := range columns {
		name := t.nameOf(c)
		if name == "" || !c.ordinary {
			index.Unique = false
			break
		}
		index.Columns = append(index.Columns, name)
	}
	switch {
	case first.primary && index.Unique:
		t.schema.Primary = index.Columns
	case len(index.Columns) > 0:
		t.schema.Indexes = append(t.schema.Indexes, index)
	}
}

// nameOf returns the part of a key that an index holds, or "".
func (t *table) nameOf(i indexColumn) string {
	for _, c := range t.columns {
		switch {
		case c.collationID != i.collationID:
		case c.number == i.number:
			return c.name
		case (i.expression == "lower("+c.printed+")" || i.expression == "lower("+c.printed+"::text)") &&
			(c.is("text", "varchar") || c.typeName == "citext") && !slices.Contains(t.schema.Columns, c.lowered()):
			return c.lowered()
		}
	}
	return ""
}
