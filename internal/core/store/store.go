// Package store is the cache in a guard's own memory.
package store

import (
	"math/rand/v2"
	"sync/atomic"
)

// maxSpellings bounds the entries of one identity, so that the endless
// spellings of one row cannot fill the store.
const maxSpellings = 4

// A Store is a bounded cache of entries, with one writer: Put, Drop, DropAnswer
// and Clear run under the owner's lock. That is why it is not a general concurrent
// cache, whose bookkeeping of reads would double the cost of a warm one.
//
// It files entries by hash, so that a lookup builds no string. Expired entries
// stay until evicted, in case the database fails. Eviction is SIEVE (Zhang et al.,
// NSDI 2024): a read only sets a bit, and a hand moves from old to new and takes
// the first entry without it.
type Store[K comparable, V any] struct {
	// Limit bounds the sum of the entries' weights.
	Limit int64
	// BySpelling keeps a second index, for keys whose identity takes work to find.
	// It spares that work to the spelling that loaded an entry, nearly always the only one.
	BySpelling bool

	index, spellings atomic.Pointer[index[K, V]] // nil while empty
	count            atomic.Int64

	weight               int64
	oldest, newest, hand *Entry[K, V]
}

// Get returns the entry that answers key, or nil.
func (s *Store[K, V]) Get(id Ident, key K, exact bool) *Entry[K, V] {
	x := s.index.Load()
	if x == nil {
		return nil
	}
	en := x.first(id.Hash)
	if en != nil && !en.answers(id, key, exact) {
		en = x.answering(id, key, exact)
	}
	if en == nil {
		return nil
	}
	return en.visit()
}

// Holds reports whether any entry has an identity with the given hash.
func (s *Store[K, V]) Holds(hash uint64) bool {
	x := s.index.Load()
	return x != nil && x.first(hash) != nil
}

// GetSpelled returns the entry that was loaded as key, whose hash is given.
func (s *Store[K, V]) GetSpelled(key K, spelling uint64) *Entry[K, V] {
	x := s.spellings.Load()
	if x == nil {
		return nil
	}
	en := x.first(spelling)
	if en == nil || en.Key != key {
		return nil
	}
	return en.visit()
}

// Put adds an entry, in place of any that answers its key.
func (s *Store[K, V]) Put(en *Entry[K, V]) {
	if en.Weight = max(en.Weight, 1); en.Weight > s.Limit {
		s.DropAnswer(en)
		return
	}
	x := s.makeRoom()
	old := x.displacedBy(en)
	if old != nil { // in place, so that a refresh leaves no gap
		en.visited.Store(true)
		x.replace(old, en)
		s.unlist(old)
	}
	for s.weight+en.Weight > s.Limit {
		s.evict()
	}
	if old == nil {
		x.insert(en)
	}
	s.enlist(en)
}

// makeRoom returns an index that has room for one more entry.
func (s *Store[K, V]) makeRoom() *index[K, V] {
	x := s.index.Load()
	if x == nil || s.Len() >= x.room() {
		x = s.reindex(false)
		if s.index.Store(x); s.BySpelling {
			s.spellings.Store(s.reindex(true))
		}
	}
	return x
}

func (s *Store[K, V]) reindex(bySpelling bool) *index[K, V] {
	x := newIndex[K, V](s.Len(), bySpelling)
	for en := s.oldest; en != nil; en = en.newer {
		x.insert(en)
	}
	return x
}

func (s *Store[K, V]) evict() {
	// Readers could set the bits again as fast as the hand clears them.
	for spared := 0; ; spared++ {
		if s.hand == nil {
			s.hand = s.oldest
		}
		if !s.hand.visited.Swap(false) || spared > s.Len() {
			s.remove(s.hand)
			return
		}
		s.hand = s.hand.newer
	}
}

// Drop removes every spelling of the identity with the given hash.
func (s *Store[K, V]) Drop(hash uint64) {
	if x := s.index.Load(); x != nil {
		for en := x.first(hash); en != nil; en = x.first(hash) {
			s.remove(en)
		}
	}
}

// DropAnswer removes the entry that answers the key of like.
func (s *Store[K, V]) DropAnswer(like *Entry[K, V]) {
	if en := s.Get(like.ID, like.Key, like.Exact); en != nil {
		s.remove(en)
	}
}

func (s *Store[K, V]) remove(en *Entry[K, V]) {
	s.index.Load().replace(en, nil)
	s.unlist(en)
}

func (s *Store[K, V]) enlist(en *Entry[K, V]) {
	if en.older = s.newest; en.older != nil {
		en.older.newer = en
	} else {
		s.oldest = en
	}
	s.newest = en
	s.weight += en.Weight
	s.count.Add(1)
	if x := s.spellings.Load(); x != nil {
		x.insert(en)
	}
}

func (s *Store[K, V]) unlist(en *Entry[K, V]) {
	if x := s.spellings.Load(); x != nil {
		x.replace(en, nil)
	}
	if s.hand == en {
		s.hand = en.newer
	}
	if en.older != nil {
		en.older.newer = en.newer
	} else {
		s.oldest = en.newer
	}
	if en.newer != nil {
		en.newer.older = en.older
	} else {
		s.newest = en.older
	}
	en.older, en.newer = nil, nil
	s.weight -= en.Weight
	s.count.Add(-1)
}

// Clear removes every entry.
func (s *Store[K, V]) Clear() {
	// Or one entry that somebody still holds, if only by its key, would pin them all.
	for en := s.oldest; en != nil; {
		en, en.older, en.newer = en.newer, nil, nil
	}
	s.index.Store(nil)
	s.spellings.Store(nil)
	s.count.Store(0)
	s.weight, s.oldest, s.newest, s.hand = 0, nil, nil, nil
}

// Len returns the number of entries.
func (s *Store[K, V]) Len() int { return int(s.count.Load()) }

// Prefetch lets the cache misses of up to [PrefetchKeys] reads overlap. The
// hashes are of spellings if the store is BySpelling.
func (s *Store[K, V]) Prefetch(hashes []uint64) {
	if x := s.spellings.Load(); x != nil {
		x.prefetch(hashes)
	} else if x := s.index.Load(); x != nil {
		x.prefetch(hashes)
	}
}

// Sample returns the keys of up to n entries, chosen at random among those that
// have been read again since they were stored.
func (s *Store[K, V]) Sample(n int) (keys []K) {
	x := s.index.Load()
	if x == nil {
		return nil
	}
	start := rand.N(len(x.buckets)) // hashing has shuffled them
	for i := range min(len(x.buckets), 4096) {
		for b := &x.buckets[(start+i)%len(x.buckets)]; b != nil; b = b.overflow.Load() {
			for slot := range b.slots {
				if en := b.slots[slot].Load(); en != nil && en.visited.Load() {
					if keys = append(keys, en.Key); len(keys) == n {
						return keys
					}
				}
			}
		}
	}
	return keys
}
