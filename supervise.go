package doorlist

import (
	"context"
	"fmt"
	"time"

	"github.com/doorlist-go/doorlist/internal/core/wait"
)

const (
	followTimeout = 30 * time.Second
	followRetry   = 250 * time.Millisecond
)

// follow subscribes to the table, and returns an epoch that has no filter yet.
func (g *Guard[K, V]) follow(ctx context.Context, before *epoch[K, V]) (*epoch[K, V], error) {
	e := &epoch[K, V]{guard: g}
	e.values.limit, e.markers.limit = g.config.CacheSize, markerBytes
	e.ctx, e.cancel = context.WithCancel(g.ctx)
	e.changes.touchAll() // commits from before the subscription may not be visible yet
	e.flights.byKey = map[K]*flight[K, V]{}
	for p := range e.flights.loads {
		e.flights.loads[p] = &queue[*flight[K, V]]{budget: g.db.budget, priority: priority(p), handle: e.load}
	}
	if before != nil {
		e.previous = before.lost()
		e.filter.Store(before.filter.Load())
	}
	if g.config.Cache != nil {
		e.journal = newJournal()
	}

	if err := e.subscribe(ctx); err != nil {
		e.cancel()
		return nil, err
	}
	return e, nil
}

func (e *epoch[K, V]) subscribe(ctx context.Context) (err error) {
	config := &e.guard.config
	if e.subscription, err = config.Source.Follow(ctx, e); err != nil {
		return err
	}
	e.table = e.subscription.Table()
	e.values.folded = e.table.Identify != nil
	e.keys, err = newKeyReader[K](e.table, config.Rules, e.guard.seed)
	if err == nil && config.Cache != nil {
		e.shared, err = newSharedTier(e)
	}
	if err != nil {
		e.subscription.Close()
		return fmt.Errorf("guard table %s: %w", e.table.Name, err)
	}
	return nil
}

// begin makes e the epoch of new lookups.
func (g *Guard[K, V]) begin(e *epoch[K, V]) {
	g.epoch.Store(e)
	if g.tainted.Swap(false) {
		e.DropValues()
	}
	if e.shared != nil {
		g.workers.Go(func() { e.shared.member.Run(e.ctx, epochJournal[K, V]{e}) })
	}
}

// supervise keeps the guard following its table until it is closed.
func (g *Guard[K, V]) supervise(e *epoch[K, V]) {
	var pace scanPace
	for e != nil {
		e.Lost(g.keepBuilt(e, &pace))
		e.subscription.Close()
		if g.ctx.Err() == nil {
			g.log.Warn("the guard is open", "reason", e.lost())
		}
		if e = g.followAgain(e); e != nil {
			g.begin(e)
		}
	}
}

// followAgain returns the epoch after lost, or nil once the guard is closed.
func (g *Guard[K, V]) followAgain(lost *epoch[K, V]) *epoch[K, V] {
	for pause := retryPause; wait.Sleep(g.ctx, pause) == nil; pause = min(pause+followRetry, time.Second) {
		ctx, cancel := context.WithTimeout(g.ctx, followTimeout)
		next, err := g.follow(ctx, lost)
		cancel()
		if err == nil {
			return next
		}
		if g.ctx.Err() == nil && err.Error() != lost.lost().Error() {
			g.log.Warn("cannot follow the table", "reason", err)
		}
		lost.loss.Store(&err)
	}
	return nil
}
