package redisfilter_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/doorlist-go/doorlist/announce"
	at "github.com/doorlist-go/doorlist/internal/testing/announcetest"
	"github.com/doorlist-go/doorlist/redisfeed"
	"github.com/doorlist-go/doorlist/redisfilter"
)

func through(t *testing.T, client redis.UniversalClient, kind redisfilter.Kind) *redisfilter.Filter[int64] {
	t.Helper()
	t.Cleanup(func() { client.Close() })
	f, err := redisfilter.New[int64](client, "users", redisfilter.Options{Kind: kind, Capacity: 500_000})
	at.Must(t, err)
	return f
}

func TestRingIsRefused(t *testing.T) {
	ring := redis.NewRing(&redis.RingOptions{})
	defer ring.Close()
	if _, err := redisfilter.New[int](ring, "users", redisfilter.Options{}); err == nil || !strings.Contains(err.Error(), "NewClusterClient") {
		t.Errorf("New = %v", err)
	}
}

func TestClientThatReadsFromALaggingReplica(t *testing.T) {
	t.Parallel()
	for kind, args := range redisKinds() {
		ctx, primary, lagging := t.Context(), at.Redis(t, args...), at.Redis(t, args...)
		// NewFailoverClusterClient makes such a client.
		client := redis.NewClusterClient(&redis.ClusterOptions{ReadOnly: true, ClusterSlots: func(context.Context) ([]redis.ClusterSlot, error) {
			return []redis.ClusterSlot{{End: 16383, Nodes: []redis.ClusterNode{{Addr: primary.Addr()}, {Addr: lagging.Addr()}}}}, nil
		}})
		f := through(t, client, kind)
		at.Must(t, f.Rebuild(ctx, list(ids(0, 100))))
		at.Must(t, f.Add(ctx, ids(100, 200)...))
		expect(t, f, ids(0, 200), ids(200, 400))
		if _, err := f.Info(ctx); err != nil || len(keysLike(t, lagging.Admin, "*")) > 0 {
			t.Errorf("Info = %v", err)
		}
	}
}

func TestEveryRequestCanBeSentTwice(t *testing.T) {
	t.Parallel()
	ctx, server := t.Context(), at.Redis(t)
	var last atomic.Value // of string
	f := through(t, at.LossyClient(t, server.Addr(), func(request, _ string) bool {
		return strings.Contains(request, "doorlist:") && last.Swap(request) != request
	}), redisfilter.Bloom)
	for range 2 {
		at.Must(t, f.Rebuild(ctx, list(ids(0, 100))))
	}
	at.Must(t, f.Add(ctx, ids(100, 200)...))
	expect(t, f, ids(0, 200), ids(200, 400))
	at.Must(t, f.Delete(ctx))
	if left := keysLike(t, server.Admin, "*"); len(left) > 0 {
		t.Errorf("keys were left behind: %v", left)
	}
}

// A late copy of an old rescan must not bring back the label of the filter that was built after it.
func TestLateRescanRevivesNoFilter(t *testing.T) {
	t.Parallel()
	ctx, server := t.Context(), at.Redis(t)
	f := newFleet[int](t, server.URL(), server.URL(), redisfilter.Bloom)
	var first string
	feed, err := redisfeed.New(at.LossyClient(t, server.Addr(), func(request, _ string) bool {
		if first == "" && strings.Contains(request, "\r\nrescan\r\n") {
			first = request
		}
		return false
	}), t.Name())
	at.Must(t, err)
	importer := at.Start(t, f.rows, announce.Options{Feed: feed}, announce.Config[int]{Filter: f.filter(t).Shared()})
	at.Must(t, importer.Rescan(ctx))
	at.Must(t, f.join(t).Guard(t).Close())

	f.rows.Put("imported", fresh)
	at.Must(t, importer.Rescan(ctx))
	at.Must(t, server.Replay(ctx, first))
	f.join(t).Guard(t).AwaitRejecting(absent, fresh)
}

func TestSlotMigration(t *testing.T) {
	t.Parallel()
	ctx, cluster := t.Context(), at.Cluster(t, redisKinds()[redisfilter.RedisBloom]...)
	f, added := open[int64](t, cluster.URL(), redisfilter.Bloom), ids(0, 1000)
	next := len(added)
	addAndAsk := func() {
		if more := ids(next, next+100); f.Add(ctx, more...) == nil {
			added = append(added, more...)
		}
		next += 100
		maybe := make([]bool, len(added))
		if err := f.HasMany(ctx, added, maybe); slices.Contains(maybe, false) {
			t.Fatalf("a key is denied, with error %v", err)
		}
	}
	for _, pattern := range []string{"*:head", "*}:[0-9]*"} {
		at.Must(t, f.Rebuild(ctx, list(added)))
		expect(t, f, added, ids(-1000, 0))
		var keys []string
		for _, node := range cluster.Nodes {
			keys = append(keys, keysLike(t, node.Admin, pattern)...)
		}
		// Back on its first node, the slot has been where it could lose writes.
		for _, places := range []int{1, -1} {
			at.Must(t, cluster.MoveSlot(ctx, keys[0], places, addAndAsk))
			at.Eventually(t, "the client finds the slot", func() bool { _, err := f.Info(ctx); return errors.Is(err, redisfilter.ErrUnbuilt) })
			expectUnbuilt(t, f, added)
		}
	}
	at.Must(t, f.Rebuild(ctx, list(added)))
	expect(t, f, added, ids(-1000, 0))
}
