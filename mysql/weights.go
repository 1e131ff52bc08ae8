package mysql

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/doorlist-go/doorlist/internal/sql/sqldb"
)

// plainLanguages are those whose collations move single letters, and have no
// digraph such as Czech "ch".
const plainLanguages = `(esperanto|estonian|german2|hungarian|icelandic|latvian|persian|polish|roman|romanian|` +
	`slovenian|spanish|swedish|turkish|vietnamese)`

var (
	// The weights add up in these collations of Unicode,
	unicodeCollation  = regexp.MustCompile(`^(utf|ucs)`)
	additiveInUnicode = regexp.MustCompile(`^[^_]+_((nopad_|0900_)?bin|` +
		`(general|general_mysql500|unicode|unicode_520|` + plainLanguages + `)(_nopad)?_ci|` +
		`(0900|uca1400(_` + plainLanguages + `)?(_nopad)?)_ai_ci)$`)
	// and in all but these of the other character sets.
	notAdditiveElsewhere = regexp.MustCompile(`_(czech|thai)_`)

	sensitivity = regexp.MustCompile(`_a[is]_c[is]$`)
)

// weighedAs returns the collation whose weights identify the keys of the named one.
// Those that see accents or case compare in several passes, of which the first is
// the whole of their _ai_ci form: keys that differ there, differ.
func weighedAs(name string) (_ string, additive bool) {
	if !unicodeCollation.MatchString(name) {
		return name, !notAdditiveElsewhere.MatchString(name)
	}
	if first := sensitivity.ReplaceAllString(name, "_ai_ci"); additiveInUnicode.MatchString(first) {
		return first, true
	}
	return name, false
}

// collations holds each collation that has been learnt from the server.
type collations struct {
	mu     sync.Mutex // held while learning, so that tables that start together do it once
	byName map[string]*collation
}

func (s *server) collation(ctx context.Context, db sqldb.Querier, key column) (*collation, error) {
	name, additive := weighedAs(key.collation)
	s.collations.mu.Lock()
	defer s.collations.mu.Unlock()
	if c := s.collations.byName[name]; c != nil {
		return c, nil
	}
	c := &collation{name: name, charset: charset{name: key.charset}, judges: additive}
	// MariaDB's 0900 collations are its uca1400 ones under another name.
	contracts := s.mariadb && (strings.Contains(name, "_uca1400_") || strings.Contains(name, "_0900_"))
	if err := c.learn(ctx, db, contracts); err != nil {
		return nil, fmt.Errorf("reading the weights of %s: %w", name, err)
	}
	if s.collations.byName == nil {
		s.collations.byName = map[string]*collation{}
	}
	s.collations.byName[name] = c
	return c, nil
}

// learn fills in c from the server. It clears c.judges if the weights do not add up after all.
func (c *collation) learn(ctx context.Context, db sqldb.Querier, contracts bool) error {
	ctx, cancel := context.WithTimeout(ctx, openTimeout) // a megabyte or two, there and back
	defer cancel()
	err := db.QueryRowContext(ctx, fmt.Sprintf("SELECT %s = %s", c.collate("'a'"), c.collate("'a '"))).Scan(&c.pads)
	if err != nil {
		return err
	}
	all, err := c.charset.learn(ctx, db, c.name)
	if err != nil {
		return err
	}
	c.admit(all)
	if !c.judges || c.bytewise() {
		return nil
	}
	if err = c.learnWeights(ctx, db, all, contracts); err == nil {
		err = c.probe(ctx, db)
	}
	if errors.Is(err, errNotPerCharacter) {
		c.judges, err = false, nil
	}
	return err
}

// bytewise reports whether keys are equal when their UTF-8 is, but for padding.
func (c *collation) bytewise() bool {
	return storesUTF8(c.charset.name) && strings.HasSuffix(c.name, "_bin")
}

// admit records which characters the column can hold. That is all that a
// bytewise collation needs.
func (c *collation) admit(all []rune) {
	held := character{class: unjudged}
	copy(c.ascii[:], bytes.Repeat([]byte{notASCII}, len(c.ascii)))
	if c.bytewise() {
		held.class, c.space = verbatim, ' '
		for b := range byte(utf8.RuneSelf) {
			c.ascii[b] = b
		}
	}
	last := all[len(all)-1]
	if c.beyond.class = foreign; last >= firstEmoji { // a character set that has these has all of Unicode
		c.beyond = held
	}
	c.characters = slices.Repeat([]character{c.beyond}, int(last)+1)
	for _, r := range all {
		c.characters[r] = held
	}
}

func (c *collation) learnWeights(ctx context.Context, db sqldb.Querier, all []rune, contracts bool) error {
	weights, err := askEach(ctx, db, all, c.weigh)
	if err != nil {
		return err
	}
	if c.unit = len(weights[slices.Index(all, '?')]); c.unit == 0 {
		return errNotPerCharacter
	}
	// The last one wins, so that "a" stands for both "A" and "a".
	c.short = map[uint32]byte{}
	for i, r := range all {
		if r < utf8.RuneSelf && len(weights[i]) == c.unit {
			c.short[c.weight(weights[i])] = byte(r)
		}
	}
	// MySQL compares this one a byte at a time, and so ignores case in the second
	// byte of a Hangul syllable too, though its weights do not.
	if c.name == "euckr_korean_ci" {
		for b := uint32('a'); b <= 'z'; b++ {
			c.short[b] = byte(b)
		}
	}
	for i, r := range all {
		if contracts && mayContract(r) {
			continue
		}
		start := len(c.codes)
		c.codes = c.appendWeights(c.codes, weights[i])
		c.characters[r] = character{uint32(start), uint8(len(c.codes) - start), weighed}
		if r < utf8.RuneSelf && len(c.codes) == start+1 {
			c.ascii[r] = c.codes[start]
		}
	}
	c.space = c.ascii[' ']
	return nil
}

// mayContract reports whether r can be part of a contraction of Unicode's default
// collation, in which two characters weigh as one. Each has one of these.
func mayContract(r rune) bool {
	return r == '\u00b7' || r == '\u0387' ||
		unicode.In(r, unicode.Mn, unicode.Mc, unicode.Logical_Order_Exception) && !unicode.Is(unicode.Variation_Selector, r)
}

// probe checks c against the server on strings that many collations treat specially.
func (c *collation) probe(ctx context.Context, db sqldb.Querier) error {
	var texts, ours []string
	for _, probe := range []string{
		"ch cH ll dz dzs aa ae ng ny rr th a\x00b", "åß ", "l·l", "и\u0306", "\u0e40\u0e01", "\u0b47\u0b3e",
		"e\u0301 n\u0303 o\u0308 张三", "张a三",
	} {
		if identity, err := c.identify(nil, probe); err == nil {
			texts, ours = append(texts, textLiteral("utf8mb4", probe)), append(ours, string(identity))
		}
	}
	theirs, err := c.ask(ctx, db, texts)
	if err == nil && !slices.EqualFunc(ours, theirs, func(a string, b []byte) bool { return a == string(b) }) {
		return errNotPerCharacter
	}
	return err
}

func (c *collation) collate(text string) string {
	return c.charset.convert(text) + " COLLATE " + c.name
}

func (c *collation) weigh(text string) string { return "WEIGHT_STRING(" + c.collate(text) + ")" }

// ask has the server weigh texts, given as SQL, and returns what identify would.
func (c *collation) ask(ctx context.Context, db sqldb.Querier, texts []string) (identities [][]byte, _ error) {
	// It keeps the server from trimming or padding the text, and makes room for
	// a character with many weights.
	const sentinel = "aa"
	for batch := range slices.Chunk(texts, 500) {
		terms := make([]string, len(batch))
		for i, text := range batch {
			terms[i] = c.weigh("CONCAT(" + c.charset.convert(text) + ", '" + sentinel + "')")
		}
		// The stream may wait for this, and meanwhile cannot notice a dead network.
		bounded, cancel := context.WithTimeout(ctx, connectTimeout)
		weights, err := askAll(bounded, db, terms)
		cancel()
		if err != nil {
			return nil, fmt.Errorf("weighing keys in %s: %w", c.name, err)
		}
		for _, w := range weights {
			identities = append(identities, c.appendWeights(nil, w[:max(0, len(w)-c.unit*len(sentinel))]))
		}
	}
	return identities, nil
}
