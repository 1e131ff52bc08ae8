package rowfilter

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

type kind uint8

const (
	end kind = iota
	symbol
	word
	quotedName
	number
	quotedText
)

type token struct {
	kind kind
	text string // without its quotes
}

// is reports whether t is one of the given symbols or keywords.
func (t token) is(texts ...string) bool {
	return (t.kind == symbol || t.kind == word) && slices.ContainsFunc(texts, func(s string) bool { return strings.EqualFold(s, t.text) })
}

func (t token) isName() bool { return t.kind == quotedName || t.kind == word && !isKeyword(t.text) }

func (t token) String() string {
	if t.kind == end {
		return "the end"
	}
	return fmt.Sprintf("%q", t.text)
}

func isKeyword(text string) bool {
	return token{word, text}.is("AND", "OR", "NOT", "IS", "IN", "NULL", "TRUE", "FALSE")
}

// tokenPattern has a group for each kind from symbol on.
var tokenPattern = regexp.MustCompile(`^(?:((?i:ARRAY)\[|\[\]|::|<>|!=|<=|>=|==|[=<>(),.\]])` +
	`|([\pL_][\pL\pN_$]*)` +
	"|(\"(?:[^\"]|\"\")+\"|`(?:[^`]|``)+`|\\[[^\\]]+\\])" +
	`|(-?[0-9]+(?:\.[0-9]+)?\b)` +
	`|('(?:[^']|'')*'))`)

func tokenize(text string) (tokens []token, _ error) {
	switch {
	case len(text) > maxLength:
		return nil, fmt.Errorf("it is longer than %d bytes", maxLength)
	case !utf8.ValidString(text) || strings.ContainsRune(text, 0):
		return nil, errors.New("it holds a NUL, or bytes that are not UTF-8")
	}
	for text = strings.TrimSpace(text); text != ""; text = strings.TrimSpace(text) {
		groups := tokenPattern.FindStringSubmatch(text)
		if groups == nil {
			return nil, fmt.Errorf("cannot read it from %.20q on", text)
		}
		t := token{symbol + kind(slices.Index(groups[1:], groups[0])), groups[0]}
		if t.kind == quotedName || t.kind == quotedText {
			mark := t.text[len(t.text)-1:]
			t.text = strings.ReplaceAll(t.text[1:len(t.text)-1], mark+mark, mark)
		}
		tokens, text = append(tokens, t), text[len(groups[0]):]
	}
	return tokens, nil
}
