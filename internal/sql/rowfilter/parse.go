package rowfilter

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

const (
	maxLength = 4096
	maxDepth  = 32
)

// Parse reads a row filter. Empty text is the zero Filter.
func Parse(text string) (Filter, error) {
	tokens, err := tokenize(text)
	var f Filter
	if err == nil {
		f, err = parse(tokens)
	}
	if err != nil {
		return Filter{}, fmt.Errorf("row filter %.200q: %w. A row filter must depend on the row alone: compare columns with "+
			"numbers, 'strings', TRUE or FALSE, by =, <>, <, <=, >, >=, IN or IS NULL, and join those by AND, OR and NOT", text, err)
	}
	return f, nil
}

func parse(tokens []token) (Filter, error) {
	if len(tokens) == 0 {
		return Filter{}, nil
	}
	p := parser{tokens: tokens}
	root := p.or(0)
	if len(p.tokens) > 0 {
		p.expected("AND, OR or the end")
	}
	if p.err != nil {
		return Filter{}, p.err
	}
	return Filter{root}, nil
}

// A parser keeps its first error, and has no tokens from then on.
type parser struct {
	tokens []token
	err    error
}

func (p *parser) peek() token {
	if len(p.tokens) == 0 {
		return token{}
	}
	return p.tokens[0]
}

func (p *parser) next() token {
	t := p.peek()
	p.tokens = p.tokens[min(1, len(p.tokens)):]
	return t
}

func (p *parser) accept(text string) bool {
	ok := p.peek().is(text)
	if ok {
		p.next()
	}
	return ok
}

func (p *parser) require(text string) {
	if !p.accept(text) {
		p.expected(fmt.Sprintf("%q", text))
	}
}

func (p *parser) expected(what string) { p.fail(fmt.Errorf("expected %s, found %s", what, p.peek())) }

func (p *parser) fail(err error) {
	if p.err == nil {
		p.err, p.tokens = err, nil
	}
}

func (p *parser) or(depth int) *node {
	return p.series("OR", func() *node { return p.series("AND", func() *node { return p.term(depth) }) })
}

func (p *parser) series(op string, term func() *node) *node {
	terms := []*node{term()}
	for p.accept(op) {
		terms = append(terms, term())
	}
	if len(terms) == 1 {
		return terms[0]
	}
	return &node{op: op, terms: terms}
}

func (p *parser) term(depth int) *node {
	if depth > maxDepth {
		p.fail(fmt.Errorf("it is nested more than %d deep", maxDepth))
	}
	switch {
	case p.accept("NOT"):
		return &node{op: "NOT", terms: []*node{p.term(depth + 1)}}
	case p.accept("("):
		n := p.or(depth + 1)
		p.require(")")
		return n
	case p.peek().isName():
		return p.test()
	}
	n := &node{values: []literal{p.literal("a column")}}
	if n.op = strings.NewReplacer("<>", "<>", "<", ">", ">", "<").Replace(p.comparison()); n.op == "" {
		p.expected("a comparison")
	}
	n.column = p.column()
	return n
}

func (p *parser) test() *node {
	n := &node{column: p.column()}
	if n.op = p.comparison(); n.op != "" {
		n.values = []literal{p.literal("a value")}
		return n
	}
	is := p.accept("IS")
	if p.accept("NOT") {
		n.op = "NOT "
	}
	switch {
	case is && p.peek().is("NULL", "TRUE", "FALSE"):
		n.op = "IS " + n.op + strings.ToUpper(p.next().text)
	case is:
		p.expected("NULL, TRUE or FALSE")
	case n.op != "" || p.peek().is("IN"):
		n.op += "IN"
		p.require("IN")
		p.require("(")
		for more := true; more; more = p.accept(",") {
			n.values = append(n.values, p.literal("a value"))
		}
		p.require(")")
	}
	return n
}

// comparison returns "" if none comes next.
func (p *parser) comparison() string {
	switch {
	case p.accept("!="):
		return "<>"
	case p.accept("=="):
		return "="
	case p.peek().is("=", "<>", "<", "<=", ">", ">="):
		return p.next().text
	}
	return ""
}

func (p *parser) column() string {
	if !p.peek().isName() {
		p.expected("a column")
	}
	name := p.next().text
	if p.peek().is("(") {
		p.fail(fmt.Errorf("it calls %s", name))
	}
	return name
}

// movingTime matches more than PostgreSQL would take as a time, since it allows
// zones, punctuation, ranges and arrays around these words. A label such as pay_now is none.
var movingTime = regexp.MustCompile(`(?i)(?:^_?|[^a-z_]_?)(now|today|tomorrow|yesterday)(?:_?$|_?[^a-z_])`)

func (p *parser) literal(what string) literal {
	switch t := p.peek(); {
	case t.kind == quotedText:
		if found := movingTime.FindStringSubmatch(t.text); found != nil {
			p.fail(fmt.Errorf("a database may read %q in a string as a time that moves", found[1]))
		}
		return literal{p.next().text, true}
	case t.kind == number || t.is("TRUE", "FALSE"):
		return literal{value: strings.ToUpper(p.next().text)}
	case t.is("NULL"):
		p.fail(errors.New("no comparison with NULL holds: write IS NULL or IS NOT NULL"))
	default:
		p.expected(what)
	}
	return literal{}
}
