package doorlist_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/testing/faketable"
)

func TestChangeDropsTheValue(t *testing.T) {
	stage(t, func(_ *testing.T, f *fixture) {
		f.expect("1", value("row 1", doorlist.TierDatabase))
		f.table.Put("1", "updated")
		f.sync()
		f.expect("1", value("updated", doorlist.TierDatabase))
		f.expect("1", value("updated", doorlist.TierLocal))

		f.table.PutUnlogged("1", "joined from elsewhere")
		f.Invalidate("1")
		f.expect("1", value("joined from elsewhere", doorlist.TierDatabase))

		f.table.PutUnlogged("1", "cascaded")
		f.feed.Tell(doorlist.Sink.DropValues)
		f.expect("1", value("cascaded", doorlist.TierDatabase))
		f.expect("1", value("cascaded", doorlist.TierLocal))
		f.expectState(doorlist.Live)
	})
}

func TestLoadThatRacedAChangeIsNeitherCachedNorShared(t *testing.T) {
	stage(t, func(_ *testing.T, f *fixture) {
		open := f.table.Loads.Shut()
		early, other := f.begin("1"), f.begin("2")
		f.table.Put("1", "updated")
		f.table.Put("2", "updated")
		f.sync()
		afterSync := f.begin("1")
		open()
		f.check(<-early, value("row 1", doorlist.TierDatabase))
		f.check(<-afterSync, value("updated", doorlist.TierDatabase))
		<-other
		f.expect("2", value("updated", doorlist.TierDatabase))
	})
}

func TestRowReadBeforeItsChangeIsVisibleIsNotCached(t *testing.T) {
	stage(t, func(_ *testing.T, f *fixture) {
		update, insert := f.table.BeginPut("1", "updated"), f.table.BeginPut("11", "new")
		f.sync()
		f.expect("1", value("row 1", doorlist.TierDatabase))
		f.expect("11", notFound(doorlist.TierDatabase))
		update()
		insert()
		f.expect("1", value("updated", doorlist.TierDatabase))
		f.expect("11", value("new", doorlist.TierDatabase))
	})
}

func TestUnconfirmedValuesAreReloadedOrServedStale(t *testing.T) {
	stage(t, func(t *testing.T, f *fixture) {
		f.expect("1", value("row 1", doorlist.TierDatabase))
		f.table.Barriers.Fail(errDown)
		f.table.Put("1", "updated")
		pass(1100 * time.Millisecond)
		f.expect("1", value("updated", doorlist.TierDatabase))
		f.expect("1", value("updated", doorlist.TierLocal))

		f.table.Loads.Fail(errDown)
		pass(1100 * time.Millisecond)
		f.expect("1", stale("updated"))
		f.expect("2", failure(errDown))

		defer f.table.Loads.Shut()()
		began := time.Now()
		f.expect("1", stale("updated"))
		if waited := time.Since(began); waited > time.Second {
			t.Errorf("waited %v on a hung database, with a value at hand", waited)
		}
	})
}

func ttl(d time.Duration) func(*config) { return func(c *config) { c.TTL = d } }

func TestValuesExpireAtDifferentTimesWithinTheTTL(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := live(t, faketable.Integers(1000), ttl(100*time.Second))
		all, results := keys(1, 1000), make([]result, 1000)
		f.LookupMany(t.Context(), all, results)
		f.table.Loads.Fail(errDown) // so that nothing is refreshed
		for _, step := range []struct {
			wait     time.Duration
			min, max int
		}{{89 * time.Second, 1000, 1000}, {6 * time.Second, 400, 600}, {5 * time.Second, 0, 0}} {
			pass(step.wait)
			rows, _ := f.GetMany(t.Context(), all)
			if len(rows) < step.min || len(rows) > step.max {
				t.Errorf("%d values left, want %d to %d", len(rows), step.min, step.max)
			}
		}
	})
}

func TestHotKeyIsRefreshedBeforeItExpires(t *testing.T) {
	stage(t, func(_ *testing.T, f *fixture) {
		f.expect("1", value("row 1", doorlist.TierDatabase))
		for range 300 {
			pass(100 * time.Millisecond)
			f.expect("1", value("row 1", doorlist.TierLocal))
		}
		f.expectLoads(4 + int(f.Stats().Audited))
	}, ttl(10*time.Second))
}

func TestExpiredValueIsServedWhileOneLoadReplacesIt(t *testing.T) {
	stage(t, func(_ *testing.T, f *fixture) {
		f.expect("1", value("row 1", doorlist.TierDatabase))
		f.table.PutUnlogged("1", "newer")
		pass(15 * time.Second)
		open := f.table.Loads.Shut()
		for range 30 {
			f.expect("1", stale("row 1"))
			pass(100 * time.Millisecond)
		}
		open()
		synctest.Wait()
		f.expect("1", value("newer", doorlist.TierLocal))
		f.expectLoads(2)

		pass(time.Minute)
		f.expect("1", value("newer", doorlist.TierDatabase))
	}, ttl(10*time.Second), func(c *config) { c.ServeExpired = 20 * time.Second })
}

func TestStaleIfErrorOutlastsTheTTLButNotAChange(t *testing.T) {
	stage(t, func(_ *testing.T, f *fixture) {
		f.expect("1", value("row 1", doorlist.TierDatabase))
		f.expect("2", value("row 2", doorlist.TierDatabase))
		f.table.Delete("2")
		f.table.Loads.Fail(errDown)
		pass(20 * time.Second)
		f.expect("1", stale("row 1"))
		f.expect("2", failure(errDown))
		pass(20 * time.Second)
		f.expect("1", failure(errDown))
	}, ttl(10*time.Second), func(c *config) { c.StaleIfError = 20 * time.Second })
}

func TestNoExpiry(t *testing.T) {
	stage(t, func(_ *testing.T, f *fixture) {
		f.expect("1", value("row 1", doorlist.TierDatabase))
		pass(70 * time.Minute)
		f.expect("1", value("row 1", doorlist.TierLocal))
		f.expectLoads(1)
	}, ttl(doorlist.NoExpiry))
}

func TestCachesAreBoundedAndMarkersEvictNoRow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		table := faketable.Integers(1000)
		table.Scans.Shut() // with no filter, every absent key makes a marker
		f := start(t, table, func(c *config) { c.CacheSize = 100 })
		f.expect("1", value("row 1", doorlist.TierDatabase))
		_, err := f.GetMany(t.Context(), keys(10_000, 50_000))
		f.must(err)
		f.expect("1", value("row 1", doorlist.TierLocal))

		_, err = f.GetMany(t.Context(), keys(1, 1000))
		f.must(err)
		synctest.Wait()
		if s := f.Stats(); s.Values > 100 || s.Markers == 0 || s.Markers > 25_000 {
			t.Errorf("%d values and %d markers", s.Values, s.Markers)
		}
	})
}

// A farFeed is a feed whose Settle takes a round trip of 12 ms.
type farFeed struct {
	*faketable.Feed
	db *doorlist.Database
}

func (f *farFeed) Database() *doorlist.Database { return f.db }
func (f *farFeed) Settle(ctx context.Context) error {
	time.Sleep(12 * time.Millisecond)
	return f.Feed.Settle(ctx)
}

func TestChangedRowIsCachedAgainOnADistantDatabase(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		table := faketable.Integers(10)
		far := &farFeed{Feed: table.NewFeed()}
		far.db = doorlist.NewDatabase(far)
		f := live(t, table, func(c *config) { c.Source = far })
		table.Put("1", "new")
		f.sync()
		for range 100 {
			pass(time.Second)
			f.Lookup(t.Context(), "1")
		}
		if n := f.Stats().Answers[doorlist.TierDatabase]; n > 2 {
			t.Fatalf("%d loads for 100 reads, a second apart, of a row that changed once", n)
		}
	})
}
