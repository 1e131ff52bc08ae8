package doorlist

import (
	"context"
	"errors"
	"io"
	"time"
)

// What package fleet needs to let one guard follow a table for others. Programs
// that only use a fleet need none of it.

// An Addressable is a [Source] that can be part of a fleet. It never calls
// [Sink.Hold], and its table has no [RemoteFilter].
type Addressable interface {
	Describer
	Relational
	// Server changes when the source finds its rows on another server, or on one
	// that it no longer trusts. It makes no query.
	Server() string
}

// A RelayedSource is a [Source] whose changes come from another guard.
type RelayedSource interface {
	// Invalidate passes on a call of [Guard.Invalidate]. It does not wait.
	Invalidate(ids []ID)
	FleetStats() FleetStats
}

// A RelayedSubscription is a [Subscription] whose guard copies another's filter,
// and neither scans nor sweeps.
type RelayedSubscription interface {
	// CopyFilter returns the output of a [RelaySink.WriteFilter] that begins after
	// the call. A ticket other than 0 asks for a new scan first: one for all the
	// calls that have that ticket.
	CopyFilter(ctx context.Context, ticket uint64) (io.Reader, error)
	// Outdated receives when there is a newer filter to copy.
	Outdated() <-chan struct{}
	// SweepAge is the other guard's [Stats.SweepAge].
	SweepAge() time.Duration
}

// A RelaySink is the [Sink] that a guard passes to Follow, with the methods that
// connect it to another guard.
type RelaySink interface {
	Sink
	// Seed is that of the hash of text keys. Two guards share a filter only under one seed.
	Seed() uint64
	// SetSeed may be called before Follow returns, and before any other method.
	SetSeed(seed uint64)
	// Relayed is Written or Deleted, for a change that other guards get at the same position.
	Relayed(at Position, deleted bool, ids ...ID)
	// Invalidated drops what is cached of keys whose rows have not changed.
	Invalidated(ids ...ID)
	// Contradicted is Lost for writes that bypassed the feed, which raises an alert.
	Contradicted()
	// Progress is cheap.
	Progress() Progress
	// WriteFilter writes a filter that has every key that was in the table, as far
	// as changes had been delivered, when the call began. It holds up no change.
	WriteFilter(w io.Writer) error
}

// Progress is how far the guard behind a [RelaySink] has come.
type Progress struct {
	// Builds is 0 until the subscription has a filter, and grows with each new one.
	Builds        uint64
	Lag, SweepAge time.Duration
	// Failure says why the last build failed, if it did.
	Failure string
}

// FleetStats describes a process's place in a fleet.
type FleetStats struct {
	// Role is "reader" or "member", and empty outside a fleet.
	Role string
	// ID names this process, and Reader the one that it gets changes from, if any.
	ID, Reader string
	// Readers counts the readers that follow the database, and Size all processes.
	Readers, Size int
}

var errNoFilter = errors.New("there is no filter to copy")

func (s sink[K, V]) Seed() uint64 { return s.filter.seed }

func (s sink[K, V]) SetSeed(seed uint64) { s.filter.seed = seed }

func (s sink[K, V]) Relayed(at Position, deleted bool, ids ...ID) {
	if deleted {
		s.filter.countDeleted(len(ids))
	} else {
		s.filter.add(ids)
	}
	s.cache.forgetAt(at, s.filter.seed, ids)
	s.guard.metrics.changes.Add(uint64(len(ids)))
}

func (s sink[K, V]) Invalidated(ids ...ID) { s.cache.forget(s.filter.seed, ids) }

func (s sink[K, V]) Contradicted() {
	s.guard.tainted.Store(true)
	s.Lost(errUnlogged)
	s.guard.metrics.mismatches.Add(1)
}

func (s sink[K, V]) Progress() Progress {
	now, m := s.life.db.now(), &s.guard.metrics
	p := Progress{Lag: s.life.lag(now)}
	if err := s.life.buildFailure.Load(); err != nil {
		p.Failure = (*err).Error()
	}
	if s.life.built.Load() {
		p.Builds, p.SweepAge = m.builds.Load(), now-time.Duration(m.sweptAt.Load())
	}
	return p
}

func (s sink[K, V]) WriteFilter(w io.Writer) error {
	if !s.life.built.Load() || s.life.lost() != nil || s.filter.keys() == nil {
		return errNoFilter
	}
	return s.filter.keys().Write(w)
}

// Relayed returns a database with db's limits and kinds of failure, on another feed.
func (db *Database) Relayed(feed Feed) *Database {
	// A little slower than the barrier behind feed, so that this one does the
	// pausing, and with that can tell a loop from a flood.
	relayed := newDatabase(feed, db.limits, floodBarriers*9/10)
	relayed.classify = db.classify
	return relayed
}

// CatchUp shares the next [Feed.CatchUp] of a database that has guards. Its caller
// keeps a pace of its own, so only [Limits.BarrierRate] holds it up.
func (db *Database) CatchUp(ctx context.Context) error { return db.barriers.Hurry(ctx) }

// Settle shares the next [Feed.Settle] of a database that has guards.
func (db *Database) Settle(ctx context.Context) error { return db.settles.Wait(ctx) }

// Looping reports whether the barrier's callers are in a tight loop, which a
// pause would only hold up.
func (db *Database) Looping() bool { return db.barriers.Looping() }
