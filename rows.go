package doorlist

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/doorlist-go/doorlist/internal/core/keytext"
	"github.com/doorlist-go/doorlist/internal/core/rowmap"
)

// loaders are what a guard with no Load gets from its source.
type loaders[K Key, V any] struct {
	rows LoadFunc[K, V]
	// keysOnly reads the key column alone, and returns zero values.
	keysOnly LoadFunc[K, V]
	// variant differs between loaders that may give one row different values.
	variant string
}

// A rowDecoder returns the function that makes a value of each row of one read.
type rowDecoder[V any] func() func(Row) (V, error)

// sourceLoader returns the loaders for config.Source, once it has checked that
// the table has every column that V needs.
func sourceLoader[K Key, V any](ctx context.Context, config Config[K, V]) (loaders[K, V], error) {
	reader, ok := config.Source.(Reader)
	if !ok {
		return loaders[K, V]{}, errors.New("this source cannot read rows: a Load function is required")
	}
	var (
		query   Query
		decode  rowDecoder[V]
		fields  rowmap.Struct
		variant string
		err     error
	)
	if decode, ok = any(rowDecoder[json.RawMessage](decodeJSON)).(rowDecoder[V]); ok {
		query = Query{Columns: slices.Compact(slices.Sorted(slices.Values(config.Columns))), JSON: true}
		variant = fmt.Sprintf("%q", query.Columns)
	} else {
		if len(config.Columns) > 0 {
			return loaders[K, V]{}, errors.New("only values of type json.RawMessage take Columns: a struct's fields name its own")
		}
		if fields, err = rowmap.Of(reflect.TypeFor[V]()); err != nil {
			return loaders[K, V]{}, err
		}
		query, decode, variant = Query{Columns: fields.Columns()}, decodeStruct[V](fields), fields.String()
	}

	if err := reader.Read(ctx, query, func(Row) error { return nil }); err != nil {
		if missing, ok := errors.AsType[*ColumnError](err); ok && !query.JSON {
			field := fields[max(0, slices.Index(query.Columns, missing.Column))]
			err = fmt.Errorf("field %s has no column: %w: name its column in a `db` tag, or leave it out with `db:\"-\"`", field.Name, err)
		}
		return loaders[K, V]{}, err
	}
	return loaders[K, V]{
		rows:     readWith[K](reader, query, decode),
		keysOnly: readWith[K](reader, Query{}, decodeNothing[V]),
		variant:  variant,
	}, nil
}

func decodeJSON() func(Row) (json.RawMessage, error) { return Row.JSON }

func decodeNothing[V any]() func(Row) (V, error) {
	return func(Row) (zero V, _ error) { return zero, nil }
}

func decodeStruct[V any](fields rowmap.Struct) rowDecoder[V] {
	return func() func(Row) (V, error) {
		var value, zero V
		target := reflect.ValueOf(&value).Elem()
		dest := make([]any, 0, len(fields))
		return func(row Row) (V, error) {
			value = zero // so that no row shares a pointer with the one before
			err := row.Scan(fields.AppendTargets(dest, target)...)
			return value, err
		}
	}
}

// readWith returns the Load that runs query for its keys.
func readWith[K Key, V any](reader Reader, query Query, decoder rowDecoder[V]) LoadFunc[K, V] {
	query.UUIDs = reflect.TypeFor[K]().Kind() == reflect.Array
	return func(ctx context.Context, keys []K) (map[K]V, error) {
		var key K
		slot := reflect.ValueOf(&key).Elem()
		query := query
		query.Keys = make([]string, len(keys))
		var texts strings.Builder // saves an allocation for each key
		for i := range keys {
			key = keys[i]
			query.Keys[i] = keyAsText(slot, &texts)
		}
		found, decode := make(map[K]V, len(keys)), decoder()
		err := reader.Read(ctx, query, func(row Row) (err error) {
			if !setKeyFromText(slot, row.Key()) {
				return fmt.Errorf("the stored key %q is no %T: use keys of the column's type", row.Key(), key)
			}
			found[key], err = decode(row)
			return err
		})
		if err != nil {
			return nil, err
		}
		return found, nil
	}
}

// keyAsText spells a key for [Query.Keys]. One that is no string is kept in texts.
func keyAsText(key reflect.Value, texts *strings.Builder) string {
	var digits [20]byte
	start := texts.Len()
	switch {
	case key.CanInt():
		texts.Write(strconv.AppendInt(digits[:0], key.Int(), 10))
	case key.CanUint():
		texts.Write(strconv.AppendUint(digits[:0], key.Uint(), 10))
	case key.Kind() == reflect.Array:
		texts.Write(key.Bytes())
	default:
		return key.String()
	}
	return texts.String()[start:]
}

// setKeyFromText reads a [Row.Key], and reports whether key's type can hold it.
func setKeyFromText(key reflect.Value, text string) bool {
	switch {
	case key.CanInt():
		n, err := strconv.ParseInt(text, 10, key.Type().Bits())
		key.SetInt(n)
		return err == nil
	case key.CanUint():
		n, err := strconv.ParseUint(text, 10, key.Type().Bits())
		key.SetUint(n)
		return err == nil
	case key.Kind() == reflect.Array:
		id, ok := keytext.ParseUUID(text)
		copy(key.Bytes(), id[:])
		return ok
	}
	key.SetString(text)
	return true
}
