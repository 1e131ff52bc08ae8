package store

import (
	"iter"
	"math/bits"
	"sync/atomic"
)

// An index finds entries by hash, with no lock, beside one writer. Several may
// have one hash.
type index[K comparable, V any] struct {
	buckets    []bucket[K, V]
	shift      uint
	bySpelling bool // and not by identity
}

func (x *index[K, V]) hashOf(en *Entry[K, V]) uint64 {
	if x.bySpelling {
		return en.Spelling
	}
	return en.ID.Hash
}

const (
	bucketSlots = 6
	bucketLoad  = 3 // the most entries that a bucket has on average

	lowBits  = 0x010101010101
	highBits = 0x808080808080
)

// A bucket is one cache line. Byte i of tags is zero if slot i is free, and else
// a few bits of its entry's hash, so that an absent key touches no entry.
type bucket[K comparable, V any] struct {
	tags     atomic.Uint64
	slots    [bucketSlots]atomic.Pointer[Entry[K, V]]
	overflow atomic.Pointer[bucket[K, V]]
}

// newIndex returns an index with room for more than n entries.
func newIndex[K comparable, V any](n int, bySpelling bool) *index[K, V] {
	size := max(bits.Len(uint(n/bucketLoad)), 4)
	return &index[K, V]{buckets: make([]bucket[K, V], 1<<size), shift: uint(64 - size), bySpelling: bySpelling}
}

func (x *index[K, V]) room() int { return bucketLoad * len(x.buckets) }

// Spread makes the top bits of a hash depend on all of it. An integer key is its
// own hash, and may come in any stride.
//
// It and matches are generic only so that they are inlined: a guard is compiled
// in its user's package, which sees the bodies of no other functions from here.
func Spread[H ~uint64](hash H) H {
	hash *= 0x9e3779b97f4a7c15
	return (hash ^ hash>>32) * 0xd6e8feb86659fd93
}

func (x *index[K, V]) locate(hash uint64) (b *bucket[K, V], tag uint64) {
	hash = Spread(hash)
	return &x.buckets[hash>>(x.shift&63)], hash>>24&0x7f | 0x80
}

// matches has the high bit set in each byte of tags that equals tag, and rarely in another.
func matches[T ~uint64](tags, tag T) T {
	differences := tags ^ tag*lowBits
	return (differences - lowBits) &^ differences & highBits
}

// first returns an entry with the given hash, or nil. Unlike all, it reads only likely entries.
func (x *index[K, V]) first(hash uint64) *Entry[K, V] {
	for b, tag := x.locate(hash); b != nil; b = b.overflow.Load() {
		for m := matches(b.tags.Load(), tag); m != 0; m &= m - 1 {
			if en := b.slots[bits.TrailingZeros64(m)/8].Load(); en != nil && x.hashOf(en) == hash {
				return en
			}
		}
	}
	return nil
}

// all yields each entry with the given hash.
func (x *index[K, V]) all(hash uint64) iter.Seq[*Entry[K, V]] {
	return func(yield func(*Entry[K, V]) bool) {
		for b, _ := x.locate(hash); b != nil; b = b.overflow.Load() {
			for slot := range b.slots {
				if en := b.slots[slot].Load(); en != nil && x.hashOf(en) == hash && !yield(en) {
					return
				}
			}
		}
	}
}

func (x *index[K, V]) answering(id Ident, key K, exact bool) *Entry[K, V] {
	for en := range x.all(id.Hash) {
		if en.answers(id, key, exact) {
			return en
		}
	}
	return nil
}

// displacedBy returns the entry whose place en takes, or nil: the one that answers
// its key or, if its identity has too many, the oldest spelling that is not exact.
func (x *index[K, V]) displacedBy(en *Entry[K, V]) (oldest *Entry[K, V]) {
	if x.first(en.ID.Hash) == nil {
		return nil
	}
	spellings := 0
	for other := range x.all(en.ID.Hash) {
		if other.answers(en.ID, en.Key, en.Exact) {
			return other
		}
		if spellings++; !other.Exact && (oldest == nil || other.Read < oldest.Read) {
			oldest = other
		}
	}
	if spellings < maxSpellings {
		return nil
	}
	return oldest
}

func (x *index[K, V]) insert(en *Entry[K, V]) {
	for b, tag := x.locate(x.hashOf(en)); ; b = b.overflow.Load() {
		if free := ^b.tags.Load() & highBits; free != 0 {
			slot := bits.TrailingZeros64(free) / 8
			b.slots[slot].Store(en)
			b.tags.Or(tag << (8 * slot))
			return
		}
		if b.overflow.Load() == nil {
			b.overflow.Store(new(bucket[K, V]))
		}
	}
}

// replace puts en, which has the same hash or is nil, in the place of old.
func (x *index[K, V]) replace(old, en *Entry[K, V]) {
	for b, _ := x.locate(x.hashOf(old)); b != nil; b = b.overflow.Load() {
		for slot := range b.slots {
			if b.slots[slot].Load() != old {
				continue
			}
			if b.slots[slot].Store(en); en == nil {
				b.tags.And(^(0xff << (8 * slot)))
			}
			return
		}
	}
}

// PrefetchKeys is more than a processor has cache misses in flight.
const PrefetchKeys = 64

// prefetch loads each hash's bucket, then its likely entry. Go has no prefetch
// instruction, but it never drops an atomic load, and loads that do not depend
// on each other run together.
func (x *index[K, V]) prefetch(hashes []uint64) {
	for _, hash := range hashes {
		b, _ := x.locate(hash)
		b.tags.Load()
	}
	var likely [PrefetchKeys]*Entry[K, V]
	for i, hash := range hashes {
		b, tag := x.locate(hash)
		if m := matches(b.tags.Load(), tag); m != 0 {
			likely[i] = b.slots[bits.TrailingZeros64(m)/8].Load()
		}
	}
	for _, en := range &likely { // a loop this short has them all in flight
		if en != nil && en.ID.Hash != 0 { // the test is only to read it
			en.RefreshAt.Load() // the value lies between the two
		}
	}
}
