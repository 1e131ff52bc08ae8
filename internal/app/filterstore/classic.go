package filterstore

import (
	"encoding/binary"
	"math"
	"sync/atomic"

	"github.com/doorlist-go/doorlist/bloom"
	"github.com/doorlist-go/doorlist/internal/app/filterstore/dump"
)

// A classicStage is a stage of a filter that was loaded from RedisBloom, with
// that module's hashes and bits.
type classicStage struct {
	dump.Stage          // but for its Items
	words      []uint64 // whole lines; accessed atomically, since a snapshot reads them beside adds
}

func newClassicStage(shape dump.Stage) *classicStage {
	return &classicStage{shape, make([]uint64, (shape.Bytes+lineBytes-1)/lineBytes*lineWords)}
}

// next returns the shape that RedisBloom gives the stage after s.
func (s *classicStage) next(expansion uint64) dump.Stage {
	const ln2Squared = 0.480453013918201 // as the module rounds it
	next := dump.Stage{Capacity: min(s.Capacity*expansion, bloom.MaxCapacity), Rate: max(s.Rate/2, 1e-300)}
	next.BitsPerItem = -math.Log(next.Rate) / ln2Squared
	next.Hashes = uint32(math.Ceil(math.Ln2 * next.BitsPerItem))
	next.Bits = (uint64(float64(next.Capacity)*next.BitsPerItem) + 63) &^ 63
	next.Bytes = next.Bits / 8
	return next
}

func (s *classicStage) Size() uint64 { return s.Bytes }

func (s *classicStage) locate(hash uint64) (word *uint64, bit uint64) {
	i := hash % s.Bits
	return &s.words[i/64], 1 << (i % 64)
}

func (s *classicStage) HasString(item string) bool {
	hash, step := classicHashes(item)
	for range s.Hashes {
		if word, bit := s.locate(hash); atomic.LoadUint64(word)&bit == 0 {
			return false
		}
		hash += step
	}
	return true
}

// HasStrings asks for one bit of each item in turn, with no branch on the
// answer, so that their cache misses overlap.
func (s *classicStage) HasStrings(items []string, found []bool) {
	const batch = 64
	type probe struct {
		hash, step uint64
		item       int
	}
	var probes [batch]probe
	for from := 0; from < len(items); from += batch {
		open := probes[:min(batch, len(items)-from)]
		for i := range open {
			open[i].hash, open[i].step = classicHashes(items[from+i])
			open[i].item, found[from+i] = from+i, false
		}
		for range s.Hashes {
			var kept uint64
			for _, p := range open {
				word, bit := s.locate(p.hash)
				open[kept] = probe{p.hash + p.step, p.step, p.item}
				kept += min(atomic.LoadUint64(word)&bit, 1)
			}
			open = open[:kept]
		}
		for _, p := range open {
			found[p.item] = true
		}
	}
}

func (s *classicStage) InsertString(item string) (changed bool) {
	hash, step := classicHashes(item)
	for range s.Hashes {
		if word, bit := s.locate(hash); atomic.LoadUint64(word)&bit == 0 {
			atomic.OrUint64(word, bit)
			changed = true
		}
		hash += step
	}
	return changed
}

func (s *classicStage) AddStrings(items []string) {
	for _, item := range items {
		s.InsertString(item)
	}
}

func (s *classicStage) Line(i uint64) bloom.Probe {
	line := bloom.Probe{Line: i}
	for w := range line.Bits {
		line.Bits[w] = atomic.LoadUint64(&s.words[i*lineWords:][w])
	}
	return line
}

func (s *classicStage) AddLine(line bloom.Probe) {
	for w, bits := range line.Bits {
		atomic.OrUint64(&s.words[line.Line*lineWords:][w], bits)
	}
}

const murmurMultiplier = 0xc6a4a7935bd1e995

func classicHashes(item string) (hash, step uint64) {
	hash = murmur64A(item, murmurMultiplier)
	return hash, murmur64A(item, hash)
}

// murmur64A is Austin Appleby's MurmurHash64A.
func murmur64A(text string, seed uint64) uint64 {
	const m, r = murmurMultiplier, 47
	h := seed ^ uint64(len(text))*m
	for ; len(text) >= 8; text = text[8:] {
		k := binary.LittleEndian.Uint64([]byte(text[:8])) * m
		h = (h ^ (k^k>>r)*m) * m
	}
	if text != "" {
		for i := range len(text) {
			h ^= uint64(text[i]) << (8 * i)
		}
		h *= m
	}
	h = (h ^ h>>r) * m
	return h ^ h>>r
}
