package doorlist_test

import (
	"context"
	"math/rand/v2"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/testing/faketable"
)

// A timedFeed is a feed whose barrier takes 100 µs.
type timedFeed struct {
	*faketable.Feed
	db *doorlist.Database
}

func (f *timedFeed) Database() *doorlist.Database { return f.db }

func (f *timedFeed) CatchUp(ctx context.Context) error {
	time.Sleep(100 * time.Microsecond)
	return f.Feed.CatchUp(ctx)
}

func stageTimed(t *testing.T, limits doorlist.Limits, test func(f *fixture)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		table := faketable.Integers(10)
		feed := &timedFeed{Feed: table.NewFeed()}
		feed.db = doorlist.NewDatabaseWithLimits(feed, limits)
		test(live(t, table, func(c *config) { c.Source = feed }))
	})
}

// during returns the barriers and the rejections of some traffic.
func (f *fixture) during(traffic func(*sync.WaitGroup)) (barriers, rejections int) {
	barriers, rejections = f.table.Barriers.Calls(), int(f.Stats().Answers[doorlist.TierFilter])
	var callers sync.WaitGroup
	traffic(&callers)
	callers.Wait()
	return f.table.Barriers.Calls() - barriers, int(f.Stats().Answers[doorlist.TierFilter]) - rejections
}

func (f *fixture) loop(n int, d time.Duration) func(*sync.WaitGroup) {
	return func(callers *sync.WaitGroup) {
		end := time.Now().Add(d)
		for i, key := range keys(100, n) {
			callers.Go(func() {
				for time.Now().Before(end) {
					f.Lookup(f.t.Context(), key)
					time.Sleep(time.Duration(i) * time.Microsecond)
				}
			})
		}
	}
}

func (f *fixture) flood(perSecond int, d time.Duration) func(*sync.WaitGroup) {
	return func(callers *sync.WaitGroup) {
		random := rand.New(rand.NewPCG(1, 2))
		for end, key := time.Now().Add(d), 100; time.Now().Before(end); key++ {
			callers.Go(func() { f.Lookup(f.t.Context(), strconv.Itoa(key)) })
			time.Sleep(time.Duration(random.ExpFloat64() * float64(time.Second) / float64(perSecond)))
		}
	}
}

func TestALoopIsNotPacedButAFloodIs(t *testing.T) {
	stageTimed(t, doorlist.Limits{}, func(f *fixture) {
		for _, callers := range []int{1, 16} {
			barriers, rejections := f.during(f.loop(callers, 200*time.Millisecond))
			if barriers < 1300 || rejections < barriers*callers*9/10 {
				t.Errorf("%d callers in a loop: %d barriers in 200 ms, for %d rejections", callers, barriers, rejections)
			}
		}
		// Straight after a loop, a flood passes for one until the next whole pause.
		if barriers, _ := f.during(f.flood(20_000, 50*time.Millisecond)); barriers > 100 {
			t.Errorf("%d barriers in the first 50 ms of a flood", barriers)
		}
		for _, perSecond := range []int{600, 1000, 4000, 20_000} {
			if barriers, _ := f.during(f.flood(perSecond, time.Second)); barriers > 502 {
				t.Errorf("%d arrivals a second: %d barriers", perSecond, barriers)
			}
		}
	})
}

func TestAFewStragglersDoNotMakeACrowdAFlood(t *testing.T) {
	stageTimed(t, doorlist.Limits{}, func(f *fixture) {
		const d = 100 * time.Millisecond // which has room for 60 paced barriers
		barriers, _ := f.during(func(callers *sync.WaitGroup) {
			f.loop(256, d)(callers)
			f.flood(1000, d)(callers)
		})
		if barriers < 150 {
			t.Errorf("%d barriers for a loop", barriers)
		}
		f.during(f.flood(20_000, d)) // outlasts the loop's last whole pause
		if barriers, _ := f.during(f.flood(200_000, d)); barriers > 60 {
			t.Errorf("%d barriers for a flood as large as a crowd", barriers)
		}
	})
}

func TestBarrierRateHoldsALoopToo(t *testing.T) {
	stageTimed(t, doorlist.Limits{BarrierRate: 300}, func(f *fixture) {
		if barriers, _ := f.during(f.loop(1, time.Second)); barriers > 301 || barriers < 250 {
			t.Errorf("%d barriers in a second", barriers)
		}
	})
}

func TestALoneLookupWaitsForNoTimerAndABatchSharesOneBarrier(t *testing.T) {
	stage(t, func(t *testing.T, f *fixture) {
		began := time.Now()
		f.expect("99", notFound(doorlist.TierFilter))
		barriers := f.table.Barriers.Calls()
		_, err := f.GetMany(t.Context(), keys(1000, 5000))
		if made := f.table.Barriers.Calls() - barriers; made != 1 || err != nil || time.Since(began) > 0 {
			t.Errorf("%d barriers for one batch, after %v; error %v", made, time.Since(began), err)
		}
	})
}
