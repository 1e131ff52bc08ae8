package announce

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/adapter/keyid"
)

// A subscription is a table as one guard follows it.
type subscription[K doorlist.Key] struct {
	table *Table[K]
	*follower
	explained atomic.Bool  // the guard has been told why it waits
	skipUntil atomic.Value // of time.Time: the filter failed, and is left alone until then
}

func (s *subscription[K]) Table() doorlist.Table {
	config := s.table.config
	table := doorlist.Table{Name: config.Name, Scope: s.table.scope, Kind: keyid.Kind[K](), Parts: keyid.Parts[K]()}
	if config.Fold != nil {
		table.Identify = func(dst []byte, key string) ([]byte, error) { return append(dst, config.Fold(key)...), nil }
	}
	if config.Filter != nil {
		table.Filter = s
	}
	return table
}

func (s *subscription[K]) Close() { s.table.store.state.unfollow(s.follower) }

// scanChunk is how many keys reach the guard at a time.
const scanChunk = 4096

func (s *subscription[K]) Scan(ctx context.Context, emit func([]doorlist.ID) error) error {
	if s.waiting {
		return s.waitOut(ctx)
	}
	var (
		mu      sync.Mutex
		keys    []K
		ids     []doorlist.ID
		failure error // kept, in case Keys drops it
	)
	flush := func() {
		if failure == nil {
			ids = keyid.Append(ids[:0], keys...)
			failure = emit(s.fold.apply(ids))
		}
		keys = keys[:0]
	}
	err := s.table.config.Keys(ctx, func(more ...K) error {
		mu.Lock()
		defer mu.Unlock()
		if keys = append(keys, more...); len(keys) >= scanChunk {
			flush()
		}
		return failure
	})
	if err != nil {
		return err
	}
	flush()
	return errors.Join(failure, ctx.Err()) // a listing cut short may look complete
}

// waitOut keeps a guard from going live while forgotten writes may commit. It fails
// once, which gives the guard a reason to show, and then blocks until the scan is cancelled.
func (s *subscription[K]) waitOut(ctx context.Context) error {
	if !s.explained.Swap(true) {
		return s.table.store.whyWaiting()
	}
	<-ctx.Done()
	return ctx.Err()
}

// Prepare and Has make the subscription a [doorlist.RemoteFilter].

func (s *subscription[K]) Prepare(ctx context.Context, rebuild bool) error {
	if s.waiting {
		return s.waitOut(ctx)
	}
	store := s.table.store
	return s.table.config.Filter.Build(ctx, s.label, rebuild, func(ctx context.Context, emit func([]doorlist.ID) error) error {
		// A write adds its keys after its Begin. If that add missed the new
		// filter, the write is pending here, or has ended and is in the scan.
		if err := store.catchUp(ctx); err != nil {
			return err
		}
		if err := emit(s.fold.apply(store.state.pendingKeys(s.follower.table))); err != nil {
			return err
		}
		return s.Scan(ctx, emit)
	})
}

// A lookup waits filterTimeout for the filter. After a failure lookups skip it
// for filterPause, so that few of them wait for one that hangs.
const filterTimeout, filterPause = 500 * time.Millisecond, 250 * time.Millisecond

var errFilterPaused = errors.New("the filter failed a moment ago")

func (s *subscription[K]) Has(ctx context.Context, ids []doorlist.ID, found []bool) error {
	if until, failed := s.skipUntil.Load().(time.Time); failed && time.Now().Before(until) {
		return errFilterPaused
	}
	brief, cancel := context.WithTimeout(ctx, filterTimeout)
	defer cancel()
	err := s.table.config.Filter.Has(brief, s.label, ids, found)
	if errors.Is(err, ErrUnbuilt) {
		s.sink.Lost(err)
	} else if err != nil && ctx.Err() == nil {
		s.skipUntil.Store(time.Now().Add(filterPause))
	}
	return err
}
