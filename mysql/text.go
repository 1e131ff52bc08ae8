package mysql

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/sql/sqldb"
)

// A textKey compares the keys of a CHAR, VARCHAR or ENUM column.
type textKey struct {
	collation *collation
	length    int // of the column, in characters
	// trims is also set for a CHAR or ENUM column whose collation counts trailing spaces:
	// whether a key that has some finds its row there depends on the query plan.
	trims bool
	plain [256]bool // the bytes that an exact key is made of
}

func (s *server) newTextKey(ctx context.Context, db sqldb.Querier, key column) (*textKey, error) {
	c, err := s.collation(ctx, db, key)
	if err != nil {
		return nil, err
	}
	k := &textKey{collation: c, length: key.length, trims: c.pads || key.dataType != "varchar"}
	// Weights that ignore case cannot prove keys equal where case counts.
	lowerOnly := c.name != key.collation && strings.HasSuffix(key.collation, "_cs")
	for b := range k.plain {
		switch {
		case c.bytewise():
			k.plain[b] = true
		case c.judges && !s.padsInIndexOnly(key):
			k.plain[b] = ' ' <= b && b <= '~' && c.ascii[b] != notASCII && (!lowerOnly || b < 'A' || b > 'Z')
		}
	}
	return k, nil
}

// padsInIndexOnly reports whether MariaDB pads the column's values in an index,
// but not when it compares them. Its index then orders "a" after "a\t", and holds
// both "strasse" and "straße", which are equal.
func (s *server) padsInIndexOnly(key column) bool {
	return s.mariadb && key.dataType == "char" && (strings.Contains(key.collation, "_nopad_") || strings.Contains(key.collation, "_0900_"))
}

// identify is [doorlist.Table.Identify].
func (k *textKey) identify(dst []byte, key string) ([]byte, error) {
	out, err := k.collation.identify(dst, key)
	switch {
	case err != nil:
		return dst, err
	case !k.collation.judges:
		return dst, doorlist.ErrUnjudged
	}
	return k.trim(out, len(dst)), nil
}

// trim drops the trailing spaces of the identity at dst[start:], and whatever
// weighs the same as a space.
func (k *textKey) trim(dst []byte, start int) []byte {
	for k.trims && len(dst) > start && dst[len(dst)-1] == k.collation.space {
		dst = dst[:len(dst)-1]
	}
	return dst
}

// exact is [doorlist.Table.Exact]. Equal weights prove nothing of a key that is
// longer than the column, which an index lookup cuts short. Exact keys of one
// identity have the same length, and match character by character.
func (k *textKey) exact(key string) bool {
	if len(key) > k.length {
		return false
	}
	for i := range len(key) {
		if !k.plain[key[i]] {
			return false
		}
	}
	return key != "" && k.collation.ascii[key[len(key)-1]] != k.collation.space
}

// appendStored appends the identity of a key as the column stores it, or returns
// false if only the server can weigh it.
func (k *textKey) appendStored(dst []byte, stored string, scratch *[]byte) ([]byte, bool) {
	switch c := k.collation; {
	case !c.judges: // no lookup has an identity, so one will do for all
		return dst, true
	case c.bytewise(): // even with surrogates, which the server stores though they are not UTF-8
		return k.trim(append(dst, stored...), len(dst)), true
	}
	key, ok := k.collation.charset.decode(stored, scratch)
	if !ok {
		return dst, false
	}
	dst, err := k.identify(dst, key)
	return dst, err == nil
}

// askStored has the server identify the keys that appendStored could not.
func (k *textKey) askStored(ctx context.Context, db sqldb.Querier, stored []string) ([][]byte, error) {
	texts := make([]string, len(stored))
	for i, key := range stored {
		texts[i] = textLiteral("binary", key) // as text, a malformed key would fail the query
	}
	identities, err := k.collation.ask(ctx, db, texts)
	for i := range identities {
		identities[i] = k.trim(identities[i], 0)
	}
	return identities, err
}

// unjudged reports whether only the server can compare the column's values.
func (c keyCodec) unjudged() bool { return c.text != nil && !c.text.collation.judges }

func (t *table) unjudged() bool { return slices.ContainsFunc(t.codecs, keyCodec.unjudged) }

// checkCollations reports whether the values of the key's text columns can be filtered.
func (t *table) checkCollations(r *sqldb.Report) {
	for i, c := range t.key {
		switch codec := t.codecs[i]; {
		case codec.unjudged():
			r.Warn("collation", fmt.Sprintf("only the server can compare keys in %s, so every lookup goes to the database, and none is cached", c.collation),
				fmt.Sprintf("if %s does not need that language's rules, give it a collation such as utf8mb4_unicode_ci or utf8mb4_bin; "+
					"that changes which keys are equal, and how they sort", c.sql()))
		case codec.text != nil:
			r.Pass("collation", c.sql()+" is compared as "+c.collation+" does")
		}
	}
}
