package rediscache

import (
	"errors"
	"fmt"
	"reflect"

	"github.com/doorlist-go/doorlist/internal/core/rowmap"
	"github.com/doorlist-go/doorlist/internal/redis/valuecode"
)

// A rowCodec stores the fields that a source fills, in order. It does not go
// through JSON, whose tags and marshalers are written for the application's
// clients, and may leave out or change what was loaded.
type rowCodec[V any] struct{ fields rowmap.Struct }

func newRowCodec[V any]() (Codec[V], error) {
	fields, err := rowmap.Of(reflect.TypeFor[V]())
	if err != nil {
		return nil, err
	}
	for _, f := range fields {
		if err := valuecode.Check(f.Type); err != nil {
			return nil, fmt.Errorf("field %s would not come back from Redis as it went in: %w; change its type, or set a Codec", f.Name, err)
		}
	}
	return rowCodec[V]{fields}, nil
}

func (c rowCodec[V]) Marshal(value V) (data []byte, err error) {
	row := reflect.ValueOf(&value).Elem()
	for _, f := range c.fields {
		if data, err = valuecode.Append(data, f.In(row)); err != nil {
			return nil, err
		}
	}
	return data, nil
}

func (c rowCodec[V]) Unmarshal(data []byte) (value V, err error) {
	row := reflect.ValueOf(&value).Elem()
	if row.Kind() == reflect.Pointer {
		row.Set(reflect.New(row.Type().Elem()))
	}
	for _, f := range c.fields {
		if data, err = valuecode.Read(data, f.In(row)); err != nil {
			return value, err
		}
	}
	if len(data) > 0 {
		return value, errors.New("the entry has more fields than the value")
	}
	return value, nil
}
