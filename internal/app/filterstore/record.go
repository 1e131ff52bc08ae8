package filterstore

import (
	"cmp"
	"encoding/binary"
	"errors"
	"math"
	"unsafe"
)

// A record is an op, a text, and what the op's comment lists.
type op byte

const (
	opCreate op = iota + 1 // name, spec
	opSelect               // name: the filter of the items that follow
	opAdd                  // an item that was new
	opSeen                 // an item that the filter seemed to hold already
	opDelete               // name
	opRename               // old name, new name
	opExpire               // name, time
	opHeader               // name, the header of a dump
	opChunk                // name, offset, the bits from there on
)

// An encoder appends fields: numbers as varints, texts after their length.
type encoder struct {
	bytes   []byte
	hasDump bool // so the first version cannot read it
}

func (e *encoder) record(o op, text string) *encoder {
	e.bytes = append(e.bytes, byte(o))
	e.hasDump = e.hasDump || o == opHeader || o == opChunk
	e.text(text)
	return e
}

func (e *encoder) number(n uint64) { e.bytes = binary.AppendUvarint(e.bytes, n) }

func (e *encoder) text(s string) {
	e.number(uint64(len(s)))
	e.bytes = append(e.bytes, s...)
}

func (e *encoder) spec(s Spec, seed uint64) {
	e.number(s.Capacity)
	e.number(math.Float64bits(s.Rate))
	e.number(s.Expansion)
	e.number(seed)
}

// A decoder reads an encoder's fields. Its first error sticks.
type decoder struct {
	rest string
	err  error
}

func (d *decoder) cutShort() {
	d.rest, d.err = "", cmp.Or(d.err, errors.New("a record is cut short"))
}

// newDecoder takes over payload, which must not change afterwards.
func newDecoder(payload []byte, err error) decoder {
	return decoder{unsafe.String(unsafe.SliceData(payload), len(payload)), err}
}

func (d *decoder) number() uint64 {
	if d.rest != "" && d.rest[0] < 0x80 { // as every op is, and most lengths
		n := d.rest[0]
		d.rest = d.rest[1:]
		return uint64(n)
	}
	n, size := binary.Uvarint([]byte(d.rest[:min(len(d.rest), binary.MaxVarintLen64)]))
	if size <= 0 {
		d.cutShort()
		return 0
	}
	d.rest = d.rest[size:]
	return n
}

func (d *decoder) text() (s string) {
	if n := d.number(); n <= uint64(len(d.rest)) {
		s, d.rest = d.rest[:n], d.rest[n:]
	} else {
		d.cutShort()
	}
	return s
}

// filter reads a spec, and returns its filter with no stages yet.
func (d *decoder) filter() *Filter {
	spec := Spec{Capacity: d.number(), Rate: math.Float64frombits(d.number()), Expansion: d.number()}
	return &Filter{spec: spec, seed: d.number()}
}
