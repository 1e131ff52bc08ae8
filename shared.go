package doorlist

import (
	"time"

	"github.com/doorlist-go/doorlist/internal/core/budget"
	"github.com/doorlist-go/doorlist/internal/core/changes"
)

const (
	// sharedPlaces bounds a guard's requests to the shared cache, of which it takes
	// half. They have a budget of their own, so that a slow cache holds none of the database's.
	sharedPlaces = 8

	// leasePoll is how often a key that another process is loading is asked for.
	leasePoll = 5 * time.Millisecond
)

// A sharedTier sends an epoch's flights to the shared cache, and on to the
// database if they miss.
type sharedTier[K Key, V any] struct {
	e       *epoch[K, V]
	member  Member[V]
	fetches *budget.Queue[*flight[K, V]]
}

func newSharedTier[K Key, V any](e *epoch[K, V]) (*sharedTier[K, V], error) {
	member, err := e.guard.config.Cache.Join(e.table)
	if err != nil {
		return nil, err
	}
	s := &sharedTier[K, V]{e: e, member: member}
	s.fetches = budget.NewQueue(budget.New(sharedPlaces).NewShare(), budget.Known, s.fetch)
	return s, nil
}

// usable reports whether entries can be judged: that takes a confirmed feed.
func (s *sharedTier[K, V]) usable() bool {
	db := s.e.guard.db
	return s.e.lost() == nil && db.lag(db.now()) <= maxUnconfirmed && s.member.Usable()
}

func (s *sharedTier[K, V]) fetch(batch []*flight[K, V]) {
	e, db := s.e, s.e.guard.db
	var asked, hits, misses, loading []*flight[K, V]
	var ids []ID
	usable, now := s.usable(), db.now()
	for _, f := range batch {
		if f.entry.ID.Unjudged || !usable || f.waited >= e.guard.config.LoadTimeout {
			misses = append(misses, f)
		} else {
			asked, ids = append(asked, f), append(ids, publicID(f.entry.ID))
		}
	}

	var found []Shared[V]
	confirmed := now - db.lag(now)
	if len(ids) > 0 {
		found = s.member.Fetch(e.ctx, ids)
	}
	for i, f := range asked {
		switch {
		case found[i].Status == SharedLoading:
			f.waited += leasePoll
			loading = append(loading, f)
		case s.accept(f, found[i]):
			fresh, window := e.rows.lifetime(f.found)
			f.stamp(TierShared, confirmed, now+min(found[i].TTL, fresh), window)
			hits = append(hits, f)
		default:
			f.lease = found[i].Lease
			misses = append(misses, f)
		}
	}
	e.rows.queueLoads(misses)
	e.rows.land(hits)
	if len(loading) > 0 {
		time.AfterFunc(leasePoll, func() { s.fetches.Push(loading...) })
	}
}

// accept takes an entry as the flight's outcome, unless it was read for another
// spelling, this guard has heard of a later change to its key, or it needs a
// barrier that it could not pass.
func (s *sharedTier[K, V]) accept(f *flight[K, V], entry Shared[V]) bool {
	e := s.e
	if entry.Status == SharedMiss || entry.Spelling != s.spelling(f) {
		return false
	}
	if (entry.Status == SharedMarker || e.guard.config.Fresh) && (!e.mayReject() || e.guard.db.barriers.Trouble() != nil) {
		return false
	}
	f.sent.Store(true) // first, so that whoever joins after the check makes it again
	if f.asOf = changes.Version(entry.AsOf); !e.cache.changes.Unchanged(f.entry.ID, f.asOf) || e.lost() != nil {
		return false
	}
	f.found, f.entry.Value = entry.Status == SharedValue, entry.Value
	if e.noteUses(f); f.err != nil || e.cache.outdated(f.entry) {
		f.found, f.err = false, nil
		return false
	}
	return true
}

// spelling returns the [Shared.Spelling] of the entries that answer a flight.
func (s *sharedTier[K, V]) spelling(f *flight[K, V]) string {
	switch {
	case s.e.table.Identify == nil:
		return ""
	case f.entry.Exact:
		return ExactSpelling
	}
	return s.e.keys.digest(f.entry.Key)
}

// publish stores what a load found, for the flights that hold a lease.
func (s *sharedTier[K, V]) publish(batch []*flight[K, V]) {
	var entries []Shared[V]
	for _, f := range batch {
		if f.lease == 0 {
			continue
		}
		entry := Shared[V]{ID: publicID(f.entry.ID), Spelling: s.spelling(f), Lease: f.lease, Value: f.entry.Value}
		entry.TTL = time.Duration(f.entry.RefreshAt.Load()) - s.e.guard.db.now()
		switch {
		case f.err != nil || entry.TTL <= 0 || !s.e.cache.current(f):
		case f.found:
			entry.Status = SharedValue
		default:
			entry.Status = SharedMarker
		}
		entries = append(entries, entry)
	}
	if len(entries) > 0 {
		s.member.Store(entries)
	}
}
