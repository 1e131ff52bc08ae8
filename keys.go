package doorlist

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"regexp"
	"strings"
	"sync"

	"github.com/zeebo/xxh3"

	"github.com/doorlist-go/doorlist/internal/core/keytext"
)

// defaultMaxKeyLength is above the longest key that MySQL can index, 3,072 bytes.
const defaultMaxKeyLength = 4096

// Rules say which keys are valid. Any other is an [ErrInvalidKey], whatever the
// table holds.
type Rules struct {
	// Min and Max bound the key of an integer column, inclusively.
	Min, Max *int64

	// MinLength and MaxLength bound a string key, in bytes. MaxLength is 4,096 by
	// default, and also bounds the strings of a struct, together.
	MinLength, MaxLength int

	// Pattern must match a string key. Anchor it to match the whole key.
	Pattern *regexp.Regexp
}

func (r Rules) validate() error {
	switch {
	case r.Min != nil && r.Max != nil && *r.Min > *r.Max:
		return fmt.Errorf("the smallest key, %d, is above the largest, %d", *r.Min, *r.Max)
	case r.MinLength < 0 || r.MinLength > r.MaxLength:
		return fmt.Errorf("no key is between %d and %d bytes long", r.MinLength, r.MaxLength)
	}
	return nil
}

// The reasons are fixed values so that a flood of invalid keys allocates nothing.
var (
	errTooShort   = fmt.Errorf("%w: too short", ErrInvalidKey)
	errTooLong    = fmt.Errorf("%w: too long", ErrInvalidKey)
	errPattern    = fmt.Errorf("%w: it does not match the pattern", ErrInvalidKey)
	errNotInteger = fmt.Errorf("%w: not a plain decimal integer of 64 bits", ErrInvalidKey)
	errRange      = fmt.Errorf("%w: out of range", ErrInvalidKey)
)

// identOf hashes the identity of a text key with seed.
func identOf(id ID, seed uint64) ident {
	if id.Text == "" {
		return ident{Hash: uint64(id.Int)}
	}
	return ident{Hash: xxh3.HashStringSeed(id.Text, seed), Text: id.Text}
}

func publicID(id ident) ID {
	if id.Text == "" {
		return ID{Int: int64(id.Hash)}
	}
	return ID{Text: id.Text}
}

// A keyReader applies the rules to the keys of one lookup, and identifies them.
type keyReader[K Key] struct {
	rules   Rules
	table   Table
	seed    uint64
	codec   keytext.Codec[K]
	scratch sync.Pool // of *[]byte, for Table.Identify

	isString, isInteger bool // or else K must be spelled: it is 16 bytes, or a struct
}

func newKeyReader[K Key](table Table, rules Rules, seed uint64) (*keyReader[K], error) {
	codec, err := keytext.CodecOf[K]()
	if err != nil {
		return nil, err
	}
	r := &keyReader[K]{rules: rules, table: table, seed: seed, codec: codec}
	if len(codec.Fields) == 1 {
		r.isString = codec.Fields[0].Type == keytext.String
		r.isInteger = !r.isString && codec.UUIDs() == 0
	}
	r.scratch.New = func() any { return new([]byte) }
	switch {
	case table.Kind == Text && (rules.Min != nil || rules.Max != nil):
		return nil, errors.New("the key is not an integer, so it has no smallest or largest value: use a length or a pattern")
	case r.isString:
		return r, nil
	case rules.Pattern != nil || rules.MinLength > 0:
		return nil, fmt.Errorf("keys of type %v have no length or pattern: use Min and Max", reflect.TypeFor[K]())
	}
	return r, r.checkTypes()
}

// checkTypes says why the fields of K do not suit the key's columns.
func (r *keyReader[K]) checkTypes() error {
	kinds := r.table.Parts
	if kinds == nil {
		kinds = []Kind{r.table.Kind}
	}
	if len(kinds) != len(r.codec.Fields) {
		return fmt.Errorf("the key has %d columns, so it cannot be looked up by %v: use a field for each column, in their order, or a string",
			len(kinds), reflect.TypeFor[K]())
	}
	for i, field := range r.codec.Fields {
		switch {
		case kinds[i] != Text && field.Type == keytext.UUID:
			return fmt.Errorf("the key column is an integer, so it cannot be looked up by %s: use integer keys", field.Name)
		case kinds[i] == Text && (field.Type == keytext.Int || field.Type == keytext.Uint):
			return fmt.Errorf("the key column is not an integer, so it cannot be looked up by %s: use string keys", field.Name)
		}
	}
	return nil
}

// borrow identifies key without allocating. The ident's text is valid until
// the buffer is given back.
func (r *keyReader[K]) borrow(key K) (id ident, buf *[]byte, err error) {
	if r.isInteger {
		bits := r.codec.Bits(key)
		id, err = r.integer(bits, int64(bits) < 0 && r.codec.Fields[0].Type == keytext.Int)
		return id, nil, err
	}
	if !r.isString {
		return r.borrowSpelled(key)
	}
	text := *r.text(&key)
	switch {
	case len(text) < r.rules.MinLength:
		return id, nil, errTooShort
	case len(text) > r.rules.MaxLength:
		return id, nil, errTooLong
	case r.rules.Pattern != nil && !r.rules.Pattern.MatchString(text):
		return id, nil, errPattern
	case r.table.Kind != Text:
		id, err = r.parse(text)
		return id, nil, err
	}
	return r.fold(text)
}

func (r *keyReader[K]) giveBack(buf *[]byte) {
	if buf != nil {
		r.scratch.Put(buf)
	}
}

// identify is borrow for an ident that is kept.
func (r *keyReader[K]) identify(key K) (ident, error) {
	id, buf, err := r.borrow(key)
	id.Text = strings.Clone(id.Text)
	r.giveBack(buf)
	return id, err
}

// stored identifies a text key that Load returned. The rules do not apply: a
// valid key can equal a stored one that breaks them.
func (r *keyReader[K]) stored(key K) (identity string, judged bool) {
	id, buf, err := r.fold(r.spell(key))
	defer r.giveBack(buf)
	return strings.Clone(id.Text), err == nil && !id.Unjudged
}

func (r *keyReader[K]) fold(text string) (ident, *[]byte, error) {
	if r.table.Identify == nil {
		return identOf(ID{Text: text}, r.seed), nil, nil
	}
	buf := r.scratch.Get().(*[]byte)
	*buf = (*buf)[:0]
	return r.foldInto(buf, text)
}

func (r *keyReader[K]) borrowSpelled(key K) (ident, *[]byte, error) {
	if r.codec.Length(key) > r.rules.MaxLength {
		return ident{}, nil, errTooLong
	}
	buf := r.scratch.Get().(*[]byte)
	*buf = r.codec.Append((*buf)[:0], key, uint8(r.table.Binary))
	if r.table.Identify == nil {
		return identOf(ID{Text: view(*buf)}, r.seed), buf, nil
	}
	return r.foldInto(buf, view(*buf))
}

// foldInto appends the identity of text to buf.
func (r *keyReader[K]) foldInto(buf *[]byte, text string) (ident, *[]byte, error) {
	start := len(*buf)
	longer, err := r.table.Identify(*buf, text)
	switch {
	case err == nil:
		*buf = longer
		return identOf(ID{Text: view(longer[start:])}, r.seed), buf, nil
	case errors.Is(err, ErrUnjudged):
		return ident{Text: text, Unjudged: true}, buf, nil
	}
	return ident{}, buf, err
}

// folds reports whether it takes work to find a key's identity.
func (r *keyReader[K]) folds() bool { return r.table.Identify != nil || !r.isString && !r.isInteger }

// exact is [Table.Exact], for a key that is valid and judged.
func (r *keyReader[K]) exact(key K) bool {
	return r.table.Identify == nil || r.table.Exact != nil && r.table.Exact(r.spell(key))
}

func (r *keyReader[K]) parse(text string) (ident, error) {
	bits, negative, ok := keytext.ParseInteger(text)
	if !ok {
		return ident{}, errNotInteger
	}
	return r.integer(bits, negative)
}

func (r *keyReader[K]) integer(bits uint64, negative bool) (ident, error) {
	huge := !negative && bits > math.MaxInt64
	switch {
	case negative && r.table.Kind == Unsigned,
		huge && (r.table.Kind == Signed || r.rules.Max != nil),
		r.rules.Min != nil && !huge && int64(bits) < *r.rules.Min,
		r.rules.Max != nil && int64(bits) > *r.rules.Max:
		return ident{}, errRange
	}
	return ident{Hash: bits}, nil
}
