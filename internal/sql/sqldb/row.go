package sqldb

import (
	"bytes"
	"database/sql"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/doorlist-go/doorlist/internal/core/keytext"
)

// wideRow is the size from which a row's JSON is built in place, not copied from a scratch buffer.
const wideRow = 32 << 10

// A row is the current [doorlist.Row] of a result. It looks at values only
// during a call of [sql.Rows.Scan]: that takes no copy, and outside one a
// cancelled query may overwrite the driver's buffer.
type row struct {
	rows   *sql.Rows
	layout Layout
	names  []string

	key []string
	// parsed has, for each part of the key that the driver parsed into a time, its place in texts.
	parsed map[int]int
	size   int // of its values, in bytes

	measures, encoders, dest []any // arguments of Scan
	// texts has the values of the columns that repeat an earlier one: see [Layout.Select].
	texts  []any
	object []byte
}

// A visitor is a [sql.Scanner] that is a function.
type visitor func(value any) error

func (v visitor) Scan(value any) error { return v(value) }

func skip(any) error { return nil }

func newRow(rows *sql.Rows, layout Layout) (*row, error) {
	names, err := rows.Columns()
	if err != nil {
		return nil, err
	}
	r := &row{rows: rows, layout: layout, names: names, measures: make([]any, len(names)), texts: make([]any, len(names))}
	count := visitor(r.count)
	for i, name := range names {
		r.measures[i] = count
		if first := slices.Index(names, name); first < i {
			r.measures[i] = &r.texts[first]
		}
	}
	r.key, r.parsed = make([]string, len(layout.Key)), map[int]int{}
	for part, column := range layout.Key {
		at := slices.Index(names, column.Name)
		if at < 0 { // an ALTER TABLE may have changed the case of its name
			at = slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, column.Name) })
		}
		if at < 0 {
			return nil, fmt.Errorf("the key column %q is not among the columns returned", column.Name)
		}
		repeated := slices.Contains(names[at+1:], names[at])
		r.measures[at] = visitor(func(value any) error {
			if _, isTime := value.(time.Time); isTime && repeated {
				r.parsed[part] = at
			} else {
				r.key[part] = column.Spell(value)
			}
			return r.count(value)
		})
	}
	return r, nil
}

// measure reads the key and the size of a new row.
func (r *row) measure() error {
	r.size = 0
	clear(r.parsed)
	err := r.rows.Scan(r.measures...)
	for part, at := range r.parsed {
		r.key[part] = r.layout.Key[part].Spell(r.texts[at])
	}
	return err
}

func (r *row) count(value any) error {
	switch v := value.(type) {
	case []byte:
		r.size += len(v)
	case string:
		r.size += len(v)
	default:
		r.size += 8
	}
	return nil
}

func (r *row) Key() string { return keytext.Join(r.key...) }

func (r *row) Scan(dest ...any) error {
	r.dest = append(r.dest[:0], dest...)
	for len(r.dest) < len(r.names) { // key columns that were not asked for come last
		r.dest = append(r.dest, visitor(skip))
	}
	if err := r.rows.Scan(r.dest...); err != nil {
		return fmt.Errorf("key %q: %w: give the field a type that holds the column's values, such as a pointer for NULL", r.Key(), err)
	}
	return nil
}

func (r *row) JSON() (json.RawMessage, error) {
	if r.encoders == nil {
		if err := r.prepareEncoders(); err != nil {
			return nil, err
		}
	}
	r.object = r.object[:0]
	if err := r.rows.Scan(r.encoders...); err != nil {
		return nil, err
	}
	r.object = append(r.object, '}')
	if len(r.object) < wideRow {
		return bytes.Clone(r.object), nil
	}
	object := r.object
	r.object = nil
	return object, nil
}

func (r *row) prepareEncoders() error {
	columns, err := r.rows.ColumnTypes()
	if err != nil {
		return err
	}
	separator := byte('{')
	for i, name := range r.names {
		if slices.Index(r.names, name) < i {
			r.encoders = append(r.encoders, visitor(skip))
			continue
		}
		label, format := append(appendString([]byte{separator}, name), ':'), r.layout.Format(columns[i])
		separator = ','
		r.encoders = append(r.encoders, visitor(func(value any) (err error) {
			if _, parsed := value.(time.Time); parsed && r.texts[i] != nil {
				value = r.texts[i]
			}
			r.object, err = appendJSON(append(r.object, label...), format, value)
			return err
		}))
	}
	return nil
}
