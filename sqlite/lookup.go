package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/core/keytext"
	"github.com/doorlist-go/doorlist/internal/sql/rowfilter"
	"github.com/doorlist-go/doorlist/internal/sql/sqldb"
)

// A lookup is a [doorlist.Lookup] that has been checked against its table.
type lookup struct {
	*table
	asked  doorlist.Lookup
	key    []keyColumn
	types  sqldb.KeyTypes
	filter rowfilter.Filter
}

// describe reads a table's definition and judges a lookup of it. uuids are the parts
// that are looked up by [16]byte.
func describe(ctx context.Context, tx *sql.Tx, asked doorlist.Lookup, uuids doorlist.PartSet) (*lookup, error) {
	t, err := readTable(ctx, tx, asked.Table)
	if err != nil {
		return nil, err
	}
	l := &lookup{table: t, asked: asked}
	if l.filter, err = t.Filter(asked); err != nil {
		return nil, &unfitError{detail: err.Error(), fix: "correct the row filter", cause: err}
	}
	names, err := t.Key(doorlist.Lookup{Key: asked.Key, Many: true})
	if err != nil {
		return nil, unfitKey(err)
	}
	if l.key, err = t.judgeColumns(ctx, tx, names); err != nil {
		return nil, err
	}
	for i := range l.key {
		l.key[i].isUUID = uuids.Has(i) && l.key[i].affinity != integerAffinity
		l.types = append(l.types, l.key[i].keyType())
	}
	return l, l.checkUnique()
}

func (db *DB) describe(ctx context.Context, asked doorlist.Lookup, uuids doorlist.PartSet) (*lookup, error) {
	return inSnapshot(ctx, db.own, func(tx *sql.Tx) (*lookup, error) { return describe(ctx, tx, asked, uuids) })
}

func unfitKey(err error) error {
	if e, ok := errors.AsType[*sqldb.NotUniqueError](err); ok {
		return &unfitError{strings.TrimSuffix(e.Error(), ": "+e.Advice), e.Advice, err}
	}
	detail, fix, _ := strings.Cut(err.Error(), ": ")
	return &unfitError{detail, fix, err}
}

// checkUnique leaves out an index, even the primary key's, that tells apart values which
// the column finds equal.
func (l *lookup) checkUnique() error {
	schema := l.Schema
	schema.Primary, schema.Indexes = nil, l.plainIndexes(func(p indexPart) bool {
		c, isKey := findColumn(l.key, p.column)
		return !isKey || c.collation == binary || c.searchedBy(p)
	})
	asked := l.asked
	asked.Key = strings.Join(columnNames(l.key), "+")
	if _, err := schema.Key(asked); err != nil {
		return unfitKey(err)
	}
	return nil
}

// leadingKey returns the key columns with which an index begins.
func (l *lookup) leadingKey(i index) (columns []string) {
	for _, p := range i.parts {
		if c, isKey := findColumn(l.key, p.column); !isKey || !c.searchedBy(p) || slices.Contains(columns, p.column) {
			break
		}
		columns = append(columns, p.column)
	}
	return columns
}

// indexed reports whether a load can find its rows without reading all the others.
func (l *lookup) indexed() bool {
	return slices.ContainsFunc(l.indexes, func(i index) bool {
		return len(l.leadingKey(i)) > 0 && l.HoldsAll(sqldb.Index{Where: i.where()}, columnNames(l.key), l.filter)
	})
}

// where returns the row filter as SQL.
func (l *lookup) where() string {
	return l.filter.SQL(rowfilter.Dialect{Column: l.qualified, Text: func(s string) string { return sqldb.Quote("'", s) }})
}

// forGuard describes the lookup of a database that is at place.
func (l *lookup) forGuard(place string) doorlist.Table {
	scope := []string{"sqlite", place, label(l.Table, [][]string{columnNames(l.key)})}
	for i, c := range l.key { // a UUID's IDs are not those of a guard with string keys
		if c.isUUID && len(l.key) == 1 {
			scope = append(scope, "uuid")
		} else if c.isUUID {
			scope = append(scope, fmt.Sprint("uuid", i))
		}
	}
	return l.types.Describe(doorlist.Table{Name: l.Table, Scope: strings.Join(scope, ":"), PausableScan: true}, l.asked)
}

// id returns the ID of a key's stored values, or false if no lookup can equal them.
func (l *lookup) id(stored []any) (_ doorlist.ID, ok bool) {
	var parts [keytext.MaxParts]doorlist.ID
	for i, c := range l.key {
		if parts[i], ok = c.id(stored[i]); !ok {
			return doorlist.ID{}, false
		}
	}
	return l.types.Join(parts[:len(l.key)]), true
}
