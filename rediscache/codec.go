package rediscache

import (
	"bytes"
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"
)

// A Codec turns values into bytes and back, with nothing lost. A value that it
// cannot marshal is not shared, and bytes that it cannot unmarshal are a miss.
type Codec[V any] interface {
	Marshal(value V) ([]byte, error)
	Unmarshal(data []byte) (V, error)
}

// defaultCodec returns the codec for values that the source fills, or that a Load returns.
func defaultCodec[V any](fromSource bool) (Codec[V], error) {
	t := reflect.TypeFor[V]()
	if t.Kind() == reflect.String || t.ConvertibleTo(reflect.TypeFor[[]byte]()) {
		return rawCodec[V]{}, nil
	}
	if fromSource {
		return newRowCodec[V]()
	}
	if err := checkJSON(t, t.String(), map[reflect.Type]bool{}); err != nil {
		return nil, fmt.Errorf("values would not come back from Redis as they went in: %w; change the type, or set a Codec", err)
	}
	return jsonCodec[V]{}, nil
}

// rawCodec stores strings and byte slices as they are.
type rawCodec[V any] struct{}

func (rawCodec[V]) Marshal(value V) ([]byte, error) {
	return reflect.ValueOf(value).Convert(reflect.TypeFor[[]byte]()).Bytes(), nil
}

func (rawCodec[V]) Unmarshal(data []byte) (V, error) {
	value, _ := reflect.TypeAssert[V](reflect.ValueOf(data).Convert(reflect.TypeFor[V]()))
	return value, nil
}

type jsonCodec[V any] struct{}

func (jsonCodec[V]) Marshal(value V) ([]byte, error) {
	var data bytes.Buffer
	encoder := json.NewEncoder(&data)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(&value); err != nil {
		return nil, err
	}
	// Only a byte that is not UTF-8 comes out as this escape; the rune itself does not.
	if bytes.Contains(data.Bytes(), []byte(`\ufffd`)) {
		return nil, errors.New("JSON cannot hold a string that is not UTF-8")
	}
	return bytes.TrimSpace(data.Bytes()), nil
}

func (jsonCodec[V]) Unmarshal(data []byte) (value V, err error) {
	err = json.Unmarshal(data, &value)
	return value, err
}

// checkJSON returns why JSON would silently change values of type t, found at path.
func checkJSON(t reflect.Type, path string, seen map[reflect.Type]bool) error {
	if seen[t] {
		return nil
	}
	seen[t] = true
	if handled, err := checkMarshalers(t, path); handled {
		return err
	}
	switch t.Kind() {
	case reflect.Interface, reflect.Func, reflect.Chan, reflect.UnsafePointer, reflect.Complex64, reflect.Complex128:
		return fmt.Errorf("JSON cannot restore %s, of type %v", path, t)
	case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
		return checkJSON(t.Elem(), path, seen)
	case reflect.Struct:
		return checkFields(t, path, seen, map[string]bool{})
	default:
		return nil
	}
}

// checkMarshalers reports whether t encodes itself, and if so whether it can be trusted to.
func checkMarshalers(t reflect.Type, path string) (handled bool, err error) {
	implements := func(t reflect.Type, a, b reflect.Type) bool {
		return reflect.PointerTo(t).Implements(a) || reflect.PointerTo(t).Implements(b)
	}
	writes := func(t reflect.Type) bool {
		return implements(t, reflect.TypeFor[json.Marshaler](), reflect.TypeFor[encoding.TextMarshaler]())
	}
	if !writes(t) {
		return false, nil
	}
	if !implements(t, reflect.TypeFor[json.Unmarshaler](), reflect.TypeFor[encoding.TextUnmarshaler]()) {
		return true, fmt.Errorf("%s has its own way to marshal, but none to unmarshal", path)
	}
	if t.Kind() == reflect.Struct && t.NumField() > 1 {
		for f := range t.Fields() {
			if f.Anonymous && writes(f.Type) {
				return true, fmt.Errorf("%s embeds %s, whose marshalling would drop the other fields", path, f.Name)
			}
		}
	}
	return true, nil
}

func checkFields(t reflect.Type, path string, seen map[reflect.Type]bool, names map[string]bool) error {
	for f := range t.Fields() {
		tag := f.Tag.Get("json")
		name, _, _ := strings.Cut(tag, ",")
		var err error
		switch at := path + "." + f.Name; {
		case f.Name == "_":
		case tag == "-":
			err = fmt.Errorf("%s is left out of JSON", at)
		case f.Anonymous && name == "" && f.Type.Kind() == reflect.Struct:
			err = checkFields(f.Type, at, seen, names)
		case !f.IsExported():
			err = fmt.Errorf("%s is unexported", at)
		default:
			if name == "" {
				name = f.Name
			}
			if names[name] {
				return fmt.Errorf("%s shares the JSON name %q with another field", at, name)
			}
			names[name] = true
			err = checkJSON(f.Type, at, seen)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// shape describes a type down to its exported fields. It is part of the keys,
// so that a release which adds a field never reads entries that lack it.
func shape(t reflect.Type) string {
	var text strings.Builder
	seen := map[reflect.Type]bool{}
	var describe func(reflect.Type)
	describe = func(t reflect.Type) {
		text.WriteString(t.Kind().String() + " ")
		if seen[t] {
			return
		}
		seen[t] = true
		switch t.Kind() {
		case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
			describe(t.Elem())
		case reflect.Struct:
			for f := range t.Fields() {
				if f.IsExported() || f.Anonymous {
					fmt.Fprintf(&text, "%s %q ", f.Name, f.Tag.Get("json"))
					describe(f.Type)
				}
			}
			text.WriteString("end ")
		default:
		}
	}
	describe(t)
	return text.String()
}
