package doorlist

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/doorlist-go/doorlist/internal/core/changes"
	"github.com/doorlist-go/doorlist/internal/core/store"
	"github.com/doorlist-go/doorlist/internal/core/wait"
	"github.com/doorlist-go/doorlist/setup"
)

const (
	// startTimeout is how long New tries to follow a table that it can serve without.
	startTimeout  = 5 * time.Second
	followTimeout = 30 * time.Second

	firstFollowRetry = 50 * time.Millisecond
	followRetry      = 250 * time.Millisecond
)

// start returns the first epoch. If the table can be read but not followed yet,
// that epoch is open from its start, and says why.
func (g *Guard[K, V]) start(ctx context.Context) (*epoch[K, V], error) {
	describer, describes := g.config.Source.(Describer)
	if !describes {
		return g.follow(ctx, nil)
	}
	brief, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	e, unfollowed := g.follow(brief, nil)
	refusal, refused := errors.AsType[*setup.RefusalError](unfollowed)
	if unfollowed == nil || ctx.Err() != nil || refused && refusal.ServerWide() {
		return e, unfollowed
	}
	table, err := describer.Describe(ctx)
	if err == nil {
		err = g.describeJoins(ctx, table)
	}
	if err != nil {
		return nil, err
	}
	e, sink := g.newEpoch(nil)
	sink.Lost(unfollowed)
	return e, e.assemble(table, sink.filter)
}

// follow subscribes to the table, and returns an epoch that has no filter yet.
func (g *Guard[K, V]) follow(ctx context.Context, before *epoch[K, V]) (_ *epoch[K, V], err error) {
	e, sink := g.newEpoch(before)
	if e.subscription, err = g.config.Source.Follow(ctx, sink); err == nil {
		if err = e.assemble(e.subscription.Table(), sink.filter); err == nil {
			if err = e.followJoins(ctx, sink); err == nil {
				return e, nil
			}
		}
		e.unsubscribe()
	}
	e.cancel()
	return nil, err
}

// newEpoch returns the parts of an epoch that take changes.
func (g *Guard[K, V]) newEpoch(before *epoch[K, V]) (*epoch[K, V], sink[K, V]) {
	e := &epoch[K, V]{guard: g, life: &life{db: g.db}}
	e.ctx, e.cancel = context.WithCancel(g.ctx)
	e.cache.values.Limit, e.cache.markers.Limit, e.cache.present.Limit = g.config.CacheSize, markerBytes, markerBytes
	e.cache.changes.TouchAll() // commits from before the subscription may not be visible yet
	if len(g.config.DependsOn) > 0 {
		e.cache.joined = new(changes.Joined)
		e.cache.joined.TouchAll(e.cache.changes.Latest())
	}
	if g.config.Cache != nil {
		e.cache.journal = newJournal()
	}
	filter := &localFilter{seed: g.seed, changes: &e.cache.changes}
	if before != nil && before.subscription != nil {
		e.previous = before.lost()
		filter.set.Store(before.filter.keys())
	}
	return e, sink[K, V]{g, e.life, &e.cache, filter}
}

// assemble adds the parts that depend on the table.
func (e *epoch[K, V]) assemble(table Table, local *localFilter) (err error) {
	g := e.guard
	e.table, e.filter = table, local
	if e.relayed, _ = e.subscription.(RelayedSubscription); e.relayed != nil {
		e.filter = copiedFilter{local, e.relayed}
	}
	if e.table.Variant = g.variant; table.Filter != nil {
		e.filter = remoteFilter{table.Filter}
	}
	if e.keys, err = newKeyReader[K](table, g.config.Rules, local.seed); err == nil && g.config.Cache != nil {
		e.shared, err = newSharedTier(e)
	}
	if err != nil {
		return fmt.Errorf("guard table %s: %w", table.Name, err)
	}
	for _, s := range []*store.Store[K, V]{&e.cache.values, &e.cache.markers, &e.cache.present} {
		s.BySpelling = e.keys.folds()
	}
	e.rows = newFetcher(e, g.rows, &e.cache.values)
	if e.rows.shared, e.presence = e.shared, e.rows; g.keysOnly != nil {
		e.presence = newFetcher(e, g.keysOnly, &e.cache.present)
	}
	return nil
}

// end loses the epoch from the guard's side.
func (e *epoch[K, V]) end(reason error) { sink[K, V]{life: e.life, cache: &e.cache}.Lost(reason) }

// begin makes e the epoch of new lookups.
func (g *Guard[K, V]) begin(e *epoch[K, V]) {
	g.epoch.Store(e)
	if e.subscription == nil {
		return
	}
	if g.tainted.Swap(false) {
		e.cache.dropValues(true)
	}
	if e.shared != nil {
		g.workers.Go(func() { e.shared.member.Run(e.ctx, epochJournal[K, V]{e}) })
	}
}

// supervise keeps the guard following its table until it is closed.
func (g *Guard[K, V]) supervise(e *epoch[K, V]) {
	var pace scanPace
	for e != nil {
		if e.subscription != nil {
			g.maintain(e, &pace)
		}
		if g.ctx.Err() == nil {
			g.log.Warn("the guard is open", "reason", e.lost())
		}
		if e = g.followAgain(e); e != nil {
			g.begin(e)
		}
	}
}

// maintain builds and sweeps e's filter until e is lost, and closes its subscription.
func (g *Guard[K, V]) maintain(e *epoch[K, V], pace *scanPace) {
	swept := make(chan struct{})
	go func() {
		defer close(swept)
		if e.relayed == nil {
			sweeper[K, V]{e}.run()
		}
	}()
	g.keepBuilt(e, pace)
	e.end(ErrClosed) // unless it was lost, and has its reason already
	<-swept
	e.unsubscribe()
}

func (e *epoch[K, V]) unsubscribe() {
	e.subscription.Close()
	e.joins.close()
}

// followAgain returns the epoch after lost, or nil once the guard is closed.
func (g *Guard[K, V]) followAgain(lost *epoch[K, V]) *epoch[K, V] {
	for pause := firstFollowRetry; wait.Sleep(g.ctx, pause) == nil; pause = min(pause+followRetry, time.Second) {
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
		if lost.refused() || lost.unreadable.Load() != nil {
			g.checkReadable(lost)
		}
	}
	return nil
}

// checkReadable stops an open epoch's loads while its source says that the rows
// cannot be trusted, as when the table has become a copy of another server's.
func (g *Guard[K, V]) checkReadable(e *epoch[K, V]) {
	describer, describes := g.config.Source.(Describer)
	if !describes {
		return
	}
	ctx, cancel := context.WithTimeout(g.ctx, followTimeout)
	defer cancel()
	_, err := describer.Describe(ctx)
	if _, refused := errors.AsType[*setup.RefusalError](err); refused {
		e.unreadable.Store(&err)
	} else if err == nil {
		e.unreadable.Store(nil)
	}
}
