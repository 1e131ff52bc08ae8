package doorlist

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/doorlist-go/doorlist/internal/core/budget"
	"github.com/doorlist-go/doorlist/internal/core/store"
	"github.com/doorlist-go/doorlist/internal/core/wait"
)

const (
	// fetchWindow is how many keys of one large batch are in flight at a time,
	// so that the batch does not overload the guard by itself.
	fetchWindow = 2048

	// staleWait is how long a lookup that has a stale value waits for a fresh one.
	staleWait = time.Second
)

// A fetcher answers an epoch's lookups from beyond this process.
type fetcher[K Key, V any] struct {
	e      *epoch[K, V]
	loader *loader[K, V]
	found  *store.Store[K, V] // where the keys that have a row are cached
	shared *sharedTier[K, V]  // or nil

	board flightBoard[K, V]
	loads [2]*budget.Queue[*flight[K, V]] // by priority
}

func newFetcher[K Key, V any](e *epoch[K, V], loader *loader[K, V], found *store.Store[K, V]) *fetcher[K, V] {
	x := &fetcher[K, V]{e: e, loader: loader, found: found}
	x.board.byKey = map[K]*flight[K, V]{}
	for p := range x.loads {
		x.loads[p] = budget.NewQueue(e.guard.share, budget.Priority(p), func(batch []*flight[K, V]) {
			loader.load(e.guard.ctx, e, batch, x.landLoaded)
		})
	}
	return x
}

// A waiter is one lookup's wait for a flight.
type waiter[K Key, V any] struct {
	key      K
	id       ident
	priority budget.Priority
	result   *answer[K, V]
	flight   *flight[K, V] // nil once result is set, or while there is no room
	deferred bool          // there was no room: it boards when the lookup's other flights have landed
	late     bool          // the flight may have read before the lookup began
	retried  bool
	trace    *tracedWait // or nil
}

func (x *fetcher[K, V]) fetch(ctx context.Context, keys []K) []answer[K, V] {
	e := x.e
	answers, waiters := make([]answer[K, V], len(keys)), make([]waiter[K, V], 0, len(keys))
	maybe := e.askFilter(ctx, keys)
	for i, key := range keys {
		if maybe != nil && !maybe[i] {
			answers[i] = answer[K, V]{err: ErrNotFound, tier: TierFilter}
			continue
		}
		id, _ := e.keys.identify(key) // recall found it valid
		w := waiter[K, V]{key: key, id: id, priority: budget.Unknown, result: &answers[i]}
		if !id.Unjudged && (maybe != nil || e.filter.holds(id.Hash)) {
			w.priority = budget.Known
		}
		waiters = append(waiters, w)
	}
	defer endWait(x.traceWait(ctx, waiters), answers)
	if place := enterPlace(ctx, e.guard.db); place != nil {
		defer place.leave()
		x.fetchInPlace(ctx, waiters)
		return answers
	}
	for len(waiters) > 0 {
		x.takeOff(ctx, waiters)
		waiters = x.collect(ctx, waiters)
	}
	return answers
}

// collect waits for the waiters' flights, and returns those who cannot use the
// outcome and must try again.
func (x *fetcher[K, V]) collect(ctx context.Context, waiters []waiter[K, V]) (again []waiter[K, V]) {
	e := x.e
	var doubted []waiter[K, V]
	began := e.guard.db.now()
	for _, w := range waiters {
		f := w.flight
		if w.deferred {
			again = append(again, w)
		}
		if f == nil {
			continue
		}
		w.retried = true
		switch err := x.awaitFlight(ctx, w, began); {
		case err != nil:
			if ctx.Err() != nil {
				f.waiters.Add(-1)
			}
			x.failOrServeStale(w, err)
		case (w.late || f.tier == TierShared) && (!f.found || e.guard.config.Fresh):
			doubted = append(doubted, w)
		case w.late && (!e.cache.current(f) || !e.trusts(f.entry, w.key, began)):
			again = append(again, w)
		default:
			*w.result = f.answer()
		}
	}

	// An "absent", or a Fresh value, that the lookup did not read for itself needs the barrier.
	passed := len(doubted) > 0 && e.mayReject() && e.guard.confirm(ctx)
	for _, w := range doubted {
		if passed && e.mayReject() && e.cache.current(w.flight) {
			*w.result = w.flight.answer()
		} else {
			again = append(again, w)
		}
	}
	return again
}

func (f *flight[K, V]) answer() answer[K, V] {
	if f.found {
		return answer[K, V]{row: f.entry, tier: f.tier}
	}
	return answer[K, V]{err: ErrNotFound, tier: f.tier}
}

// awaitFlight returns the error of the flight, or that of the wait for it.
func (x *fetcher[K, V]) awaitFlight(ctx context.Context, w waiter[K, V], began time.Duration) error {
	select {
	case <-w.flight.done:
		return w.flight.err
	default:
	}
	if x.staleValue(w) != nil {
		brief, cancel := context.WithTimeout(ctx, began+staleWait-x.e.guard.db.now())
		defer cancel()
		// If a change took the stale value away meanwhile, there is only waiting.
		if err := wait.Closed(brief, w.flight.done); err != nil && x.staleValue(w) != nil {
			return err
		}
	}
	if err := wait.Closed(ctx, w.flight.done); err != nil {
		return err
	}
	return w.flight.err
}

// staleValue returns the entry to serve if the database cannot answer, or nil.
func (x *fetcher[K, V]) staleValue(w waiter[K, V]) *entry[K, V] {
	e, config := x.e, &x.e.guard.config
	if w.id.Unjudged || config.Fresh {
		return nil
	}
	row := cmp.Or(e.find(&e.cache.values, w.id, w.key), e.find(x.found, w.id, w.key))
	if row == nil || e.guard.db.now() >= row.Expires+config.StaleIfError || e.lost() != nil && row.Key != w.key {
		return nil
	}
	return row
}

func (x *fetcher[K, V]) failOrServeStale(w waiter[K, V], err error) {
	if errors.Is(err, ErrOverloaded) {
		x.e.guard.metrics.shed.Add(1)
	}
	if row := x.staleValue(w); row != nil && !errors.Is(err, ErrClosed) {
		*w.result = answer[K, V]{row: row, tier: TierLocal, stale: true}
		return
	}
	*w.result = answer[K, V]{err: err, tier: TierNone}
}
