package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/sql/sqldb"
)

func (s *subscription) Scan(ctx context.Context, emit func([]doorlist.ID) error) error {
	t := s.table
	if t.opaque() != nil {
		return nil // no key has an ID
	}
	var ids []doorlist.ID
	if first := t.key[0]; len(t.key) == 1 && first.is("int2", "int4", "int8") && slices.Equal(t.paging(), t.labels()) {
		// The cast lets a prepared statement outlive a change of the column's type.
		return sqldb.Scan[int64]{
			Select: quote(first.name) + "::int8", Table: t.root().name, Where: t.where,
			Order:   []string{first.operand(t.root().name + ".")},
			Fields:  sqldb.One[int64],
			Cursor:  func(key int64) ([]string, []any) { return []string{"$1::int8"}, []any{key} },
			Attempt: s.db.control.ask,
		}.Run(ctx, s.db.control, func(chunk []int64) error {
			ids = ids[:0]
			for _, n := range chunk {
				ids = append(ids, doorlist.ID{Int: n})
			}
			return emit(ids)
		})
	}
	return s.db.scanText(ctx, t, func(chunk [][]string) (err error) {
		ids = ids[:0]
		for _, row := range chunk {
			if ids, err = t.appendID(ids, row); err != nil {
				return err
			}
		}
		return emit(ids)
	})
}

// Keys passes emit every stored key: an integer in decimal, bytea as its bytes, and
// a composite one as by [doorlist.JoinKey]. One that several rows have may come more
// than once. It needs only SELECT, and no set-up.
func (db *DB) Keys(ctx context.Context, table, key string, emit func(key string) error) error {
	t, err := db.describe(ctx, doorlist.Lookup{Table: table, Key: key, Many: true})
	if err != nil {
		return err
	}
	return db.scanText(ctx, t, func(chunk [][]string) error {
		for _, row := range chunk {
			var err error
			for i := 0; i < len(t.key) && err == nil; i++ {
				row[i], err = t.key[i].spell(row[i])
			}
			if err == nil {
				err = emit(doorlist.JoinKey(row[:len(t.key)]...))
			}
			if err != nil && !errors.Is(err, errNoSpelling) {
				return err
			}
		}
		return nil
	})
}

// paging is [sqldb.Schema.Paging], unless paging by the primary key could skip rows:
// children may repeat its values, and an operator off the search path would not be used.
func (t *table) paging() []string {
	key := t.labels()
	paging := t.schema.Paging(key)
	if t.inherited() && len(paging) != len(key) {
		return key
	}
	for _, name := range paging {
		if c, _ := t.column(name); !slices.Contains(key, name) && (t.inherited() || !c.typeVisible) {
			return key
		}
	}
	return paging
}

// scanText passes emit rows that begin with the server's text of the key's columns.
func (db *DB) scanText(ctx context.Context, t *table, emit func([][]string) error) error {
	var selected, conditions, order, cursor []string
	var places []int // in a row, of the columns that it is ordered by
	paging, prefix := t.paging(), t.root().name+"."
	for _, part := range t.key {
		selected = append(selected, part.text())
		if !slices.Contains(paging, part.label()) {
			conditions = append(conditions, quote(part.name)+" IS NOT NULL")
		}
	}
	if t.where != "" {
		conditions = append(conditions, "("+t.where+")")
	}
	for n, name := range paging {
		place, part := slices.Index(t.labels(), name), &keyPart{}
		if place >= 0 {
			part = t.key[place]
		} else {
			part.column, _ = t.column(name)
			place, selected = len(selected), append(selected, part.text())
		}
		value := fmt.Sprintf("$%d::text::%s", n+1, part.typeSQL())
		if part.lower {
			value = part.lowerOf(value)
		}
		places, order, cursor = append(places, place), append(order, part.compared(prefix)), append(cursor, value)
	}
	return sqldb.Scan[[]string]{
		Select: strings.Join(selected, ", "), Table: t.root().name, Where: strings.Join(conditions, " AND "), Order: order,
		Fields: func(row *[]string) (fields []any) {
			for place := range selected {
				fields = append(fields, textField{row, place, len(selected)})
			}
			return fields
		},
		Cursor: func(row []string) (_ []string, args []any) {
			for _, place := range places {
				args = append(args, row[place])
			}
			return cursor, args
		},
		Attempt: db.control.ask,
	}.Run(ctx, db.control, emit)
}

// A textField scans one value of a row. The first gives the row a new slice.
type textField struct {
	row          *[]string
	place, width int
}

func (f textField) Scan(value any) error {
	text, ok := value.(string)
	if !ok {
		return fmt.Errorf("got %T for a key's text", value)
	}
	if f.place == 0 {
		*f.row = make([]string, f.width)
	}
	(*f.row)[f.place] = text
	return nil
}
