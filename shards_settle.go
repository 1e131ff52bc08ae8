package doorlist

import (
	"context"
	"slices"

	"github.com/doorlist-go/doorlist/internal/core/changes"
	"github.com/doorlist-go/doorlist/internal/core/keyset"
	"github.com/doorlist-go/doorlist/internal/core/store"
)

// A shardView is a shard as it was when a round began.
type shardView[K Key, V any] struct {
	e       *epoch[K, V]
	feed    *feedView
	filter  *keyset.Set
	version changes.Version
}

// A shardPart is what one shard said of a key.
type shardPart[K Key, V any] struct {
	answer[K, V]
	shard  int
	marker *entry[K, V] // that gave the answer

	loaded  bool            // the answer is not from memory
	recent  bool            // and was true at some time during the round
	version changes.Version // of the shard, before the load
}

func (p shardPart[K, V]) failed() bool { return p.tier == TierNone }

// rank is highest for the part that decides a lookup.
func (p shardPart[K, V]) rank(joins bool) int {
	switch {
	case p.failed() && joins:
		return 4 * Tiers
	case p.row != nil && !p.stale:
		return 3*Tiers + int(p.tier)
	case p.row != nil:
		return 2 * Tiers
	case p.failed():
		return Tiers
	}
	return int(p.tier)
}

// settled reports whether the key's parts were all true at one moment. It is called
// behind the barriers.
//
// That each was true at some time is not enough. Shard B lacks a row; the row is
// inserted in B and deleted from A; A lacks it. It was never absent from both.
//
// What memory says both before the loads and behind the barrier was true all that
// time. So one load may be added to it. Several loads have no moment in common,
// unless each repeats that of the round before.
func (x *search[K, V]) settled(q *pendingKey[K, V]) bool {
	loads, repeated := 0, true
	for _, p := range q.parts {
		v := &x.shards[p.shard]
		// A list that was read before the round may lack a row that the feed has yet to tell of.
		if x.joins && p.row != nil && !p.recent && (v.unconfirmed() || v.cached(&v.e.cache.values, q.key) != p.row) {
			return false
		}
		if p.loaded {
			loads++
			repeated = repeated && v.repeats(q.key, p, q.earlier)
			continue
		}
		if remembered := v.remembers(q.key, p, x.presence); !remembered || p.row != nil && !x.joins {
			return remembered
		}
	}
	failed := slices.ContainsFunc(q.parts, shardPart[K, V].failed) // an error claims no moment
	return (failed || loads == 1 || repeated) && x.stillRejected(q.key, q.parts)
}

// stillRejected reports whether the shards that have no part reject key behind the barrier too.
func (x *search[K, V]) stillRejected(key K, parts []shardPart[K, V]) bool {
	for i := range x.shards {
		v := &x.shards[i]
		switch {
		case len(parts) > 0 && parts[0].shard == i:
			parts = parts[1:]
		case v.feed.failed || !v.e.mayReject():
			return false
		case v.e.cache.changes.Latest() == v.version: // no key has been added
		case v.mayHave(key) || v.e.filter.keys() != v.filter: // a newer filter forgets a row that came and went
			return false
		}
	}
	return true
}

// mayHave asks the rules and the filter.
func (v *shardView[K, V]) mayHave(key K) bool {
	var maybe [1]bool
	_, _ = v.e.screen([]K{key}, maybe[:], true, true)
	return maybe[0]
}

func (v *shardView[K, V]) recall(key K, presence bool) answer[K, V] {
	a := v.e.recall(key, v.feed.now, true)
	if a.unsure() && presence {
		a = v.e.recallPresence(key, v.feed.now)
	}
	if v.feed.failed && v.e.guard.needsBarrier(a) {
		return answer[K, V]{}
	}
	return a
}

// marker returns the marker behind an answer, if there is one.
func (v *shardView[K, V]) marker(key K, a answer[K, V]) *entry[K, V] {
	if a.tier != TierMarker {
		return nil
	}
	return v.cached(&v.e.cache.markers, key)
}

func (v *shardView[K, V]) cached(in *store.Store[K, V], key K) *entry[K, V] {
	id, buf, _ := v.e.keys.borrow(key)
	defer v.e.keys.giveBack(buf)
	return v.e.find(in, id, key)
}

// unconfirmed reports that the shard's values may have changed unheard.
func (v *shardView[K, V]) unconfirmed() bool { return v.feed.failed || v.e.lost() != nil }

// dropValues makes a fetch of keys read the database, or fail rather than serve a stale value.
func (v *shardView[K, V]) dropValues(keys []K) {
	v.e.cache.mu.Lock()
	defer v.e.cache.mu.Unlock()
	for _, key := range keys {
		if row := v.cached(&v.e.cache.values, key); row != nil {
			v.e.cache.values.DropAnswer(row)
		}
	}
}

// remembers reports whether the very entry that gave p is still in memory.
func (v *shardView[K, V]) remembers(key K, p shardPart[K, V], presence bool) bool {
	a := v.recall(key, presence)
	if p.row != nil {
		return a.row == p.row
	}
	return p.tier == TierRules || p.marker != nil && v.marker(key, a) == p.marker
}

// repeats reports whether the round before loaded the same as p, with no change heard of since.
func (v *shardView[K, V]) repeats(key K, p shardPart[K, V], earlier []shardPart[K, V]) bool {
	i := slices.IndexFunc(earlier, func(before shardPart[K, V]) bool { return before.shard == p.shard })
	if i < 0 || !earlier[i].loaded || earlier[i].failed() {
		return false
	}
	before := earlier[i]
	if id, _ := v.e.keys.identify(key); !id.Unjudged && !v.e.cache.changes.Unchanged(id, before.version) {
		return false
	}
	if p.row == nil || before.row == nil {
		return p.row == before.row
	}
	return auditor[K, V]{v.e, v.e.rows}.equal(before.row.Value, p.row.Value)
}

// fetch sets the parts of a batch.
func (v *shardView[K, V]) fetch(ctx context.Context, b shardBatch[K, V], presence, joins bool) {
	if joins && v.unconfirmed() {
		v.dropValues(b.keys)
	}
	from, began, parts := v.e.rows, v.e.guard.db.now(), b.parts
	if presence {
		from = v.e.presence
	}
	for window := range slices.Chunk(b.keys, fetchWindow) {
		for i, a := range from.fetch(ctx, window) {
			p := parts[i]
			p.answer, p.version = a, v.version
			p.recent = a.row == nil || a.row.Read >= began // it may come from a load that had begun already
			if p.failed() {
				p.err = shardError(v.e.table, a.err)
			}
		}
		parts = parts[len(window):]
	}
}
