package doorlist

import (
	"sync"

	"github.com/doorlist-go/doorlist/internal/core/changes"
	"github.com/doorlist-go/doorlist/internal/core/store"
)

const (
	// markerBytes bounds the markers, and again the keys known to be present. They
	// have stores of their own, so that a flood of absent keys never evicts a row.
	markerBytes    = 4 << 20
	markerOverhead = 224
)

type (
	ident               = store.Ident
	entry[K Key, V any] = store.Entry[K, V]
)

// A localCache is what an epoch has read, and the changes that void it.
// Reads take no lock.
type localCache[K Key, V any] struct {
	values  store.Store[K, V]
	markers store.Store[K, V]
	present store.Store[K, V] // keys whose rows exist, and were not read
	changes changes.Log
	joined  *changes.Joined // nil with no DependsOn

	mu      sync.Mutex // orders changes against fills
	journal *journal   // nil with no Cache
}

// current reports whether no change has overtaken the outcome of a flight.
func (c *localCache[K, V]) current(f *flight[K, V]) bool {
	return c.changes.Unchanged(f.entry.ID, f.asOf) && !c.outdated(f.entry)
}

// outdated reports whether a row that went into an entry has changed in another table.
func (c *localCache[K, V]) outdated(en *entry[K, V]) bool {
	return c.joined != nil && !c.joined.Unchanged(en.Uses)
}

// fill caches the outcomes that no change has overtaken: in found, or as markers.
func (c *localCache[K, V]) fill(found *store.Store[K, V], batch []*flight[K, V]) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, f := range batch {
		switch {
		case f.err != nil || !c.current(f):
		case f.found:
			c.markers.DropAnswer(f.entry)
			found.Put(f.entry)
		default:
			c.values.DropAnswer(f.entry)
			c.present.DropAnswer(f.entry)
			c.markers.Put(f.entry)
		}
	}
}

// forget drops all that is cached of ids, and takes away the right of any
// running load to put it back.
func (c *localCache[K, V]) forget(seed uint64, ids []ID) { c.forgetAt(Position{}, seed, ids) }

func (c *localCache[K, V]) forgetAt(at Position, seed uint64, ids []ID) {
	c.mu.Lock()
	defer c.mu.Unlock()
	version := c.changes.Next()
	for _, id := range ids {
		hash := identOf(id, seed).Hash
		c.changes.Touch(hash, version)
		c.values.Drop(hash)
		c.markers.Drop(hash)
		c.present.Drop(hash)
	}
	c.journal.note(at, ids)
}

// outdate voids what uses rows of a joined table. Nobody knows which entries of the shared cache do.
func (c *localCache[K, V]) outdate(seed uint64, ids []ID) {
	c.mu.Lock()
	defer c.mu.Unlock()
	version := c.changes.Next()
	for _, id := range ids {
		c.joined.Touch(identOf(id, seed).Hash^seed, version)
	}
	c.journal.noteAll()
}

// outdateAll voids every value and marker of a guard that joins other tables.
func (c *localCache[K, V]) outdateAll() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.joined.TouchAll(c.changes.Next())
	c.journal.noteAll()
}

// dropValues forgets every row, here and, if shared, in the shared cache.
func (c *localCache[K, V]) dropValues(shared bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.changes.TouchAll()
	c.values.Clear()
	c.present.Clear()
	if shared {
		c.journal.noteAll()
	}
}
