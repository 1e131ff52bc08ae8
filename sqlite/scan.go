package sqlite

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/core/keytext"
	"github.com/doorlist-go/doorlist/internal/sql/sqldb"
)

func (s *subscription) Scan(ctx context.Context, emit func([]doorlist.ID) error) error {
	return scan(ctx, s.db.own, s.lookup, s.lookup.id, emit)
}

// Keys passes emit every stored key as text. The key need not be unique, and may then
// come more than once. It needs no triggers.
func (db *DB) Keys(ctx context.Context, table, key string, emit func(key string) error) error {
	l, err := db.describe(ctx, doorlist.Lookup{Table: table, Key: key, Many: true}, 0)
	if err != nil {
		return err
	}
	parts := make([]string, len(l.key))
	join := func(stored []any) (string, bool) {
		for i := range parts {
			if parts[i] = spell(stored[i]); stored[i] == nil {
				return "", false
			}
		}
		return keytext.Join(parts...), true
	}
	return scan(ctx, db.own, l, join, func(keys []string) error {
		for _, key := range keys {
			if err := emit(key); err != nil {
				return err
			}
		}
		return nil
	})
}

// scan passes emit what convert makes of the keys as they are stored, which may be in several types.
func scan[T any](ctx context.Context, db sqldb.Querier, l *lookup, convert func(stored []any) (T, bool), emit func([]T) error) error {
	paging, order := l.paging()
	columns := columnNames(l.key)
	for _, column := range paging {
		if !slices.Contains(columns, column) {
			columns = append(columns, column)
		}
	}
	list := make([]string, len(columns))
	for i, column := range columns {
		list[i] = asStored(column)
	}
	before, err := schemaVersion(ctx, db)
	if err != nil {
		return err
	}
	var converted []T
	err = sqldb.Scan[[]any]{
		Select: strings.Join(list, ", "), Table: name(l.Table), Where: l.where(), Order: order,
		Fields: func(row *[]any) []any { return valuesInto(row, len(columns)) },
		Cursor: func(row []any) (values []string, args []any) {
			for _, column := range paging {
				values, args = append(values, "?"), append(args, argument(row[slices.Index(columns, column)]))
			}
			return values, args
		},
	}.Run(ctx, db, func(chunk [][]any) error {
		converted = converted[:0]
		for _, row := range chunk {
			if item, ok := convert(row); ok {
				converted = append(converted, item)
			}
		}
		return emit(converted)
	})
	if err != nil || slices.Contains(l.Columns, paging[0]) {
		return err
	}
	after, err := schemaVersion(ctx, db)
	if err == nil && after != before {
		return errors.New("the schema changed during the scan, and a VACUUM may have renumbered the rows: index the key")
	}
	return err
}

// paging returns the columns by which a scan goes through the table, by name and as SQL:
// the key's own if an index begins with them, or else those by which rows are stored.
func (l *lookup) paging() (columns, order []string) {
	parts := l.storage
	for _, i := range l.indexes {
		if n := len(l.key); len(l.leadingKey(i)) == n && l.HoldsAll(sqldb.Index{Where: i.where()}, columnNames(l.key), l.filter) {
			parts = i.parts[:n]
			break
		}
	}
	if len(parts) == 0 { // columns hide all the rowid's names
		for _, c := range l.key {
			parts = append(parts, indexPart{column: c.name})
		}
	}
	for _, p := range parts {
		sql := l.qualified(p.column)
		if c, isKey := findColumn(l.key, p.column); p.collation != "" && (!isKey || !c.searchedBy(p)) {
			sql += " COLLATE " + name(p.collation)
		}
		columns, order = append(columns, p.column), append(order, sql)
	}
	return columns, order
}

// A cell receives one value of a row.
type cell func(value any)

func (c cell) Scan(value any) error {
	if blob, ok := value.([]byte); ok {
		value = slices.Clone(blob)
	}
	c(value)
	return nil
}

// valuesInto returns the destinations that set row to a new slice of n values.
func valuesInto(row *[]any, n int) []any {
	var spare []any
	dest := make([]any, n)
	for i := range dest {
		dest[i] = cell(func(value any) {
			if i == 0 {
				if len(spare) == 0 {
					spare = make([]any, 256*n)
				}
				*row, spare = spare[:n], spare[n:]
			}
			(*row)[i] = value
		})
	}
	return dest
}

// argument keeps an empty blob from being bound as NULL.
func argument(stored any) any {
	if blob, ok := stored.([]byte); ok && blob == nil {
		return []byte{}
	}
	return stored
}

// asStored hides a column's declared type from the driver, which would parse
// the text of a DATETIME column and give it a zone.
func asStored(column string) string { return "+" + name(column) }
