package doorlist

import (
	"context"
	"slices"
	"sync"

	"github.com/doorlist-go/doorlist/internal/core/budget"
)

// maxNesting ends a Load that looks itself up, which then waits for its time-out.
const maxNesting = 16

// A place is a running load's place in the budget. Lookups that its Load makes
// load there, one at a time. Were they to queue, loads could fill the budget and
// each wait for a lookup that waits for the budget.
type place struct {
	depth int

	mu   sync.Mutex
	over bool
}

type placeKey struct{ db *Database }

// withPlace returns the context for a call of Load. The caller ends the place.
func withPlace(ctx context.Context, db *Database) (context.Context, *place) {
	p := &place{}
	if outer, ok := ctx.Value(placeKey{db}).(*place); ok {
		p.depth = outer.depth + 1
	}
	return context.WithValue(ctx, placeKey{db}, p), p
}

// enterPlace returns the place of the Load that ctx comes from, or nil. The caller leaves it.
func enterPlace(ctx context.Context, db *Database) *place {
	p, ok := ctx.Value(placeKey{db}).(*place)
	if !ok || p.depth >= maxNesting {
		return nil
	}
	if p.mu.Lock(); p.over { // the context has outlived its Load
		p.mu.Unlock()
		return nil
	}
	return p
}

func (p *place) leave() { p.mu.Unlock() }

func (p *place) end() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.over = true
}

// fetchInPlace loads keys on the caller's goroutine, in flights that nobody else joins.
func (x *fetcher[K, V]) fetchInPlace(ctx context.Context, waiters []waiter[K, V]) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(x.e.guard.ctx, cancel)()
	for part := range slices.Chunk(waiters, budget.MaxBatch) {
		var batch []*flight[K, V]
		for i := range part {
			w := &part[i]
			if x.justLanded(w) {
				continue
			}
			var err error
			if w.flight, err = x.newFlight(w.key, w.id, w.priority); err != nil {
				x.failOrServeStale(*w, err)
			} else {
				batch = append(batch, w.flight)
			}
		}
		traceFlights(part)
		x.loader.load(ctx, x.e, batch, x.landLoaded)
		x.collect(ctx, part) // none is late, so none tries again
	}
}
