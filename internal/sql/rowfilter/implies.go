package rowfilter

import (
	"slices"
	"strings"
)

// Implies reports whether it can show that each row which passes f, and has no NULL
// in the columns notNull, passes other. It knows no order among values.
func (f Filter) Implies(other Filter, notNull []string) bool {
	if other.root == nil {
		return true
	}
	given := &node{op: "AND"}
	if f.root != nil {
		given.terms = append(given.terms, f.root.normal(false))
	}
	for _, column := range notNull {
		given.terms = append(given.terms, &node{op: "IS NOT NULL", column: column})
	}
	return proofs{}.implies(given, other.root.normal(false))
}

// opposite returns the operator that holds where op is false.
func opposite(op string) string {
	pairs := []string{"AND", "OR", "=", "<>", "<", ">=", ">", "<=", "IN", "NOT IN",
		"IS NULL", "IS NOT NULL", "IS TRUE", "IS NOT TRUE", "IS FALSE", "IS NOT FALSE"}
	return pairs[slices.Index(pairs, op)^1]
}

// normal returns a condition that passes the same rows as n, or as NOT n. It has no
// NOT and no IN, and one way to ask for a boolean.
func (n *node) normal(negate bool) *node {
	switch n.op {
	case "NOT":
		return n.terms[0].normal(!negate)
	case "":
		n = &node{op: "=", column: n.column, values: []literal{{value: "TRUE"}}}
	}
	out := &node{op: n.op, column: n.column}
	if negate {
		out.op = opposite(n.op)
	}
	for _, term := range n.terms {
		out.terms = append(out.terms, term.normal(negate))
	}
	for _, v := range n.values {
		switch isBoolean := !v.isText && (v.value == "TRUE" || v.value == "FALSE"); {
		case strings.HasSuffix(n.op, "IN"):
			equal := &node{op: "=", column: n.column, values: []literal{v}}
			out.terms = append(out.terms, equal.normal(out.op == "NOT IN"))
		case isBoolean && out.op == "=":
			out.op = "IS " + v.value
		case isBoolean && out.op == "<>" && v.value == "TRUE":
			out.op = "IS FALSE"
		case isBoolean && out.op == "<>":
			out.op = "IS TRUE"
		default:
			out.values = n.values
		}
	}
	switch out.op {
	case "IN":
		out.op = "OR"
	case "NOT IN":
		out.op = "AND"
	}
	return out
}

// proofs keeps each pair's answer, or nested conditions would take exponential time.
type proofs map[[2]*node]bool

func (known proofs) implies(p, q *node) bool {
	holds, ok := known[[2]*node{p, q}]
	if ok {
		return holds
	}
	impliesQ := func(term *node) bool { return known.implies(term, q) }
	followsFromP := func(term *node) bool { return known.implies(p, term) }
	switch {
	case q.op == "AND":
		holds = all(q.terms, followsFromP)
	case p.op == "OR":
		holds = all(p.terms, impliesQ)
	case p.op == "AND" || q.op == "OR":
		holds = slices.ContainsFunc(p.terms, impliesQ) || slices.ContainsFunc(q.terms, followsFromP)
	default:
		return p.column == q.column && (p.op == q.op && slices.Equal(p.values, q.values) ||
			q.op == "IS NOT NULL" && !slices.Contains([]string{"IS NULL", "IS NOT TRUE", "IS NOT FALSE"}, p.op))
	}
	known[[2]*node{p, q}] = holds
	return holds
}

func all(terms []*node, holds func(*node) bool) bool {
	return !slices.ContainsFunc(terms, func(term *node) bool { return !holds(term) })
}
