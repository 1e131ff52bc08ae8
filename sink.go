package doorlist

import (
	"errors"
	"slices"
	"sync"
)

var errLost = errors.New("the source lost the table's changes, and gave no reason")

// A sink applies a subscription's changes to the parts of its epoch. It can run
// before Follow has returned, so it has neither the table nor the key reader.
type sink[K Key, V any] struct {
	guard  *Guard[K, V]
	life   *life
	cache  *localCache[K, V]
	filter *localFilter // never built, and so idle, if the table has a remote one
}

func (s sink[K, V]) Written(ids ...ID) {
	s.filter.add(ids)
	s.forget(ids)
}

func (s sink[K, V]) Deleted(ids ...ID) {
	s.filter.countDeleted(len(ids))
	s.forget(ids)
}

func (s sink[K, V]) forget(ids []ID) {
	s.cache.forget(s.filter.seed, ids)
	s.guard.metrics.changes.Add(uint64(len(ids)))
}

func (s sink[K, V]) DropValues() { s.cache.dropValues(true) }

func (s sink[K, V]) Hold(ids ...ID) (release func()) {
	ids = slices.Clone(ids)
	hold := func(delta int) {
		if len(ids) == 0 {
			s.cache.changes.HoldInsert(delta)
		}
		for _, id := range ids {
			s.cache.changes.Hold(identOf(id, s.filter.seed).Hash, delta)
		}
	}
	// Both writes lie inside the hold, so a filter that is begun meanwhile gets
	// the keys from one or the other, and no load fills between them.
	hold(+1)
	s.Written(ids...)
	return sync.OnceFunc(func() {
		s.Written(ids...)
		hold(-1)
	})
}

func (s sink[K, V]) Lost(reason error) {
	if reason == nil {
		reason = errLost
	}
	// Values go first: whoever sees the loss may rely on their being gone. The
	// shared cache is left to the guards that still follow the table.
	s.cache.dropValues(false)
	s.life.lose(reason)
}
