package doorlist

import "context"

// ExistsMany is [Guard.LookupMany] without the values: results[i].Err is nil if
// keys[i] has a row. Unless there is a Load, it reads no column but the key.
func (g *Guard[K, V]) ExistsMany(ctx context.Context, keys []K, results []Result[struct{}]) {
	e := g.epoch.Load()
	g.lookupMany(ctx, e.presence, keys, func(i int, a answer[K, V]) {
		results[i] = Result[struct{}]{Err: a.err, Tier: a.tier, Stale: a.stale}
	})
}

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

	rejected, invalid := e.screen(keys, maybe, true, confirmed)
	if rejected > 0 && !confirmed {
		rejected, invalid = e.screen(keys, maybe, g.passBarrier(ctx), true)
	}
	for i, found := range e.askFilter(ctx, keys) {
		if !found {
			maybe[i] = false
			rejected++
		}
	}
	g.metrics.answers.Add(int(TierFilter), uint64(rejected))
	return invalid
}

// Knows reports whether the filter holds key, at once and with no barrier.
// False is not "not found": use it to rank requests, as a rate limit does.
// With a [RemoteFilter] it is always false.
func (g *Guard[K, V]) Knows(key K) bool {
	e := g.epoch.Load()
	id, buf, err := e.keys.borrow(key)
	defer e.keys.giveBack(buf)
	return err == nil && !id.Unjudged && e.filter.holds(id.Hash)
}

// Validate returns the [ErrInvalidKey] that a lookup of key would, or nil.
func (g *Guard[K, V]) Validate(key K) error {
	keys := g.epoch.Load().keys
	_, buf, err := keys.borrow(key)
	keys.giveBack(buf)
	return err
}

// screen sets maybe for keys by the rules and, if trusted, by the filter in
// memory. If it is final, the audit hears of its rejections.
func (e *epoch[K, V]) screen(keys []K, maybe []bool, trusted, final bool) (rejected int, invalid error) {
	for i, key := range keys {
		id, buf, err := e.keys.borrow(key)
		e.keys.giveBack(buf) // the filter needs only the hash
		switch {
		case err != nil:
			maybe[i] = false
			if invalid == nil {
				invalid = err
			}
		case trusted && !id.Unjudged && e.mayReject() && e.filter.lacks(id.Hash):
			if maybe[i] = false; final {
				e.guard.noteRejection(e, key, id.Hash)
			}
			rejected++
		default:
			maybe[i] = true
		}
	}
	return rejected, invalid
}

// askFilter returns whether each key may exist, by a filter that takes a request
// to ask. It returns nil if there is no such filter, or no answer.
func (e *epoch[K, V]) askFilter(ctx context.Context, keys []K) []bool {
	if !e.mayReject() || e.filter.keys() != nil {
		return nil
	}
	var ids []ID
	var asked []int
	maybe := make([]bool, len(keys))
	for i, key := range keys {
		maybe[i] = true
		if id, err := e.keys.identify(key); err == nil && !id.Unjudged {
			ids, asked = append(ids, publicID(id)), append(asked, i)
		}
	}
	// The barrier comes first. An insert that it does not find held has reached
	// the filter already, or had not committed when the lookup began.
	found := make([]bool, len(ids))
	if len(ids) == 0 || !e.guard.confirm(ctx) || !e.mayReject() || e.filter.has(ctx, ids, found) != nil {
		return nil
	}
	for j, i := range asked {
		if maybe[i] = found[j]; !found[j] {
			e.guard.noteRejection(e, keys[i], identOf(ids[j], e.keys.seed).Hash)
		}
	}
	return maybe
}
