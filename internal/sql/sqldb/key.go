package sqldb

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/core/keytext"
)

// A KeyType says how a database compares the values of one key column. Its fields
// are those of [doorlist.Table].
type KeyType struct {
	Kind        doorlist.Kind
	Binary      bool
	Identify    func(dst []byte, key string) ([]byte, error)
	Exact       func(key string) bool
	Fingerprint string
}

// KeyTypes are those of a key's columns, in the order of the lookup.
type KeyTypes []KeyType

// Describe completes t with what a guard must know of the key and the lookup.
// t.Scope must name the table and the key's columns already.
func (k KeyTypes) Describe(t doorlist.Table, lookup doorlist.Lookup) doorlist.Table {
	fingerprints := make([]string, len(k))
	for i, part := range k {
		if fingerprints[i] = part.Fingerprint; part.Binary {
			t.Binary |= 1 << i
		}
		t.Parts = append(t.Parts, part.Kind)
	}
	t.Fingerprint = strings.Join(fingerprints, ", ")
	if t.Kind, t.Identify, t.Exact = doorlist.Text, k.identify, k.exact; len(k) == 1 {
		t.Kind, t.Identify, t.Exact, t.Parts = k[0].Kind, k[0].Identify, k[0].Exact, nil
	}
	if lookup.Many {
		t.Scope += " list"
	}
	if lookup.Where != "" {
		t.Scope += " where " + lookup.Where
	}
	return t
}

var (
	errParts       = fmt.Errorf("%w: it needs a part for each column, joined by colons", doorlist.ErrInvalidKey)
	errIntegerPart = fmt.Errorf("%w: a part is not a plain decimal integer of its column's range", doorlist.ErrInvalidKey)
)

// identify appends what [KeyTypes.Join] makes of the parts' IDs.
func (k KeyTypes) identify(dst []byte, key string) ([]byte, error) {
	parts, ok := keytext.Split(key, len(k))
	if !ok {
		return dst, errParts
	}
	var unjudged error
	for i, part := range k {
		start := len(dst)
		switch {
		case part.Kind != doorlist.Text:
			n, negative, ok := keytext.ParseInteger(parts[i])
			if !ok || negative && part.Kind == doorlist.Unsigned || !negative && n > math.MaxInt64 && part.Kind == doorlist.Signed {
				return dst, errIntegerPart
			}
			dst = binary.BigEndian.AppendUint64(dst, n)
			continue
		case part.Identify == nil:
			dst = append(dst, parts[i]...)
		default:
			longer, err := part.Identify(dst, parts[i])
			if errors.Is(err, doorlist.ErrUnjudged) {
				unjudged = err // a later part may still be invalid
				continue
			} else if err != nil {
				return dst, err
			}
			dst = longer
		}
		dst = endText(dst, start)
	}
	return dst, unjudged
}

// endText follows a text part's identity with its length, so that no two lists of identities read the same.
func endText(dst []byte, start int) []byte {
	return binary.BigEndian.AppendUint32(dst, uint32(len(dst)-start))
}

func (k KeyTypes) exact(key string) bool {
	parts, _ := keytext.Split(key, len(k))
	for i, part := range k {
		if part.Identify != nil && (part.Exact == nil || !part.Exact(parts[i])) {
			return false
		}
	}
	return true
}

// Join returns the ID of a stored key from those of its columns.
func (k KeyTypes) Join(parts []doorlist.ID) doorlist.ID {
	if len(k) == 1 {
		return parts[0]
	}
	text := make([]byte, 0, 128)
	for i, part := range parts {
		if k[i].Kind == doorlist.Text {
			text = endText(append(text, part.Text...), len(text))
		} else {
			text = binary.BigEndian.AppendUint64(text, uint64(part.Int))
		}
	}
	return doorlist.ID{Text: string(text)}
}
