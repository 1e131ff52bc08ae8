// Package changes decides whether what was read of a key may be cached.
package changes

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/doorlist-go/doorlist/internal/core/barrier"
	"github.com/doorlist-go/doorlist/internal/core/store"
	"github.com/doorlist-go/doorlist/internal/core/wait"
)

// A Version counts the changes that one subscription has delivered. A read "as
// of" a version reflects all changes up to it.
type Version uint64

const stripeBits = 14

// A Log remembers when each key last changed, in fixed memory: keys share
// stripes, and a collision costs no more than an answer that is not cached.
//
// It settles two races. A change can arrive while a load is running; and it can
// arrive before the load, yet become visible only after it. Both are caught by
// stamping the load with the version known to be visible when it began.
type Log struct {
	latest  atomic.Uint64
	visible atomic.Uint64 // reads see every change up to this one
	all     atomic.Uint64 // the last change to every key
	stripes [1 << stripeBits]atomic.Uint64

	abandoned atomic.Pointer[settlement] // one that its caller stopped waiting for

	heldInserts atomic.Int64
	heldKeys    atomic.Int64 // len(held), to spare the lock
	mu          sync.Mutex
	held        map[uint64]int
}

// Latest is the version of the last change.
func (c *Log) Latest() Version { return Version(c.latest.Load()) }

// Next numbers a change.
func (c *Log) Next() Version { return Version(c.latest.Add(1)) }

func (c *Log) stripe(hash uint64) *atomic.Uint64 {
	return &c.stripes[store.Spread(hash)>>(64-stripeBits)]
}

// Touch records a change to a key.
func (c *Log) Touch(hash uint64, v Version) { c.stripe(hash).Store(uint64(v)) }

// TouchAll records a change to every key.
func (c *Log) TouchAll() { c.all.Store(uint64(c.Next())) }

// Unchanged reports whether what was read of a key as of a version is still right.
func (c *Log) Unchanged(id store.Ident, asOf Version) bool {
	// A release touches the stripe before it ends the hold, so look at the hold first.
	return !id.Unjudged && !c.isHeld(id.Hash) && Version(max(c.stripe(id.Hash).Load(), c.all.Load())) <= asOf
}

// AsOf is the version of a read that begins now.
func (c *Log) AsOf() Version {
	if s := c.abandoned.Load(); s != nil {
		select {
		case <-s.round.Done():
			_ = c.conclude(s) // after a failure, the next load settles again
			c.abandoned.CompareAndSwap(s, nil)
		default:
		}
	}
	return Version(c.visible.Load())
}

// A settlement is a round of Settle that covers the changes up to a version.
type settlement struct {
	version uint64
	round   *barrier.Round
}

// Settle waits until the changes delivered so far are visible to reads. If ctx
// ends first the round still counts, or a distant database would cache nothing.
func (c *Log) Settle(ctx context.Context, settles *barrier.Rounds) error {
	s := &settlement{version: c.latest.Load()}
	s.round = settles.Join()
	if err := wait.Closed(ctx, s.round.Done()); err != nil {
		c.abandoned.CompareAndSwap(nil, s)
		return err
	}
	return c.conclude(s)
}

func (c *Log) conclude(s *settlement) error {
	for s.round.Err() == nil {
		if old := c.visible.Load(); old >= s.version || c.visible.CompareAndSwap(old, s.version) {
			break
		}
	}
	return s.round.Err()
}

// HoldInsert counts an insert whose key is not known in or out.
func (c *Log) HoldInsert(delta int) { c.heldInserts.Add(int64(delta)) }

// Hold counts a pending write of a key in or out.
func (c *Log) Hold(hash uint64, delta int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.held == nil {
		c.held = map[uint64]int{}
	}
	if c.held[hash] += delta; c.held[hash] == 0 {
		delete(c.held, hash)
	}
	c.heldKeys.Store(int64(len(c.held)))
}

func (c *Log) isHeld(hash uint64) bool {
	if c.heldKeys.Load() == 0 {
		return false
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.held[hash] > 0
}

// Held returns the hashes of the keys with a pending write.
func (c *Log) Held() []uint64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Collect(maps.Keys(c.held))
}

// InsertHeld reports whether a key that nobody knows yet may appear at any moment.
func (c *Log) InsertHeld() bool { return c.heldInserts.Load() > 0 }
