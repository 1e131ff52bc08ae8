// Package rowmap pairs the fields of a struct with the columns of a table.
package rowmap

import (
	"cmp"
	"database/sql"
	"fmt"
	"reflect"
	"regexp"
	"strings"
	"time"

	"github.com/jmoiron/sqlx/reflectx"
)

// A Struct is the fields that a row fills, in the order of their declaration.
type Struct []Field

// A Field takes the value of one column.
type Field struct {
	// Name is the field's path, such as "Product.Audit.CreatedAt".
	Name   string
	Column string
	Type   reflect.Type

	index  []int
	target targetFunc
}

// Of returns the fields of t, which is a struct or a pointer to one. A field's
// column is its `db` tag, or else its name in snake case. Embedded structs are
// flattened. Unexported fields, and those tagged `db:"-"`, are left alone.
func Of(t reflect.Type) (Struct, error) {
	base := reflectx.Deref(t)
	if !hasColumns(base) {
		return nil, fmt.Errorf("a source cannot fill values of type %v: use a struct, a pointer to one or json.RawMessage, or set Load", t)
	}
	var s Struct
	err := s.add(reflectx.NewMapperFunc("db", snakeCase).TypeMap(base).Tree, cmp.Or(base.Name(), "struct"))
	if err == nil && len(s) == 0 && base.NumField() > 0 {
		err = fmt.Errorf("%v has no exported field that a column could fill", t)
	}
	return s, err
}

func (s *Struct) add(parent *reflectx.FieldInfo, path string) error {
	for _, f := range parent.Children {
		if f == nil {
			continue
		}
		name, t := path+"."+f.Field.Name, f.Field.Type
		switch flattened := f.Embedded && hasColumns(reflectx.Deref(t)); {
		case flattened && t.Kind() == reflect.Pointer && !f.Field.IsExported():
			return fmt.Errorf("field %s points to an unexported struct, which cannot be allocated: embed it by value", name)
		case flattened:
			if err := s.add(f, name); err != nil {
				return err
			}
		case f.Field.IsExported():
			target := targetFor(t)
			if target == nil {
				return fmt.Errorf("field %s is of type %v, which no column can fill: make it a sql.Scanner, or leave it out with `db:\"-\"`", name, t)
			}
			*s = append(*s, Field{Name: name, Column: cmp.Or(f.Name, snakeCase(f.Field.Name)), Type: t, index: f.Index, target: target})
		}
	}
	return nil
}

// hasColumns reports whether t is a struct whose fields each take a column,
// rather than one that takes a single column whole.
func hasColumns(t reflect.Type) bool {
	if t.Kind() != reflect.Struct || t.ConvertibleTo(reflect.TypeFor[time.Time]()) {
		return false
	}
	// A Scan method that comes from an embedded field would fill only that field.
	for f := range t.Fields() {
		if f.Anonymous && t.NumField() > 1 && isScanner(reflectx.Deref(f.Type)) {
			return true
		}
	}
	return !isScanner(t)
}

func isScanner(t reflect.Type) bool {
	return reflect.PointerTo(t).Implements(reflect.TypeFor[sql.Scanner]())
}

// Columns returns the column of each field.
func (s Struct) Columns() []string {
	columns := make([]string, len(s))
	for i, f := range s {
		columns[i] = f.Column
	}
	return columns
}

// String lists the columns, each with the type that it is read into.
func (s Struct) String() string {
	pairs := make([]string, len(s))
	for i, f := range s {
		pairs[i] = fmt.Sprintf("%q %v", f.Column, f.Type)
	}
	return "{" + strings.Join(pairs, ", ") + "}"
}

// AppendTargets appends the arguments with which [sql.Rows.Scan] fills value.
func (s Struct) AppendTargets(dest []any, value reflect.Value) []any {
	if value.Kind() == reflect.Pointer && value.IsNil() {
		value.Set(reflect.New(value.Type().Elem()))
	}
	for i := range s {
		dest = append(dest, s[i].target(s[i].In(value)))
	}
	return dest
}

// In returns the field within value, and allocates the structs on the way to it.
func (f *Field) In(value reflect.Value) reflect.Value {
	for _, i := range f.index {
		if value.Kind() == reflect.Pointer && value.IsNil() {
			value.Set(reflect.New(value.Type().Elem()))
		}
		value = reflect.Indirect(value).Field(i)
	}
	return value
}

var (
	wordAfterAcronym = regexp.MustCompile(`(\p{Lu})(\p{Lu}(?:[^\P{Ll}s]|s\p{Ll}))`) // a lone s is a plural
	wordAfterWord    = regexp.MustCompile(`([\p{Ll}\d])(\p{Lu})`)
)

// snakeCase turns UserID into user_id, HTTPCode into http_code and TagIDs into tag_ids.
func snakeCase(name string) string {
	name = wordAfterAcronym.ReplaceAllString(name, "${1}_$2")
	return strings.ToLower(wordAfterWord.ReplaceAllString(name, "${1}_$2"))
}
