package doorlist_test

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/testing/faketable"
)

var errNull = errors.New("converting NULL to string is unsupported")

// failing makes Load return what fail does, unless that is nil.
func failing(fail func(keys []string) error) func(*config) {
	return func(c *config) {
		load := c.Load
		c.Load = func(ctx context.Context, keys []string) (map[string]string, error) {
			rows, err := load(ctx, keys)
			return rows, cmp.Or(err, fail(keys))
		}
	}
}

func TestABadRowFailsOnlyItsOwnKey(t *testing.T) {
	for name, bad := range map[string]func(n int) bool{
		"one":            func(n int) bool { return n == 100 },
		"every other":    func(n int) bool { return n%2 == 0 },
		"a run of sixty": func(n int) bool { return n > 1 && n <= 61 },
	} {
		isBad := func(key string) bool { n, _ := strconv.Atoi(key); return bad(n) }
		synctest.Test(t, func(t *testing.T) {
			f := live(t, faketable.Integers(200), failing(func(keys []string) error {
				return map[bool]error{true: errNull}[slices.ContainsFunc(keys, isBad)]
			}))
			all, results := keys(1, 200), make([]result, 200)
			f.LookupMany(t.Context(), all, results)
			for i, r := range results {
				if errors.Is(r.Err, errNull) != isBad(all[i]) || r.Err == nil && r.Value != "row "+all[i] {
					t.Fatalf("%s: key %s got %+v", name, all[i], r)
				}
			}
			if loads := f.table.Loads.Calls(); name == "one" && loads > 17 {
				t.Errorf("%d loads to find one bad row", loads)
			}
		})
	}
}

func TestAnOutageDoesNotMultiplyQueriesAndRaisesAnAlert(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var alerts alertLog
		f := live(t, faketable.Integers(200), alerts.option)
		f.table.Loads.Fail(errDown)
		for range 300 {
			if _, err := f.GetMany(t.Context(), keys(1, 200)); !errors.Is(err, errDown) {
				t.Fatal(err)
			}
			pass(10 * time.Millisecond)
		}
		if loads := f.table.Loads.Calls(); loads > 300+30 {
			t.Errorf("%d loads for 300 batches", loads)
		}
		f.table.Loads.Fail(nil)
		f.expect("1", value("row 1", doorlist.TierDatabase))
		pass(2 * time.Second)
		alerts.expect(t, "loads_failing", "loads_failing resolved")
	})
}

func TestACutLoadIsTriedOnceMoreAndAFullServerIsWaitedFor(t *testing.T) {
	for _, c := range []struct {
		err      error
		failures int64
		want     result
	}{
		{faketable.ErrCut, 1, value("row 1", doorlist.TierDatabase)},
		{faketable.ErrCut, 2, failure(faketable.ErrCut)},
		{faketable.ErrBusy, 30, value("row 1", doorlist.TierDatabase)},
		{faketable.ErrBusy, 200, failure(faketable.ErrBusy)},
	} {
		var calls atomic.Int64
		stage(t, func(_ *testing.T, f *fixture) { f.expect("1", c.want) },
			failing(func([]string) error { return map[bool]error{true: c.err}[calls.Add(1) <= c.failures] }))
	}
}

func TestWideRowsAreLoadedAFewAtATime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var refused atomic.Int64
		f := live(t, faketable.Integers(1000), failing(func(keys []string) error {
			if len(keys) <= 4 {
				return nil
			}
			refused.Add(1)
			return doorlist.ErrBatchTooLarge
		}))
		if rows, err := f.GetMany(t.Context(), keys(1, 1000)); len(rows) != 1000 || err != nil || refused.Load() > 100 {
			t.Errorf("%d rows, error %v; %d batches were too large", len(rows), err, refused.Load())
		}
		if s := f.Stats(); s.LoadErrors > 0 {
			t.Errorf("%d load errors", s.LoadErrors)
		}
	})
}

func TestLockedTablesLeaveRoomForAHealthyOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		healthy := live(t, faketable.Integers(100))
		locked := faketable.Integers(100)
		defer locked.Loads.Shut()()
		for range 2 {
			f := live(t, healthy.table, func(c *config) { c.Source, c.Load = healthy.feed, locked.Load })
			for _, key := range keys(1, 100) {
				f.begin(key)
			}
		}
		began := time.Now()
		healthy.expect("1", value("row 1", doorlist.TierDatabase))
		if time.Since(began) > 0 {
			t.Errorf("the healthy table waited %v", time.Since(began))
		}
	})
}

func TestALoadMayCallAnotherGuardOfItsDatabase(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		table := faketable.Integers(100)
		feed := table.NewFeedWithLimits(doorlist.Limits{MaxConnections: 5})
		inner := live(t, table, func(c *config) { c.Source = feed })
		outer := live(t, table, func(c *config) { c.Source, c.Load = feed, inner.GetMany })
		began := time.Now()
		if rows, err := outer.GetMany(t.Context(), keys(1, 100)); len(rows) != 100 || err != nil || time.Since(began) > 0 {
			t.Errorf("%d rows after %v, error %v", len(rows), time.Since(began), err)
		}
		inner.expect("1", value("row 1", doorlist.TierLocal))
	})
}

func TestAFloodOfBatchesDuringTheFirstScanShedsNoRealRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		table := faketable.Integers(100)
		defer table.Scans.Shut()()
		f := start(t, table)
		open := table.Loads.Shut()
		for i := range 50 {
			go f.LookupMany(t.Context(), keys(1000+1000*i, 1000), make([]result, 1000))
		}
		synctest.Wait()
		row := f.begin("1")
		open()
		f.check(<-row, value("row 1", doorlist.TierDatabase))
		synctest.Wait()
		if s := f.Stats(); s.Shed > 0 || s.Answers[doorlist.TierDatabase] != 50_001 {
			t.Errorf("%d shed, answers %v", s.Shed, s.Answers)
		}
	})
}

func TestTwoBadRowsThatAreAskedForAgainFailNoOtherKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := live(t, faketable.Integers(200), failing(func(keys []string) error {
			time.Sleep(time.Millisecond)
			return map[bool]error{true: errNull}[slices.Contains(keys, "50") || slices.Contains(keys, "150")]
		}))
		f.expect("1", value("row 1", doorlist.TierDatabase))
		for range 20 {
			f.expect("50", failure(errNull))
		}
		var callers sync.WaitGroup
		for _, first := range []int{2, 101} {
			callers.Go(func() {
				if rows, _ := f.GetMany(t.Context(), keys(first, 99)); len(rows) != 98 {
					t.Errorf("%d rows of 98 good ones", len(rows))
				}
			})
			synctest.Wait()
		}
		callers.Wait()
	})
}

func TestABatchOfWideRowsTimesOutOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := live(t, faketable.Integers(1000), failing(func(keys []string) error {
			return map[bool]error{true: doorlist.ErrBatchTooLarge}[len(keys) > 2]
		}))
		_, err := f.GetMany(t.Context(), keys(1, 256))
		f.must(err)
		defer f.table.Loads.Shut()()
		began := time.Now()
		if _, err = f.GetMany(t.Context(), keys(500, 256)); !errors.Is(err, context.DeadlineExceeded) || time.Since(began) > 5*time.Second {
			t.Errorf("after %v: %v", time.Since(began), err)
		}
	})
}
