package mysql

import (
	"encoding/binary"
	"fmt"
	"unicode/utf8"

	"github.com/doorlist-go/doorlist"
)

// A collation compares text as the server does, without asking it.
//
// The server compares strings by their weights, and in most collations
// a string weighs what its characters weigh, one after another. So
// a table of the server's own weight for each character judges any key. An
// identity is those weights in a short code: one byte for a weight that an
// ASCII character has, and three or four, all above ASCII, for any other.
type collation struct {
	name    string
	charset charset
	judges  bool // the weights add up; if not, only the character set is known
	pads    bool // trailing spaces do not count
	space   byte // the code of a space

	// ascii holds the code of each ASCII character that has exactly one weight,
	// and notASCII for every other byte.
	ascii [256]byte
	// characters says where in codes each character's code is. A character past
	// its end is as beyond says.
	characters []character
	beyond     character
	codes      []byte

	unit  int             // the bytes in one weight
	short map[uint32]byte // the weights that have a one-byte code
}

const notASCII = 0xFF

type character struct {
	start uint32
	size  uint8
	class class
}

type class uint8

const (
	unjudged class = iota // only the server can weigh a key with this character
	weighed               // its code is in the table
	verbatim              // it equals nothing but itself, and is its own code
	foreign               // the column's character set lacks it
)

var errNotUTF8 = fmt.Errorf("%w: it is not UTF-8", doorlist.ErrInvalidKey)

// identify appends the code of key's weights, trailing spaces included.
func (c *collation) identify(dst []byte, key string) ([]byte, error) {
	start, rest, seen := len(dst), key, uint64(0)
	// A word at a time: the hash reads words, and would stall on single bytes just written.
	for t := &c.ascii; len(rest) >= 8; rest = rest[8:] {
		codes := uint64(t[rest[0]]) | uint64(t[rest[1]])<<8 | uint64(t[rest[2]])<<16 | uint64(t[rest[3]])<<24 |
			uint64(t[rest[4]])<<32 | uint64(t[rest[5]])<<40 | uint64(t[rest[6]])<<48 | uint64(t[rest[7]])<<56
		dst, seen = binary.LittleEndian.AppendUint64(dst, codes), seen|codes
	}
	for i := range len(rest) {
		dst, seen = append(dst, c.ascii[rest[i]]), seen|uint64(c.ascii[rest[i]])
	}
	if seen&(utf8.RuneSelf*0x0101010101010101) != 0 {
		return c.appendCodes(dst[:start], key)
	}
	return dst, nil
}

func (c *collation) appendCodes(dst []byte, key string) ([]byte, error) {
	if !utf8.ValidString(key) {
		return dst, errNotUTF8
	}
	var verdict error
	for _, r := range key {
		ch := c.beyond
		if int(r) < len(c.characters) {
			ch = c.characters[r]
		}
		switch ch.class {
		case weighed:
			dst = append(dst, c.codes[ch.start:ch.start+uint32(ch.size)]...)
		case verbatim:
			dst = utf8.AppendRune(dst, r)
		case unjudged:
			verdict = doorlist.ErrUnjudged
		case foreign:
			return dst, fmt.Errorf("%w: the column's character set, %s, lacks %U", doorlist.ErrInvalidKey, c.charset.name, r)
		}
	}
	return dst, verdict
}

// appendWeights appends the code for weights from the server.
func (c *collation) appendWeights(dst, weights []byte) []byte {
	for ; len(weights) >= c.unit; weights = weights[c.unit:] {
		w := c.weight(weights)
		if code, ok := c.short[w]; ok {
			dst = append(dst, code)
			continue
		}
		for shift := 7 * max(2, c.unit); shift >= 0; shift -= 7 {
			dst = append(dst, 0x80|byte(w>>shift))
		}
	}
	return dst
}

func (c *collation) weight(weights []byte) (w uint32) {
	for _, b := range weights[:c.unit] {
		w = w<<8 | uint32(b)
	}
	return w
}
