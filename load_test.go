package doorlist_test

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/testing/faketable"
)

func TestCallersShareOneLoadButKeepTheirOwnContexts(t *testing.T) {
	stage(t, func(t *testing.T, f *fixture) {
		open := f.table.Loads.Shut()
		cancellable, cancel := context.WithCancel(t.Context())
		first := f.beginWith(cancellable, "1")
		var waiters []<-chan result
		for range 99 {
			waiters = append(waiters, f.begin("1"))
		}
		cancel()
		f.check(<-first, failure(context.Canceled))

		brief, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
		defer cancel()
		began := time.Now()
		f.check(f.Lookup(brief, "1"), failure(context.DeadlineExceeded))
		if waited := time.Since(began); waited != 50*time.Millisecond {
			t.Errorf("waited %v for a 50 ms deadline", waited)
		}

		open()
		for _, w := range waiters {
			f.check(<-w, value("row 1", doorlist.TierDatabase))
		}
		f.expectLoads(1)
	})
}

func TestBrokenLoadIsAnErrorThatIsNotCached(t *testing.T) {
	for want, breakLoad := range map[string]func(context.Context) error{
		"boom":              func(context.Context) error { panic("boom") },
		"ended its":         func(context.Context) error { runtime.Goexit(); return nil },
		"refused":           func(context.Context) error { return errDown },
		"deadline exceeded": func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() },
	} {
		broken := true
		stage(t, func(t *testing.T, f *fixture) {
			for range 2 * doorlist.MaxLoads { // each must give its place in the budget back
				if _, err := f.Get(t.Context(), "1"); err == nil || !strings.Contains(err.Error(), want) {
					t.Fatalf("Get = %v, want %q", err, want)
				}
			}
			broken = false
			f.expect("1", value("row 1", doorlist.TierDatabase))
		}, func(c *config) {
			load := c.Load
			c.Load = func(ctx context.Context, keys []string) (map[string]string, error) {
				if broken {
					return nil, breakLoad(ctx)
				}
				return load(ctx, keys)
			}
		})
	}
}

func TestTablesShareOneBudgetAndWaitingKeysAreBatched(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := live(t, faketable.Integers(1000))
		guards := []*fixture{f, live(t, f.table, func(c *config) { c.Source = f.feed })}
		open := f.table.Loads.Shut()
		var waiting []<-chan result
		for i, key := range keys(1, 1000) {
			waiting = append(waiting, guards[i%2].begin(key))
		}
		running := f.table.Loads.Calls()
		if running < 4 || running >= doorlist.MaxLoads {
			t.Errorf("two tables run %d loads, of %d", running, doorlist.MaxLoads)
		}
		open()
		for i, key := range keys(1, 1000) {
			f.check(<-waiting[i], value("row "+key, doorlist.TierDatabase))
		}
		f.expectLoads(running + 4)
	})
}

func TestFloodOnAnOpenGuardIsShedWhileKnownKeysGoAhead(t *testing.T) {
	stage(t, func(t *testing.T, f *fixture) {
		f.table.Barriers.Fail(errDown)
		open := f.table.Loads.Shut()
		f.crowd(25_000)
		began, shed := time.Now(), f.Stats().Shed
		f.expect("99", failure(doorlist.ErrOverloaded))
		if time.Since(began) > 0 || f.Stats().Shed != shed+1 {
			t.Errorf("shed %d after %v", f.Stats().Shed, time.Since(began))
		}

		row := f.begin("1")
		if batches := f.table.Batches(); !slices.Equal(batches[len(batches)-1], []string{"1"}) {
			t.Error("the known key waits behind the flood")
		}
		open()
		f.check(<-row, value("row 1", doorlist.TierDatabase))
	})
}

func TestLargeBatchDoesNotOverloadByItself(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := live(t, faketable.Integers(40_000))
		rows, err := f.GetMany(t.Context(), append(keys(1, 50_000), "1", "1"))
		if len(rows) != 40_000 || err != nil {
			t.Errorf("%d rows, error %v", len(rows), err)
		}
		for _, batch := range f.table.Batches() {
			if len(batch) > 256 {
				t.Fatalf("a batch of %d keys", len(batch))
			}
		}
	})
}

func TestCloseEndsLookups(t *testing.T) {
	stage(t, func(t *testing.T, f *fixture) {
		f.expect("2", value("row 2", doorlist.TierDatabase))
		f.table.Loads.Shut()
		f.table.Barriers.Shut()
		loading, rejecting := f.begin("1"), f.begin("99")
		f.must(f.Close())
		f.check(<-loading, failure(doorlist.ErrClosed))
		f.check(<-rejecting, failure(doorlist.ErrClosed))
		f.expect("2", failure(doorlist.ErrClosed))
		f.expect("99", failure(doorlist.ErrClosed))
		_, mayExist := f.MayExist(t.Context(), "99")
		for _, err := range []error{mayExist, f.Sync(t.Context()), f.Rebuild(t.Context())} {
			if !errors.Is(err, doorlist.ErrClosed) {
				t.Errorf("after Close: %v", err)
			}
		}

		f.table.Barriers.Shut()()
		live(t, f.table, func(c *config) { c.Source = f.feed }).expect("99", notFound(doorlist.TierFilter))
	})
}

func TestUnknownKeysAndCloseAreNotStarved(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		table := faketable.Integers(2000)
		slow := func(ctx context.Context, keys []string) (map[string]string, error) {
			time.Sleep(100 * time.Millisecond)
			return table.Load(ctx, keys)
		}
		busy := live(t, table, func(c *config) { c.Load, c.CacheSize = slow, 1 })
		defer table.Scans.Shut()()
		building := start(t, table, func(c *config) { c.Source = busy.feed })

		ctx, stop := context.WithCancel(t.Context())
		var callers sync.WaitGroup
		var n atomic.Int64
		for range 24 {
			time.Sleep(3 * time.Millisecond)
			callers.Go(func() {
				for ctx.Err() == nil {
					busy.Lookup(ctx, strconv.Itoa(int(n.Add(1)%2000+1)))
				}
			})
		}
		pass(time.Millisecond)
		answer := building.begin("1")
		pass(30 * time.Second)
		if len(answer) == 0 {
			t.Error("no answer and no error after 30 s")
		}
		closed := make(chan error, 1)
		go func() { closed <- building.Close() }()
		pass(30 * time.Second)
		if len(closed) == 0 {
			t.Error("Close has not returned after 30 s")
		}
		stop()
		callers.Wait()
		pass(time.Second)
	})
}

func TestPanicsInTheUsersFunctionsEndNothing(t *testing.T) {
	stage(t, func(t *testing.T, f *fixture) {
		if _, err := f.Get(t.Context(), "1"); err == nil || !strings.Contains(err.Error(), "Weigh panicked") {
			t.Errorf("got %v", err)
		}
		f.expect("2", value("row 2", doorlist.TierDatabase))
		f.expect("2", value("row 2", doorlist.TierLocal))
		f.Lookup(t.Context(), "11")
		f.table.PutUnlogged("11", "unlogged")
		pass(8 * time.Second)
		if s := f.Stats(); s.AuditMismatches != 1 || s.State != doorlist.Live || len(s.Alerts) > 0 {
			t.Errorf("stats: %+v", s)
		}
	}, func(c *config) {
		c.CacheSize = 100
		c.Weigh = func(key, _ string) int { return 1 / int(key[0]-'1') }
		c.Equal = func(string, string) bool { panic("in Equal") }
		c.OnAlert = func(doorlist.Alert) { panic("in OnAlert") }
	})
}

// A slowCache misses every key, after a second.
type slowCache struct{}

func (c slowCache) Join(doorlist.Table) (doorlist.Member[string], error) { return c, nil }
func (slowCache) Run(context.Context, doorlist.Journal)                  {}
func (slowCache) Store([]doorlist.Shared[string])                        {}
func (slowCache) Equal(a, b string) bool                                 { return a == b }
func (slowCache) Usable() bool                                           { return true }

func (slowCache) Fetch(_ context.Context, ids []doorlist.ID) []doorlist.Shared[string] {
	time.Sleep(time.Second)
	return make([]doorlist.Shared[string], len(ids))
}

func TestCallerKeepsItsDeadlineWhileTheSharedCacheIsSlow(t *testing.T) {
	stage(t, func(t *testing.T, f *fixture) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		began := time.Now()
		f.check(f.Lookup(ctx, "1"), failure(context.DeadlineExceeded))
		if waited := time.Since(began); waited != time.Millisecond {
			t.Errorf("the lookup took %v", waited)
		}
		pass(time.Second)
		f.expect("2", value("row 2", doorlist.TierDatabase))
	}, func(c *config) { c.Cache = slowCache{} })
}
