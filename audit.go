package doorlist

import (
	"errors"
	"reflect"
	"slices"
	"time"

	"github.com/doorlist-go/doorlist/internal/core/budget"
	"github.com/doorlist-go/doorlist/internal/core/sample"
	"github.com/doorlist-go/doorlist/internal/core/wait"
)

const auditEvery = 5 * time.Second

var (
	errUnlogged = errors.New("the database contradicts an answer: some write does not reach the feed")
	errDiffers  = errors.New("a cached value differs from what Load returns now: if Load reads other tables, name them in DependsOn; " +
		"if not, some update does not reach the feed")
)

// noteRejection offers the audit a key that was "not found", once for each lookup.
func (g *Guard[K, V]) noteRejection(e *epoch[K, V], key K, hash uint64) {
	if rank, keep := g.rejected.Offer(hash); keep {
		g.rejected.Keep(e.keys.codec.Own(key, nil), rank)
	}
}

// audit checks a sample of recent answers, for writes that bypass the feed.
func (g *Guard[K, V]) audit() {
	for wait.Sleep(g.ctx, auditEvery) == nil {
		e := g.epoch.Load()
		// Of wide rows, it holds no more than one load does.
		n := min(sample.Size, e.rows.loader.batchSize())
		keys := slices.Concat(g.rejected.Take(), e.cache.values.Sample(n))
		present := e.cache.present.Sample(sample.Size)
		if e.mayReject() {
			rejected, cached := auditor[K, V]{e, e.rows}.contradicted(keys)
			if g.config.Load != nil && rejected == 0 {
				g.foundDiffering(cached)
				continue
			}
			_, gone := auditor[K, V]{e, e.presence}.contradicted(present)
			g.foundWrong(e, rejected+len(cached)+len(gone))
		}
	}
}

// foundDiffering drops values that a Load of the user's no longer returns. The
// likely cause is a join, which says nothing against the feed or the filter.
func (g *Guard[K, V]) foundDiffering(keys []K) {
	if len(keys) == 0 {
		return
	}
	g.log.Warn("dropped cached values", "keys", len(keys), "reason", errDiffers)
	g.Invalidate(keys...)
	g.metrics.noteMismatches(len(keys), errDiffers)
}

// foundWrong opens the guard, if the database has contradicted any answers.
func (g *Guard[K, V]) foundWrong(e *epoch[K, V], wrong int) {
	if wrong == 0 || e.lost() != nil {
		return
	}
	g.log.Error("found writes that bypassed the feed", "keys", wrong)
	g.tainted.Store(true)
	e.end(errUnlogged)
	g.metrics.noteMismatches(wrong, errUnlogged)
	g.rebuilds.request() // a remote filter outlives the epoch
}

// An auditor compares the answers of one of an epoch's fetchers with the database's.
type auditor[K Key, V any] struct {
	e *epoch[K, V]
	x *fetcher[K, V]
}

// contradicted finds the keys on which the guard and the database disagree, other
// than through a write that raced the check: those that it rejects, and those whose values it holds.
func (a auditor[K, V]) contradicted(keys []K) (rejected int, cached []K) {
	e := a.e
	probes := a.probe(keys)
	e.guard.metrics.audited.Add(uint64(len(probes)))
	probes = slices.DeleteFunc(probes, func(p *flight[K, V]) bool { return !a.contradicts(p) })

	// A Load that never returns the same value twice proves nothing.
	keys = keys[:0]
	for _, p := range probes {
		keys = append(keys, p.entry.Key)
	}
	repeats := a.probe(keys)
	if len(repeats) != len(probes) {
		return 0, nil
	}
	var suspects []*flight[K, V]
	for i, p := range probes {
		steady := p.found == repeats[i].found && (!p.found || a.equal(p.entry.Value, repeats[i].entry.Value))
		if steady || p.found && a.rejects(p) {
			suspects = append(suspects, p)
		}
	}

	// The barrier comes last: a marker may tell of a delete that the feed has yet to deliver.
	if len(suspects) == 0 || e.guard.db.barriers.Wait(e.ctx) != nil {
		return 0, nil
	}
	for _, p := range suspects {
		switch {
		case !a.contradicts(p) || !e.mayReject() || !e.cache.current(p):
		case p.found && a.rejects(p):
			rejected++
		default:
			cached = append(cached, p.entry.Key)
		}
	}
	return rejected, cached
}

// probe reads keys from the database, inside the budget, and caches nothing.
// It returns those that it could read, in order.
func (a auditor[K, V]) probe(keys []K) (probes []*flight[K, V]) {
	e := a.e
	for i, key := range keys {
		if id, err := e.keys.identify(key); err == nil && !id.Unjudged && !slices.Contains(keys[:i], key) {
			probes = append(probes, &flight[K, V]{entry: newEntry[K, V](e.keys, key, id)})
			probes[len(probes)-1].join()
		}
	}
	if len(probes) == 0 {
		return nil
	}
	done := make(chan struct{})
	e.guard.share.Submit(budget.Unknown, func() {
		defer close(done)
		a.x.loader.load(e.guard.ctx, e, slices.Clone(probes), func([]*flight[K, V], time.Duration) {})
	})
	<-done
	return slices.DeleteFunc(probes, func(p *flight[K, V]) bool { return p.err != nil })
}

func (a auditor[K, V]) contradicts(p *flight[K, V]) bool {
	if row := a.e.find(a.x.found, p.entry.ID, p.entry.Key); row != nil {
		return !p.found || !a.equal(row.Value, p.entry.Value)
	}
	return p.found && a.rejects(p)
}

func (a auditor[K, V]) rejects(p *flight[K, V]) bool {
	e, en := a.e, p.entry
	var found [1]bool
	return e.marked(en.ID, en.Key, e.guard.db.now()) || e.filter.has(e.ctx, []ID{publicID(en.ID)}, found[:]) == nil && !found[0]
}

func (a auditor[K, V]) equal(cached, loaded V) (same bool) {
	g := a.e.guard
	if a.x != a.e.rows { // it reads no values
		return true
	}
	if g.config.Equal != nil {
		panicked := g.protect("Equal", func() { same = g.config.Equal(cached, loaded) })
		return same || panicked != nil // a panic proves nothing
	}
	return reflect.DeepEqual(cached, loaded) || a.e.shared != nil && a.e.shared.member.Equal(cached, loaded)
}
