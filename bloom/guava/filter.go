// Package guava reads, queries, adds to and writes the Bloom filters of
// Google's Guava library for Java, bit for bit.
//
// Use it to share a filter with Java. Package bloom's filters are several times
// faster, and their files have a checksum, which Guava's lack.
package guava

import (
	"fmt"
	"math"
	"math/bits"
	"sync/atomic"
)

// A Filter is Guava's BloomFilter with its MURMUR128_MITZ_64 strategy. It is
// safe for concurrent use.
type Filter[K any] struct {
	funnel Funnel[K]
	hashes uint8
	words  []uint64 // accessed atomically
}

// New is BloomFilter.create(funnel, capacity, rate), as Guava 31 sizes it. With
// few keys or a low rate, that filter passes far more than rate: see [NewWithin].
func New[K any](funnel Funnel[K], capacity uint64, rate float64) (*Filter[K], error) {
	s, err := guavasShape(capacity, rate)
	if err != nil {
		return nil, err
	}
	return &Filter[K]{funnel: funnel, hashes: s.hashes, words: make([]uint64, s.words)}, nil
}

// NewWithin is [New], but makes the filter larger if Guava's size would miss the
// rate by more than a tenth. Java reads and adds to such a filter as to any
// other, but its putAll takes only filters of one size.
func NewWithin[K any](funnel Funnel[K], capacity uint64, rate float64) (*Filter[K], error) {
	s, err := guavasShape(capacity, rate)
	if err != nil {
		return nil, err
	}
	if s = s.within(max(capacity, 1), rate); s.words > math.MaxInt32 {
		return nil, fmt.Errorf("guava: %d keys at rate %v need more than the 2^37 bits that Guava allows: use a higher rate", capacity, rate)
	}
	return &Filter[K]{funnel: funnel, hashes: s.hashes, words: make([]uint64, s.words)}, nil
}

func guavasShape(capacity uint64, rate float64) (shape, error) {
	if !(rate > 0 && rate < 1) {
		return shape{}, fmt.Errorf("guava: rate %v is out of range: use one between 0 and 1, where 0.01 is 1%%", rate)
	}
	n := float64(max(capacity, 1))
	ln2 := float64(math.Ln2) // rounded before it is squared, as in Java
	m := math.Trunc(-n * math.Log(rate) / (ln2 * ln2))
	words, hashes := math.Ceil(m/64), max(1, math.Round(m/n*ln2))
	if words < 1 || words > math.MaxInt32 || hashes > math.MaxUint8 {
		return shape{}, fmt.Errorf("guava: %d keys at rate %v need %.0f bits and %.0f hashes, but Guava allows 1 to 2^37 bits and 255 hashes",
			capacity, rate, m, hashes)
	}
	return shape{uint64(words), uint8(hashes)}, nil
}

// Add is put: it adds a key and reports whether that changed the filter.
func (f *Filter[K]) Add(key K) (changed bool) {
	hash, step := f.funnel(key)
	for range f.hashes {
		if word, bit := f.locate(hash); atomic.LoadUint64(word)&bit == 0 {
			atomic.OrUint64(word, bit)
			changed = true
		}
		hash += step
	}
	return changed
}

// Has is mightContain: it reports whether key may have been added. False is certain.
func (f *Filter[K]) Has(key K) bool { return f.has(f.funnel(key)) }

func (f *Filter[K]) has(hash, step uint64) bool {
	for range f.hashes {
		if word, bit := f.locate(hash); atomic.LoadUint64(word)&bit == 0 {
			return false
		}
		hash += step
	}
	return true
}

func (f *Filter[K]) locate(hash uint64) (word *uint64, bit uint64) {
	i := hash & math.MaxInt64 % (8 * f.Size())
	return &f.words[i/64], 1 << (i % 64)
}

// Hashes returns the number of bits that a key sets.
func (f *Filter[K]) Hashes() int { return int(f.hashes) }

// Size returns the filter's memory in bytes.
func (f *Filter[K]) Size() uint64 { return 8 * uint64(len(f.words)) }

// Fill returns the share of bits that are set. Like Count and Rate, it reads
// the whole filter.
func (f *Filter[K]) Fill() float64 {
	var set uint64
	for i := range f.words {
		set += uint64(bits.OnesCount64(atomic.LoadUint64(&f.words[i])))
	}
	return float64(set) / float64(8*f.Size())
}

// Count is approximateElementCount. A full filter is counted as if half a bit
// were clear, where Guava throws.
func (f *Filter[K]) Count() uint64 {
	m := float64(8 * f.Size())
	return uint64(math.Round(-math.Log1p(-min(f.Fill(), 1-0.5/m)) * m / float64(f.hashes)))
}

// ExpectedFpp is expectedFpp, which is too low for a small filter: see [Filter.Rate].
func (f *Filter[K]) ExpectedFpp() float64 { return math.Pow(f.Fill(), float64(f.hashes)) }
