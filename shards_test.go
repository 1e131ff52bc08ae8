package doorlist_test

import (
	"encoding/json"
	"errors"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/testing/faketable"
)

var (
	twoServers = shardLayout{servers: 2, tablesEach: 1}
	twoLists   = shardLayout{servers: 2, tablesEach: 1, many: true}
)

func TestShardsShareOneBarrierAndLoadFromOne(t *testing.T) {
	shardLayout{servers: 1, tablesEach: 16}.stage(t, func(t *testing.T, f *shardFixture) {
		barriers := f.tables[0].Barriers.Calls()
		f.expect("7", notFound(doorlist.TierFilter))
		if n := f.tables[0].Barriers.Calls() - barriers; n != 1 {
			t.Errorf("%d barriers", n)
		}
		f.tables[11].Put("7", "1") // the feed has yet to deliver it
		f.expect("7", value("1", doorlist.TierDatabase))
		f.expect("7", value("1", doorlist.TierLocal))
		rows, err := f.GetMany(t.Context(), []string{"6", "7", "8"})
		if len(rows) != 1 || err != nil || f.loads() != 1 || f.answers() != 6 {
			t.Errorf("got %q, %v, with %d loads and %d answers counted", rows, err, f.loads(), f.answers())
		}

		f.tables[3].Put("9", "1")
		maybe := make([]bool, 4)
		err = f.MayExistMany(t.Context(), []string{"7", "8", "9", "x"}, maybe)
		if !slices.Equal(maybe, []bool{true, false, true, false}) || !errors.Is(err, doorlist.ErrInvalidKey) {
			t.Errorf("MayExistMany: %v, %v", maybe, err)
		}
	})
}

func TestShardsPassTheirBarriersTogether(t *testing.T) {
	twoServers.stage(t, func(t *testing.T, f *shardFixture) {
		open, barriers := f.tables[0].Barriers.Shut(), f.tables[1].Barriers.Calls()
		done := f.begin("7")
		if pass(10 * time.Millisecond); f.tables[1].Barriers.Calls() == barriers {
			t.Error("the second barrier waits for the first")
		}
		open()
		f.check(<-done, notFound(doorlist.TierFilter))
	})
}

func TestShardThatIsDownIsNeverNotFound(t *testing.T) {
	twoServers.stage(t, func(t *testing.T, f *shardFixture) {
		f.tables[1].Put("7", "1")
		f.tables[1].Put("8", "2")
		f.leaveInFilter(0, "8")
		f.leaveInFilter(0, "6")
		f.tables[0].Barriers.Fail(errDown)
		f.expect("9", notFound(doorlist.TierDatabase))
		f.tables[0].Loads.Fail(errDown)
		f.expect("9", failure(errDown))
		f.expect("7", value("1", doorlist.TierDatabase))
		f.tables[1].Put("6", "3") // the feed has yet to deliver it
		f.expect("6", value("3", doorlist.TierDatabase))
		if maybe, err := f.MayExist(t.Context(), "9"); !maybe || err != nil {
			t.Errorf("MayExist: %v, %v", maybe, err)
		}

		defer f.tables[0].Loads.Shut()()
		began := time.Now()
		f.expect("8", value("2", doorlist.TierDatabase))
		if waited := time.Since(began); waited > 100*time.Millisecond {
			t.Errorf("it waited %v for the shard that hangs", waited)
		}
	})
}

func TestShardsFindARowThatMovesBetweenTwoLoads(t *testing.T) {
	twoServers.stage(t, func(_ *testing.T, f *shardFixture) {
		f.tables[0].Put("7", "1")
		f.leaveInFilter(1, "7")
		f.beforeLoad[0] = sync.OnceFunc(func() {
			time.Sleep(100 * time.Millisecond) // the other shard has been read by then
			f.move("1")
		})
		f.expect("7", value("1", doorlist.TierDatabase))
	})
}

func TestShardsFindARowThatMovesBehindAFilterOrAMarker(t *testing.T) {
	for _, marked := range []bool{false, true} {
		twoServers.stage(t, func(_ *testing.T, f *shardFixture) {
			if marked {
				f.leaveInFilter(1, "7")
				f.expect("7", notFound(doorlist.TierDatabase))
				f.expect("7", notFound(doorlist.TierMarker))
			}
			f.tables[0].Put("7", "1")
			f.beforeLoad[0] = sync.OnceFunc(func() { f.move("1") })
			f.expect("7", value("1", doorlist.TierDatabase))
		})
	}
}

func TestShardsFindARowThatMovesWhileNoFeedWorks(t *testing.T) {
	twoServers.stage(t, func(_ *testing.T, f *shardFixture) {
		f.tables[0].Barriers.Fail(errDown)
		f.tables[1].Barriers.Fail(errDown)
		f.tables[0].Put("7", "1")
		f.beforeLoad[0] = sync.OnceFunc(func() {
			time.Sleep(100 * time.Millisecond)
			f.move("1")
		})
		f.expect("7", value("1", doorlist.TierDatabase))
		f.expect("8", notFound(doorlist.TierDatabase))
	})
}

func TestShardsFindARowThatARebuildForgets(t *testing.T) {
	for _, filterAlone := range []bool{false, true} {
		shardLayout{servers: 3, tablesEach: 1}.stage(t, func(t *testing.T, f *shardFixture) {
			f.tables[0].Put("7", "1")
			open := f.tables[2].Barriers.Shut()
			found := make(chan bool)
			go func() {
				if filterAlone {
					maybe, _ := f.MayExist(t.Context(), "7")
					found <- maybe
				} else {
					found <- f.Lookup(t.Context(), "7").Err == nil
				}
			}()
			pass(10 * time.Millisecond)
			f.move("1")
			f.must(f.Guards()[0].Rebuild(t.Context()))
			if open(); !<-found {
				t.Errorf("the row was hidden (filter alone: %v)", filterAlone)
			}
		})
	}
}

func TestShardsThatDisagreeOnAKeyHideNoRow(t *testing.T) {
	layout := twoServers
	layout.configure = func(shard int, c *doorlist.Config[string, json.RawMessage]) {
		c.Rules.Max = new(int64(10 + 90*shard))
	}
	layout.stage(t, func(t *testing.T, f *shardFixture) {
		f.tables[1].Put("50", "1")
		f.expect("50", value("1", doorlist.TierDatabase))
		f.expect("51", notFound(doorlist.TierFilter))
		f.expect("101", result{Err: doorlist.ErrInvalidKey, Tier: doorlist.TierRules})
		if maybe, err := f.MayExist(t.Context(), "50"); !maybe || err != nil || f.Validate("101") == nil {
			t.Errorf("MayExist: %v, %v", maybe, err)
		}
	})
}

func TestShardsCompareKeysEachInItsOwnWay(t *testing.T) {
	layout := shardLayout{servers: 1, tablesEach: 4, newTable: func(shard int) *faketable.Table {
		if shard == 2 {
			return faketable.Words()
		}
		return faketable.New(doorlist.Table{Kind: doorlist.Text})
	}}
	layout.stage(t, func(_ *testing.T, f *shardFixture) {
		f.tables[1].Put("Ann", "1")
		f.tables[2].Put("bob", "2")
		f.tables[3].Put("Cy", "3")
		f.must(f.Sync(f.t.Context()))
		f.expect("Ann", value("1", doorlist.TierDatabase))
		f.expect("BOB", value("2", doorlist.TierDatabase))
		f.expect("Cy", value("3", doorlist.TierDatabase))
		f.expect("ann", notFound(doorlist.TierFilter))
	})
}

func TestFreshShardsServeNoOldRow(t *testing.T) {
	layout := twoServers
	layout.configure = func(_ int, c *doorlist.Config[string, json.RawMessage]) { c.Fresh = true }
	layout.stage(t, func(_ *testing.T, f *shardFixture) {
		f.tables[0].Put("7", "1")
		f.expect("7", value("1", doorlist.TierDatabase))
		f.expect("7", value("1", doorlist.TierLocal))
		f.move("2")
		f.expect("7", value("2", doorlist.TierDatabase))
	})
}

func TestShardsJoinTheirLists(t *testing.T) {
	twoLists.stage(t, func(t *testing.T, f *shardFixture) {
		f.tables[1].Put("7", "[3]")
		f.expect("7", value("[3]", doorlist.TierDatabase))
		f.tables[0].Put("7", `[1,{"a":[2]}]`)
		f.expect("7", value(`[1,{"a":[2]},3]`, doorlist.TierDatabase))
		f.expect("8", notFound(doorlist.TierFilter))

		f.tables[0].Put("7", "[1]")
		f.tables[0].Loads.Fail(errDown)
		f.expect("7", failure(errDown))
		exists := make([]doorlist.Result[struct{}], 1)
		if f.ExistsMany(t.Context(), []string{"7"}, exists); exists[0].Err != nil {
			t.Errorf("one shard's rows do not prove that there are any: %v", exists[0].Err)
		}
	})
}

func TestShardsListARowThatMoves(t *testing.T) {
	twoLists.stage(t, func(t *testing.T, f *shardFixture) {
		f.tables[1].Put("7", "[3]")
		f.expect("7", value("[3]", doorlist.TierDatabase))
		f.tables[0].Put("7", "[1,2]")
		f.beforeLoad[0] = sync.OnceFunc(func() {
			f.tables[1].Put("7", "[2,3]")
			f.tables[0].Put("7", "[1]")
		})
		if list, err := f.Get(t.Context(), "7"); string(list) != "[1,2,3]" {
			t.Errorf("got %s, %v", list, err)
		}
	})
}

func TestShardsServeNoCachedListWithoutItsBarrier(t *testing.T) {
	twoLists.stage(t, func(_ *testing.T, f *shardFixture) {
		f.tables[0].Put("7", "[1]")
		f.tables[1].Put("7", "[2,3]")
		f.expect("7", value("[1,2,3]", doorlist.TierLocal))
		f.tables[0].Barriers.Fail(errDown)
		f.tables[0].Put("7", "[1,2]")
		f.tables[1].Put("7", "[3]")
		f.must(f.Guards()[1].Sync(f.t.Context()))
		f.expect("7", value("[1,2,3]", doorlist.TierDatabase))

		f.tables[0].Loads.Fail(errDown)
		f.expect("7", failure(errDown))
	})
}

func TestShardsKeepNoKeyOfACallThatPanicked(t *testing.T) {
	twoServers.stage(t, func(t *testing.T, f *shardFixture) {
		f.tables[0].Put("7", "1")
		f.expect("7", value("1", doorlist.TierDatabase))
		func() {
			defer func() { _ = recover() }()
			f.LookupMany(t.Context(), []string{"7", "7"}, nil)
		}()
		results := make([]doorlist.Result[json.RawMessage], 1)
		f.LookupMany(t.Context(), []string{"8"}, results)
		f.check(results[0], notFound(doorlist.TierFilter))
	})
}
