package valuecode

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"
	"reflect"
)

var errMalformed = errors.New("the encoded value is malformed")

// Read fills v, which is zero and settable, from the start of data, and returns the rest.
func Read(data []byte, v reflect.Value) (rest []byte, err error) {
	switch {
	case isOpaque(v.Type()):
		return readOpaque(data, v)
	case v.Kind() == reflect.Struct:
		return readParts(data, v.NumField(), v.Field)
	case v.Kind() == reflect.Array:
		return readParts(data, v.Len(), v.Index)
	}
	n, size := binary.Uvarint(data)
	if size <= 0 {
		return nil, errMalformed
	}
	switch rest = data[size:]; {
	case n == 0:
	case v.CanInt():
		signed, _ := binary.Varint(data)
		v.SetInt(signed)
	case v.CanUint():
		v.SetUint(n)
	case v.CanFloat():
		v.SetFloat(math.Float64frombits(n))
	case v.Kind() == reflect.Bool:
		v.SetBool(true)
	case v.Kind() == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		return Read(rest, v.Elem())
	case v.Kind() == reflect.Interface:
		return readDynamic(rest, v, n)
	case v.Kind() == reflect.String && n <= uint64(len(rest)):
		v.SetString(string(rest[:n]))
		return rest[n:], nil
	case v.Kind() != reflect.String && n-1 <= uint64(len(rest)):
		return readCollection(rest, v, int(n-1))
	default:
		return nil, errMalformed
	}
	return rest, nil
}

func readParts(data []byte, n int, part func(int) reflect.Value) (_ []byte, err error) {
	for i := 0; i < n && err == nil; i++ {
		data, err = Read(data, part(i))
	}
	return data, err
}

func readDynamic(data []byte, v reflect.Value, index uint64) ([]byte, error) {
	types := dynamicTypes()
	if index >= uint64(len(types)) {
		return nil, errMalformed
	}
	held := reflect.New(types[index]).Elem()
	data, err := Read(data, held)
	v.Set(held)
	return data, err
}

// readCollection reads a slice or a map of n elements. It allocates as it goes,
// so that a wrong n costs little.
func readCollection(data []byte, v reflect.Value, n int) (_ []byte, err error) {
	t := v.Type()
	switch {
	case isBytes(t):
		v.SetBytes(bytes.Clone(data[:n]))
		return data[n:], nil
	case t.Kind() == reflect.Slice:
		v.Set(reflect.MakeSlice(t, 0, 0))
		return readParts(data, n, func(i int) reflect.Value {
			v.Grow(1)
			v.SetLen(i + 1)
			return v.Index(i)
		})
	}
	v.Set(reflect.MakeMap(t))
	for range n {
		key, value := reflect.New(t.Key()).Elem(), reflect.New(t.Elem()).Elem()
		if data, err = Read(data, key); err == nil {
			data, err = Read(data, value)
		}
		if err != nil || !key.Comparable() {
			return nil, errMalformed
		}
		v.SetMapIndex(key, value)
	}
	return data, nil
}
