package store

import (
	"sync/atomic"
	"time"
)

// refreshRetry is how long a refresh has before another lookup may start one.
const refreshRetry = time.Second

// An Ident is a key as the database compares it, with the hash under which the
// filter and the caches file it. An integer is its own hash.
type Ident struct {
	Hash     uint64
	Text     string
	Unjudged bool // only the database can compare it; Text is then the key's spelling
}

// An Entry is what a read found for a key: a value, or in a marker, nothing.
// Its times are on the database's clock. What a warm read needs comes first.
type Entry[K comparable, V any] struct {
	Key       K      // as it was asked for
	Spelling  uint64 // the hash of Key
	RefreshAt atomic.Int64
	Expires   time.Duration
	visited   atomic.Bool
	Exact     bool // it also answers the other exact spellings of its identity
	Value     V
	ID        Ident

	Read         time.Duration // when it was last known to be right
	Weight       int64
	Uses         *Uses // nil unless its Load joins other tables
	older, newer *Entry[K, V]
}

// Uses are the rows of other tables that went into an entry.
type Uses struct {
	AsOf uint64   // the version as of which they were read
	Rows []uint64 // their hashes
	All  bool     // it may be any
}

// answers reports whether the entry speaks for a key with the given identity.
// Equal identities are not enough: they may be too coarse.
func (en *Entry[K, V]) answers(id Ident, key K, exact bool) bool {
	return en.ID.Text == id.Text && (exact && en.Exact || en.Key == key)
}

func (en *Entry[K, V]) visit() *Entry[K, V] {
	if !en.visited.Load() {
		en.visited.Store(true)
	}
	return en
}

// ClaimRefresh reports whether the caller is the one to reload the entry.
func (en *Entry[K, V]) ClaimRefresh(now time.Duration) bool {
	due := en.RefreshAt.Load()
	return int64(now) >= due && en.RefreshAt.CompareAndSwap(due, int64(now+refreshRetry))
}
