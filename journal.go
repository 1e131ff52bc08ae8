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
	own, relayed []ID
	at           Position // of the last relayed change
	all          bool
	pending      chan struct{}
}

func newJournal() *journal { return &journal{pending: make(chan struct{}, 1)} }

func (j *journal) note(at Position, ids []ID) {
	if j == nil {
		return
	}
	list := &j.own
	if at != (Position{}) {
		list, j.at = &j.relayed, at
	}
	if j.all || len(j.own)+len(j.relayed)+len(ids) > maxJournal {
		j.own, j.relayed, j.all = nil, nil, true
	} else {
		for _, id := range ids {
			*list = append(*list, ID{Int: id.Int, Text: strings.Clone(id.Text)})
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
		j.note(Position{}, nil)
	}
}

func (j *journal) drain(through Version) Changes {
	taken := Changes{IDs: append(j.own, j.relayed...), All: j.all, Through: through, Relayed: len(j.relayed), At: j.at}
	j.own, j.relayed, j.all = nil, nil, false
	return taken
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
	taken := e.cache.journal.drain(Version(e.cache.changes.Latest()))
	e.cache.mu.Unlock()

	if Version(e.cache.changes.AsOf()) < taken.Through {
		if err := e.cache.changes.Settle(ctx, e.guard.db.settles); err != nil {
			e.cache.mu.Lock()
			defer e.cache.mu.Unlock()
			e.cache.journal.all = e.cache.journal.all || taken.All
			e.cache.journal.note(Position{}, taken.IDs)
			return Changes{}, err
		}
	}
	// After a loss, Settle may have gone to another reader, which has yet to pass
	// these changes. Nobody else must then take them for visible.
	if e.lost() != nil {
		taken.Relayed, taken.At = 0, Position{}
	}
	return taken, nil
}
