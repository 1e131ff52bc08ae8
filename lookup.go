package doorlist

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/doorlist-go/doorlist/internal/core/store"
)

// A Result is the answer to one lookup.
type Result[V any] struct {
	Value V
	// Err is nil if there is a Value. See [Guard.Get].
	Err error
	// Tier is who answered.
	Tier Tier
	// Stale marks a value that is past its TTL, or that could not be confirmed.
	Stale bool
}

// An answer is a Result that fits in registers: copying the value at each step
// of a warm read would be a fifth of its cost. A fifth field would keep it out of them.
type answer[K Key, V any] struct {
	row   *entry[K, V]
	err   error
	tier  Tier
	stale bool
}

// unsure reports that the tiers in memory had no answer.
func (a answer[K, V]) unsure() bool { return a.tier == TierNone }

func (a answer[K, V]) claimsAbsent() bool { return a.tier == TierFilter || a.tier == TierMarker }

func (a answer[K, V]) copyTo(r *Result[V]) {
	*r = Result[V]{Err: a.err, Tier: a.tier, Stale: a.stale}
	if a.row != nil {
		r.Value = a.row.Value
	}
}

// Get returns the row with the given key. The error is [ErrNotFound],
// [ErrInvalidKey], [ErrOverloaded], that of ctx, or that of Load.
//
// "Not found" is always current, but a row may not be. It can trail a commit by
// the feed's delay; and while the database is unreachable, Get returns the last
// row that it knew, for up to the TTL, even if that has since been deleted.
// [Guard.Lookup] marks such a row as stale, and [Config.Fresh] rules out both.
func (g *Guard[K, V]) Get(ctx context.Context, key K) (V, error) {
	a := g.lookup(ctx, key)
	if a.row == nil {
		var none V
		return none, a.err
	}
	return a.row.Value, nil
}

// Lookup is [Guard.Get], and also tells which tier answered.
func (g *Guard[K, V]) Lookup(ctx context.Context, key K) (r Result[V]) {
	g.lookup(ctx, key).copyTo(&r)
	return r
}

func (g *Guard[K, V]) lookup(ctx context.Context, key K) answer[K, V] {
	e, now := g.epoch.Load(), g.db.clock.Ceiling()
	confirmed := g.config.MaxLag > 0 && g.withinMaxLag(now)

	// Key rules, local cache, filter, markers.
	a := e.recall(key, now, confirmed)

	// A change may be on its way through the feed: wait for it, and look again.
	if g.needsBarrier(a) && !confirmed {
		a = answer[K, V]{}
		if g.passBarrier(ctx) {
			a = e.recall(key, now, true)
		}
	}

	// Shared cache, database.
	if a.unsure() {
		a = e.rows.fetch(ctx, []K{key})[0]
	}
	g.metrics.count(a.tier, a.stale)
	return a
}

// needsBarrier reports an answer from memory that is true only behind the barrier.
func (g *Guard[K, V]) needsBarrier(a answer[K, V]) bool {
	return a.claimsAbsent() || g.config.Fresh && a.tier == TierLocal
}

// GetMany returns the rows with the given keys, and omits those not found.
// The keys share one barrier and batched loads. If a lookup fails, GetMany
// returns the rows that it has, and the first error.
func (g *Guard[K, V]) GetMany(ctx context.Context, keys []K) (map[K]V, error) {
	results := make([]Result[V], len(keys))
	g.LookupMany(ctx, keys, results)
	return foundRows(keys, results)
}

func foundRows[K Key, V any](keys []K, results []Result[V]) (map[K]V, error) {
	rows := make(map[K]V, len(keys))
	var failure error
	for i, r := range results {
		if r.Err == nil {
			rows[keys[i]] = r.Value
		} else if failure == nil && !errors.Is(r.Err, ErrNotFound) {
			failure = r.Err
		}
	}
	return rows, failure
}

// LookupMany is [Guard.Lookup] for a batch. It sets results[i] for keys[i], so
// results must be at least as long. It does not keep the keys.
func (g *Guard[K, V]) LookupMany(ctx context.Context, keys []K, results []Result[V]) {
	g.lookupMany(ctx, g.epoch.Load().rows, keys, func(i int, a answer[K, V]) { a.copyTo(&results[i]) })
}

// lookupMany passes set the answer for each key, with those beyond this process from x.
func (g *Guard[K, V]) lookupMany(ctx context.Context, x *fetcher[K, V], keys []K, set func(int, answer[K, V])) {
	e, now := x.e, g.db.clock.Ceiling()
	confirmed := g.withinMaxLag(now)

	var doubted, misses []int
	try := func(i int) {
		a := e.recall(keys[i], now, confirmed)
		if a.unsure() && x != e.rows {
			a = e.recallPresence(keys[i], now)
		}
		switch {
		case a.unsure():
			misses = append(misses, i)
		case g.needsBarrier(a) && !confirmed:
			doubted = append(doubted, i)
		default:
			g.metrics.count(a.tier, a.stale)
			set(i, a)
		}
	}
	for i := range keys {
		if i%store.PrefetchKeys == 0 {
			e.prefetch(keys[i:min(i+store.PrefetchKeys, len(keys))])
		}
		try(i)
	}
	if confirmed = len(doubted) == 0 || g.passBarrier(ctx); !confirmed {
		misses, doubted = append(misses, doubted...), nil
	}
	for _, i := range doubted {
		try(i)
	}
	for window := range slices.Chunk(misses, fetchWindow) {
		missed := make([]K, len(window))
		for j, i := range window {
			missed[j] = keys[i]
		}
		for j, a := range x.fetch(ctx, missed) {
			g.metrics.count(a.tier, a.stale)
			set(window[j], a)
		}
	}
}

// confirm reports whether the feed has delivered all that a rejection must
// reflect, and waits for the barrier if need be.
func (g *Guard[K, V]) confirm(ctx context.Context) bool {
	return g.withinMaxLag(g.db.now()) || g.passBarrier(ctx)
}

// withinMaxLag reports whether a recent barrier may stand in for a lookup's
// own. Call it before reading the filter: a barrier that ends afterwards says
// nothing of what was read.
func (g *Guard[K, V]) withinMaxLag(now time.Duration) bool {
	if g.config.MaxLag == 0 {
		return false
	}
	lag := g.db.lag(now)
	if lag > g.config.MaxLag/2 {
		g.db.barriers.Request() // renew it before it lapses
	}
	return lag <= g.config.MaxLag
}
