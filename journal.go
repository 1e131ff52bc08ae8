package doorlist

import (
	"context"
	"strings"
)

// maxJournal bounds the changes kept for the shared cache. Past it, dropping
// the table's entries is quicker than removing them one by one.
const maxJournal = 1 << 17

// A journal collects changes for the shared cache, under the local cache's lock.
// A nil one collects nothing.
type journal struct {
	ids     []ID
	all     bool
	pending chan struct{}
}

func newJournal() *journal { return &journal{pending: make(chan struct{}, 1)} }

func (j *journal) note(ids []ID) {
	switch {
	case j == nil:
		return
	case j.all || len(j.ids)+len(ids) > maxJournal:
		j.ids, j.all = nil, true
	default:
		for _, id := range ids {
			j.ids = append(j.ids, ID{Int: id.Int, Text: strings.Clone(id.Text)})
		}
	}
	select {
	case j.pending <- struct{}{}:
	default:
	}
}

func (j *journal) noteAll() {
	if j != nil {
		j.all = true
		j.note(nil)
	}
}

// An epochJournal is an epoch's Journal.
type epochJournal[K Key, V any] struct{ e *epoch[K, V] }

func (j epochJournal[K, V]) Pending() <-chan struct{} { return j.e.cache.journal.pending }

func (j epochJournal[K, V]) CatchUp(ctx context.Context) error {
	if err := j.e.guard.db.barriers.Wait(ctx); err != nil {
		return err
	}
	return j.e.lost()
}

func (j epochJournal[K, V]) Take(ctx context.Context) (Changes, error) {
	e := j.e
	e.cache.mu.Lock()
	taken := Changes{IDs: e.cache.journal.ids, All: e.cache.journal.all, Through: Version(e.cache.changes.Latest())}
	e.cache.journal.ids, e.cache.journal.all = nil, false
	e.cache.mu.Unlock()
	if Version(e.cache.changes.AsOf()) >= taken.Through {
		return taken, nil
	}

	err := e.cache.changes.Settle(ctx, e.guard.db.settles)
	if err != nil {
		e.cache.mu.Lock()
		defer e.cache.mu.Unlock()
		e.cache.journal.all = e.cache.journal.all || taken.All
		e.cache.journal.note(taken.IDs)
		return Changes{}, err
	}
	return taken, nil
}
