package doorlist_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/testing/faketable"
)

func TestEachTierAnswersInTurn(t *testing.T) {
	stage(t, func(t *testing.T, f *fixture) {
		f.expect("x", result{Err: doorlist.ErrInvalidKey, Tier: doorlist.TierRules})
		f.expect("99", notFound(doorlist.TierFilter))
		f.expectLoads(0)
		f.expect("1", value("row 1", doorlist.TierDatabase))
		f.expect("1", value("row 1", doorlist.TierLocal))
		f.table.Delete("2")
		f.sync()
		f.expect("2", notFound(doorlist.TierDatabase))
		f.expect("2", notFound(doorlist.TierMarker))
		f.expectLoads(2)

		want := [doorlist.Tiers]uint64{
			doorlist.TierRules: 1, doorlist.TierLocal: 1, doorlist.TierFilter: 1, doorlist.TierMarker: 1, doorlist.TierDatabase: 2,
		}
		if s := f.Stats(); s.Answers != want || s.Loads.Count != 2 || s.Values != 1 || s.Markers != 1 || s.Filter.FalsePositives != 1 {
			t.Errorf("stats: %+v", s)
		}
		pass(31 * time.Second)
		f.expect("2", notFound(doorlist.TierDatabase))
	})
}

func TestRowIsFoundRightAfterItsCommit(t *testing.T) {
	stage(t, func(t *testing.T, f *fixture) {
		f.expect("11", notFound(doorlist.TierFilter))
		f.table.Put("11", "new")
		f.expect("11", value("new", doorlist.TierDatabase))

		f.table.Delete("2")
		f.expect("2", notFound(doorlist.TierDatabase))
		f.sync()
		f.expect("2", notFound(doorlist.TierDatabase))
		f.expect("2", notFound(doorlist.TierMarker))
		f.table.Put("2", "back")
		f.expect("2", value("back", doorlist.TierDatabase))

		f.table.Put("12", "in a batch")
		rows, err := f.GetMany(t.Context(), []string{"12", "13"})
		if err != nil || len(rows) != 1 || rows["12"] != "in a batch" {
			t.Errorf("GetMany = %v, %v", rows, err)
		}

		f.table.Put("14", "")
		maybe := make([]bool, 3)
		err = f.MayExistMany(t.Context(), []string{"14", "15", "x"}, maybe)
		if !slices.Equal(maybe, []bool{true, false, false}) || !errors.Is(err, doorlist.ErrInvalidKey) {
			t.Errorf("MayExistMany = %v, %v", maybe, err)
		}
	})
}

func TestLookupNeverJoinsABarrierInFlight(t *testing.T) {
	stage(t, func(_ *testing.T, f *fixture) {
		open := f.table.Barriers.Shut()
		first := f.begin("50")
		f.table.Put("11", "new")
		second := f.begin("11")
		open()
		f.check(<-first, notFound(doorlist.TierFilter))
		f.check(<-second, value("new", doorlist.TierDatabase))
	})
}

func TestAbsentFromAnEarlierLoadPassesTheBarrier(t *testing.T) {
	stage(t, func(_ *testing.T, f *fixture) {
		f.table.Delete("1")
		f.table.Delete("2")
		f.sync()
		open := f.table.Loads.Shut()
		early, _ := f.begin("1"), f.begin("2")
		f.table.Put("1", "back")
		late, unaffected := f.begin("1"), f.begin("2")
		open()
		f.check(<-early, notFound(doorlist.TierDatabase))
		f.check(<-late, value("back", doorlist.TierDatabase))
		f.check(<-unaffected, notFound(doorlist.TierDatabase))
		f.expectLoads(3)
	})
}

func TestAnswersAreRightWhileBuilding(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		table := faketable.Integers(10)
		finishScan := table.Scans.Shut()
		f := start(t, table)
		synctest.Wait()
		f.expectState(doorlist.Building)
		f.expect("1", value("row 1", doorlist.TierDatabase))
		f.expect("1", value("row 1", doorlist.TierLocal))
		f.expect("99", notFound(doorlist.TierDatabase))
		f.expect("99", notFound(doorlist.TierDatabase))
		if maybe, err := f.MayExist(t.Context(), "99"); !maybe || err != nil {
			t.Errorf("MayExist = %v, %v while building", maybe, err)
		}
		brief, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if err := f.Ready(brief); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("Ready = %v while building", err)
		}

		open := table.Loads.Shut()
		early := f.begin("11")
		table.Put("11", "missed by the load and the scan")
		late := f.begin("11")
		open()
		f.check(<-early, notFound(doorlist.TierDatabase))
		f.check(<-late, value("missed by the load and the scan", doorlist.TierDatabase))

		table.Put("12", "missed by the scan")
		f.sync()
		finishScan()
		f.must(f.Ready(t.Context()))
		f.expect("12", value("missed by the scan", doorlist.TierDatabase))
		f.expect("98", notFound(doorlist.TierFilter))
	})
}

func TestScanWaitsForCommitsLoggedBeforeTheStart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		table := faketable.Integers(10)
		commit := table.BeginPut("11", "in neither the feed nor an early scan")
		f := start(t, table)
		pass(time.Second)
		commit()
		f.must(f.Ready(t.Context()))
		f.expect("11", value("in neither the feed nor an early scan", doorlist.TierDatabase))
	})
}

func TestSlowFeedSendsLookupsToTheDatabase(t *testing.T) {
	stage(t, func(t *testing.T, f *fixture) {
		open := f.table.Barriers.Shut()
		f.table.Put("11", "new")
		f.expect("11", value("new", doorlist.TierDatabase))
		f.expectState(doorlist.Open)

		began := time.Now()
		f.expect("12", notFound(doorlist.TierDatabase))
		if maybe, _ := f.MayExist(t.Context(), "13"); !maybe || time.Since(began) > 0 {
			t.Errorf("MayExist = %v; later lookups waited %v", maybe, time.Since(began))
		}

		open()
		pass(100 * time.Millisecond)
		f.expectState(doorlist.Live)
		f.expect("13", notFound(doorlist.TierFilter))
	})
}

func TestDeadDatabaseGivesAnErrorNeverNotFound(t *testing.T) {
	stage(t, func(_ *testing.T, f *fixture) {
		f.table.Barriers.Fail(errDown)
		f.table.Loads.Fail(errDown)
		f.expect("99", failure(errDown))
		f.expectState(doorlist.Open)
	})
}

func TestLoadCannotSpeakForAWholeBatch(t *testing.T) {
	stage(t, func(t *testing.T, f *fixture) {
		f.table.Loads.Fail(doorlist.ErrNotFound)
		if _, err := f.Get(t.Context(), "1"); err == nil || errors.Is(err, doorlist.ErrNotFound) {
			t.Errorf("Get = %v", err)
		}
	})
}

func TestLostFeedRejectsNothingUntilRebuilt(t *testing.T) {
	stage(t, func(_ *testing.T, f *fixture) {
		f.expect("1", value("row 1", doorlist.TierDatabase))
		f.table.PutUnlogged("1", "changed")
		f.table.PutUnlogged("11", "missed")
		f.feed.Tell(func(s doorlist.Sink) { s.Lost(errors.New("log purged")) })
		f.expectState(doorlist.Open)
		f.expect("11", value("missed", doorlist.TierDatabase))
		f.expect("1", value("changed", doorlist.TierDatabase))

		f.table.PutUnlogged("1", "changed again")
		f.sync()
		f.expect("1", value("changed again", doorlist.TierDatabase))

		pass(time.Second)
		f.expectState(doorlist.Live)
		f.expect("11", value("missed", doorlist.TierDatabase))
		f.expect("12", notFound(doorlist.TierFilter))
	})
}

func TestLossDuringTheBarrierIsNoticed(t *testing.T) {
	stage(t, func(_ *testing.T, f *fixture) {
		open := f.table.Barriers.Shut()
		f.table.PutUnlogged("11", "swapped in")
		waiting := f.begin("11")
		f.feed.Tell(func(s doorlist.Sink) { s.Lost(errors.New("table swapped")) })
		open()
		f.check(<-waiting, value("swapped in", doorlist.TierDatabase))
	})
}

func TestHeldKeysAreNeitherRejectedNorCached(t *testing.T) {
	stage(t, func(t *testing.T, f *fixture) {
		var release func()
		f.feed.Tell(func(s doorlist.Sink) { release = s.Hold(doorlist.ID{Int: 11}) })
		f.must(f.Rebuild(t.Context()))
		f.expect("11", notFound(doorlist.TierDatabase))
		f.table.PutUnlogged("11", "new")
		f.expect("11", value("new", doorlist.TierDatabase))
		f.expect("11", value("new", doorlist.TierDatabase))
		release()
		f.expect("11", value("new", doorlist.TierDatabase))
		f.expect("11", value("new", doorlist.TierLocal))

		f.feed.Tell(func(s doorlist.Sink) { release = s.Hold() })
		f.expect("12", notFound(doorlist.TierDatabase))
		f.table.PutUnlogged("12", "auto-increment")
		f.expect("12", value("auto-increment", doorlist.TierDatabase))
		release()
		f.expect("13", notFound(doorlist.TierFilter))
	})
}

func TestMaxLagHidesARowForAtMostThatLong(t *testing.T) {
	const maxLag = 100 * time.Millisecond
	stage(t, func(t *testing.T, f *fixture) {
		f.sync()
		barriers := f.table.Barriers.Calls()
		f.table.Put("11", "new")
		f.expect("11", notFound(doorlist.TierFilter))
		if f.table.Barriers.Calls() != barriers {
			t.Error("the rejection made a barrier")
		}
		pass(maxLag + time.Nanosecond)
		f.expect("11", value("new", doorlist.TierDatabase))
	}, func(c *config) { c.MaxLag = maxLag })
}
