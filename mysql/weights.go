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
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/doorlist-go/doorlist/internal/sql/sqldb"
)

// allowedCollation matches the collations in which weights add up. Those of
// particular languages have digraphs, such as Czech "ch", and those that see
// accents but are not binary compare in several passes.
var allowedCollation = regexp.MustCompile(`^latin1_swedish(_nopad)?_ci$|^(utf8|utf8mb3|utf8mb4|latin1|ascii)_(` +
	`(nopad_|0900_)?bin|(general|unicode|unicode_520)(_nopad)?_ci|general_mysql500_ci|(0900|uca1400(_nopad)?)_ai_ci)$`)

// collations holds each collation that has been learnt from the server.
type collations struct {
	mu     sync.Mutex
	byName map[string]*collation
}

func (s *server) collation(ctx context.Context, db sqldb.Querier, t *table) (*collation, error) {
	name := t.key.collation
	refusal := problem{"collation", fmt.Sprintf("%s has the collation %s, in which keys cannot be compared outside the server", quote(t.key.name), name),
		fmt.Sprintf("ALTER TABLE %s MODIFY %s %s COLLATE utf8mb4_bin; (repeat the column's other attributes; utf8mb4_unicode_ci ignores case and accents)",
			t.name, quote(t.key.name), t.key.fullType)}
	if !allowedCollation.MatchString(name) {
		return nil, refusal
	}
	s.collations.mu.Lock()
	c := s.collations.byName[name]
	s.collations.mu.Unlock()
	if c != nil {
		return c, nil
	}

	c = &collation{name: name, charset: t.key.charset}
	// MariaDB's 0900 collations are its uca1400 ones under another name.
	contracts := s.mariadb && (strings.Contains(name, "_uca1400_") || strings.Contains(name, "_0900_"))
	additive, err := c.learn(ctx, db, contracts)
	if err != nil {
		return nil, fmt.Errorf("reading the weights of %s: %w", name, err)
	}
	if !additive {
		return nil, refusal
	}
	s.collations.mu.Lock()
	defer s.collations.mu.Unlock()
	if s.collations.byName == nil {
		s.collations.byName = map[string]*collation{}
	}
	s.collations.byName[name] = c
	return c, nil
}

// The table covers the Basic Multilingual Plane and these, the emoji.
const firstEmoji, endOfEmoji = 0x1F000, 0x1FB00

// learn fills in c from the server, and reports whether the result agrees with
// the server on strings that many collations treat specially.
func (c *collation) learn(ctx context.Context, db sqldb.Querier, contracts bool) (bool, error) {
	err := db.QueryRowContext(ctx, fmt.Sprintf("SELECT %s = %s", c.collate("'a'"), c.collate("'a '"))).Scan(&c.pads)
	if err != nil {
		return false, err
	}
	c.beyond.class = foreign
	if c.bytewise() {
		c.learnBytewise()
		return true, nil
	}
	if err := c.learnWeights(ctx, db); err != nil {
		return false, err
	}
	if contracts {
		for r := range c.characters {
			if c.characters[r].class == weighed && mayContract(rune(r)) {
				c.characters[r].class = unjudged
			}
		}
	}

	probes := []string{"ch cH ll dz dzs aa ae ng ny rr th a\x00b", "åß ", "l·l", "и\u0306", "\u0e40\u0e01", "\u0b47\u0b3e", "e\u0301 张三"}
	for _, probe := range probes {
		ours, err := c.identify(nil, probe)
		if err != nil {
			continue
		}
		theirs, err := c.askIdentities(ctx, db, []string{probe})
		if err != nil || theirs[0] != string(ours) {
			return false, err
		}
	}
	return true, nil
}

// mayContract reports whether r can be part of a contraction of Unicode's default
// collation, in which two characters weigh as one. Each has one of these.
func mayContract(r rune) bool {
	return r == '\u00b7' || r == '\u0387' ||
		unicode.In(r, unicode.Mn, unicode.Mc, unicode.Logical_Order_Exception) && !unicode.Is(unicode.Variation_Selector, r)
}

// bytewise reports whether keys are equal when their UTF-8 is, but for padding.
func (c *collation) bytewise() bool {
	return unicodeCharset(c.charset) && strings.HasSuffix(c.name, "_bin")
}

func (c *collation) learnBytewise() {
	c.space = ' '
	for b := range c.ascii {
		c.ascii[b] = byte(b) // one above ASCII sends identify the long way, as notASCII does
	}
	if c.charset == "utf8mb4" {
		c.beyond.class = verbatim
	} else {
		c.characters = slices.Repeat([]character{{class: verbatim}}, 0x10000)
	}
}

// repertoire returns the characters to weigh, the ASCII ones first.
func (c *collation) repertoire(ctx context.Context, db sqldb.Querier) (all []rune, err error) {
	if unicodeCharset(c.charset) {
		for r := range rune(endOfEmoji) {
			if utf8.ValidRune(r) && (r <= 0xFFFF || r >= firstEmoji && c.charset == "utf8mb4") {
				all = append(all, r)
			}
		}
		return all, nil
	}
	var each []byte
	for b := range 256 {
		if b < utf8.RuneSelf || c.charset != "ascii" {
			each = append(each, byte(b))
		}
	}
	var text string
	err = db.QueryRowContext(ctx, fmt.Sprintf("SELECT CONVERT(_%s X'%x' USING utf8mb4)", c.charset, each)).Scan(&text)
	all = []rune(text)
	copy(c.runes[:], all)
	return all, err
}

// weighEach returns the weights of each character. The server weighs thousands
// in one string, thirty times as fast as in a row each.
func (c *collation) weighEach(ctx context.Context, db sqldb.Querier, all []rune) (each [][]byte, err error) {
	// Its two weights differ, so it cannot overlap itself: if it is found once
	// for each character, it was found in the right places.
	const separator = "|~"
	texts := []string{separator}
	for part := range slices.Chunk(all, 2048) {
		var text []byte
		for _, r := range part {
			text = append(utf8.AppendRune(text, r), separator...)
		}
		texts = append(texts, string(text))
	}
	weights, err := c.askWeights(ctx, db, texts, openTimeout) // a megabyte, there and back
	if err != nil {
		return nil, err
	}
	between := weights[0]
	c.unit = len(between) / (len(separator) + len(sentinel))
	between = c.withoutSentinel(between)
	for _, w := range weights[1:] {
		start := 0
		for i := 0; i < len(w) && c.unit > 0; i += c.unit {
			if i >= start && bytes.HasPrefix(w[i:], between) {
				each, start = append(each, w[start:i]), i+len(between)
			}
		}
		if len(w)-start != c.unit*len(sentinel) {
			return nil, errors.New("the server cut them short")
		}
	}
	if len(each) != len(all) {
		return nil, fmt.Errorf("the server weighed %d characters of %d", len(each), len(all))
	}
	return each, nil
}

func (c *collation) learnWeights(ctx context.Context, db sqldb.Querier) error {
	all, err := c.repertoire(ctx, db)
	if err != nil {
		return err
	}
	weights, err := c.weighEach(ctx, db, all)
	if err != nil {
		return err
	}

	// The last one wins, so that "a" stands for both "A" and "a".
	c.short = map[uint16]byte{}
	for b, w := range weights[:utf8.RuneSelf] {
		if len(w) == c.unit {
			c.short[c.weight(w)] = byte(b)
		}
	}
	gap := character{class: foreign}
	if c.charset == "utf8mb4" {
		gap.class, c.beyond.class = unjudged, unjudged
	}
	c.characters = slices.Repeat([]character{gap}, int(slices.Max(all))+1)
	for i, r := range all {
		start := len(c.codes)
		c.codes = c.appendWeights(c.codes, weights[i])
		c.characters[r] = character{uint32(start), uint8(len(c.codes) - start), weighed}
	}
	copy(c.ascii[:], bytes.Repeat([]byte{notASCII}, len(c.ascii)))
	for b, ch := range c.characters[:utf8.RuneSelf] {
		if ch.size == 1 {
			c.ascii[b] = c.codes[ch.start]
		}
	}
	c.space = c.ascii[' ']
	return nil
}

// sentinel follows whatever is weighed. It keeps the server from trimming or
// padding the text, and makes room for a character with many weights.
const sentinel = "aa"

func (c *collation) withoutSentinel(weights []byte) []byte {
	return weights[:max(0, len(weights)-c.unit*len(sentinel))]
}

func (c *collation) collate(text string) string {
	return fmt.Sprintf("CONVERT(%s USING %s) COLLATE %s", text, c.charset, c.name)
}

// askWeights has the server weigh each text, and the sentinel after it.
func (c *collation) askWeights(ctx context.Context, db sqldb.Querier, texts []string, timeout time.Duration) ([][]byte, error) {
	terms, weights, dest := make([]string, len(texts)), make([][]byte, len(texts)), make([]any, len(texts))
	for i, text := range texts {
		terms[i] = "WEIGHT_STRING(" + c.collate(fmt.Sprintf("_utf8mb4 X'%x'", text+sentinel)) + ") w"
		dest[i] = &weights[i]
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return weights, db.QueryRowContext(ctx, "SELECT "+strings.Join(terms, ", ")).Scan(dest...)
}

// askIdentities has the server weigh keys.
func (c *collation) askIdentities(ctx context.Context, db sqldb.Querier, keys []string) ([]string, error) {
	identities := make([]string, 0, len(keys))
	if c.bytewise() { // the server stores surrogates, which are not UTF-8
		for _, key := range keys {
			identities = append(identities, string(c.trim([]byte(key), 0)))
		}
		return identities, nil
	}
	for batch := range slices.Chunk(keys, 500) {
		// The stream may wait for this, and meanwhile cannot notice a dead network.
		weights, err := c.askWeights(ctx, db, batch, connectTimeout)
		if err != nil {
			return nil, fmt.Errorf("weighing keys in %s: %w", c.name, err)
		}
		for _, w := range weights {
			identities = append(identities, string(c.trim(c.appendWeights(nil, c.withoutSentinel(w)), 0)))
		}
	}
	return identities, nil
}
