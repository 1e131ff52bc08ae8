// Package rowfilter reads the condition that says which rows of a table count.
//
// A guard learns that a row has come to pass the condition only from a write to
// that row. So the grammar has just what depends on the row alone: columns against
// literals, joined by AND, OR and NOT.
package rowfilter

import (
	"regexp"
	"slices"
	"strings"
)

// A Filter is a condition on one row. The zero Filter passes every row.
type Filter struct{ root *node }

// A node is AND, OR or NOT with its terms, or else a test of one column.
type node struct {
	op     string // as SQL; empty for a bare boolean column
	terms  []*node
	column string
	values []literal
}

// A literal is a string's contents, or a number, TRUE or FALSE as SQL.
type literal struct {
	value  string
	isText bool
}

// A Dialect spells names and strings for one database.
type Dialect struct {
	Column func(name string) string
	Text   func(value string) string
}

// SQL returns the condition, with no parentheses around the whole, or "" for the zero Filter.
func (f Filter) SQL(d Dialect) string {
	if f.root == nil {
		return ""
	}
	return f.root.sql(d)
}

func (n *node) sql(d Dialect) string {
	var items []string
	for _, term := range n.terms {
		text := term.sql(d)
		if len(term.terms) > 1 || n.op == "NOT" && term.op != "" {
			text = "(" + text + ")"
		}
		items = append(items, text)
	}
	for _, v := range n.values {
		if v.isText {
			v.value = d.Text(v.value)
		}
		items = append(items, v.value)
	}
	switch n.op {
	case "AND", "OR":
		return strings.Join(items, " "+n.op+" ")
	case "NOT":
		return "NOT " + items[0]
	case "IN", "NOT IN":
		return d.Column(n.column) + " " + n.op + " (" + strings.Join(items, ", ") + ")"
	case "":
		return d.Column(n.column)
	}
	return strings.Join(append([]string{d.Column(n.column), n.op}, items...), " ")
}

var plainName = regexp.MustCompile(`^[a-z_][a-z0-9_]*$`)

// String returns the condition as [Parse] reads it.
func (f Filter) String() string {
	return f.SQL(Dialect{
		Column: func(name string) string {
			if plainName.MatchString(name) && !isKeyword(name) {
				return name
			}
			return `"` + strings.ReplaceAll(name, `"`, `""`) + `"`
		},
		Text: func(value string) string { return "'" + strings.ReplaceAll(value, "'", "''") + "'" },
	})
}

// Columns returns the columns that the condition tests, once each.
func (f Filter) Columns() (columns []string) {
	f.Rename(func(name string) string {
		if !slices.Contains(columns, name) {
			columns = append(columns, name)
		}
		return name
	})
	return columns
}

// Rename returns the condition with each column as spell gives it.
func (f Filter) Rename(spell func(name string) string) Filter {
	if f.root == nil {
		return f
	}
	n := &node{op: f.root.op, values: f.root.values}
	for _, term := range f.root.terms {
		n.terms = append(n.terms, Filter{term}.Rename(spell).root)
	}
	if n.terms == nil {
		n.column = spell(f.root.column)
	}
	return Filter{n}
}
