package doorlist

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/doorlist-go/doorlist/internal/core/keyset"
	"github.com/doorlist-go/doorlist/internal/core/wait"
)

const (
	// sweepEvery is the shortest time from one scan or sweep of a table to the next sweep.
	sweepEvery = 20 * time.Second
	// sweepRest is how many times as long as it has worked a sweep rests.
	sweepRest = 100
	// These keep a table that is locked, or slow, from stopping the sweeps of the others.
	maxSweepTurn = 5 * time.Second
	maxSweepRest = 30 * time.Second
)

var (
	errRebuilt = errors.New("the filter was rebuilt meanwhile")
	errHeld    = errors.New("inserts are pending all the time, so a missing key proves nothing")
)

// sweepTurns keeps the sweeps of all a database's tables, together, to 1% of one
// connection's time. They take turns by chunk, so a large table holds up no other.
type sweepTurns struct {
	turn      *semaphore.Weighted
	notBefore time.Time
}

func newSweepTurns() *sweepTurns { return &sweepTurns{turn: semaphore.NewWeighted(1)} }

// take waits for a turn, and returns the function that ends it.
func (s *sweepTurns) take(ctx context.Context) (end func(), err error) {
	if err := s.turn.Acquire(ctx, 1); err != nil {
		return func() {}, err
	}
	err = wait.Sleep(ctx, time.Until(s.notBefore))
	began := time.Now()
	release := sync.OnceFunc(func() {
		s.notBefore = time.Now().Add(max(min(sweepRest*time.Since(began), maxSweepRest), time.Until(s.notBefore)))
		s.turn.Release(1)
	})
	overdue := time.AfterFunc(maxSweepTurn, release)
	return func() { overdue.Stop(); release() }, err
}

// A sweeper compares a table's keys with an epoch's filter, so that an insert
// which bypassed the feed is found in bounded time, whether or not anyone asks for it.
type sweeper[K Key, V any] struct{ e *epoch[K, V] }

// run sweeps until the epoch ends.
func (s sweeper[K, V]) run() {
	e, g := s.e, s.e.guard
	failing := false
	for next := sweepEvery; wait.Sleep(e.ctx, next) == nil; {
		began, set := g.db.now(), e.filter.keys()
		if set == nil || !e.mayReject() {
			continue
		}
		rest, err := s.sweep(set)
		switch {
		case err == nil:
			g.metrics.noteSweep(began)
		case !failing && e.lost() == nil && !errors.Is(err, errRebuilt):
			g.log.Warn("cannot sweep the keys; trying again", "reason", err)
		}
		next, failing = max(began+sweepEvery-g.db.now(), rest, time.Second), err != nil
	}
}

// sweep returns how long its table must rest besides, having been scanned with no pause.
func (s sweeper[K, V]) sweep(set *keyset.Set) (rest time.Duration, err error) {
	e, turns := s.e, s.e.guard.db.sweeps
	endTurn, err := turns.take(e.ctx)
	defer func() { endTurn() }()
	if err != nil {
		return 0, err
	}
	began := time.Now()
	err = e.subscription.Scan(e.ctx, func(ids []ID) error {
		if !e.table.PausableScan {
			return s.check(set, ids)
		}
		endTurn()
		endTurn = func() {}
		err := s.check(set, ids)
		if err == nil {
			endTurn, err = turns.take(e.ctx)
		}
		return err
	})
	if !e.table.PausableScan {
		rest = sweepRest * time.Since(began)
	}
	return rest, err
}

// check opens the guard if set lacks a key that the feed has had time to deliver.
func (s sweeper[K, V]) check(set *keyset.Set, ids []ID) error {
	e := s.e
	var missing []uint64
	for _, id := range ids {
		if hash := identOf(id, e.keys.seed).Hash; !set.Has(hash) {
			missing = append(missing, hash)
		}
	}
	for try := 0; len(missing) > 0; try++ {
		if try == 100 {
			return errHeld
		}
		if err := e.guard.db.barriers.Wait(e.ctx); err != nil {
			return err
		}
		// In this order: an insert that was held is in the set before it is released,
		// and only the present set hears of changes.
		complete := e.mayReject()
		if missing = slices.DeleteFunc(missing, set.Has); e.filter.keys() != set {
			return errRebuilt
		}
		if complete {
			e.guard.foundWrong(e, len(missing))
			break
		}
		_ = wait.Sleep(e.ctx, 10*time.Millisecond) // the barrier reports the end of ctx
	}
	return e.ctx.Err()
}
