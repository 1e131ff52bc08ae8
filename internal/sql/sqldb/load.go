package sqldb

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// A Loader reads rows by key, as JSON objects. It takes names and types from
// each result, so it keeps working when the table is altered.
type Loader struct {
	DB Querier
	// Select is the select list; Table and Key are quoted names.
	Select, Table, Key string
	// KeyName is the name of the key's column in the result.
	KeyName string
	// Placeholder returns the SQL for the nth argument, from 1. Nil means "?".
	Placeholder func(n int) string
	// Bind returns a key as a query argument, or false if no row can have it.
	// Nil binds the string.
	Bind func(key string) (any, bool)
	// Spell returns a stored key as text. Nil means [Spell].
	Spell func(stored any) string
	// Format says how to encode a column. Nil means [Native].
	Format func(*sql.ColumnType) Format
}

// BindSigned is [Loader.Bind] for a signed integer column.
func BindSigned(key string) (any, bool) {
	n, err := strconv.ParseInt(key, 10, 64)
	return n, err == nil
}

// BindUnsigned is [Loader.Bind] for an unsigned integer column.
func BindUnsigned(key string) (any, bool) {
	n, err := strconv.ParseUint(key, 10, 64)
	return n, err == nil
}

// Spell returns a driver's value as text.
func Spell(value any) string {
	if b, ok := value.([]byte); ok {
		return string(b)
	}
	return fmt.Sprint(value)
}

// Load returns the rows that have the given keys, by their stored spelling.
func (l Loader) Load(ctx context.Context, keys []string) (map[string]json.RawMessage, error) {
	var args []any
	var placeholders []string
	for _, key := range keys {
		arg, ok := any(key), true
		if l.Bind != nil {
			arg, ok = l.Bind(key)
		}
		if !ok {
			continue
		}
		args = append(args, arg)
		placeholder := "?"
		if l.Placeholder != nil {
			placeholder = l.Placeholder(len(args))
		}
		placeholders = append(placeholders, placeholder)
	}
	found := make(map[string]json.RawMessage, len(args))
	if len(args) == 0 {
		return found, nil
	}
	query := fmt.Sprintf("SELECT %s FROM %s WHERE %s IN (%s)", l.Select, l.Table, l.Key, strings.Join(placeholders, ","))
	if err := l.read(ctx, found, query, args); err != nil {
		return nil, fmt.Errorf("loading rows of %s: %w", l.Table, err)
	}
	return found, nil
}

func (l Loader) read(ctx context.Context, found map[string]json.RawMessage, query string, args []any) error {
	rows, err := l.DB.QueryContext(ctx, query, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	columns, err := rows.ColumnTypes()
	if err != nil {
		return err
	}
	key := slices.IndexFunc(columns, func(c *sql.ColumnType) bool { return c.Name() == l.KeyName })
	if key < 0 { // an ALTER TABLE may have changed the case of its name
		key = slices.IndexFunc(columns, func(c *sql.ColumnType) bool { return strings.EqualFold(c.Name(), l.KeyName) })
	}
	if key < 0 {
		return fmt.Errorf("the key column %q is not among the columns returned", l.KeyName)
	}
	spell := l.Spell
	if spell == nil {
		spell = Spell
	}

	values, dest := make([]any, len(columns)), make([]any, len(columns))
	labels, formats := make([][]byte, len(columns)), make([]Format, len(columns))
	separator := byte('{')
	for i, column := range columns {
		dest[i] = &values[i]
		labels[i] = append(appendString([]byte{separator}, column.Name()), ':')
		separator = ','
		if l.Format != nil {
			formats[i] = l.Format(column)
		}
	}
	var object []byte
	for rows.Next() {
		if err := rows.Scan(dest...); err != nil {
			return err
		}
		object = object[:0]
		for i, value := range values {
			if object, err = appendJSON(append(object, labels[i]...), formats[i], value); err != nil {
				return fmt.Errorf("column %q: %w", columns[i].Name(), err)
			}
		}
		found[spell(values[key])] = slices.Concat(object, []byte{'}'})
	}
	return rows.Err()
}
