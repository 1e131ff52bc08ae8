package mysql

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/doorlist-go/doorlist/internal/sql/sqldb"
)

// A charset reads keys as a column stores them. It is learnt from the server,
// whose mappings differ from the standards'.
type charset struct {
	name       string
	runes      map[string]rune // what each stored character means; nil for UTF-8
	keepsASCII bool            // ASCII is stored as itself
}

func storesUTF8(charset string) bool { return strings.HasPrefix(charset, "utf8") }

// decode returns a stored key as UTF-8, or false if it has a character that was not learnt.
func (c *charset) decode(stored string, scratch *[]byte) (string, bool) {
	if c.runes == nil || c.keepsASCII && isASCII(stored) {
		return stored, true
	}
	*scratch = (*scratch)[:0]
	for size := 1; stored != ""; size++ { // no character is the start of another
		if size > min(len(stored), utf8.UTFMax) {
			return "", false
		}
		if r, ok := c.runes[stored[:size]]; ok {
			*scratch, stored, size = utf8.AppendRune(*scratch, r), stored[size:], 0
		}
	}
	return borrow(*scratch), true
}

// The characters that are learnt are the Basic Multilingual Plane and these, the emoji.
const firstEmoji, endOfEmoji = 0x1F000, 0x1FB00

// learn fills in c, and returns in order those of the learnt characters that it has.
func (c *charset) learn(ctx context.Context, db sqldb.Querier, collation string) ([]rune, error) {
	all, err := c.candidates(ctx, db, collation)
	if err != nil || storesUTF8(c.name) {
		return all, err
	}
	stored, err := askEach(ctx, db, all, func(text string) string { return "CAST(" + c.convert(text) + " AS BINARY)" })
	if err != nil {
		return nil, err
	}
	lacking := stored[slices.Index(all, '?')] // what the server turns a character into if it must
	var held []rune
	c.runes, c.keepsASCII = map[string]rune{}, true
	for i, r := range all {
		if r == '?' || !bytes.Equal(stored[i], lacking) {
			held, c.runes[string(stored[i])] = append(held, r), r
		}
	}
	for r := range rune(utf8.RuneSelf) {
		c.keepsASCII = c.keepsASCII && c.runes[string(r)] == r
	}
	return held, nil
}

// candidates returns the characters that c may have, in order. A collation can
// have fewer than the rest of its character set, as latin2_czech_cs does.
func (c *charset) candidates(ctx context.Context, db sqldb.Querier, collation string) (all []rune, err error) {
	var width int
	err = db.QueryRowContext(ctx, "SELECT maxlen FROM information_schema.character_sets WHERE character_set_name = ?", c.name).Scan(&width)
	if err != nil {
		return nil, err
	}
	if width > 1 {
		for r := range rune(endOfEmoji) {
			if utf8.ValidRune(r) && (r <= 0xFFFF || r >= firstEmoji && width == utf8.UTFMax) {
				all = append(all, r)
			}
		}
		return all, nil
	}
	var each []byte
	for b := range 256 {
		if b < utf8.RuneSelf || c.name != "ascii" {
			each = append(each, byte(b))
		}
	}
	var text string
	err = db.QueryRowContext(ctx, "SELECT CONVERT("+textLiteral(c.name, string(each))+" COLLATE "+collation+" USING utf8mb4)").Scan(&text)
	return slices.Compact(slices.Sorted(slices.Values([]rune(text + "?")))), err
}

func (c *charset) convert(text string) string { return "CONVERT(" + text + " USING " + c.name + ")" }

// textLiteral returns SQL for text that is encoded in the named character set.
func textLiteral(charset, text string) string { return fmt.Sprintf("_%s X'%x'", charset, text) }

var errNotPerCharacter = errors.New("the server does not treat each character by itself")

// askEach returns what a function of text, given as SQL, makes of each character.
// The server does thousands in one string, thirty times as fast as in a row each.
func askEach(ctx context.Context, db sqldb.Querier, all []rune, function func(text string) string) ([][]byte, error) {
	// It cannot overlap itself: if it is found once for each character, it was
	// found in the right places.
	const separator = "977"
	terms := []string{function(textLiteral("utf8mb4", separator))}
	for part := range slices.Chunk(all, 2048) {
		var text []byte
		for _, r := range part {
			text = append(utf8.AppendRune(text, r), separator...)
		}
		terms = append(terms, function(textLiteral("utf8mb4", string(text))))
	}
	results, err := askAll(ctx, db, terms)
	if err != nil {
		return nil, err
	}
	each := bytes.Split(slices.Concat(results[1:]...), results[0])
	if len(each) != len(all)+1 || len(each[len(all)]) > 0 {
		return nil, errNotPerCharacter
	}
	return each[:len(all)], nil
}

// askAll returns the values of SQL expressions.
func askAll(ctx context.Context, db sqldb.Querier, terms []string) ([][]byte, error) {
	values, dest := make([][]byte, len(terms)), make([]any, len(terms))
	for i := range values {
		dest[i] = &values[i]
	}
	// Without a name, each column would be called by its whole expression.
	return values, db.QueryRowContext(ctx, "SELECT "+strings.Join(terms, " v, ")+" v").Scan(dest...)
}
