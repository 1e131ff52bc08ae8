package doorlist

import (
	"time"

	"github.com/doorlist-go/doorlist/internal/core/store"
)

// An epoch is all that a guard knows under one unbroken subscription. When the
// feed is lost, the epoch goes open for good and a new one starts from nothing,
// so no lookup or load of the old one can taint it.
type epoch[K Key, V any] struct {
	guard        *Guard[K, V]
	subscription Subscription        // nil if the table has not been followed yet
	relayed      RelayedSubscription // the same, if another guard follows the table for this one
	table        Table
	keys         *keyReader[K]

	*life
	cache  localCache[K, V]
	filter filter
	joins  joins[V]
	shared *sharedTier[K, V] // nil with no Cache

	// rows reads values. presence reads whether there are any, and is the same
	// unless the source can read the key alone.
	rows, presence *fetcher[K, V]
}

// recall runs the tiers that are in memory. If it is final, the audit hears of a rejection.
func (e *epoch[K, V]) recall(key K, now time.Duration, final bool) (a answer[K, V]) {
	if e.cache.values.BySpelling {
		if row := e.cache.values.GetSpelled(key, e.keys.spelling(key)); row != nil && e.serves(row, key, now) {
			return answer[K, V]{row: row, tier: TierLocal, stale: now >= row.Expires}
		}
	}
	id, buf, err := e.keys.borrow(key)
	if err != nil {
		a = answer[K, V]{err: err, tier: TierRules}
	} else if !id.Unjudged {
		var row *entry[K, V]
		if e.cache.values.BySpelling {
			row = e.find(&e.cache.values, id, key)
		} else { // what find does, less a call
			row = e.cache.values.Get(id, key, true)
		}
		switch {
		case row != nil && e.serves(row, key, now):
			a = answer[K, V]{row: row, tier: TierLocal, stale: now >= row.Expires}
		case !e.mayReject():
		case e.filter.lacks(id.Hash):
			a = answer[K, V]{err: ErrNotFound, tier: TierFilter}
		case e.marked(id, key, now):
			a = answer[K, V]{err: ErrNotFound, tier: TierMarker}
		}
		if final && a.err != nil {
			e.guard.noteRejection(e, key, id.Hash)
		}
	}
	e.keys.giveBack(buf)
	return a
}

// recallPresence answers whether a valid key has a row, if it is known to.
func (e *epoch[K, V]) recallPresence(key K, now time.Duration) answer[K, V] {
	id, buf, _ := e.keys.borrow(key)
	defer e.keys.giveBack(buf)
	if row := e.find(&e.cache.present, id, key); !id.Unjudged && row != nil && now < row.Expires && e.trusts(row, key, now) {
		return answer[K, V]{row: row, tier: TierLocal}
	}
	return answer[K, V]{}
}

// find returns the entry of s that answers key, or nil. An identity alone does
// not answer: it may be too coarse.
func (e *epoch[K, V]) find(s *store.Store[K, V], id ident, key K) (en *entry[K, V]) {
	switch {
	case !s.BySpelling:
		en = s.Get(id, key, true)
	case s.Holds(id.Hash): // exactness takes work to judge, and a flood's keys have no entry to share
		en = s.Get(id, key, e.keys.exact(key))
	}
	if en == nil || e.cache.outdated(en) {
		return nil
	}
	return en
}

// prefetch lets the cache misses of up to [store.PrefetchKeys] lookups overlap.
func (e *epoch[K, V]) prefetch(keys []K) {
	if len(keys) < 4 || e.cache.values.Len() == 0 {
		return
	}
	var hashes [store.PrefetchKeys]uint64
	for i, key := range keys {
		if e.cache.values.BySpelling {
			hashes[i] = e.keys.spelling(key)
		} else {
			id, _, _ := e.keys.borrow(key) // which takes no buffer unless it folds
			hashes[i] = id.Hash
		}
	}
	e.cache.values.Prefetch(hashes[:len(keys)])
}

// serves reports whether a cached row is young enough to answer with, and
// refreshes it if that is due.
func (e *epoch[K, V]) serves(row *entry[K, V], key K, now time.Duration) bool {
	if !e.trusts(row, key, now) || now >= row.Expires+e.guard.config.ServeExpired || e.cache.outdated(row) {
		return false
	}
	if row.ClaimRefresh(now) {
		e.rows.refresh(row)
	}
	return true
}

// trusts reports whether the feed would have dropped row had it changed, or
// else row is young enough not to need the feed. A lost epoch also distrusts
// its own idea of which spellings are equal.
func (e *epoch[K, V]) trusts(row *entry[K, V], key K, now time.Duration) bool {
	if e.lost() == nil && e.guard.db.lag(now) <= maxUnconfirmed {
		return true
	}
	return now-row.Read <= maxUnconfirmed && row.Key == key && !e.guard.config.Fresh
}

// mayReject reports whether the filter and the markers are complete, up to
// what the feed has delivered.
func (e *epoch[K, V]) mayReject() bool {
	return e.built.Load() && e.lost() == nil && !e.cache.changes.InsertHeld()
}

func (e *epoch[K, V]) marked(id ident, key K, now time.Duration) bool {
	marker := e.find(&e.cache.markers, id, key)
	return marker != nil && now < marker.Expires
}
