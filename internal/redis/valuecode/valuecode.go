// Package valuecode encodes a Go value by its structure, for a reader that knows
// its type. Unlike JSON it ignores tags and keeps any bytes; unlike gob it tells
// nil from a pointer to zero, and sends no description of the type.
//
// An integer is a varint, and a float the varint of its bits. A string begins
// with its length. So do a slice, a map and a pointer, but with one added, since
// zero is nil. An array or a struct is its parts in order.
package valuecode

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"slices"
	"time"
)

// dynamicTypes are what an interface may hold: the values of drivers and of
// decoded JSON. An entry holds the index, so only append to the list.
func dynamicTypes() []reflect.Type {
	return []reflect.Type{
		nil, reflect.TypeFor[bool](), reflect.TypeFor[int64](), reflect.TypeFor[uint64](), reflect.TypeFor[float32](),
		reflect.TypeFor[float64](), reflect.TypeFor[string](), reflect.TypeFor[[]byte](), reflect.TypeFor[time.Time](),
		reflect.TypeFor[json.Number](), reflect.TypeFor[[]any](), reflect.TypeFor[map[string]any](),
	}
}

// Check says why values of type t cannot be encoded, or returns nil.
func Check(t reflect.Type) error { return check(t, map[reflect.Type]bool{}) }

func check(t reflect.Type, seen map[reflect.Type]bool) error {
	if seen[t] {
		return nil
	}
	seen[t] = true
	switch kind := t.Kind(); {
	case isOpaque(t):
		return checkOpaque(t)
	case kind == reflect.Struct:
		for f := range t.Fields() {
			if err := check(f.Type, seen); err != nil {
				return err
			}
		}
	case kind == reflect.Map:
		if err := check(t.Key(), seen); err != nil {
			return err
		}
		return check(t.Elem(), seen)
	case kind == reflect.Pointer, kind == reflect.Slice, kind == reflect.Array:
		return check(t.Elem(), seen)
	case kind == reflect.Interface && t.NumMethod() > 0, kind == reflect.Func, kind == reflect.Chan,
		kind == reflect.UnsafePointer, kind == reflect.Complex64, kind == reflect.Complex128:
		return fmt.Errorf("a %v cannot be stored", t)
	}
	return nil
}

// Append appends v, whose type has passed [Check], to dst.
func Append(dst []byte, v reflect.Value) ([]byte, error) {
	switch kind := v.Kind(); {
	case v.CanInt():
		return binary.AppendVarint(dst, v.Int()), nil
	case v.CanUint():
		return binary.AppendUvarint(dst, v.Uint()), nil
	case v.CanFloat():
		return binary.AppendUvarint(dst, math.Float64bits(v.Float())), nil
	case kind == reflect.String:
		return append(appendCount(dst, v.Len()), v.String()...), nil
	case kind == reflect.Bool && v.Bool():
		return append(dst, 1), nil
	case isOpaque(v.Type()):
		return appendOpaque(dst, v)
	case kind == reflect.Struct:
		return appendParts(dst, v.NumField(), v.Field)
	case kind == reflect.Array:
		return appendParts(dst, v.Len(), v.Index)
	case v.IsZero(): // false or nil
		return append(dst, 0), nil
	case kind == reflect.Pointer:
		return Append(append(dst, 1), v.Elem())
	case kind == reflect.Map:
		return appendMap(appendCount(dst, v.Len()+1), v)
	case isBytes(v.Type()):
		return append(appendCount(dst, v.Len()+1), v.Bytes()...), nil
	case kind == reflect.Slice:
		return appendParts(appendCount(dst, v.Len()+1), v.Len(), v.Index)
	}
	index := slices.Index(dynamicTypes(), v.Elem().Type())
	if index < 0 {
		return nil, fmt.Errorf("a %v in an interface cannot be stored", v.Elem().Type())
	}
	return Append(appendCount(dst, index), v.Elem())
}

func isBytes(t reflect.Type) bool {
	return t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Uint8
}

func appendCount(dst []byte, n int) []byte { return binary.AppendUvarint(dst, uint64(n)) }

func appendParts(dst []byte, n int, part func(int) reflect.Value) (_ []byte, err error) {
	for i := 0; i < n && err == nil; i++ {
		dst, err = Append(dst, part(i))
	}
	return dst, err
}

// appendMap sorts the pairs, so that equal maps give equal bytes.
func appendMap(dst []byte, m reflect.Value) ([]byte, error) {
	var pairs [][]byte
	for key, value := range m.Seq2() {
		pair, err := Append(nil, key)
		if err == nil {
			pair, err = Append(pair, value)
		}
		if err != nil {
			return nil, err
		}
		pairs = append(pairs, pair)
	}
	slices.SortFunc(pairs, bytes.Compare)
	return append(dst, slices.Concat(pairs...)...), nil
}
