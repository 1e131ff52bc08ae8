package doorlist

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/doorlist-go/doorlist/internal/core/budget"
	"github.com/doorlist-go/doorlist/internal/core/changes"
	"github.com/doorlist-go/doorlist/internal/core/wait"
)

const (
	// settleWait is how long a load waits for a recent change to its key to become
	// visible, so that it may be cached. After that it goes ahead uncached.
	settleWait = 10 * time.Millisecond

	// maxBusyPause is the longest pause before asking a full server for a connection again.
	maxBusyPause = 100 * time.Millisecond
)

var errLoadExited = errors.New("load rows: Load ended its goroutine")

// A loader answers flights from the database, with one Load.
type loader[K Key, V any] struct {
	guard  *Guard[K, V]
	read   LoadFunc[K, V]
	health loadHealth[K]
	// shrunk is how far below [budget.MaxBatch] the batches are kept, since the rows are wide.
	shrunk atomic.Int64
}

func newLoader[K Key, V any](g *Guard[K, V], read LoadFunc[K, V]) *loader[K, V] {
	return &loader[K, V]{guard: g, read: read, health: loadHealth[K]{testing: semaphore.NewWeighted(1)}}
}

func (l *loader[K, V]) batchSize() int { return budget.MaxBatch - int(l.shrunk.Load()) }

// load passes land each flight once, as soon as its outcome is set, with the time
// at which its query began. It runs inside the budget.
//
// A query may settle only some of its flights. The rest are asked for again, in
// ever smaller parts: until the one key that fails is alone, the rows fit in
// memory, or the database has judged a spelling.
func (l *loader[K, V]) load(ctx context.Context, e *epoch[K, V], batch []*flight[K, V], land func([]*flight[K, V], time.Duration)) {
	parts, failure := [][]*flight[K, V]{batch}, errLoadExited
	defer func() {
		for _, part := range parts {
			land(failAll(part, failure), 0)
		}
	}()
	for len(parts) > 0 {
		last := len(parts) - 1
		part := parts[last]
		if n := l.batchSize(); len(part) > n {
			parts = append(parts[:last], part[n:], part[:n])
			continue
		}
		if l.shrunk.Load() > 0 { // wide rows are not worth reading for nobody
			var abandoned []*flight[K, V]
			abandoned, part = partition(part, (*flight[K, V]).abandon)
			clear(parts[last])
			parts[last] = part
			land(failAll(abandoned, context.Canceled), 0)
		}
		settled, left, began := l.query(ctx, e, part)
		if parts = parts[:last]; len(settled) == 0 && len(left) > 1 {
			parts = append(parts, left[len(left)/2:], left[:len(left)/2])
		} else if len(left) > 0 {
			parts = append(parts, left)
		}
		land(settled, began)
		if len(settled) > 0 && errors.Is(settled[0].err, context.DeadlineExceeded) {
			failure = settled[0].err // or each of the rest would wait as long, in turn
			return
		}
		clear(part) // so that wide rows can go while the rest are read
	}
}

// partition returns the flights that pass a test, and the rest.
func partition[K Key, V any](batch []*flight[K, V], test func(*flight[K, V]) bool) (passed, rest []*flight[K, V]) {
	for _, f := range batch {
		if test(f) {
			passed = append(passed, f)
		} else {
			rest = append(rest, f)
		}
	}
	return passed, rest
}

func failAll[K Key, V any](part []*flight[K, V], err error) []*flight[K, V] {
	for _, f := range part {
		f.err = err
	}
	return part
}

// query calls Load once. It always settles a flight that is alone.
func (l *loader[K, V]) query(ctx context.Context, e *epoch[K, V], part []*flight[K, V]) (settled, left []*flight[K, V], began time.Duration) {
	if len(part) == 0 {
		return nil, nil, 0
	}
	if err := e.unreadable.Load(); err != nil {
		return failAll(part, *err), nil, 0
	}
	asOf, keys := settleFor(e, part), make([]K, len(part))
	began = l.guard.db.now()
	for i, f := range part {
		f.sent.Store(true)
		f.asOf, keys[i] = asOf, f.entry.Key
	}
	rows, err := l.callTraced(ctx, e.table.Name, part, keys)
	switch {
	case err == nil:
		if size := l.batchSize(); len(part) == size { // try a few more next time
			l.shrunk.Store(int64(max(budget.MaxBatch-size-size/8-1, 0)))
		}
		settled, left = matchRows(e, part, rows)
		for _, f := range settled {
			e.noteUses(f)
		}
		return settled, left, began
	case len(part) == 1:
	case errors.Is(err, ErrBatchTooLarge):
		l.shrunk.Store(int64(budget.MaxBatch - max(len(part)/4, 1)))
		return nil, slices.Clone(part), began
	case errors.Is(err, ErrTooManyRows), l.mayBeOneKey(ctx, err, keys):
		return nil, slices.Clone(part), began
	}
	return failAll(part, err), nil, began
}

// mayBeOneKey reports whether a batch's failure is worth tracing to its keys.
func (l *loader[K, V]) mayBeOneKey(ctx context.Context, err error, keys []K) bool {
	_, everyKey := errors.AsType[*ColumnError](err)
	if everyKey || ctx.Err() != nil || errors.Is(err, context.DeadlineExceeded) || l.guard.db.classify(err) != FailureOther {
		return false
	}
	return l.health.othersLoad(ctx, keys[rand.N(len(keys))], func(key K) error {
		_, err := l.call(ctx, []K{key})
		return err
	})
}

// settleFor returns the version as of which a load that begins now reads.
func settleFor[K Key, V any](e *epoch[K, V], batch []*flight[K, V]) changes.Version {
	log := &e.cache.changes
	asOf := log.AsOf()
	changed := func(f *flight[K, V]) bool { return !f.entry.ID.Unjudged && !log.Unchanged(f.entry.ID, asOf) }
	switch {
	case e.lost() != nil: // there is no feed to wait for, and a value lasts a second
		return log.Latest()
	case slices.ContainsFunc(batch, changed), e.cache.joined != nil && e.cache.joined.Latest() > asOf:
		ctx, cancel := context.WithTimeout(e.ctx, settleWait)
		defer cancel()
		_ = log.Settle(ctx, e.guard.db.settles) // if it fails, asOf stays behind
	}
	return log.AsOf()
}

// call runs Load. It tries once more if the connection was cut, and for as long
// as LoadTimeout allows while the server has no connection to spare.
func (l *loader[K, V]) call(ctx context.Context, keys []K) (rows map[K]V, err error) {
	g := l.guard
	if g.ctx.Err() != nil {
		return nil, ErrClosed
	}
	ctx, cancel := context.WithTimeout(ctx, g.config.LoadTimeout)
	ctx, place := withPlace(ctx, g.db)
	defer place.end()
	defer cancel()

	began, probe := time.Now(), keys[0]
	rows, err = l.callOnce(ctx, keys)
	for pause, cut := time.Millisecond, false; err != nil; rows, err = l.callOnce(ctx, keys) {
		if failure := g.db.classify(err); failure == FailureCut && !cut {
			cut = true
		} else if pause = min(2*pause, maxBusyPause); failure != FailureBusy || wait.Sleep(ctx, pause/2+rand.N(pause/2)) != nil {
			break
		}
	}
	failed := err != nil && !errors.Is(err, ErrTooManyRows) && (len(keys) == 1 || !errors.Is(err, ErrBatchTooLarge))
	g.metrics.countLoad(len(keys), time.Since(began), failed)

	switch {
	case err == nil:
		l.health.succeeded(probe)
		return rows, nil
	case g.ctx.Err() != nil:
		return nil, ErrClosed
	case errors.Is(err, ErrNotFound), errors.Is(err, ErrInvalidKey):
		// Wrapped, it would pass for a verdict on every key of the batch.
		err = errors.New(err.Error() + " (Load must omit an absent key, not fail)")
	}
	if failed {
		l.health.failed(err)
	}
	return nil, fmt.Errorf("load rows: %w", err)
}

func (l *loader[K, V]) callOnce(ctx context.Context, keys []K) (rows map[K]V, err error) {
	if panicked := l.guard.protect("Load", func() { rows, err = l.read(ctx, keys) }); panicked != nil {
		return nil, panicked
	}
	return rows, err
}
