package doorlist

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/robfig/cron/v3"

	"github.com/doorlist-go/doorlist/internal/core/budget"
	"github.com/doorlist-go/doorlist/internal/core/sample"
)

// A Guard answers lookups of one table by key. It is safe for concurrent use.
type Guard[K Key, V any] struct {
	config Config[K, V]
	db     *Database
	log    *slog.Logger
	seed   uint64 // of the hash of text keys, unless an epoch takes another guard's
	epoch  atomic.Pointer[epoch[K, V]]

	rows, keysOnly *loader[K, V] // keysOnly is nil with a Load of the user's
	variant        string
	many           bool // the lookup is a list
	share          *budget.Share

	ready    chan struct{} // closed when the guard first goes live
	rebuilds rebuildRequests
	metrics  metrics
	rejected sample.Sample[K] // for the audit
	alerts   alertSet
	tainted  atomic.Bool // the shared cache may be wrong in a way that no other guard knows of

	ctx     context.Context // ends at Close
	workers sync.WaitGroup
	flights flightCount
	close   func()
}

// New starts a guard, which builds its filter in the background; until then
// lookups go to the database. ctx bounds the call alone: the guard runs until
// [Guard.Close].
//
// A table that can be read but not followed yet is served open, with the reason
// and the fix in the log, in [Stats] and in an alert, and goes live by itself. New
// fails on a wrong table or column, or if no table of the server can be followed.
func New[K Key, V any](ctx context.Context, config Config[K, V]) (*Guard[K, V], error) {
	config, err := config.withDefaults()
	if err != nil {
		return nil, fmt.Errorf("configure a guard: %w", err)
	}
	var schedule cron.Schedule
	if config.RebuildSchedule != "" {
		if schedule, err = cron.ParseStandard(config.RebuildSchedule); err != nil {
			return nil, fmt.Errorf("read the rebuild schedule %q: %w", config.RebuildSchedule, err)
		}
	}

	g := &Guard[K, V]{config: config, db: config.Source.Database(), seed: rand.Uint64(), ready: make(chan struct{})}
	g.many, g.rebuilds.wake = config.lookup().Many, make(chan struct{}, 1)
	if err := g.chooseLoaders(ctx); err != nil {
		return nil, err
	}
	var cancel context.CancelFunc
	g.ctx, cancel = context.WithCancel(context.Background())
	first, err := g.start(ctx)
	if err != nil {
		cancel()
		return nil, err
	}
	g.log = config.Logger.With("table", first.table.Name)
	detach := g.db.attach()
	g.close = sync.OnceFunc(func() {
		cancel()
		g.flights.closeAndWait()
		g.workers.Wait()
		detach()
	})

	if first.subscription != nil {
		g.db.barriers.Pass(ctx) // so that the first lookups find the feed confirmed
	}
	g.begin(first)
	g.workers.Go(func() { g.supervise(first) })
	g.workers.Go(g.watch)
	if schedule != nil {
		g.workers.Go(func() { g.rebuildOn(schedule) })
	}
	if !config.NoAudit {
		g.workers.Go(g.audit)
	}
	return g, nil
}

func (g *Guard[K, V]) chooseLoaders(ctx context.Context) error {
	g.share = g.db.budget.NewShare()
	if g.config.Load != nil {
		g.rows = newLoader(g, g.config.Load)
		return nil
	}
	source, err := sourceLoader(ctx, g.config)
	g.rows, g.keysOnly = newLoader(g, source.rows), newLoader(g, source.keysOnly)
	g.variant = source.variant
	return err
}

// Ready waits until the guard has gone live for the first time. Lookups are
// right before that too, but absent keys reach the database. If only an operator
// can bring that about, Ready does not wait: it returns a [setup.RefusalError].
func (g *Guard[K, V]) Ready(ctx context.Context) error {
	for {
		e := g.epoch.Load()
		if e.refused() && g.metrics.builds.Load() == 0 {
			return e.lost()
		}
		select {
		case <-g.ready:
			return nil
		case <-g.ctx.Done():
			return ErrClosed
		case <-ctx.Done():
			state, reason := g.epoch.Load().state()
			return fmt.Errorf("the guard is still %v (%s): %w", state, reason, ctx.Err())
		case <-time.After(followRetry):
		}
	}
}

// Sync waits until lookups reflect every commit that returned before the call.
// "Not found" never needs it; call it to read your own update or delete at once.
// If it fails, [Guard.Invalidate] still makes the next lookup read the database.
func (g *Guard[K, V]) Sync(ctx context.Context) error {
	// A table that has not been followed has no feed to wait for, and the next
	// epoch reads nothing from before the call.
	if e := g.epoch.Load(); e.subscription == nil && g.ctx.Err() == nil {
		e.cache.dropValues(false)
		return nil
	}
	span := g.traceBarrier(ctx)
	err := g.db.barriers.Wait(ctx)
	endBarrier(ctx, span, err == nil)
	if err != nil {
		return fmt.Errorf("catch up with the feed: %w", err)
	}
	if e := g.epoch.Load(); e.lost() != nil {
		e.cache.dropValues(false) // it may have loaded them since it stopped hearing of changes
	}
	return nil
}

// Invalidate drops the values and markers of keys, here and in the shared
// [Cache]. It is for changes that the feed cannot see, such as those to another
// database that Load reads. Other processes keep their local copies, unless they are in a
// fleet with this one.
func (g *Guard[K, V]) Invalidate(keys ...K) {
	g.tainted.Store(true) // before the epoch is read: it may end with these still in its journal
	e := g.epoch.Load()
	var ids []ID
	for _, key := range keys {
		if id, err := e.keys.identify(key); err == nil && !id.Unjudged {
			ids = append(ids, publicID(id))
		}
	}
	if len(ids) == 0 {
		return
	}
	e.cache.forget(e.keys.seed, ids)
	if source, ok := g.config.Source.(RelayedSource); ok {
		source.Invalidate(ids)
	}
}

// Close stops the guard, and waits for calls of Load to return. It leaves the
// source open. Later lookups return [ErrClosed].
func (g *Guard[K, V]) Close() error {
	g.close()
	return nil
}
