package doorlist

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"
)

// maxRounds bounds how often one lookup asks the shards.
const maxRounds = 16

var errUnsettled = fmt.Errorf("the key's rows keep changing in several shards: %w", ErrOverloaded)

// A search looks for keys in all shards, in rounds. A round asks each shard's memory,
// loads where that has no answer, and passes the barriers. One row ends the search
// at once. "Not found" and a list end it only if they are [search.settled].
type search[K Key, V any] struct {
	*Shards[K, V]
	presence bool // only whether there are rows matters
	joins    bool // the answer is made of the lists of all shards

	shards  []shardView[K, V]
	feeds   []feedView // by database
	pending []pendingKey[K, V]
	parts   []shardPart[K, V] // holds those of the pending keys, to save allocations
}

// A feedView is what a search knows of the barrier of a database.
type feedView struct {
	now    time.Duration // when the round began
	recent bool          // MaxLag spares this round the barrier
	failed bool          // a barrier has failed, so only loads can tell that a key is absent
}

// A pendingKey is a key that has no answer yet.
type pendingKey[K Key, V any] struct {
	key   K
	index int
	// parts are in shard order. Shards whose filters reject the key have none.
	parts, earlier []shardPart[K, V]
}

func newSearch[K Key, V any](s *Shards[K, V]) *search[K, V] {
	return &search[K, V]{Shards: s, shards: make([]shardView[K, V], len(s.guards)), feeds: make([]feedView, len(s.strictest))}
}

func (x *search[K, V]) release() {
	clear(x.shards)
	clear(x.feeds)
	clear(x.parts)
	clear(x.pending) // a panic leaves some
	x.parts, x.pending = x.parts[:0], x.pending[:0]
	x.searches.Put(x)
}

// find passes set the answer for each key.
func (s *Shards[K, V]) find(ctx context.Context, keys []K, presence bool, set func(int, answer[K, V])) {
	x := s.searches.Get().(*search[K, V])
	defer x.release()
	x.presence, x.joins = presence, s.lists != nil && !presence
	for i, key := range keys {
		x.pending = append(x.pending, pendingKey[K, V]{key: key, index: i})
	}
	// finish answers the keys for which done holds.
	finish := func(done func(*pendingKey[K, V]) bool) {
		left := x.pending[:0]
		for i := range x.pending {
			if q := &x.pending[i]; done(q) {
				shard, a := x.combine(q.parts)
				s.guards[shard].metrics.count(a.tier, a.stale)
				set(q.index, a)
			} else {
				left = append(left, *q)
			}
		}
		clear(x.pending[len(left):])
		x.pending = left
	}
	for round := 0; len(x.pending) > 0 && round < maxRounds; round++ {
		x.beginRound()
		finish(x.recall)
		if x.load(ctx) {
			finish(x.decided)
		}
		if len(x.pending) > 0 {
			x.passBarriers(ctx)
			finish(x.settled)
		}
	}
	finish(func(q *pendingKey[K, V]) bool {
		q.parts = []shardPart[K, V]{{answer: answer[K, V]{err: errUnsettled}}}
		return true
	})
}

func (x *search[K, V]) beginRound() {
	for i, g := range x.strictest {
		feed := &x.feeds[i]
		feed.now = g.db.clock.Ceiling()
		feed.recent = g.withinMaxLag(feed.now)
	}
	for i, g := range x.guards {
		e := g.epoch.Load()
		x.shards[i] = shardView[K, V]{e: e, feed: &x.feeds[x.databases[i]], filter: e.filter.keys(), version: e.cache.changes.Latest()}
	}
}

// recall asks the shards' memories, and reports whether that decides the lookup.
func (x *search[K, V]) recall(q *pendingKey[K, V]) bool {
	q.parts, q.earlier = nil, q.parts
	first, invalid := len(x.parts), 0
	var id sharedIdent[K, V]
	defer id.release()
	for i := range x.shards {
		v := &x.shards[i]
		if !v.feed.failed && id.rejectedBy(v.e, q.key) {
			continue
		}
		a := v.recall(q.key, x.presence)
		if a.tier == TierFilter {
			continue
		}
		if a.row != nil && x.joins && v.unconfirmed() {
			a = answer[K, V]{}
		}
		p := shardPart[K, V]{answer: a, shard: i, marker: v.marker(q.key, a), loaded: a.unsure()}
		if a.row != nil && !x.joins {
			x.parts = append(x.parts[:first], p)
			q.parts = x.parts[first:]
			return !v.e.guard.config.Fresh
		}
		x.parts = append(x.parts, p)
		if q.parts = x.parts[first:]; a.tier == TierRules {
			invalid++
		}
	}
	return invalid == len(x.shards)
}

// A shardBatch is what a round loads from one shard.
type shardBatch[K Key, V any] struct {
	keys    []K
	parts   []*shardPart[K, V]
	pending []int
}

// load reads the parts that are not in memory, and reports whether there were any.
func (x *search[K, V]) load(ctx context.Context) bool {
	var batches []shardBatch[K, V]
	for i, q := range x.pending {
		for j := range q.parts {
			if p := &q.parts[j]; p.loaded {
				if batches == nil {
					batches = make([]shardBatch[K, V], len(x.shards))
				}
				b := &batches[p.shard]
				b.keys, b.parts, b.pending = append(b.keys, q.key), append(b.parts, p), append(b.pending, i)
			}
		}
	}
	if batches != nil {
		x.loadBatches(ctx, batches)
	}
	return batches != nil
}

// loadBatches asks all shards at once. When every key has its row, it waits for no other shard.
func (x *search[K, V]) loadBatches(ctx context.Context, batches []shardBatch[K, V]) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	rowless := map[int]bool{}
	for _, b := range batches {
		for _, i := range b.pending {
			rowless[i] = true
		}
	}
	landed, running := make(chan int, len(batches)), 0
	for shard, b := range batches {
		if len(b.keys) > 0 {
			running++
			go func() {
				defer func() { landed <- shard }()
				x.shards[shard].fetch(ctx, b, x.presence, x.joins)
			}()
		}
	}
	for range running {
		b := batches[<-landed]
		for j, p := range b.parts {
			if p.row != nil && !p.stale && !x.joins {
				delete(rowless, b.pending[j])
			}
		}
		if len(rowless) == 0 {
			cancel()
		}
	}
}

// decided reports whether the loads have found the row, or have failed to read a list.
// A row may yet turn up behind the barrier of a shard that has not failed.
func (x *search[K, V]) decided(q *pendingKey[K, V]) bool {
	return slices.ContainsFunc(q.parts, func(p shardPart[K, V]) bool {
		return p.failed() && x.joins || p.loaded && p.row != nil && !x.joins
	})
}

// passBarriers passes one barrier of each database, all at once.
func (x *search[K, V]) passBarriers(ctx context.Context) {
	if len(x.feeds) > 1 {
		var others sync.WaitGroup
		defer others.Wait()
		for db := 1; db < len(x.feeds); db++ {
			others.Go(func() { x.passBarrier(ctx, db) })
		}
	}
	x.passBarrier(ctx, 0)
}

func (x *search[K, V]) passBarrier(ctx context.Context, db int) {
	if feed := &x.feeds[db]; !feed.recent && !feed.failed {
		feed.failed = !x.strictest[db].passBarrier(ctx)
	}
}

// combine makes one answer of a key's parts, and says which shard counts it.
func (x *search[K, V]) combine(parts []shardPart[K, V]) (shard int, a answer[K, V]) {
	if len(parts) == 0 {
		return 0, answer[K, V]{err: ErrNotFound, tier: TierFilter}
	}
	best := slices.MaxFunc(parts, func(a, b shardPart[K, V]) int { return a.rank(x.joins) - b.rank(x.joins) })
	switch {
	case best.tier == TierRules && len(parts) < len(x.shards):
		return x.combine(nil)
	case best.row != nil && x.joins:
		return best.shard, joinLists(x.lists, parts, best.answer)
	}
	return best.shard, best.answer
}
