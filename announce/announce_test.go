package announce_test

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/announce"
	"github.com/doorlist-go/doorlist/doorlisttest"
	at "github.com/doorlist-go/doorlist/internal/testing/announcetest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestConformance(t *testing.T) {
	t.Run("integers", func(t *testing.T) {
		t.Parallel()
		doorlisttest.Run(t, doorlisttest.Suite[int32]{
			Key: func(n int) int32 { return int32(n) - 100 },
			NewStore: func(t *testing.T) doorlisttest.Store[int32] {
				p := at.Start(t, &at.Rows[int32]{}, announce.Options{}, announce.Config[int32]{})
				return p.Conform(p)
			},
		})
	})
	t.Run("text of any case", func(t *testing.T) {
		t.Parallel()
		doorlisttest.Run(t, doorlisttest.Suite[string]{
			Key:     func(n int) string { return "Key-" + strconv.Itoa(n) },
			Respell: strings.ToUpper,
			NewStore: func(t *testing.T) doorlisttest.Store[string] {
				p := at.Start(t, &at.Rows[string]{Fold: strings.ToLower}, announce.Options{}, announce.Config[string]{Fold: strings.ToLower})
				return p.Conform(p)
			},
		})
	})
}

const old, fresh, absent = 1, 2, 3

// stage runs a test on a fake clock, with a live guard of a table that holds old.
func stage(t *testing.T, test func(*testing.T, at.Process[int], at.Guard[int])) {
	synctest.Test(t, func(t *testing.T) {
		p := at.Start(t, &at.Rows[int]{}, announce.Options{}, announce.Config[int]{})
		p.Rows.Put("old", old)
		test(t, p, p.Guard(t))
	})
}

func TestPendingKeyIsNeitherRejectedNorCached(t *testing.T) {
	stage(t, func(t *testing.T, p at.Process[int], g at.Guard[int]) {
		g.Expect(old, "old")
		p.Hang(t, old, fresh)
		g.Expect(old, "old")
		g.Expect(fresh, "")
		at.Must(t, g.Rebuild(t.Context()))

		p.Rows.Put("new", old, fresh)
		g.Expect(old, "new")
		g.Expect(fresh, "new")
		if !g.Rejects(absent) {
			t.Error("a pending key stopped the rejection of others")
		}

		time.Sleep(2 * announce.DefaultLease)
		g.Expect(fresh, "new")
		if r := g.Lookup(t.Context(), fresh); r.Tier != doorlist.TierLocal || g.Stats().Filter.Builds != 2 {
			t.Errorf("after the lease: answered by %v, after %d builds", r.Tier, g.Stats().Filter.Builds)
		}
	})
}

func TestUnknownKeyStopsRejections(t *testing.T) {
	stage(t, func(t *testing.T, p at.Process[int], g at.Guard[int]) {
		key, err := p.Insert(t.Context(), func(context.Context) (int, error) {
			g.Expect(fresh, "")
			p.Rows.Put("new", fresh)
			g.Expect(fresh, "new")
			return fresh, nil
		})
		if key != fresh || err != nil || g.Rejects(fresh) || !g.Rejects(absent) || p.Rows.Scans() != 1 {
			t.Errorf("Insert = %d, %v; then %+v", key, err, g.Stats())
		}
	})
}

func TestCrashedInsertIsFoundByAScanAfterItsLease(t *testing.T) {
	stage(t, func(t *testing.T, p at.Process[int], g at.Guard[int]) {
		p.Hang(t)
		time.Sleep(announce.DefaultLease - time.Second)
		at.Must(t, g.Rebuild(t.Context()))
		g.Expect(fresh, "")
		p.Rows.Put("new", fresh)
		g.AwaitRejecting(absent, fresh)
		g.Expect(fresh, "new")
	})
}

func TestWriteThatTimesOutMayStillCommit(t *testing.T) {
	stage(t, func(t *testing.T, p at.Process[int], g at.Guard[int]) {
		err := p.Write(t.Context(), fresh, func(ctx context.Context) error {
			<-ctx.Done()
			time.Sleep(time.Second)
			return ctx.Err()
		})
		if !errors.Is(err, context.DeadlineExceeded) {
			t.Fatal(err)
		}
		time.Sleep(announce.DefaultLease - time.Second)
		at.Must(t, g.Rebuild(t.Context()))
		g.Expect(fresh, "")
		p.Rows.Put("new", fresh)
		g.Expect(fresh, "new")
	})
}

func TestWriteThatOutrunsItsLeaseIsSeenWhenItReturns(t *testing.T) {
	stage(t, func(t *testing.T, p at.Process[int], g at.Guard[int]) {
		at.Must(t, p.Write(t.Context(), fresh, func(ctx context.Context) error {
			time.Sleep(2 * announce.DefaultLease)
			at.Must(t, g.Rebuild(t.Context()))
			return p.Rows.Set("new", fresh)(ctx)
		}))
		g.Expect(fresh, "new")
	})
}

func TestOnlyACertainFailureEndsAnInsertAtOnce(t *testing.T) {
	stage(t, func(t *testing.T, p at.Process[int], g at.Guard[int]) {
		duplicate := errors.New("duplicate")
		fail := func(ctx context.Context, with, want error) {
			if _, err := p.Insert(ctx, func(context.Context) (int, error) { return 0, with }); !errors.Is(err, want) {
				t.Fatalf("Insert = %v, want %v", err, want)
			}
		}
		cancelled, cancel := context.WithCancel(t.Context())
		cancel()
		fail(cancelled, duplicate, context.Canceled)
		fail(t.Context(), announce.NotCommitted(duplicate), duplicate)
		if !g.Rejects(absent) {
			t.Error("an insert that was not made is still pending")
		}
		if fail(t.Context(), duplicate, duplicate); g.Rejects(absent) {
			t.Error("an insert in doubt is not pending")
		}
	})
}

func TestRescanFindsAnImport(t *testing.T) {
	stage(t, func(t *testing.T, p at.Process[int], g at.Guard[int]) {
		g.Expect(old, "old")
		p.Rows.Put("new", old, fresh)
		at.Must(t, p.Rescan(t.Context()))
		g.Expect(old, "new")
		g.AwaitRejecting(absent, fresh)
	})
}

func TestClosedStoreRefusesWritesAndRejectsNothing(t *testing.T) {
	stage(t, func(t *testing.T, p at.Process[int], g at.Guard[int]) {
		at.Must(t, p.Store.Close())
		if err := p.Write(t.Context(), fresh, p.Rows.Set("new", fresh)); !errors.Is(err, announce.ErrClosed) || g.Rejects(absent) {
			t.Errorf("Write = %v; %+v", err, g.Stats())
		}
		g.Expect(fresh, "")
	})
}

func TestBadConfiguration(t *testing.T) {
	if _, err := announce.Open(announce.Options{Lease: 30}); err == nil {
		t.Error("a lease of 30 ns was accepted")
	}
	store, err := announce.Open(announce.Options{})
	at.Must(t, err)
	keys := new(at.Rows[int]).Keys
	for want, config := range map[string]announce.Config[int]{
		"Name": {Keys: keys}, "Keys": {Name: "t"}, "Fold": {Name: "t", Keys: keys, Fold: strings.ToLower},
	} {
		if _, err := announce.NewTable(store, config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("NewTable = %v, want a word on %s", err, want)
		}
	}
}
