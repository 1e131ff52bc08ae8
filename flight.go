package doorlist

import (
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/doorlist-go/doorlist/internal/core/budget"
	"github.com/doorlist-go/doorlist/internal/core/changes"
)

// These bound the keys that are loading or waiting to.
const (
	maxFlights        = 32 << 10
	maxUnknownFlights = 24 << 10 // for a key that the filter does not know
	crowdedFlights    = 8 << 10  // past which a batch takes its turn with single lookups
)

// A flight is the one read of a key that all its lookups share. It belongs to
// the guard, not to the caller who started it: any caller may leave.
type flight[K Key, V any] struct {
	entry    *entry[K, V]
	priority budget.Priority
	sent     atomic.Bool
	waiters  atomic.Int32  // who have not given up; negative once the flight is abandoned
	lease    Lease         // the right to fill the shared cache, if any
	waited   time.Duration // for the load of another process
	trace    flightTrace

	done  chan struct{} // closed once the fields below, and the entry, are set
	err   error
	found bool
	tier  Tier
	asOf  changes.Version
}

// join counts a waiter in, unless the flight has been abandoned.
func (f *flight[K, V]) join() bool { return f.waiters.Add(1) > 0 }

// abandon reports whether all waiters have given up, and then keeps out any more.
func (f *flight[K, V]) abandon() bool { return f.waiters.CompareAndSwap(0, math.MinInt32) }

// A flightBoard lists the flights that lookups can join, at most one for each
// spelling of a key.
type flightBoard[K Key, V any] struct {
	sync.Mutex
	byKey map[K]*flight[K, V]
}

// hasRoom reports whether a lookup that has just started some flights may start
// one more. The fuller the board, the fewer it may: a flood of large batches
// then slows itself down, and leaves room for the next lone lookup.
func (b *flightBoard[K, V]) hasRoom(p budget.Priority, started int) bool {
	room := maxFlights - len(b.byKey)
	if p == budget.Unknown {
		room = maxUnknownFlights - len(b.byKey)
	}
	return len(b.byKey) < crowdedFlights || started*budget.MaxBatch < room
}

func (b *flightBoard[K, V]) remove(batch []*flight[K, V]) {
	b.Lock()
	defer b.Unlock()
	for _, f := range batch {
		if b.byKey[f.entry.Key] == f {
			delete(b.byKey, f.entry.Key)
		}
	}
}

func (b *flightBoard[K, V]) len() int {
	b.Lock()
	defer b.Unlock()
	return len(b.byKey)
}

// A flightCount lets Close wait for the flights of all epochs: a lookup may
// start one in an epoch that has been replaced.
type flightCount struct {
	mu      sync.Mutex
	closed  bool
	running sync.WaitGroup
}

func (c *flightCount) enter() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.closed {
		c.running.Add(1)
	}
	return !c.closed
}

func (c *flightCount) closeAndWait() {
	c.mu.Lock()
	c.closed = true
	c.mu.Unlock()
	c.running.Wait()
}
