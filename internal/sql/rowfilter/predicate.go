package rowfilter

import (
	"regexp"
	"slices"
	"strings"
)

// ParsePredicate reads the condition of a partial index, as PostgreSQL's pg_get_expr
// prints it or as SQLite stores it. It reports false if no row filter says the same.
func ParsePredicate(text string) (Filter, bool) {
	tokens, err := tokenize(text)
	if err != nil {
		return Filter{}, false
	}
	var plain []token
	for p := (parser{tokens: tokens}); len(p.tokens) > 0; {
		t, last := p.next(), len(plain)-1
		switch {
		case t.is("::") && last >= 0:
			if !uncast(&plain[last], p.typeName()) {
				return Filter{}, false
			}
		case t.isName() && p.accept("."): // the table's name
		case t.is("=") && p.accept("ANY"):
			plain = append(plain, token{word, "IN"})
		case t.is("<>") && p.accept("ALL"):
			plain = append(plain, token{word, "NOT"}, token{word, "IN"})
		case t.is("NOTNULL"):
			plain = append(plain, token{word, "IS"}, token{word, "NOT"}, token{word, "NULL"})
		case t.is("ISNULL"):
			plain = append(plain, token{word, "IS"}, token{word, "NULL"})
		case t.is("ARRAY["):
			plain = append(plain, token{symbol, "("})
		case t.is(")", "]"):
			plain = closeGroup(plain)
		default:
			plain = append(plain, t)
		}
	}
	f, err := parse(plain)
	return f, err == nil
}

// typeName reads what follows "::".
func (p *parser) typeName() string {
	name := p.next().text
	for p.accept(".") {
		name = p.next().text
	}
	for p.peek().is("varying", "precision", "with", "without", "time", "zone", "[]") {
		p.next()
	}
	return name
}

var decimal = regexp.MustCompile(`^-?[0-9]+(\.[0-9]+)?$`)

// uncast reports whether a cast can be left out, as one that PostgreSQL adds by itself.
func uncast(t *token, to string) bool {
	if t.kind != quotedText {
		return slices.Contains([]string{"text", "bpchar", "numeric", "double"}, to) || t.kind == number && to == "bigint" && !strings.Contains(t.text, ".")
	}
	if slices.Contains([]string{"smallint", "integer", "bigint", "numeric"}, to) && decimal.MatchString(t.text) {
		t.kind = number
	}
	return true
}

// closeGroup appends ")", or takes away the "(" if the pair adds nothing: around
// another pair, or around one operand.
func closeGroup(tokens []token) []token {
	open, items := len(tokens)-1, 0
	for depth := 0; open >= 0 && (depth > 0 || !tokens[open].is("(")); open-- {
		if depth == 0 {
			items++
		}
		if tokens[open].is(")") {
			depth++
		} else if tokens[open].is("(") {
			depth--
		}
	}
	if open >= 0 && items == 1 {
		isArgument := open > 0 && (tokens[open-1].is("IN") || tokens[open-1].isName())
		if tokens[open+1].is("(") || !isArgument {
			return slices.Delete(tokens, open, open+1)
		}
	}
	return append(tokens, token{symbol, ")"})
}
