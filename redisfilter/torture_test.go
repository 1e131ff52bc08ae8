package redisfilter_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/announce"
	at "github.com/doorlist-go/doorlist/internal/testing/announcetest"
	"github.com/doorlist-go/doorlist/redisfilter"
)

var errCrash = errors.New("the writer crashed after its commit")

// torture runs three processes that write and read through each fault in turn.
// Two tables share the feed's Redis: one has a filter there, the other in each
// guard. After a fault it waits until every guard rejects again.
func torture(t *testing.T, url string, faults ...func()) {
	var guards []at.Guard[int]
	var done atomic.Bool
	var writers sync.WaitGroup
	defer writers.Wait()
	defer done.Store(true)

	for _, name := range []string{"local", "remote"} {
		at.EndLeases(t, at.Feed(t, url, name))
		rows, written := &at.Rows[int]{}, new(atomic.Int64)
		var fleet []at.Process[int]
		for range 3 {
			var config announce.Config[int]
			if name == "remote" {
				filter, err := redisfilter.New[int](at.Client(t, url), name, redisfilter.Options{Capacity: 200_000})
				at.Must(t, err)
				config.Filter = filter.Shared()
			}
			p := at.Start(t, rows, announce.Options{Feed: at.Feed(t, url, name), Lease: time.Second}, config)
			fleet, guards = append(fleet, p), append(guards, p.Guard(t))
		}
		readers := guards[len(guards)-len(fleet):]
		for _, p := range fleet {
			writers.Go(func() {
				for !done.Load() && !t.Failed() {
					writeAndRead(t, p, readers, int(written.Add(1)))
				}
			})
		}
	}

	for _, fault := range faults {
		fault()
		for _, g := range guards {
			at.Eventually(t, "the guard rejects again", func() bool { return g.Rejects(-1-rand.IntN(1000)) || t.Failed() })
		}
	}
}

// writeAndRead inserts key in one of several ways, and looks for it everywhere
// as soon as it has committed.
func writeAndRead(t *testing.T, p at.Process[int], readers []at.Guard[int], key int) {
	committed := false
	commit := func(ctx context.Context) error {
		readers[key%len(readers)].Lookup(ctx, key) // it may leave a marker
		time.Sleep(rand.N(20 * time.Millisecond))
		if err := ctx.Err(); err != nil {
			return announce.NotCommitted(err)
		}
		p.Rows.Put("row", key)
		committed = true
		return nil
	}
	switch key % 10 { // a fault may fail any of them
	case 0:
		_, _ = p.Insert(t.Context(), func(ctx context.Context) (int, error) { return key, commit(ctx) })
	case 1, 2, 3:
		_ = p.Write(t.Context(), key, func(ctx context.Context) error { return errors.Join(commit(ctx), errCrash) })
	default:
		_ = p.Write(t.Context(), key, commit)
	}
	for _, g := range readers {
		if r := g.Lookup(t.Context(), key); committed && errors.Is(r.Err, doorlist.ErrNotFound) {
			t.Errorf("tier %v hid row %d: %+v", r.Tier, key, g.Stats())
		}
	}
}

func TestTorture(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	const lag = 300 * time.Millisecond // of writes for Redis to forget

	t.Run("one server", func(t *testing.T) {
		t.Parallel()
		server := at.Redis(t)
		evict := func(pattern string) func() {
			return func() { at.Must(t, server.Admin.Del(ctx, keysLike(t, server.Admin, pattern)...).Err()) }
		}
		torture(t, server.URL(), evict("*:stream"), evict("*}:[0-9]*"), evict("*:head"), evict("*"), func() {
			at.Must(t, server.Admin.Save(ctx).Err())
			time.Sleep(lag)
			at.Must(t, server.Restart(ctx))
		})
	})
	t.Run("Sentinel", func(t *testing.T) {
		t.Parallel()
		group := at.Sentinel(t)
		torture(t, group.URL(), func() {
			at.StopReplication(t, group)
			time.Sleep(lag)
			at.FailOver(t, group)
		})
	})
	t.Run("Cluster", func(t *testing.T) {
		t.Parallel()
		cluster := at.Cluster(t)
		var faults []func()
		for _, node := range cluster.Nodes[:2] {
			faults = append(faults, func() {
				at.Must(t, node.Admin.Save(ctx).Err())
				time.Sleep(lag)
				at.Must(t, node.Restart(ctx))
				at.Must(t, cluster.Whole(ctx))
			})
		}
		for _, feed := range []string{"local", "remote"} {
			faults = append(faults, func() {
				at.Must(t, cluster.MoveSlot(ctx, "doorlist:feed:v1:{"+feed+"}:state", 1, func() { time.Sleep(lag / 10) }))
			})
		}
		torture(t, cluster.URL(), faults...)
	})
}
