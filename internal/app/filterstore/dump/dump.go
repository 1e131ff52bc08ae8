// Package dump reads and writes the header that BF.SCANDUMP sends first. The
// chunks that follow it are the bits of each stage in turn.
package dump

import (
	"encoding/binary"
	"errors"
	"math"
	"slices"
)

// HeaderIterator goes with the header. A chunk's is this plus the bytes of all
// chunks up to its end.
const HeaderIterator = 1

// The bits of [Chain.Options]. All but Doorlist are RedisBloom's.
const (
	Unrounded   = 1
	SizedInBits = 2
	Hash64      = 4
	NonScaling  = 8
	// Doorlist says that the stages are those of package bloom.
	Doorlist = 1 << 16
)

// Bounds on what a header may claim, so that no sum or product of them overflows.
const (
	MaxStages    = 1024
	maxExpansion = 32768
	maxCount     = 1 << 40
	maxHashes    = 2048
)

// ErrBadData has RedisBloom's text.
var ErrBadData = errors.New("received bad data")

// A Header describes a filter. Its parts are packed, little-endian.
type Header struct {
	Chain
	Stages []Stage
	// Own follows only with the option Doorlist. It makes the header a length
	// that RedisBloom refuses, even in versions that do not check the options.
	Own Own
}

// A Chain is what a header says of all stages together.
type Chain struct {
	Items                          uint64
	StageCount, Options, Expansion uint32
}

// A Stage describes one Bloom filter of the chain.
type Stage struct {
	Bytes, Bits, Items uint64
	Rate, BitsPerItem  float64
	Hashes             uint32
	Capacity           uint64
	// Log2 is that of Bits, if they were rounded to a power of two. With the
	// option Doorlist, it is that of the hash's width.
	Log2 uint8
}

// Own is what a doorlist filter needs beyond RedisBloom's fields.
type Own struct {
	Version, Seed uint64 // those of package bloom's layout
	Rate          float64
}

// Parse reads a header, and checks that it agrees with itself.
func Parse(data []byte) (h Header, err error) {
	n, err := binary.Decode(data, binary.LittleEndian, &h.Chain)
	if err != nil || h.StageCount < 1 || h.StageCount > MaxStages {
		return Header{}, ErrBadData
	}
	h.Stages = make([]Stage, h.StageCount)
	more, err := binary.Decode(data[n:], binary.LittleEndian, h.Stages)
	if n += more; err == nil && h.IsOwn() {
		more, err = binary.Decode(data[n:], binary.LittleEndian, &h.Own)
		n += more
	}
	if err != nil || n != len(data) || !h.valid() {
		return Header{}, ErrBadData
	}
	return h, nil
}

func (h Header) valid() bool {
	var items uint64
	for i, s := range h.Stages {
		if !s.valid() || i < len(h.Stages)-1 && s.Items != s.Capacity || !h.IsOwn() && s.Log2 > 0 && s.Bits != 1<<s.Log2 {
			return false
		}
		items += s.Items
	}
	return items == h.Items && h.Expansion <= maxExpansion && h.Options&^(Unrounded|SizedInBits|Hash64|NonScaling|Doorlist) == 0
}

func (s Stage) valid() bool {
	return s.Bytes <= maxCount && s.Bits >= 1 && s.Bits <= 8*s.Bytes &&
		s.Capacity >= 1 && s.Capacity <= maxCount && s.Items <= s.Capacity &&
		s.Hashes >= 1 && s.Hashes <= maxHashes && s.Rate > 0 && s.Rate < 1 && !math.IsNaN(s.BitsPerItem)
}

// Encode returns the header's bytes.
func (h Header) Encode() []byte {
	// Append fails only for a type of no fixed size.
	data, _ := binary.Append(nil, binary.LittleEndian, h.Chain)
	data, _ = binary.Append(data, binary.LittleEndian, h.Stages)
	if h.IsOwn() {
		data, _ = binary.Append(data, binary.LittleEndian, h.Own)
	}
	return data
}

// IsOwn reports whether the filter was made by doorlist, and not by RedisBloom.
func (c Chain) IsOwn() bool { return c.Options&Doorlist != 0 }

// Bytes returns the size of all chunks together.
func (h Header) Bytes() (bytes uint64) {
	for _, s := range h.Stages {
		bytes += s.Bytes
	}
	return bytes
}

// GrewFrom reports whether adds alone could have made h of an earlier header.
func (h Header) GrewFrom(earlier Header) bool {
	sameShape := func(a, b Stage) bool {
		a.Items = b.Items
		return a == b
	}
	return h.Items >= earlier.Items && h.Options == earlier.Options && h.Own == earlier.Own &&
		len(h.Stages) >= len(earlier.Stages) && slices.EqualFunc(h.Stages[:len(earlier.Stages)], earlier.Stages, sameShape)
}
