package doorlist

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/doorlist-go/doorlist/internal/core/budget"
)

// takeOff puts each waiter on its key's flight, starting one if need be, or sets its result.
func (x *fetcher[K, V]) takeOff(ctx context.Context, waiters []waiter[K, V]) {
	var started []*flight[K, V]
	ended := ctx.Err()
	x.board.Lock()
	for i := range waiters {
		w := &waiters[i]
		w.flight, w.late, w.deferred = nil, false, false
		err := ended
		switch f := x.board.byKey[w.key]; {
		case f != nil && err == nil && f.join():
			// A flight that is joined on a second try was made after the first one
			// ended, and so after the lookup began: nobody is late twice.
			w.flight, w.late = f, !w.retried && f.sent.Load()
		case x.justLanded(w):
			err = nil
		case err != nil:
		case x.board.hasRoom(w.priority, len(started)):
			if w.flight, err = x.newFlight(w.key, w.id, w.priority); err == nil {
				x.board.byKey[w.flight.entry.Key] = w.flight
				started = append(started, w.flight)
			}
		case len(started) > 0:
			w.deferred = true
		default:
			err = ErrOverloaded
		}
		if err != nil {
			x.failOrServeStale(*w, err)
		}
	}
	x.board.Unlock()
	traceFlights(waiters)
	_, hasDeadline := ctx.Deadline()
	x.dispatch(started, !hasDeadline)
}

// justLanded answers from a flight that ended after the lookup missed the cache.
func (x *fetcher[K, V]) justLanded(w *waiter[K, V]) bool {
	e := x.e
	if w.id.Unjudged || e.guard.config.Fresh { // it has passed no barrier
		return false
	}
	row := e.find(x.found, w.id, w.key)
	if row == nil {
		return false
	}
	if now := e.guard.db.now(); now >= row.Expires || !e.trusts(row, w.key, now) {
		return false
	}
	*w.result = answer[K, V]{row: row, tier: TierLocal}
	return true
}

// refresh reloads a value in the background. If there is no room, a later lookup tries again.
func (x *fetcher[K, V]) refresh(row *entry[K, V]) {
	var started []*flight[K, V]
	x.board.Lock()
	if x.board.byKey[row.Key] == nil && x.board.hasRoom(budget.Known, 0) {
		if f, err := x.newFlight(row.Key, row.ID, budget.Known); err == nil {
			x.board.byKey[f.entry.Key], started = f, append(started, f)
		}
	}
	x.board.Unlock()
	x.dispatch(started, false)
}

// newFlight returns a flight that must land.
func (x *fetcher[K, V]) newFlight(key K, id ident, p budget.Priority) (*flight[K, V], error) {
	if !x.e.guard.flights.enter() {
		return nil, ErrClosed
	}
	f := &flight[K, V]{entry: newEntry[K, V](x.e.keys, key, id), priority: p, done: make(chan struct{})}
	f.join()
	return f, nil
}

// dispatch sends new flights to the shared cache, or else to the database.
// A caller with no deadline to keep may ask the cache itself: a goroutine for
// that would cost half as much as the round trip.
func (x *fetcher[K, V]) dispatch(started []*flight[K, V], patient bool) {
	switch {
	case x.shared == nil || !x.shared.usable():
		x.queueLoads(started)
	case patient:
		x.shared.fetches.PushOrHandle(started)
	default:
		x.shared.fetches.Push(started...)
	}
}

func (x *fetcher[K, V]) queueLoads(batch []*flight[K, V]) {
	known, unknown := partition(batch, func(f *flight[K, V]) bool { return f.priority == budget.Known })
	x.loads[budget.Known].Push(known...)
	x.loads[budget.Unknown].Push(unknown...)
}

// lifetime returns how long an answer just read stays fresh, and the window after
// that in which a read reloads it. It is jittered, so that keys loaded together do
// not expire together.
func (x *fetcher[K, V]) lifetime(found bool) (fresh, window time.Duration) {
	ttl := x.e.guard.config.MarkerTTL
	if found {
		ttl, window = x.e.guard.config.TTL, x.e.guard.config.TTL/10
	}
	return ttl - rand.N(ttl/10+1) - window, window
}

// stamp records that the flight's outcome was right at the time read, and is fresh until due.
func (f *flight[K, V]) stamp(tier Tier, read, due, window time.Duration) {
	f.tier, f.entry.Read, f.entry.Expires = tier, read, due+window
	f.entry.RefreshAt.Store(int64(due))
}

// landLoaded lands flights whose load began at the given time.
func (x *fetcher[K, V]) landLoaded(batch []*flight[K, V], began time.Duration) {
	filtered := x.e.mayReject()
	for _, f := range batch {
		if f.err == nil && !f.found && f.priority == budget.Known && filtered {
			x.e.guard.metrics.falsePositives.Add(1)
		}
		fresh, window := x.lifetime(f.found)
		f.stamp(TierDatabase, began, began+fresh, window)
	}
	if x.shared != nil {
		x.shared.publish(batch)
	}
	x.land(batch)
}

// land caches the flights' outcomes, and wakes their waiters.
func (x *fetcher[K, V]) land(batch []*flight[K, V]) {
	if len(batch) == 0 {
		return
	}
	defer func() { // even if Weigh ends its goroutine
		x.board.remove(batch)
		for _, f := range batch {
			close(f.done)
		}
		x.e.guard.flights.running.Add(-len(batch))
	}()
	x.weigh(batch)
	x.e.cache.fill(x.found, batch)
}

// weigh runs outside the cache's lock, so that a slow Weigh does not hold up the feed.
func (x *fetcher[K, V]) weigh(batch []*flight[K, V]) {
	g := x.e.guard
	for _, f := range batch {
		switch en := f.entry; {
		case f.err != nil:
		case f.found && x == x.e.rows:
			f.err = g.protect("Weigh", func() { en.Weight = int64(g.config.Weigh(en.Key, en.Value)) })
		default:
			en.Weight = int64(markerOverhead + len(en.ID.Text) + x.e.keys.codec.Length(en.Key))
		}
	}
}
