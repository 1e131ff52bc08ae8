package doorlist_test

import (
	"context"
	"errors"
	"log/slog"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/testing/faketable"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type (
	config = doorlist.Config[string, string]
	result = doorlist.Result[string]
)

var errDown = errors.New("connection refused")

// A fixture is a guard on a fake table.
type fixture struct {
	*doorlist.Guard[string, string]
	t     *testing.T
	table *faketable.Table
	feed  *faketable.Feed
}

// start returns a guard that may still be building.
func start(t *testing.T, table *faketable.Table, options ...func(*config)) *fixture {
	t.Helper()
	feed := table.NewFeed()
	c := config{Source: feed, Load: table.Load, Logger: slog.New(slog.DiscardHandler)}
	for _, option := range options {
		option(&c)
	}
	g, err := doorlist.New(t.Context(), c)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { g.Close() })
	return &fixture{g, t, table, feed}
}

func live(t *testing.T, table *faketable.Table, options ...func(*config)) *fixture {
	t.Helper()
	f := start(t, table, options...)
	f.must(f.Ready(t.Context()))
	return f
}

// stage runs test on a live guard of the keys 1 to 10, on a fake clock.
func stage(t *testing.T, test func(t *testing.T, f *fixture), options ...func(*config)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { test(t, live(t, faketable.Integers(10), options...)) })
}

func (f *fixture) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) sync() { f.t.Helper(); f.must(f.Sync(f.t.Context())) }

func value(v string, tier doorlist.Tier) result { return result{Value: v, Tier: tier} }
func stale(v string) result                     { return result{Value: v, Tier: doorlist.TierLocal, Stale: true} }
func notFound(tier doorlist.Tier) result        { return result{Err: doorlist.ErrNotFound, Tier: tier} }
func failure(err error) result                  { return result{Err: err} }

func (f *fixture) expect(key string, want result) {
	f.t.Helper()
	f.check(f.Lookup(f.t.Context(), key), want)
}

func (f *fixture) check(got, want result) {
	f.t.Helper()
	if got.Value != want.Value || !errors.Is(got.Err, want.Err) || got.Tier != want.Tier || got.Stale != want.Stale {
		f.t.Fatalf("got %+v, want %+v", got, want)
	}
}

// begin starts a lookup, and returns once it has ended or is waiting.
func (f *fixture) begin(key string) <-chan result { return f.beginWith(f.t.Context(), key) }

func (f *fixture) beginWith(ctx context.Context, key string) <-chan result {
	done := make(chan result, 1)
	go func() { done <- f.Lookup(ctx, key) }()
	synctest.Wait()
	return done
}

// crowd starts lookups of absent keys until about n are in flight, or none can be.
func (f *fixture) crowd(n int) {
	for next := 1000; f.Stats().Loading < n && f.Stats().Shed == 0; next += 64 {
		go f.LookupMany(f.t.Context(), keys(next, 64), make([]result, 64))
		synctest.Wait()
	}
}

func (f *fixture) expectLoads(want int) {
	f.t.Helper()
	if got := f.table.Loads.Calls(); got != want {
		f.t.Fatalf("%d calls of Load, want %d", got, want)
	}
}

func (f *fixture) expectState(want doorlist.State) {
	f.t.Helper()
	if s := f.Stats(); s.State != want || s.Reason == "" {
		f.t.Fatalf("the guard is %v (%q), want %v", s.State, s.Reason, want)
	}
}

// pass lets d go by on the fake clock.
func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// keys returns n keys, from first on.
func keys(first, n int) []string {
	list := make([]string, n)
	for i := range list {
		list[i] = strconv.Itoa(first + i)
	}
	return list
}
