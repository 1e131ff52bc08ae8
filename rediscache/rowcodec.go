package rediscache

import (
	"encoding/binary"
	"errors"
	"fmt"
	"reflect"

	"github.com/doorlist-go/doorlist/internal/core/rowmap"
	"github.com/doorlist-go/doorlist/internal/redis/valuecode"
)

var errRowCount = errors.New("the entry does not have the rows that it counts")

// A rowCodec stores the fields that a source fills, in order: for a list, after the
// number of its rows. It does not go through JSON, whose tags and marshalers are
// written for the application's clients, and may leave out or change what was loaded.
type rowCodec[V any] struct {
	fields rowmap.Struct
	list   bool
}

func newRowCodec[V any]() (Codec[V], error) {
	row := reflect.TypeFor[V]()
	list := row.Kind() == reflect.Slice
	if list {
		row = row.Elem()
	}
	fields, err := rowmap.Of(row)
	if err != nil {
		return nil, err
	}
	for _, f := range fields {
		if err := valuecode.Check(f.Type); err != nil {
			return nil, fmt.Errorf("field %s would not come back from Redis as it went in: %w; change its type, or set a Codec", f.Name, err)
		}
	}
	return rowCodec[V]{fields, list}, nil
}

func (c rowCodec[V]) Marshal(value V) (data []byte, err error) {
	whole := reflect.ValueOf(&value).Elem()
	if !c.list {
		return c.appendRow(nil, whole)
	}
	data = binary.AppendUvarint(nil, uint64(whole.Len()))
	for i := 0; i < whole.Len() && err == nil; i++ {
		data, err = c.appendRow(data, whole.Index(i))
	}
	return data, err
}

func (c rowCodec[V]) appendRow(data []byte, row reflect.Value) (_ []byte, err error) {
	for _, f := range c.fields {
		if data, err = valuecode.Append(data, f.In(row)); err != nil {
			return nil, err
		}
	}
	return data, nil
}

func (c rowCodec[V]) Unmarshal(data []byte) (value V, err error) {
	read := c.readRow
	if c.list {
		read = c.readList
	}
	if data, err = read(data, reflect.ValueOf(&value).Elem()); err == nil && len(data) > 0 {
		err = errors.New("the entry has more fields than the value")
	}
	return value, err
}

func (c rowCodec[V]) readList(data []byte, list reflect.Value) (rest []byte, err error) {
	count, size := binary.Uvarint(data)
	if size <= 0 || count > maxValue {
		return nil, errRowCount
	}
	for rest = data[size:]; list.Len() < int(count) && err == nil; {
		list.Grow(1) // not by count, which a spoilt entry may overstate
		list.SetLen(list.Len() + 1)
		rest, err = c.readRow(rest, list.Index(list.Len()-1))
	}
	return rest, err
}

func (c rowCodec[V]) readRow(data []byte, row reflect.Value) (_ []byte, err error) {
	if row.Kind() == reflect.Pointer {
		row.Set(reflect.New(row.Type().Elem()))
	}
	for _, f := range c.fields {
		if data, err = valuecode.Read(data, f.In(row)); err != nil {
			return nil, err
		}
	}
	return data, nil
}
