package valuecode

import (
	"database/sql"
	"database/sql/driver"
	"encoding"
	"fmt"
	"reflect"
	"time"
)

// The ways in which an opaque type can show its contents, best first.
type (
	binaryForm interface {
		encoding.BinaryMarshaler
		encoding.BinaryUnmarshaler
	}
	textForm interface {
		encoding.TextMarshaler
		encoding.TextUnmarshaler
	}
	columnForm interface {
		driver.Valuer
		sql.Scanner
	}
)

// isOpaque reports whether t is a struct with fields that reflection cannot set.
func isOpaque(t reflect.Type) bool {
	if t.Kind() != reflect.Struct {
		return false
	}
	for f := range t.Fields() {
		if !f.IsExported() && (!f.Anonymous || f.Type.Kind() != reflect.Struct || isOpaque(f.Type)) {
			return true
		}
	}
	return false
}

func checkOpaque(t reflect.Type) error {
	switch formOf(reflect.New(t)).(type) {
	case binaryForm, textForm, columnForm:
		return nil
	}
	return fmt.Errorf("%v has unexported fields, and is neither a driver.Valuer nor a binary or text marshaler", t)
}

// formOf returns a pointer to an opaque struct, with the methods that can be trusted.
func formOf(pointer reflect.Value) any {
	if moment := reflect.TypeFor[*time.Time](); pointer.CanConvert(moment) {
		return pointer.Convert(moment).Interface()
	}
	t := pointer.Type().Elem()
	for f := range t.Fields() {
		if !f.Anonymous || t.NumField() == 1 {
			continue
		}
		// An embedded type's marshaler would drop the other fields.
		if form, ok := pointer.Interface().(columnForm); ok {
			return struct{ columnForm }{form}
		}
		return nil
	}
	return pointer.Interface()
}

// appendOpaque appends the form of v as an interface.
func appendOpaque(dst []byte, v reflect.Value) (_ []byte, err error) {
	pointer := reflect.New(v.Type())
	pointer.Elem().Set(v)
	var contents any
	switch form := formOf(pointer).(type) {
	case binaryForm:
		contents, err = form.MarshalBinary()
	case textForm:
		contents, err = form.MarshalText()
	case columnForm:
		// Value and Scan need not be each other's inverse, so see that they are.
		back := reflect.New(v.Type())
		if contents, err = form.Value(); err == nil {
			err = restore(back, contents)
		}
		if err == nil && !reflect.DeepEqual(back.Interface(), pointer.Interface()) {
			err = fmt.Errorf("the Scan of %v does not undo its Value", v.Type())
		}
	}
	if err != nil {
		return nil, err
	}
	return Append(dst, reflect.ValueOf(&contents).Elem())
}

func readOpaque(data []byte, v reflect.Value) ([]byte, error) {
	var contents any
	data, err := Read(data, reflect.ValueOf(&contents).Elem())
	if err != nil {
		return nil, err
	}
	return data, restore(v.Addr(), contents)
}

func restore(pointer reflect.Value, contents any) error {
	data, _ := contents.([]byte)
	switch form := formOf(pointer).(type) {
	case binaryForm:
		return form.UnmarshalBinary(data)
	case textForm:
		return form.UnmarshalText(data)
	case columnForm:
		return form.Scan(contents)
	}
	return errMalformed
}
