package rowmap

import (
	"database/sql"
	"fmt"
	"reflect"
	"time"

	"github.com/doorlist-go/doorlist/internal/core/keytext"
)

// A targetFunc returns the argument with which [sql.Rows.Scan] fills a field.
type targetFunc func(field reflect.Value) any

// targetFor returns nil if no column can fill a field of type t.
func targetFor(t reflect.Type) targetFunc {
	base := t
	if t.Kind() == reflect.Pointer {
		base = t.Elem()
	}
	switch zero := reflect.Zero(base); {
	case base == reflect.TypeFor[sql.RawBytes](): // it would point into the driver's buffer
		return nil
	case isScanner(base), base == reflect.TypeFor[[]byte](), base == reflect.TypeFor[any](),
		zero.CanInt(), zero.CanUint(), zero.CanFloat(), base.Kind() == reflect.Bool, base.Kind() == reflect.String,
		base.Kind() == reflect.Struct && base.ConvertibleTo(reflect.TypeFor[time.Time]()):
		return func(field reflect.Value) any { return field.Addr().Interface() }
	case base.Kind() == reflect.Slice && base.Elem() == reflect.TypeFor[byte](),
		base.Kind() == reflect.Array && base.ConvertibleTo(reflect.TypeFor[[16]byte]()):
		return func(field reflect.Value) any { return bytesTarget{field} }
	}
	return nil
}

// A bytesTarget fills what package database/sql cannot: a [16]byte, or a named
// slice of bytes, such as json.RawMessage, from text or NULL.
type bytesTarget struct{ field reflect.Value }

func (b bytesTarget) Scan(src any) error {
	var data sql.Null[[]byte]
	if err := data.Scan(src); err != nil {
		return err
	}
	field := b.field
	if !data.Valid && field.Kind() != reflect.Array {
		field.SetZero()
		return nil
	}
	if field.Kind() == reflect.Pointer {
		field.Set(reflect.New(field.Type().Elem()))
		field = field.Elem()
	}
	if field.Kind() == reflect.Slice {
		field.SetBytes(data.V)
		return nil
	}
	id, ok := keytext.ParseUUID(string(data.V))
	if !ok {
		return fmt.Errorf("a %v takes a UUID, and the value is none", field.Type())
	}
	copy(field.Bytes(), id[:])
	return nil
}
