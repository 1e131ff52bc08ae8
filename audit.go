package doorlist

import (
	"errors"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/doorlist-go/doorlist/internal/core/wait"
)

const (
	auditEvery = 5 * time.Second
	sampleSize = 16
)

var errAudit = errors.New("the audit found an answer that the database contradicts: some write does not reach the feed")

// samples are the keys of recent answers, for the audit.
type samples[K Key] struct{ rejected, cached sample[K] }

// A sample takes the first few keys offered after each audit. Once it is full,
// an offer costs one read.
type sample[K Key] struct {
	full atomic.Bool
	mu   sync.Mutex
	keys []K
}

func (s *sample[K]) offer(key K, r *keyReader[K]) {
	if !s.full.Load() {
		s.keep(key, r)
	}
}

func (s *sample[K]) keep(key K, r *keyReader[K]) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.keys) < sampleSize {
		s.keys = append(s.keys, r.own(key))
	}
	s.full.Store(len(s.keys) == sampleSize)
}

func (s *sample[K]) take() (keys []K) {
	s.mu.Lock()
	defer s.mu.Unlock()
	keys, s.keys = s.keys, nil
	s.full.Store(false)
	return keys
}

// audit looks for writes that bypass the feed, and opens the guard on finding one.
func (g *Guard[K, V]) audit() {
	for wait.Sleep(g.ctx, auditEvery) == nil {
		keys := slices.Concat(g.samples.rejected.take(), g.samples.cached.take())
		slices.Sort(keys)
		e := g.epoch.Load()
		if len(keys) == 0 || !e.mayReject() {
			continue
		}
		if wrong := e.contradicted(slices.Compact(keys)); wrong > 0 {
			g.log.Error("the audit found wrong answers", "count", wrong)
			g.tainted.Store(true)
			e.Lost(errAudit)
			g.metrics.mismatches.Add(uint64(wrong))
			g.rebuilds.request() // a remote filter outlives the epoch
		}
	}
}

// contradicted counts the keys on which the guard and the database disagree,
// other than through a write that raced the check.
func (e *epoch[K, V]) contradicted(keys []K) (wrong int) {
	probes := e.probe(keys)
	e.guard.metrics.audited.Add(uint64(len(probes)))
	probes = slices.DeleteFunc(probes, func(p *flight[K, V]) bool { return !e.contradicts(p) })
	if len(probes) == 0 {
		return 0
	}

	// A Load that never returns the same value twice proves nothing.
	keys = keys[:0]
	for _, p := range probes {
		keys = append(keys, p.entry.key)
	}
	repeats := e.probe(keys)
	if len(repeats) != len(probes) {
		return 0
	}
	var suspects []*flight[K, V]
	for i, p := range probes {
		steady := p.found == repeats[i].found && (!p.found || e.equal(p.entry.value, repeats[i].entry.value))
		if steady || p.found && e.rejects(p) {
			suspects = append(suspects, p)
		}
	}

	// The barrier comes last: a marker may tell of a delete that the feed has yet to deliver.
	if len(suspects) == 0 || e.guard.db.barriers.wait(e.ctx) != nil {
		return 0
	}
	for _, p := range suspects {
		if e.contradicts(p) && e.mayReject() && e.changes.unchanged(p.entry.id, p.asOf) {
			wrong++
		}
	}
	return wrong
}

// probe reads keys from the database, inside the budget, and caches nothing.
func (e *epoch[K, V]) probe(keys []K) (probes []*flight[K, V]) {
	for _, key := range keys {
		if id, err := e.keys.identify(key); err == nil && !id.unjudged {
			probes = append(probes, &flight[K, V]{entry: newEntry[K, V](e.keys, key, id)})
		}
	}
	if len(probes) == 0 {
		return nil
	}
	err, done := errLoadExited, make(chan struct{})
	e.guard.db.budget.submit(unknown, func() {
		defer close(done)
		asOf := e.settleFor(probes)
		for _, p := range probes {
			p.asOf = asOf
		}
		err = e.read(probes)
	})
	if <-done; err != nil {
		return nil
	}
	return probes
}

func (e *epoch[K, V]) contradicts(p *flight[K, V]) bool {
	if row := e.values.get(p.entry.id); row != nil {
		return !p.found || !e.equal(row.value, p.entry.value)
	}
	return p.found && e.rejects(p)
}

func (e *epoch[K, V]) rejects(p *flight[K, V]) bool {
	if e.marked(p.entry.id, e.guard.db.now()) {
		return true
	}
	if e.table.Filter == nil {
		return e.filterLacks(p.entry.id)
	}
	rejected, _ := e.screenRemotely(e.ctx, []K{p.entry.key}, []bool{true})
	return rejected > 0
}

func (e *epoch[K, V]) equal(cached, loaded V) (same bool) {
	if equal := e.guard.config.Equal; equal != nil {
		panicked := e.guard.protect("Equal", func() { same = equal(cached, loaded) })
		return same || panicked != nil // a panic proves nothing
	}
	return reflect.DeepEqual(cached, loaded) || e.shared != nil && e.shared.member.Equal(cached, loaded)
}
