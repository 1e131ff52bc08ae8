package doorlist

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
)

// Shards makes one table of several, on one database or many. It needs no sharding
// function: it asks every shard's filter, and loads from those that say "maybe".
// It is safe for concurrent use.
//
// A row that any shard has is an answer. Otherwise a shard that cannot be read makes
// an error, never [ErrNotFound]. A list is the shards' lists in their order, so it
// always waits for the barrier, and needs every shard that may have rows.
//
// Move a row by inserting it in its new shard, and then deleting it from the old.
// Each lookup is counted in the [Stats] of one guard.
type Shards[K Key, V any] struct {
	guards []*Guard[K, V]
	// strictest has, for each Database, its guard with the least MaxLag.
	strictest []*Guard[K, V]
	databases []int          // of each guard, as an index in strictest
	lists     *listJoiner[V] // nil unless the lookup is a list
	searches  sync.Pool      // of *search[K, V]
}

// NewShards joins guards of the same lookup. [Shards.Close] closes them.
func NewShards[K Key, V any](guards ...*Guard[K, V]) (*Shards[K, V], error) {
	if len(guards) == 0 {
		return nil, errors.New("join shards: at least one guard is required")
	}
	s := &Shards[K, V]{guards: slices.Clone(guards)}
	for i, g := range guards {
		switch {
		case g == nil:
			return nil, fmt.Errorf("join shards: guard %d is nil", i)
		case slices.Contains(guards[:i], g):
			return nil, fmt.Errorf("join shards: the guard of %s is given twice", g.Stats().Table)
		case g.many != guards[0].many:
			return nil, errors.New("join shards: either all of them are lists, or none is")
		}
		db := slices.IndexFunc(s.strictest, func(other *Guard[K, V]) bool { return other.db == g.db })
		if db < 0 {
			db, s.strictest = len(s.strictest), append(s.strictest, g)
		} else if g.config.MaxLag < s.strictest[db].config.MaxLag {
			s.strictest[db] = g
		}
		s.databases = append(s.databases, db)
	}
	if guards[0].many {
		var err error
		if s.lists, err = newListJoiner(guards); err != nil {
			return nil, fmt.Errorf("join shards: %w", err)
		}
	}
	s.searches.New = func() any { return newSearch(s) }
	return s, nil
}

// Guards returns the shards, in order.
func (s *Shards[K, V]) Guards() []*Guard[K, V] { return slices.Clone(s.guards) }

// Get is [Guard.Get]. A key whose rows keep changing in several shards, so that
// they cannot be read as of one moment, is an [ErrOverloaded].
func (s *Shards[K, V]) Get(ctx context.Context, key K) (V, error) {
	r := s.Lookup(ctx, key)
	return r.Value, r.Err
}

// Lookup is [Guard.Lookup]. The tier is the furthest that the answer rests on.
func (s *Shards[K, V]) Lookup(ctx context.Context, key K) (r Result[V]) {
	s.find(ctx, []K{key}, false, func(_ int, a answer[K, V]) { a.copyTo(&r) })
	return r
}

// GetMany is [Guard.GetMany].
func (s *Shards[K, V]) GetMany(ctx context.Context, keys []K) (map[K]V, error) {
	results := make([]Result[V], len(keys))
	s.LookupMany(ctx, keys, results)
	return foundRows(keys, results)
}

// LookupMany is [Guard.LookupMany].
func (s *Shards[K, V]) LookupMany(ctx context.Context, keys []K, results []Result[V]) {
	s.find(ctx, keys, false, func(i int, a answer[K, V]) { a.copyTo(&results[i]) })
}

// ExistsMany is [Guard.ExistsMany].
func (s *Shards[K, V]) ExistsMany(ctx context.Context, keys []K, results []Result[struct{}]) {
	s.find(ctx, keys, true, func(i int, a answer[K, V]) {
		results[i] = Result[struct{}]{Err: a.err, Tier: a.tier, Stale: a.stale}
	})
}

// MayExist is [Guard.MayExist]. A shard with a [RemoteFilter] always says "maybe".
func (s *Shards[K, V]) MayExist(ctx context.Context, key K) (bool, error) {
	var maybe [1]bool
	err := s.MayExistMany(ctx, []K{key}, maybe[:])
	return maybe[0], err
}

// MayExistMany is [Guard.MayExistMany].
func (s *Shards[K, V]) MayExistMany(ctx context.Context, keys []K, maybe []bool) (invalid error) {
	if slices.ContainsFunc(s.guards, func(g *Guard[K, V]) bool { return g.ctx.Err() != nil }) {
		for i := range keys {
			maybe[i] = true
		}
		return ErrClosed
	}
	x := s.searches.Get().(*search[K, V])
	defer x.release()
	x.beginRound()
	doubted := false
	for i, key := range keys {
		err := s.Validate(key)
		if invalid == nil {
			invalid = err
		}
		maybe[i] = err == nil && slices.ContainsFunc(x.shards, func(v shardView[K, V]) bool { return v.mayHave(key) })
		doubted = doubted || err == nil && !maybe[i]
	}
	if !doubted {
		return invalid
	}
	x.passBarriers(ctx)
	for i, key := range keys {
		if !maybe[i] && s.Validate(key) == nil {
			if maybe[i] = !x.stillRejected(key, nil); !maybe[i] {
				s.guards[0].metrics.count(TierFilter, false)
			}
		}
	}
	return invalid
}

// Knows is [Guard.Knows].
func (s *Shards[K, V]) Knows(key K) bool {
	return slices.ContainsFunc(s.guards, func(g *Guard[K, V]) bool { return g.Knows(key) })
}

// Validate is [Guard.Validate]. A key is valid if any shard can hold it.
func (s *Shards[K, V]) Validate(key K) (err error) {
	for _, g := range s.guards {
		if err = g.Validate(key); err == nil {
			break
		}
	}
	return err
}

// Sync is [Guard.Sync].
func (s *Shards[K, V]) Sync(ctx context.Context) error { return s.onAll(ctx, (*Guard[K, V]).Sync) }

// Ready is [Guard.Ready].
func (s *Shards[K, V]) Ready(ctx context.Context) error { return s.onAll(ctx, (*Guard[K, V]).Ready) }

// Rebuild is [Guard.Rebuild].
func (s *Shards[K, V]) Rebuild(ctx context.Context) error {
	return s.onAll(ctx, (*Guard[K, V]).Rebuild)
}

// Invalidate is [Guard.Invalidate].
func (s *Shards[K, V]) Invalidate(keys ...K) {
	for _, g := range s.guards {
		g.Invalidate(keys...)
	}
}

// Close closes every guard.
func (s *Shards[K, V]) Close() error {
	return s.onAll(context.Background(), func(g *Guard[K, V], _ context.Context) error { return g.Close() })
}

// onAll calls do on all guards at once, so that those of a database share its barrier.
func (s *Shards[K, V]) onAll(ctx context.Context, do func(*Guard[K, V], context.Context) error) error {
	errs := make([]error, len(s.guards))
	var running sync.WaitGroup
	for i, g := range s.guards {
		running.Go(func() {
			if err := do(g, ctx); err != nil {
				errs[i] = shardError(g.epoch.Load().table, err)
			}
		})
	}
	running.Wait()
	return errors.Join(errs...)
}

func shardError(shard Table, err error) error { return fmt.Errorf("shard %s: %w", shard.Name, err) }
