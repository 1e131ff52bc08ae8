package tables

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/doorlist-go/doorlist"
)

// A Router has the methods of a [Guard], over the shards of a table that have
// started. An answer that one of the others might change is an error.
type Router struct {
	table   *Served
	adding  sync.Mutex
	current atomic.Pointer[routes]
}

// routes is a router's state between two starts.
type routes struct {
	started guards // nil if none has
	missing *Shard // one that has not, or nil
}

// guards is a [Guard], or [doorlist.Shards].
type guards interface {
	Lookup(ctx context.Context, key string) Result
	LookupMany(ctx context.Context, keys []string, results []Result)
	ExistsMany(ctx context.Context, keys []string, results []doorlist.Result[struct{}])
	MayExistMany(ctx context.Context, keys []string, maybe []bool) error
	Knows(key string) bool
	Validate(key string) error
	Sync(ctx context.Context) error
	Invalidate(keys ...string)
	Rebuild(ctx context.Context) error
	Ready(ctx context.Context) error
}

func newRouter(table *Served) *Router {
	r := &Router{table: table}
	r.current.Store(&routes{missing: table.Shards[0]})
	return r
}

func (r *Router) add(shard *Shard, guard *Guard) (err error) {
	r.adding.Lock()
	defer r.adding.Unlock()
	next := &routes{started: guard}
	var all []*Guard
	for _, s := range r.table.Shards {
		switch {
		case s == shard:
			all = append(all, guard)
		case s.Started():
			if err := CheckPair(*shard.described.Load(), *s.described.Load(), s.Name); err != nil {
				return err
			}
			all = append(all, s.guard.Load())
		default:
			next.missing = cmp.Or(next.missing, s)
		}
	}
	if len(all) > 1 {
		if next.started, err = doorlist.NewShards(all...); err != nil {
			return err
		}
	}
	r.current.Store(next)
	shard.guard.Store(guard)
	return nil
}

// err is that of an answer that needs every shard.
func (r *routes) err() error {
	if r.missing == nil {
		return nil
	}
	return errors.New(r.missing.label(r.missing.whyUnstarted()))
}

// doubt takes back each "not found", which a missing shard might change.
func doubt[V any](r *routes, results []doorlist.Result[V]) {
	if r.missing == nil {
		return
	}
	for i, result := range results {
		if errors.Is(result.Err, doorlist.ErrNotFound) {
			results[i] = doorlist.Result[V]{Err: r.err()}
		}
	}
}

func failAll[V any](results []doorlist.Result[V], err error) {
	for i := range results {
		results[i] = doorlist.Result[V]{Err: err}
	}
}

// Lookup is [Guard.Lookup].
func (r *Router) Lookup(ctx context.Context, key string) Result {
	if now := r.current.Load(); now.missing == nil {
		return now.started.Lookup(ctx, key)
	}
	results := make([]Result, 1)
	r.LookupMany(ctx, []string{key}, results)
	return results[0]
}

// Get is [Guard.Get].
func (r *Router) Get(ctx context.Context, key string) (Row, error) {
	result := r.Lookup(ctx, key)
	return result.Value, result.Err
}

// LookupMany is [Guard.LookupMany]. A list needs every shard.
func (r *Router) LookupMany(ctx context.Context, keys []string, results []Result) {
	now := r.current.Load()
	if now.started == nil || now.missing != nil && r.table.List {
		failAll(results[:len(keys)], now.err())
		return
	}
	if len(keys) == 1 { // a batch's prefetching gains nothing
		results[0] = now.started.Lookup(ctx, keys[0])
	} else {
		now.started.LookupMany(ctx, keys, results)
	}
	doubt(now, results[:len(keys)])
}

// ExistsMany is [Guard.ExistsMany].
func (r *Router) ExistsMany(ctx context.Context, keys []string, results []doorlist.Result[struct{}]) {
	now := r.current.Load()
	if now.started == nil {
		failAll(results[:len(keys)], now.err())
		return
	}
	now.started.ExistsMany(ctx, keys, results)
	doubt(now, results[:len(keys)])
}

// MayExistMany is [Guard.MayExistMany]. While a shard is missing, every key may exist.
func (r *Router) MayExistMany(ctx context.Context, keys []string, maybe []bool) error {
	if now := r.current.Load(); now.missing == nil {
		return now.started.MayExistMany(ctx, keys, maybe)
	}
	for i := range keys {
		maybe[i] = true
	}
	return nil
}

// Knows is [Guard.Knows].
func (r *Router) Knows(key string) bool {
	started := r.current.Load().started
	return started != nil && started.Knows(key)
}

// Validate is [Guard.Validate]. Until a shard has started, it passes any key.
func (r *Router) Validate(key string) error {
	if started := r.current.Load().started; started != nil {
		return started.Validate(key)
	}
	return nil
}

// Sync is [Guard.Sync].
func (r *Router) Sync(ctx context.Context) error {
	return r.onStarted(func(g guards) error { return g.Sync(ctx) })
}

// Rebuild is [Guard.Rebuild].
func (r *Router) Rebuild(ctx context.Context) error {
	return r.onStarted(func(g guards) error { return g.Rebuild(ctx) })
}

// Ready is [Guard.Ready].
func (r *Router) Ready(ctx context.Context) error {
	return r.onStarted(func(g guards) error { return g.Ready(ctx) })
}

// Invalidate is [Guard.Invalidate]. It fails if a shard is missing, whose rows may be in a shared cache.
func (r *Router) Invalidate(keys ...string) error {
	return r.onStarted(func(g guards) error { g.Invalidate(keys...); return nil })
}

// onStarted acts on the shards that have started, and fails unless that is all of them.
func (r *Router) onStarted(act func(guards) error) error {
	now := r.current.Load()
	if now.started == nil {
		return now.err()
	}
	return cmp.Or(act(now.started), now.err())
}
