package postgres

import (
	"encoding/hex"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/sql/sqldb"
)

// byArray reports whether the keys of a query go in one array, which is quicker to plan than a list.
func (t *table) byArray() bool { return len(t.key) == 1 && !t.key[0].lower && !t.key[0].enum }

// matchKeys is [sqldb.Layout.Match].
func (t *table) matchKeys(keys []string) (condition string, args []any) {
	if !t.byArray() {
		operands := make([]sqldb.Operand, len(t.key))
		for i, part := range t.key {
			operands[i] = sqldb.Operand{SQL: part.compared(""), Placeholder: part.placeholder,
				Bind: func(key string) (any, bool) { return part.argument(key) }}
		}
		return sqldb.In(operands...)(keys)
	}
	part, elements := t.key[0], make([]string, 0, len(keys))
	for _, key := range keys {
		if element, valid := part.argument(key); valid {
			elements = append(elements, element)
		}
	}
	if len(elements) == 0 {
		return "", nil
	}
	if part.Kind == doorlist.Signed { // digits need none of the driver's slow quoting
		return quote(part.name) + " = ANY ($1" + part.cast() + "[])", []any{"{" + strings.Join(elements, ",") + "}"}
	}
	if part.Binary {
		return quote(part.name) + " = ANY ($1::bytea[])", []any{elements}
	}
	return quote(part.name) + " = ANY ($1)", []any{elements}
}

// argument returns a part of a key as the server reads it, or false if the column cannot hold it.
func (p *keyPart) argument(key string) (string, bool) {
	switch {
	case p.Kind == doorlist.Signed:
		_, err := strconv.ParseInt(key, 10, 64)
		return key, err == nil
	case p.Binary:
		return `\x` + hex.EncodeToString([]byte(key)), true
	}
	_, err := p.Identify(nil, key)
	return key, !errors.Is(err, doorlist.ErrInvalidKey)
}

// cast lets an integer be out of its column's range. Text is left untyped, so
// that it is compared as the column's type is.
func (p *keyPart) cast() string {
	switch {
	case p.is("numeric"):
		return "::numeric"
	case p.Kind == doorlist.Signed:
		return "::int8"
	case p.Binary:
		return "::bytea"
	}
	return ""
}

func (p *keyPart) placeholder(n int) string {
	value := "$" + strconv.Itoa(n)
	switch {
	case p.lower:
		return p.lowerOf(value)
	case p.enum: // a cast would fail the whole query for one unknown label
		return "(SELECT e FROM unnest(enum_range(NULL::" + p.typeSQL() + ")) e WHERE e::text = " + value + ")"
	}
	return value + p.cast()
}

// rowOrder returns the columns that order the rows of one key. Where no primary key
// tells all rows apart, their places do, which change only with a write or a rebuild.
func (t *table) rowOrder() []string {
	if len(t.schema.Primary) > 0 && !t.inherited() {
		return t.schema.Primary
	}
	return append(slices.Clone(t.schema.Primary), "tableoid", "ctid")
}

// listOrder is [sqldb.Layout.Order]. Under a LIMIT the planner likes to walk an index
// that has the order, and for a rare key that is the whole primary key. Sorting by the
// key first prevents it, unless the condition fixes the key, as any but an array's
// can. Then the order is that of a row value, which no index has.
func (t *table) listOrder() string {
	if !t.lookup.Many {
		return ""
	}
	rows := sqldb.SelectList(`"`, t.rowOrder())
	if t.byArray() {
		return quote(t.key[0].name) + ", " + rows
	}
	return "ROW(" + rows + ")"
}
