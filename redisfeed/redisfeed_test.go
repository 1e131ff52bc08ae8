package redisfeed_test

import (
	"context"
	"errors"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/announce"
	"github.com/doorlist-go/doorlist/doorlisttest"
	at "github.com/doorlist-go/doorlist/internal/testing/announcetest"
	"github.com/doorlist-go/doorlist/internal/testing/testredis"
	"github.com/doorlist-go/doorlist/redisfeed"
)

const (
	stateKey  = "doorlist:feed:v1:{shop}:state"
	streamKey = "doorlist:feed:v1:{shop}:stream"

	old, fresh, absent = 1, 2, 3
)

// join starts a process with the default lease, so that no write expires while
// a test runs. at.EndLeases stands in for the passing of that time.
func join(t *testing.T, url string, rows *at.Rows[int]) at.Process[int] {
	t.Helper()
	return at.Start(t, rows, announce.Options{Feed: at.Feed(t, url, "shop")}, announce.Config[int]{})
}

// fleet returns a writer, and a live guard in another process.
func fleet(t *testing.T, url string) (at.Process[int], at.Guard[int]) {
	t.Helper()
	rows := &at.Rows[int]{}
	rows.Put("old", old)
	at.EndLeases(t, at.Feed(t, url, "shop"))
	return join(t, url, rows), join(t, url, rows).Guard(t)
}

func conform[K doorlist.Key](t *testing.T, url string, key func(int) K) {
	doorlisttest.Run(t, doorlisttest.Suite[K]{Key: key, NewStore: func(t *testing.T) doorlisttest.Store[K] {
		rows, options := &at.Rows[K]{}, announce.Options{Feed: at.Feed(t, url, t.Name())}
		at.EndLeases(t, options.Feed)
		return at.Start(t, rows, options, announce.Config[K]{}).Conform(at.Start(t, rows, options, announce.Config[K]{}))
	}})
}

func TestConformance(t *testing.T) {
	t.Parallel()
	t.Run("Valkey with TLS and an ACL user", func(t *testing.T) {
		t.Parallel()
		conform(t, at.RestrictedValkey(t), func(n int) string { return "\xff\x00" + strconv.Itoa(n) })
	})
	t.Run("Cluster over RESP2", func(t *testing.T) {
		t.Parallel()
		conform(t, at.Cluster(t).URL()+"&protocol=2", func(n int) uint64 { return 1<<63 + uint64(n) - 100 })
	})
}

func TestCrashedWriterHidesNothingFromThoseWhoJoin(t *testing.T) {
	t.Parallel()
	server := at.Redis(t)
	writer, first := fleet(t, server.URL())
	writer.Hang(t, old, fresh)
	at.Must(t, server.Admin.XTrimMaxLen(t.Context(), streamKey, 0).Err())
	guards := []at.Guard[int]{first, join(t, server.URL(), writer.Rows).Guard(t)}
	for _, g := range guards {
		g.AwaitRejecting(absent)
		g.Expect(old, "old")
		g.Expect(fresh, "")
	}
	writer.Rows.Put("new", old, fresh)
	for _, g := range guards {
		g.Expect(old, "new")
		g.Expect(fresh, "new")
	}
}

func TestCrashedInsertExpires(t *testing.T) {
	t.Parallel()
	server := at.Redis(t)
	writer, g := fleet(t, server.URL())
	writer.Hang(t)
	writer.Rows.Put("new", fresh)
	g.Expect(fresh, "new")

	// A process with a short lease gives up on the insert, for the whole fleet.
	options := announce.Options{Feed: at.Feed(t, server.URL(), "shop"), Lease: 100 * time.Millisecond}
	at.Start(t, writer.Rows, options, announce.Config[int]{}).Guard(t).AwaitRejecting(absent, fresh)
	g.AwaitRejecting(absent, fresh)
}

func TestNewFeedIsWaitedOut(t *testing.T) {
	t.Parallel()
	const lease = 500 * time.Millisecond
	options := announce.Options{Feed: at.Feed(t, at.Redis(t).URL(), "shop"), Lease: lease}
	began := time.Now()
	at.Start(t, &at.Rows[int]{}, options, announce.Config[int]{}).Guard(t).AwaitRejecting(absent)
	if waited := time.Since(began); waited < lease {
		t.Errorf("the guard rejected after %v", waited)
	}
}

func TestTrimmedStreamCostsOnlyARebuild(t *testing.T) {
	t.Parallel()
	server := at.Redis(t)
	writer, _ := fleet(t, server.URL())
	proxy := at.Proxy(t, server.Addr())
	g := join(t, server.URLAt(proxy.Addr()), writer.Rows).Guard(t)
	g.Expect(old, "old")

	proxy.BlackHole()
	at.Must(t, writer.WriteMany(t.Context(), []int{old, fresh}, writer.Rows.Set("new", old, fresh)))
	at.Must(t, writer.Write(t.Context(), 9, writer.Rows.Set("new", 9)))
	at.Must(t, server.Admin.XTrimMaxLen(t.Context(), streamKey, 2).Err())
	g.Expect(fresh, "new")
	proxy.Heal()
	proxy.Cut()
	g.AwaitRejecting(absent, fresh)
	g.Expect(old, "new")
}

// forgetPendingWrite has Redis forget a write that is pending, and commits it
// only once the guard has noticed and had the time to scan.
func forgetPendingWrite(t *testing.T, url string, before, forget func()) {
	writer, g := fleet(t, url)
	before()
	writer.Hang(t, old, fresh)
	forget()
	at.Eventually(t, "the guard waits for forgotten writes", func() bool {
		return strings.Contains(g.Stats().Reason, "any write that it forgot")
	})
	g.Expect(old, "old")
	g.Expect(fresh, "")

	writer.Rows.Put("new", old, fresh)
	g.Expect(fresh, "new")
	at.Eventually(t, "the old value is gone", func() bool { return g.Lookup(t.Context(), old).Value == "new" })
	feed := at.Feed(t, url, "shop")
	if snapshot, err := feed.Snapshot(t.Context()); err != nil || len(snapshot.Pending) == 0 {
		t.Errorf("the old value was served until the wait had ended: Snapshot = %+v, %v", snapshot, err)
	}
	at.EndLeases(t, feed)
	g.AwaitRejecting(absent, fresh)
	g.Expect(old, "new")
	g.Expect(fresh, "new")
}

func TestRedisForgetsAPendingWrite(t *testing.T) {
	t.Parallel()
	for name, forget := range map[string]func(context.Context, *testredis.Redis) error{
		"flushed":       func(ctx context.Context, s *testredis.Redis) error { return s.Admin.FlushAll(ctx).Err() },
		"state evicted": func(ctx context.Context, s *testredis.Redis) error { return s.Admin.Del(ctx, stateKey).Err() },
		"old snapshot":  func(ctx context.Context, s *testredis.Redis) error { return s.Restart(ctx) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := at.Redis(t)
			forgetPendingWrite(t, server.URL(),
				func() { at.Must(t, server.Admin.Save(t.Context()).Err()) },
				func() { at.Must(t, forget(t.Context(), server)) })
		})
	}
	t.Run("failover to a lagging replica", func(t *testing.T) {
		t.Parallel()
		group := at.Sentinel(t)
		forgetPendingWrite(t, group.URL(), func() { at.StopReplication(t, group) }, func() { at.FailOver(t, group) })
	})
}

// A guard that is cut off when Redis goes back finds the same position again,
// with other announcements before it. Only the node's stamp can tell.
func TestRollbackIsNoticedWithNoGapInPositions(t *testing.T) {
	t.Parallel()
	ctx, server := t.Context(), at.Redis(t)
	feed := at.Feed(t, server.URL(), "shop")
	snapshot, err := feed.Snapshot(ctx)
	at.Must(t, err)
	at.Must(t, server.Admin.Save(ctx).Err())
	at.Must(t, feed.Announce(ctx, announce.Announcement{Op: announce.Begin, ID: "lost", Table: "t"}))
	at.Must(t, server.Restart(ctx))
	if _, _, err := feed.Read(ctx, snapshot.Position); !errors.Is(err, announce.ErrGap) {
		t.Errorf("Read = %v, want a gap", err)
	}
}

// The replica is promoted and takes writes, while the guard still reaches the old primary.
func TestDeposedPrimaryRejectsNothing(t *testing.T) {
	t.Parallel()
	ctx, primary := t.Context(), at.Redis(t)
	replica := at.Replica(t, primary)
	writer, g := fleet(t, primary.URL())
	g.AwaitRejecting(absent)
	if _, err := at.Feed(t, replica.URL(), "shop").Snapshot(ctx); err == nil || !strings.Contains(err.Error(), "not a primary") {
		t.Errorf("reading a replica: %v", err)
	}

	at.Must(t, replica.Admin.ReplicaOf(ctx, "NO", "ONE").Err())
	at.Must(t, primary.Await(ctx, "connected_slaves:0", "INFO", "replication"))
	at.Must(t, join(t, replica.URL(), writer.Rows).Write(ctx, fresh, writer.Rows.Set("new", fresh)))
	g.Expect(fresh, "new")
}

func TestFailedAnnouncements(t *testing.T) {
	t.Parallel()
	ctx, server := t.Context(), at.Redis(t)
	writer, g := fleet(t, server.URL())
	limit := func(bytes string) { at.Must(t, server.Admin.ConfigSet(ctx, "maxmemory", bytes).Err()) }

	// The second fails: the write stands, and is still pending.
	at.Must(t, writer.Write(ctx, fresh, func(ctx context.Context) error {
		limit("1")
		return writer.Rows.Set("new", fresh)(ctx)
	}))
	g.Expect(fresh, "new")

	// The first fails: nothing is written.
	if err := writer.Write(ctx, 9, writer.Rows.Set("new", 9)); err == nil || !strings.Contains(err.Error(), "OOM") {
		t.Errorf("Write = %v", err)
	}
	if rows, _ := writer.Rows.Load(ctx, []int{9}); len(rows) > 0 {
		t.Error("an unannounced write was made")
	}

	// The second fails after the lease: nobody is covering for the write.
	limit("0")
	const lease = 2 * time.Second
	hasty := at.Start(t, writer.Rows, announce.Options{Feed: at.Feed(t, server.URL(), "shop"), Lease: lease}, announce.Config[int]{})
	err := hasty.Write(ctx, 9, func(context.Context) error {
		limit("1")
		time.Sleep(lease)
		return nil
	})
	if !errors.Is(err, announce.ErrUnannounced) {
		t.Errorf("Write = %v", err)
	}
}

func TestUserWithoutInfoIsToldSo(t *testing.T) {
	t.Parallel()
	url, err := at.Redis(t).AddUser(t.Context(), "app", "secret")
	at.Must(t, err)
	if _, err := at.Feed(t, url, "shop").Snapshot(t.Context()); err == nil || !strings.Contains(err.Error(), "+info") {
		t.Errorf("Snapshot = %v", err)
	}
	if _, err := redisfeed.New(nil, "a}b"); err == nil {
		t.Error("a name that would split the feed over two slots was accepted")
	}
}

// TestStoredFormat reads version 1 as it was first written.
func TestStoredFormat(t *testing.T) {
	t.Parallel()
	ctx, server := t.Context(), at.Redis(t)
	const body = `{"table":"dXNlcnM=","filter":"Zg==","ints":[-9223372036854775807],"texts":["YWRh"]}`
	at.Must(t, server.Admin.HSet(ctx, stateKey, "era", "E", "node", at.Stamp(t, server), "seq", 7, "w:W", body, "f:users", "f", "s:users", 7).Err())
	at.Must(t, server.Admin.XAdd(ctx, &redis.XAddArgs{Stream: streamKey, ID: "7-0", Values: []string{"op", "begin", "id", "W", "body", body}}).Err())

	feed := at.Feed(t, server.URL(), "shop")
	pending := []announce.Announcement{{Op: announce.Begin, ID: "W", Table: "users", Filter: "f", Keys: []doorlist.ID{{Int: 1 - 1<<63}, {Text: "ada"}}}}
	want := announce.Snapshot{Position: announce.Position{Era: "E", Seq: 7}, Pending: pending, Breaks: map[string]uint64{"users": 7}}
	want.Filters = map[string]string{"users": "f"}
	if got, err := feed.Snapshot(ctx); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("Snapshot = %+v, %v", got, err)
	}
	if got, last, err := feed.Read(ctx, announce.Position{Era: "E", Seq: 6}); err != nil || last != 7 || !reflect.DeepEqual(got, pending) {
		t.Errorf("Read = %+v, %d, %v", got, last, err)
	}
}
