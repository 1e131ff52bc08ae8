package sqldb

import (
	"strconv"
	"strings"

	"github.com/doorlist-go/doorlist/internal/core/keytext"
)

// An Operand is a key column in a condition.
type Operand struct {
	SQL string
	// Bind returns a part of a key as a query argument, or false if no row can have it.
	Bind func(part string) (any, bool)
	// Placeholder returns the SQL for the nth argument, from 1.
	Placeholder func(n int) string
}

// In returns a [Layout.Match] that lists the keys. Composite ones are joined by OR:
// a row constructor is compared under other rules, and not always through an index.
func In(columns ...Operand) func([]string) (string, []any) {
	return func(keys []string) (string, []any) {
		args, terms := make([]any, 0, len(keys)*len(columns)), make([]string, 0, len(keys))
		for _, key := range keys {
			parts, ok := keytext.Split(key, len(columns))
			start, term := len(args), ""
			for i := 0; ok && i < len(columns); i++ {
				var arg any
				arg, ok = columns[i].Bind(parts[i])
				args = append(args, arg)
				if placeholder := columns[i].Placeholder(len(args)); len(columns) == 1 {
					term = placeholder
				} else {
					term += " AND " + columns[i].SQL + " = " + placeholder
				}
			}
			if ok {
				terms = append(terms, strings.TrimPrefix(term, " AND "))
			} else {
				args = args[:start]
			}
		}
		if len(columns) == 1 {
			return columns[0].SQL + " IN (" + strings.Join(terms, ",") + ")", args
		}
		return "(" + strings.Join(terms, " OR ") + ")", args
	}
}

// BindSigned is the [Operand.Bind] of a signed integer column.
func BindSigned(key string) (any, bool) {
	n, err := strconv.ParseInt(key, 10, 64)
	return n, err == nil
}

// BindUnsigned is the [Operand.Bind] of an unsigned integer column.
func BindUnsigned(key string) (any, bool) {
	n, err := strconv.ParseUint(key, 10, 64)
	return n, err == nil
}
