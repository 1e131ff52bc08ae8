package doorlist

import (
	"context"
	"time"
)

// A Version counts the changes that one subscription has delivered. A read "as
// of" a version reflects all changes up to it.
type Version uint64

// A Cache is a tier that the guards of several processes share, between their
// local caches and the database. Package rediscache provides one.
//
// Every key that a guard's own feed reports is removed from it, and the guard
// takes an entry only as of the last [Version] through which that is known to be
// done. In a fleet it need not remove what another has: see [Position].
type Cache[V any] interface {
	// Join returns a guard's access to the entries of table. It makes no
	// request: it fails only if the cache cannot hold values of type V.
	Join(table Table) (Member[V], error)
}

// A Member is one guard's access to a [Cache], for the life of one subscription.
// It has no errors to return: a cache that cannot answer is a miss.
type Member[V any] interface {
	// Run removes the journal's changes from the cache until ctx ends.
	Run(ctx context.Context, journal Journal)

	// Fetch returns what the cache has for each of ids, in order. It may run on
	// a lookup's goroutine, so it gives up on a cache that is slow.
	Fetch(ctx context.Context, ids []ID) []Shared[V]

	// Store ends leases, and stores the entries of those that are still held.
	// It does not wait for the cache.
	Store(entries []Shared[V])

	// Equal reports whether two values are the same once stored.
	Equal(a, b V) bool

	// Usable reports whether Fetch is worth calling now.
	Usable() bool
}

// A Lease is the right to store one entry. It ends when the key is removed.
// The zero Lease is no right.
type Lease uint64

// Shared is an entry of a [Cache], or the lack of one.
type Shared[V any] struct {
	ID ID
	// Spelling says which keys of that identity the entry answers, if the table has
	// an Identify: all exact ones, or the one of which it is a digest of 16 bytes.
	// A cache that cannot give it back with the entry must not store the entry.
	Spelling string

	Status SharedStatus
	Value  V
	TTL    time.Duration // the life that is left
	AsOf   Version       // from Fetch: it reflects all changes up to this one
	Lease  Lease         // from Fetch, with a miss; passed back to Store
}

// ExactSpelling is the [Shared.Spelling] of all keys for which [Table.Exact] holds.
const ExactSpelling = "="

// SharedStatus says what a [Cache] has for a key.
type SharedStatus uint8

// The statuses.
const (
	SharedMiss    SharedStatus = iota // nothing: load it
	SharedValue                       // a value
	SharedMarker                      // a not-found marker
	SharedLoading                     // another process holds the lease: ask again soon
)

// A Journal is the list of changes that a [Member] has yet to remove.
type Journal interface {
	// Pending receives when there are changes to take.
	Pending() <-chan struct{}

	// CatchUp waits until every commit that returned before the call is in the
	// journal, or has been taken from it.
	CatchUp(ctx context.Context) error

	// Take returns the changes since the last successful Take, once they are
	// visible to reads. So a load whose lease is granted after their removal
	// sees them.
	Take(ctx context.Context) (Changes, error)
}

// Changes are the changes to a table up to a version.
type Changes struct {
	IDs     []ID
	All     bool // any key may have changed
	Through Version

	// In a fleet, the last Relayed of IDs are the reader's changes up to At.
	Relayed int
	At      Position
}

// A Position is a place in the changes that a fleet's reader relays of one table.
// All its guards get those in one order, so whichever has removed them from a
// cache has done so for all. The zero Position is none.
type Position struct {
	// Stream is drawn at random whenever the reader follows the table, and Count
	// numbers the changes from 1.
	Stream, Count uint64
	// Local says that the reader is in this process, whose guards hear of a change first.
	Local bool
}
