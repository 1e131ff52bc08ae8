package doorlist_test

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/testing/faketable"
	"github.com/doorlist-go/doorlist/setup"
)

func TestTheSweepFindsAnUnloggedInsertThatNobodyAsksFor(t *testing.T) {
	for _, pausable := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			table := faketable.New(doorlist.Table{Kind: doorlist.Signed, PausableScan: pausable})
			f := live(t, table)
			pass(20*time.Second - time.Millisecond)
			table.Put("1", "on its way through the feed")
			pass(5 * time.Second)
			if s := f.Stats(); s.AuditMismatches > 0 || s.SweepAge > 5*time.Second || s.SweepAge < 4*time.Second {
				t.Errorf("%d mismatches; swept %v ago", s.AuditMismatches, s.SweepAge)
			}
			table.PutUnlogged("2", "restored")
			pass(17 * time.Second)
			f.expectState(doorlist.Live)
			f.expect("2", value("restored", doorlist.TierDatabase))
		})
	}
}

// A slowScan is a feed whose scans take a quarter of a second.
type slowScan struct {
	*faketable.Feed
	doorlist.Subscription
}

func (s slowScan) Follow(ctx context.Context, sink doorlist.Sink) (_ doorlist.Subscription, err error) {
	s.Subscription, err = s.Feed.Follow(ctx, sink)
	return s, err
}

func (s slowScan) Scan(ctx context.Context, emit func([]doorlist.ID) error) error {
	time.Sleep(time.Second / 4)
	return s.Subscription.Scan(ctx, emit)
}

func TestSweepsOfAllTablesTakeAHundredthOfOneConnection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		table := faketable.Integers(10)
		source := slowScan{Feed: table.NewFeed()}
		for range 3 {
			live(t, table, func(c *config) { c.Source = source })
		}
		pass(1000 * time.Second)
		if sweeps := table.Scans.Calls() - 3; sweeps < 36 || sweeps > 40 {
			t.Errorf("%d sweeps of 250 ms each in 1,000 s", sweeps)
		}
	})
}

func TestTheAuditFindsAKeyThatIsAskedForAgainDuringAFlood(t *testing.T) {
	stage(t, func(t *testing.T, f *fixture) {
		defer f.table.Scans.Shut()() // so that no sweep finds it
		f.table.PutUnlogged("11", "restored")
		for tick := 0; f.Stats().AuditMismatches == 0; tick++ {
			if tick == 400 {
				t.Fatal("not found in 40 s")
			}
			batch := append(keys(1000+50*tick, 50), "99", "99") // 500 new keys a second, and a hot one
			if tick%10 == 9 {
				batch = append(batch, "11")
			}
			f.LookupMany(t.Context(), batch, make([]result, len(batch)))
			pass(100 * time.Millisecond)
		}
		f.expect("11", value("restored", doorlist.TierDatabase))
	})
}

func TestALossWithNoReasonStillOpensTheGuard(t *testing.T) {
	stage(t, func(_ *testing.T, f *fixture) {
		f.table.PutUnlogged("11", "missed")
		f.feed.Tell(func(s doorlist.Sink) { s.Lost(nil) })
		f.expectState(doorlist.Open)
		f.expect("11", value("missed", doorlist.TierDatabase))
		pass(time.Second)
		f.expectState(doorlist.Live)
	})
}

func TestATableThatCannotBeFollowedIsServedOpenUntilItCan(t *testing.T) {
	problem := setup.Finding{Check: "triggers", Severity: setup.Problem, Detail: "missing", Fix: "doorlist setup"}
	for _, reason := range []error{errors.New("waiting for transaction 7"), setup.Refusal([]setup.Finding{problem})} {
		_, refused := errors.AsType[*setup.RefusalError](reason)
		synctest.Test(t, func(t *testing.T) {
			var alerts alertLog
			table := faketable.Integers(10)
			table.Follows.Fail(reason)
			f := start(t, table, alerts.option)
			f.expect("1", value("row 1", doorlist.TierDatabase))
			f.expect("11", notFound(doorlist.TierDatabase))
			table.Put("11", "new")
			table.Put("1", "updated")
			f.expect("11", value("new", doorlist.TierDatabase))
			f.sync()
			f.expect("1", value("updated", doorlist.TierDatabase))
			if s := f.Stats(); s.State != doorlist.Open || s.Reason != reason.Error() || s.Refused != refused {
				t.Errorf("stats: %+v", s)
			}
			if refused && !errors.Is(f.Ready(t.Context()), reason) {
				t.Error("Ready does not give the refusal")
			}
			pass(11 * time.Second)
			table.Follows.Fail(nil)
			pass(3 * time.Second)
			f.expect("12", notFound(doorlist.TierFilter))
			alerts.expect(t, "open", "open resolved")
		})
	}

	table := faketable.Integers(10)
	problem.ServerWide = true
	table.Follows.Fail(setup.Refusal([]setup.Finding{problem}))
	if _, err := doorlist.New(t.Context(), config{Source: table.NewFeed(), Load: table.Load}); err == nil || !strings.Contains(err.Error(), problem.Fix) {
		t.Errorf("on a server that cannot be followed, New = %v", err)
	}
}

func TestATableThatHasBecomeACopyGivesErrorsNotItsLaggingAnswers(t *testing.T) {
	stage(t, func(_ *testing.T, f *fixture) {
		refusal := setup.Refusal([]setup.Finding{{Severity: setup.Problem, Detail: "it is a subscriber's"}})
		f.table.Follows.Fail(refusal)
		f.table.Describes.Fail(refusal)
		f.feed.Tell(func(s doorlist.Sink) { s.Lost(errDown) })
		pass(time.Second)
		f.expect("11", failure(refusal))
		f.table.Describes.Fail(nil)
		pass(2 * time.Second)
		f.expect("11", notFound(doorlist.TierDatabase))
	})
}

func fresh(c *config) { c.Fresh = true }

func TestFreshValuesAreCurrentOrAnError(t *testing.T) {
	stage(t, func(t *testing.T, f *fixture) {
		f.expect("1", value("row 1", doorlist.TierDatabase))
		for n := range 3 {
			f.table.Put("1", strconv.Itoa(n))
			f.expect("1", value(strconv.Itoa(n), doorlist.TierDatabase))
			f.expect("1", value(strconv.Itoa(n), doorlist.TierLocal))
		}
		f.table.Put("1", "in a batch")
		if rows, err := f.GetMany(t.Context(), []string{"1"}); rows["1"] != "in a batch" {
			t.Errorf("GetMany = %v, %v", rows, err)
		}

		open := f.table.Loads.Shut()
		early := f.begin("2")
		f.table.Put("2", "updated during the load")
		late := f.begin("2")
		open()
		f.check(<-early, value("row 2", doorlist.TierDatabase))
		f.check(<-late, value("updated during the load", doorlist.TierDatabase))

		f.table.Barriers.Fail(errDown)
		f.table.Put("1", "unconfirmed")
		f.expect("1", value("unconfirmed", doorlist.TierDatabase))
		f.table.Loads.Fail(errDown)
		f.table.Delete("1")
		f.expect("1", failure(errDown))
	}, fresh)
}

func TestFreshTrustsNoValueOfALostFeed(t *testing.T) {
	stage(t, func(_ *testing.T, f *fixture) {
		f.table.Follows.Fail(errDown)
		f.feed.Tell(func(s doorlist.Sink) { s.Lost(errDown) })
		f.expect("1", value("row 1", doorlist.TierDatabase))
		f.table.PutUnlogged("1", "missed")
		f.expect("1", value("missed", doorlist.TierDatabase))
	}, fresh)
}
