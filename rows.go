package doorlist

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"

	"github.com/doorlist-go/doorlist/internal/core/keytext"
	"github.com/doorlist-go/doorlist/internal/core/rowmap"
)

// loaders are what a guard with no Load gets from its source.
type loaders[K Key, V any] struct {
	rows LoadFunc[K, V]
	// keysOnly reads the key columns alone, and returns zero values.
	keysOnly LoadFunc[K, V]
	// variant differs between loaders that may give one row different values.
	variant string
}

// A rowDecoder returns the function that makes values of the rows of one read. That
// is given the value of a list's earlier rows.
type rowDecoder[V any] func() func(row Row, earlier V) (V, error)

// sourceLoader returns the loaders for config.Source, once it has checked that
// the table has every column that V needs.
func sourceLoader[K Key, V any](ctx context.Context, config Config[K, V]) (l loaders[K, V], err error) {
	reader, ok := config.Source.(Reader)
	if !ok {
		return l, errors.New("this source cannot read rows: a Load function is required")
	}
	codec, err := keytext.CodecOf[K]()
	if err != nil {
		return l, err
	}
	many, asJSON := config.lookup().Many, rowDecoder[json.RawMessage](decodeJSON)
	rows := rowReader[K, V]{reader: reader, codec: codec, many: many, maxRows: 1}
	keysOnly := rowReader[K, V]{reader: reader, codec: codec, many: many, decoder: decodeNothing[V]}
	if many {
		rows.maxRows, asJSON = config.MaxRows, decodeJSONList
	}
	var fields rowmap.Struct
	if rows.decoder, ok = any(asJSON).(rowDecoder[V]); ok {
		rows.query = Query{Columns: slices.Compact(slices.Sorted(slices.Values(config.Columns))), JSON: true}
		l.variant = fmt.Sprintf("%q", rows.query.Columns)
	} else {
		if len(config.Columns) > 0 && config.Scan == nil {
			return l, errors.New("only values of type json.RawMessage take Columns: a struct's fields name its own")
		}
		if fields, rows.decoder, err = structDecoder[V](many, config.Scan); err != nil {
			return l, err
		}
		rows.query, l.variant = Query{Columns: fields.Columns()}, fields.String()
		if config.Scan != nil {
			rows.query.Columns, l.variant = config.Columns, fmt.Sprintf("%q into %v", config.Columns, reflect.TypeFor[V]())
		}
	}
	if many {
		l.variant += " up to " + strconv.Itoa(config.MaxRows)
	}

	if err := reader.Read(ctx, rows.query, func(Row) error { return nil }); err != nil {
		if missing, ok := errors.AsType[*ColumnError](err); ok && fields != nil {
			if i := slices.Index(rows.query.Columns, missing.Column); i >= 0 {
				err = fmt.Errorf("field %s has no column: %w: name its column in a `db` tag, or leave it out with `db:\"-\"`", fields[i].Name, err)
			}
		}
		return l, err
	}
	l.rows, l.keysOnly = rows.load, keysOnly.load
	return l, nil
}

func decodeJSON() func(Row, json.RawMessage) (json.RawMessage, error) {
	return func(row Row, _ json.RawMessage) (json.RawMessage, error) { return row.JSON() }
}

func decodeJSONList() func(Row, json.RawMessage) (json.RawMessage, error) {
	return func(row Row, list json.RawMessage) (json.RawMessage, error) {
		object, err := row.JSON()
		if list == nil {
			list = append(make(json.RawMessage, 0, len(object)+2), '[')
		} else {
			list[len(list)-1] = ','
		}
		return append(append(list, object...), ']'), err
	}
}

func decodeNothing[V any]() func(Row, V) (V, error) {
	return func(Row, V) (zero V, _ error) { return zero, nil }
}

// structDecoder returns the decoder for a V that is a struct, or for many a slice of them.
func structDecoder[V any](many bool, scan func(Row, any) error) (rowmap.Struct, rowDecoder[V], error) {
	rowType := reflect.TypeFor[V]()
	switch isSlice := rowType.Kind() == reflect.Slice; {
	case many && !isSlice:
		return nil, nil, fmt.Errorf("the values of a list are slices: use []%v", rowType)
	case many:
		rowType = rowType.Elem()
	}
	var fields rowmap.Struct
	var err error
	if scan == nil {
		fields, err = rowmap.Of(rowType)
	}
	return fields, func() func(Row, V) (V, error) {
		var value, zero V
		whole := reflect.ValueOf(&value).Elem()
		dest := make([]any, 0, len(fields))
		return func(row Row, earlier V) (V, error) {
			target := whole
			if value = zero; many { // so that no row shares a pointer with the one before
				value = earlier
				whole.Grow(1)
				whole.SetLen(whole.Len() + 1)
				target = whole.Index(whole.Len() - 1)
			}
			if scan != nil {
				err := scan(row, target.Addr().Interface())
				return value, err
			}
			err := row.Scan(fields.AppendTargets(dest, target)...)
			return value, err
		}
	}, err
}
