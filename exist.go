package doorlist

import "context"

// MayExist asks the filter alone, for those who keep their own cache. False is
// as true as [ErrNotFound]: it has passed the barrier. True is only a "maybe",
// and is the answer whenever the guard is in doubt. It never calls Load. The
// error is [ErrInvalidKey] or [ErrClosed].
func (g *Guard[K, V]) MayExist(ctx context.Context, key K) (bool, error) {
	var maybe [1]bool
	err := g.MayExistMany(ctx, []K{key}, maybe[:])
	return maybe[0], err
}

// MayExistMany is [Guard.MayExist] for a batch, which shares one barrier. It
// sets maybe[i] for keys[i]. An invalid key is false; the others are still
// answered, and the error is that of the first invalid one.
func (g *Guard[K, V]) MayExistMany(ctx context.Context, keys []K, maybe []bool) error {
	if g.ctx.Err() != nil {
		for i := range keys {
			maybe[i] = true
		}
		return ErrClosed
	}
	e := g.epoch.Load()
	confirmed := g.config.MaxLag > 0 && g.withinMaxLag(g.db.clock.Ceiling())

	rejected, invalid := e.screen(keys, maybe, true)
	if rejected > 0 && !confirmed {
		rejected, invalid = e.screen(keys, maybe, g.db.pass(ctx))
	}
	if e.table.Filter != nil {
		rejected, _ = e.screenRemotely(ctx, keys, maybe)
	}
	g.metrics.answers.add(int(TierFilter), uint64(rejected))
	return invalid
}

// Knows reports whether the filter holds key, at once and with no barrier.
// False is not "not found": use it to rank requests, as a rate limit does.
// With a [RemoteFilter] it is always false.
func (g *Guard[K, V]) Knows(key K) bool {
	e := g.epoch.Load()
	id, buf, err := e.keys.borrow(key)
	defer e.keys.giveBack(buf)
	return err == nil && e.priority(id) == known
}

// Validate returns the [ErrInvalidKey] that a lookup of key would, or nil.
func (g *Guard[K, V]) Validate(key K) error {
	keys := g.epoch.Load().keys
	_, buf, err := keys.borrow(key)
	keys.giveBack(buf)
	return err
}

// screen sets maybe for keys by the rules and, if trusted, by the filter.
func (e *epoch[K, V]) screen(keys []K, maybe []bool, trusted bool) (rejected int, invalid error) {
	for i, key := range keys {
		id, buf, err := e.keys.borrow(key)
		e.keys.giveBack(buf) // the filter needs only the hash
		switch {
		case err != nil:
			maybe[i] = false
			if invalid == nil {
				invalid = err
			}
		case trusted && !id.unjudged && e.mayReject() && e.filterLacks(id):
			maybe[i] = false
			e.guard.samples.rejected.offer(key, e.keys)
			rejected++
		default:
			maybe[i] = true
		}
	}
	return rejected, invalid
}

// screenRemotely clears maybe for the keys that a remote filter lacks.
func (e *epoch[K, V]) screenRemotely(ctx context.Context, keys []K, maybe []bool) (rejected int, answered bool) {
	if !e.mayReject() {
		return 0, false
	}
	var ids []ID
	var asked []int
	for i, key := range keys {
		if id, err := e.keys.identify(key); err == nil && !id.unjudged {
			ids, asked = append(ids, id.public()), append(asked, i)
		}
	}
	// The barrier comes first. An insert that it does not find held has reached
	// the filter already, or had not committed when the lookup began.
	if len(ids) == 0 || !e.guard.confirm(ctx) || !e.mayReject() {
		return 0, false
	}
	found := make([]bool, len(ids))
	if e.table.Filter.Has(ctx, ids, found) != nil {
		return 0, false
	}
	for j, i := range asked {
		if !found[j] {
			maybe[i] = false
			e.guard.samples.rejected.offer(keys[i], e.keys)
			rejected++
		}
	}
	return rejected, true
}

// ExistsMany is [Guard.LookupMany] without the values: results[i].Err is nil if
// keys[i] has a row.
func (g *Guard[K, V]) ExistsMany(ctx context.Context, keys []K, results []Result[struct{}]) {
	rows := make([]Result[V], len(keys))
	g.LookupMany(ctx, keys, rows)
	for i, r := range rows {
		results[i] = Result[struct{}]{Err: r.Err, Tier: r.Tier, Stale: r.Stale}
	}
}
