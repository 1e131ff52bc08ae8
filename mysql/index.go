package mysql

import (
	"context"
	"slices"

	"github.com/doorlist-go/doorlist/internal/sql/sqldb"
)

// An indexPart is one column of an index, or an expression if column is empty.
type indexPart struct {
	index, column string
	unique        bool
	ordered       bool // a prefix or a hash cannot order a scan
}

// readIndexes completes t.schema and t.ordered.
func (t *table) readIndexes(ctx context.Context, db sqldb.Querier) error {
	parts, err := sqldb.Collect(ctx, db, func(p *indexPart) []any { return []any{&p.index, &p.column, &p.unique, &p.ordered} },
		`SELECT index_name, COALESCE(column_name, ''), non_unique = 0, sub_part IS NULL AND index_type = 'BTREE'
		FROM information_schema.statistics WHERE table_schema = ? AND table_name = ? AND index_type IN ('BTREE', 'HASH')
		ORDER BY seq_in_index`, t.name.schema, t.name.table)
	var names []string
	byIndex := map[string][]indexPart{}
	for _, p := range parts {
		if byIndex[p.index] == nil {
			names = append(names, p.index)
		}
		byIndex[p.index] = append(byIndex[p.index], p)
	}
	slices.Sort(names)
	for _, name := range names {
		isColumn := func(p indexPart) bool { return slices.Contains(t.schema.Columns, p.column) }
		addIndex(&t.schema, byIndex[name], isColumn)
		addIndex(&t.ordered, byIndex[name], func(p indexPart) bool { return isColumn(p) && p.ordered })
	}
	return err
}

// addIndex adds as much of the start of an index as is usable.
func addIndex(schema *sqldb.Schema, parts []indexPart, usable func(indexPart) bool) {
	var columns []string
	for i := 0; i < len(parts) && usable(parts[i]); i++ {
		columns = append(columns, parts[i].column)
	}
	switch whole := len(columns) == len(parts); {
	case whole && parts[0].index == "PRIMARY":
		schema.Primary = columns
	case len(columns) > 0:
		schema.Indexes = append(schema.Indexes, sqldb.Index{Columns: columns, Unique: whole && parts[0].unique})
	}
}
