package fleet

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/doorlist-go/doorlist"
)

// version begins every frame. It must change with the meaning of any message, the
// hash of keys, or the form of a filter's copy.
const version = 1

// A kind says what a message means, and which of its fields are set.
type kind uint8

const (
	// From a member to its reader. Each has a nonce.
	askCatchUp kind = iota + 1 // n is 1 if the member's callers loop
	askSettle
	askFollow // data is a topic; the answer has a ref for the table, its seed in n, and its fingerprint
	askCopy   // of table ref, after the scan of ticket n, if any; the answer has a ref for the copy
	askChunk  // number n of copy ref

	// In a reader's numbered stream.
	answer      // to nonce
	failure     // of nonce: data is the reason
	refusal     // of nonce: data is the findings
	written     // ids of table ref, its change number n
	deleted     // the same
	invalidated // the same
	dropValues  // of table ref
	lost        // table ref: data is the reason
	unlogged    // table ref is lost, since writes have bypassed the feed
	progress    // data is that of table ref
	leaving     // the stream ends; also sent to all

	// From a reader to one member.
	chunk // to nonce: data is part of the filter of build n

	// Hints.
	beacon     // from a reader to all: data is its standing
	hello      // to all readers: data is the sender's topics, and n its last invalidation
	invalidate // to all readers: number n has ids of the topic in data
	rebuild    // to all readers: data is a topic, and n the ticket

	kinds
)

type message struct {
	kind          kind
	nonce, ref, n uint64
	data          []byte
	ids           []doorlist.ID
}

// size is roughly that of m in a frame.
func (m message) size() int {
	n := 24 + len(m.data)
	for _, id := range m.ids {
		n += 8 + len(id.Text)
	}
	return n
}

// A frame is what is published at once. Only those of a stream have a number.
type frame struct {
	from     string
	number   uint64
	messages []message
}

func single(from string, m message) []byte { return frame{from: from, messages: []message{m}}.encode() }

func (f frame) encode() []byte {
	b := binary.AppendUvarint(appendText([]byte{version}, f.from), f.number)
	for _, m := range f.messages {
		for _, n := range [...]uint64{uint64(m.kind), m.nonce, m.ref, m.n, uint64(len(m.ids))} {
			b = binary.AppendUvarint(b, n)
		}
		for _, id := range m.ids {
			b = appendText(binary.AppendUvarint(b, uint64(id.Int)), id.Text)
		}
		b = appendText(b, m.data)
	}
	return append(b, 0) // in place of a kind, so that no part of a frame is a frame
}

func appendText[T string | []byte](b []byte, text T) []byte {
	return append(binary.AppendUvarint(b, uint64(len(text))), text...)
}

var errMalformed = errors.New("a message is malformed")

// decode returns a frame whose data are parts of b.
func decode(b []byte) (frame, error) {
	d := decoder{rest: b}
	if v := d.number(); v != version {
		return frame{}, fmt.Errorf("a message is of version %d, and this process reads version %d", v, version)
	}
	f := frame{from: string(d.text()), number: d.number()}
	for k := d.number(); k != 0; k = d.number() {
		m := message{kind: kind(k), nonce: d.number(), ref: d.number(), n: d.number()}
		for n := d.number(); n > 0 && !d.bad; n-- {
			m.ids = append(m.ids, doorlist.ID{Int: int64(d.number()), Text: string(d.text())})
		}
		m.data = d.text()
		f.messages, d.bad = append(f.messages, m), d.bad || k >= uint64(kinds)
	}
	if d.bad || len(d.rest) > 0 {
		return frame{}, errMalformed
	}
	return f, nil
}

// A decoder returns zeros once it is bad.
type decoder struct {
	rest []byte
	bad  bool
}

func (d *decoder) number() uint64 {
	n, size := binary.Uvarint(d.rest)
	if d.bad = d.bad || size <= 0; d.bad {
		return 0
	}
	d.rest = d.rest[size:]
	return n
}

func (d *decoder) text() (text []byte) {
	n := d.number()
	if d.bad = d.bad || n > uint64(len(d.rest)); !d.bad {
		text, d.rest = d.rest[:n], d.rest[n:]
	}
	return text
}

// each returns a receiver of hints and requests, which skips frames that it cannot read.
func each(handle func(from string, m message)) func([]byte) {
	return func(b []byte) {
		f, _ := decode(b)
		for _, m := range f.messages {
			handle(f.from, m)
		}
	}
}

// toJSON encodes the data of the rarer messages.
func toJSON[T any](v T) []byte {
	b, _ := json.Marshal(v) // they are plain structs
	return b
}

func fromJSON[T any](b []byte) (v T, ok bool) {
	err := json.Unmarshal(b, &v)
	return v, err == nil
}

func flag(set bool) uint64 {
	if set {
		return 1
	}
	return 0
}
