// Package sample picks a few keys from a stream, for the audit.
package sample

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/doorlist-go/doorlist/internal/core/store"
)

const (
	// Size is the most keys that a sample holds.
	Size = 16

	slotBits = 12
	// A slot holds a score in its high bits, and in this one whether its key came again.
	repeated = 1
)

// A Sample gives every distinct key the same chance, however often it comes, and
// prefers those that come again: a client that retries may know of a row.
//
// Each key has a random score, drawn anew by Take, and falls in one slot, which
// keeps the highest score that it has seen. Meeting its own score there shows
// that a key has come before. Nearly every key of a flood loses, for one read.
type Sample[K comparable] struct {
	salt  atomic.Uint64
	slots [1 << slotBits]atomic.Uint32
	floor atomic.Uint64 // the rank that a key must beat once the sample is full

	mu     sync.Mutex
	chosen []choice[K]
}

type choice[K comparable] struct {
	key  K
	rank uint64
}

// Offer returns a key's rank, if it is to be passed to Keep.
func (s *Sample[K]) Offer(hash uint64) (rank uint64, keep bool) {
	hash = store.Spread(hash ^ s.salt.Load())
	slot, score := &s.slots[hash>>(64-slotBits)], uint32(hash>>16)&^repeated
	switch held := slot.Load(); {
	case held > score:
		return 0, false
	case held == score:
		slot.Store(score | repeated)
		rank = 1 << 32
	default:
		slot.Store(score)
	}
	rank |= uint64(score)
	return rank, rank > s.floor.Load()
}

// Keep adds a key, in place of the one of the lowest rank if the sample is full.
func (s *Sample[K]) Keep(key K, rank uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.chosen = append(slices.DeleteFunc(s.chosen, func(c choice[K]) bool { return c.key == key }), choice[K]{key, rank})
	slices.SortFunc(s.chosen, func(a, b choice[K]) int { return cmp.Compare(b.rank, a.rank) })
	if len(s.chosen) >= Size {
		s.chosen = s.chosen[:Size]
		s.floor.Store(s.chosen[Size-1].rank)
	}
}

// Take returns the sample, and starts another.
func (s *Sample[K]) Take() (keys []K) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, c := range s.chosen {
		keys = append(keys, c.key)
	}
	s.salt.Store(rand.Uint64())
	if len(keys) > 0 {
		for i := range s.slots {
			s.slots[i].Store(0)
		}
	}
	s.chosen = nil
	s.floor.Store(0)
	return keys
}
