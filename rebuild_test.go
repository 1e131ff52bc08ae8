package doorlist_test

import (
	"context"
	"errors"
	"math/rand/v2"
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

func TestOldFilterServesDuringARebuild(t *testing.T) {
	stage(t, func(t *testing.T, f *fixture) {
		f.expect("1", value("row 1", doorlist.TierDatabase))
		f.table.Delete("2")
		commit := f.table.BeginPut("11", "delivered before the rebuild, visible after")
		f.sync()
		finishScan := f.table.Scans.Shut()
		done := make(chan error)
		go func() { done <- f.Rebuild(t.Context()) }()
		pass(time.Second)
		commit()
		synctest.Wait()

		f.table.Put("12", "inserted during the scan")
		f.expectState(doorlist.Live)
		f.expect("99", notFound(doorlist.TierFilter))
		finishScan()
		f.must(<-done)
		f.expect("1", value("row 1", doorlist.TierLocal))
		f.expect("2", notFound(doorlist.TierFilter))
		f.expect("11", value("delivered before the rebuild, visible after", doorlist.TierDatabase))
		f.expect("12", value("inserted during the scan", doorlist.TierDatabase))
	})
}

func TestFailedScanIsRetried(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		table := faketable.Integers(10)
		table.Scans.Fail(errDown)
		f := start(t, table)
		pass(time.Minute)
		f.expectState(doorlist.Open)
		f.expect("1", value("row 1", doorlist.TierDatabase))
		table.Scans.Fail(nil)
		pass(3 * time.Second)
		f.expectState(doorlist.Live)
	})
}

func TestStreamOfDDLIsNotAStreamOfScans(t *testing.T) {
	stage(t, func(t *testing.T, f *fixture) {
		for range 200 {
			f.feed.Tell(func(s doorlist.Sink) { s.Lost(errors.New("ALTER TABLE")) })
			pass(300 * time.Millisecond)
		}
		if scans := f.table.Scans.Calls(); scans > 36 {
			t.Errorf("%d scans in a minute", scans)
		}
		pass(3 * time.Second)
		f.expectState(doorlist.Live)
	})
}

func TestRebuildOnSchedule(t *testing.T) {
	stage(t, func(t *testing.T, f *fixture) {
		pass(11 * time.Minute)
		if builds := f.Stats().Filter.Builds; builds != 3 {
			t.Errorf("%d builds", builds)
		}
	}, func(c *config) { c.RebuildSchedule = "*/5 * * * *" })
}

// alertLog collects a guard's alerts as text.
type alertLog struct {
	mu    sync.Mutex
	lines []string
}

func (l *alertLog) option(c *config) {
	c.OnAlert = func(a doorlist.Alert) {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.lines = append(l.lines, string(a.Kind)+map[bool]string{true: " resolved"}[a.Resolved])
	}
}

func (l *alertLog) expect(t *testing.T, want ...string) {
	t.Helper()
	l.mu.Lock()
	defer l.mu.Unlock()
	if !slices.Equal(l.lines, want) {
		t.Errorf("alerts %q, want %q", l.lines, want)
	}
}

func TestFilterWornByDeletesRebuildsItself(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var alerts alertLog
		f := live(t, faketable.Integers(2000), alerts.option)
		for _, key := range keys(1001, 1000) {
			f.table.Delete(key)
		}
		f.sync()
		finishScan := f.table.Scans.Shut()
		_, err := f.GetMany(t.Context(), keys(1001, 10_000))
		f.must(err)
		pass(3 * time.Second)
		if rate := f.Stats().Filter.MeasuredRate; rate != 0.1 {
			t.Errorf("the measured rate is %v", rate)
		}
		finishScan()
		for _, key := range keys(1, 5) { // the old filter's rate must not cause more scans
			pass(62 * time.Second)
			f.table.Delete(key)
		}
		if s := f.Stats().Filter; s.MeasuredRate != 0 || s.Builds != 2 || s.Keys != 1000 {
			t.Errorf("filter: %+v", s)
		}
		alerts.expect(t, "false_positives", "false_positives resolved")
	})
}

func TestAlertsFireOnceAndResolve(t *testing.T) {
	var alerts alertLog
	stage(t, func(t *testing.T, f *fixture) {
		f.table.Barriers.Fail(errDown)
		pass(5 * time.Second)
		alerts.expect(t)
		pass(time.Minute)

		open := f.table.Loads.Shut()
		f.crowd(25_000)
		pass(2 * time.Second)
		open()
		f.table.Barriers.Fail(nil)
		pass(time.Minute)
		alerts.expect(t, "open", "overloaded", "open resolved", "overloaded resolved")
	}, alerts.option)
}

func TestAuditFindsWritesThatBypassTheFeed(t *testing.T) {
	const cached, filtered, marked = "1", "11", "2"
	for key, scans := range map[string]uint64{cached: 1, filtered: 2, marked: 2} {
		var alerts alertLog
		stage(t, func(t *testing.T, f *fixture) {
			f.table.Delete(marked)
			f.sync()
			f.Lookup(t.Context(), key)
			f.table.PutUnlogged(key, "unlogged")
			f.Lookup(t.Context(), key)
			pass(8 * time.Second)
			f.expect(key, value("unlogged", doorlist.TierDatabase))
			if s := f.Stats(); s.AuditMismatches != 1 || s.Filter.Builds != scans || s.State != doorlist.Live {
				t.Errorf("stats: %+v", s)
			}
			alerts.expect(t, "audit_mismatch", "audit_mismatch resolved")
		}, alerts.option)
	}
}

func TestAuditIgnoresRacesAndValuesThatNeverRepeat(t *testing.T) {
	var loads atomic.Int64
	stage(t, func(t *testing.T, f *fixture) {
		for _, key := range []string{"1", "1", "2", "2", "11"} {
			f.Lookup(t.Context(), key)
		}
		pass(5*time.Second - time.Millisecond)
		f.sync() // so that the next heartbeat comes after the audit
		f.table.Put("1", "updated")
		f.table.Put("11", "new")
		pass(time.Second)
		if s := f.Stats(); s.Audited != 3 || s.AuditMismatches != 0 {
			t.Errorf("%d audited, %d mismatches", s.Audited, s.AuditMismatches)
		}
	}, func(c *config) {
		load := c.Load
		c.Load = func(ctx context.Context, keys []string) (map[string]string, error) {
			rows, err := load(ctx, keys)
			if slices.Contains(keys, "2") {
				rows["2"] += " at " + strconv.FormatInt(loads.Add(1), 10)
			}
			return rows, err
		}
	})
}

func TestFilterSuitsTheKeys(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	dense := func(i int) int64 { return int64(i*5/4 - 1000) }
	sparse := func(int) int64 { return random.Int64() }
	for name, c := range map[string]struct {
		scanned, inserted func(int) int64
		kind              string
	}{
		"dense":              {dense, func(i int) int64 { return dense(i + 20_000) }, "bitmap"},
		"sparse":             {sparse, sparse, "bloom"},
		"dense, then sparse": {dense, sparse, "bloom"},
	} {
		synctest.Test(t, func(t *testing.T) {
			table := faketable.Integers(0)
			var stored []string
			fill := func(key func(int) int64) {
				for i := range 20_000 {
					stored = append(stored, strconv.FormatInt(key(i), 10))
					table.Put(stored[len(stored)-1], "")
				}
			}
			table.Put("9000000000000000000", "an outlier")
			fill(c.scanned)
			f := live(t, table)
			fill(c.inserted)

			maybe := make([]bool, len(stored))
			f.must(f.MayExistMany(t.Context(), stored, maybe))
			if slices.Contains(maybe, false) {
				t.Errorf("%s: a stored key is rejected", name)
			}
			f.must(f.MayExistMany(t.Context(), keys(1e6, len(maybe)), maybe))
			passed := len(slices.DeleteFunc(maybe, func(m bool) bool { return !m }))
			if s := f.Stats().Filter; s.Kind != c.kind || s.Bytes > 400<<10 || passed > 100 || c.kind == "bitmap" && passed > 0 {
				t.Errorf("%s: %d absent keys pass %+v", name, passed, s)
			}
		})
	}
}

func TestAuditComparesOnlyRealValues(t *testing.T) {
	stage(t, func(t *testing.T, f *fixture) {
		f.expect("1", value("row 1", doorlist.TierDatabase))
		f.expect("1", value("row 1", doorlist.TierLocal))
		pass(4900 * time.Millisecond)
		f.sync() // so that the next heartbeat comes after the audit
		f.table.Delete("1")
		pass(time.Second)
		if f.Stats().Audited != 1 {
			t.Error("the key was not audited")
		}
	}, func(c *config) {
		c.Equal = func(a, b string) bool {
			if a == "" || b == "" {
				t.Error("Equal was given a row that does not exist")
			}
			return a == b
		}
	})
}

// A marker may be newer than the audit's reads, and than its barrier too.
func TestAuditIgnoresAMarkerOfALaterDelete(t *testing.T) {
	var loads, comparisons atomic.Int64
	var staged atomic.Pointer[fixture]
	stage(t, func(t *testing.T, f *fixture) {
		staged.Store(f)
		f.Lookup(t.Context(), "1")
		f.Lookup(t.Context(), "1")
		pass(6 * time.Second)
		if s := f.Stats(); comparisons.Load() < 2 || s.AuditMismatches != 0 {
			t.Errorf("%d comparisons, %d mismatches", comparisons.Load(), s.AuditMismatches)
		}
	}, func(c *config) {
		load := c.Load
		c.TTL = 4 * time.Second
		c.Load = func(ctx context.Context, keys []string) (map[string]string, error) {
			rows, err := load(ctx, keys)
			for key := range rows {
				rows[key] += " at " + strconv.FormatInt(loads.Add(1), 10)
			}
			return rows, err
		}
		c.Equal = func(a, b string) bool {
			if f := staged.Load(); comparisons.Add(1) == 2 { // of the audit's two reads
				f.table.Delete("1")
				f.Lookup(context.Background(), "1")
			}
			return a == b
		}
	})
}
