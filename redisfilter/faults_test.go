package redisfilter_test

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"testing"

	at "github.com/doorlist-go/doorlist/internal/testing/announcetest"
	"github.com/doorlist-go/doorlist/redisfilter"
)

func TestAnyKeyCanBeEvicted(t *testing.T) {
	eachKind(t, func(t *testing.T, url string, kind redisfilter.Kind) {
		ctx, client := t.Context(), at.Client(t, url)
		f, keys := open[int64](t, url, kind), ids(0, 1000)
		for i := 0; ; i++ {
			at.Must(t, client.FlushAll(ctx).Err())
			at.Must(t, f.Rebuild(ctx, list(keys)))
			stored := keysLike(t, client, "*")
			if i == len(stored) {
				return
			}
			at.Must(t, client.Del(ctx, stored[i]).Err())
			expectUnbuilt(t, f, keys)
			if err := f.Add(ctx, keys...); !errors.Is(err, redisfilter.ErrUnbuilt) || client.Exists(ctx, stored[i]).Val() > 0 {
				t.Fatalf("with %s gone, Add = %v", stored[i], err)
			}
		}
	})
}

func TestEvictionDuringABuild(t *testing.T) {
	eachKind(t, func(t *testing.T, url string, kind redisfilter.Kind) {
		ctx, client := t.Context(), at.Client(t, url)
		f := open[int64](t, url, kind)
		err := f.Rebuild(ctx, func(_ context.Context, emit func(...int64) error) error {
			at.Must(t, f.Add(ctx, ids(0, 10)...))
			segments := slices.Concat(keysLike(t, client, "*}:[0-9]*"), keysLike(t, client, "*:next"))
			at.Must(t, client.Del(ctx, segments[0]).Err())
			return emit(ids(10, 1000)...)
		})
		if err == nil {
			t.Error("the build succeeded")
		}
		expectUnbuilt(t, f, ids(0, 10))
	})
}

func TestRestartFromAnOldSnapshot(t *testing.T) {
	t.Parallel()
	for kind, args := range redisKinds() {
		ctx, server := t.Context(), at.Redis(t, args...)
		f := open[int64](t, server.URL(), kind)
		at.Must(t, f.Rebuild(ctx, list(ids(0, 100))))
		at.Must(t, server.Admin.Save(ctx).Err())
		at.Must(t, f.Add(ctx, ids(100, 200)...))
		server.Kill()
		if maybe, err := f.Has(ctx, 1); !maybe || err == nil {
			t.Errorf("with Redis dead, Has = %v, %v", maybe, err)
		}
		at.Must(t, server.Start(ctx))
		at.Eventually(t, "the client is back", func() bool { _, err := f.Has(ctx, 1); return errors.Is(err, redisfilter.ErrUnbuilt) })
		expectUnbuilt(t, f, ids(0, 200))

		// A build stamps the head anew, which must not make good what came before.
		at.Must(t, f.Rebuild(ctx, func(_ context.Context, emit func(...int64) error) error {
			expectUnbuilt(t, open[int64](t, server.URL(), kind), ids(0, 200))
			return emit(ids(0, 200)...)
		}))
		expect(t, f, ids(0, 200), ids(200, 400))
	}
}

func TestNeitherSideOfAFailoverAnswers(t *testing.T) {
	t.Parallel()
	for kind, args := range redisKinds() {
		ctx, primary := t.Context(), at.Redis(t, args...)
		replica := at.Replica(t, primary, args...)
		f, copied := open[int64](t, primary.URL(), kind), open[int64](t, replica.URL(), kind)
		at.Must(t, f.Rebuild(ctx, list(ids(0, 100))))
		at.Must(t, primary.Admin.Set(ctx, "replicated", "yes", 0).Err())
		at.Must(t, replica.Await(ctx, "yes", "GET", "replicated"))
		if maybe, err := copied.Has(ctx, 1); !maybe || err == nil {
			t.Errorf("on a replica, Has = %v, %v", maybe, err)
		}

		at.Must(t, replica.Admin.ReplicaOf(ctx, "NO", "ONE").Err())
		at.Must(t, primary.Await(ctx, "connected_slaves:0", "INFO", "replication"))
		_ = f.Add(ctx, ids(100, 200)...) // it may report the doubt, and adds all the same
		expectUnbuilt(t, copied, ids(0, 200))
		expectUnbuilt(t, f, ids(0, 200))

		// The primary was not deposed after all.
		at.Must(t, replica.Admin.ReplicaOf(ctx, "127.0.0.1", strconv.Itoa(primary.Port)).Err())
		at.Must(t, primary.Await(ctx, "state=online", "INFO", "replication"))
		expect(t, f, ids(0, 200), ids(200, 400))
	}
}

func TestCluster(t *testing.T) {
	t.Parallel()
	ctx, cluster := t.Context(), at.Cluster(t, redisKinds()[redisfilter.RedisBloom]...)
	for kind := range redisKinds() {
		raceRebuilds(t, cluster.URL(), kind)
	}

	// One node goes back alone, while the head's node carries on.
	f := open[int64](t, cluster.URL(), redisfilter.Bloom)
	at.Must(t, f.Rebuild(ctx, list(ids(0, 1000))))
	for _, node := range cluster.Nodes {
		if len(keysLike(t, node.Admin, "*:head")) > 0 || len(keysLike(t, node.Admin, "*}:[0-9]*")) == 0 {
			continue
		}
		at.Must(t, node.Admin.Save(ctx).Err())
		at.Must(t, f.Add(ctx, ids(1000, 2000)...))
		at.Must(t, node.Restart(ctx))
		at.Eventually(t, "the node is back", func() bool {
			maybe := make([]bool, 1000)
			err := f.HasMany(ctx, ids(1000, 2000), maybe)
			if slices.Contains(maybe, false) {
				t.Fatalf("a key is denied, with error %v", err)
			}
			return errors.Is(err, redisfilter.ErrUnbuilt) && strings.Contains(err.Error(), "back in time")
		})
		return
	}
	t.Fatal("the segments are all on the head's node")
}

// TestStoredFormat reads version 1 as it was first written.
func TestStoredFormat(t *testing.T) {
	t.Parallel()
	ctx, server := t.Context(), at.Redis(t)
	for generation, bits := range map[string][]int64{
		`{"id":"G","shards":1}`: {45},
		`{"id":"G","shards":1,"layout":{"version":2,"seed":7,"wide":false,"banks":2,"lines":3}}`: {645, 648, 656, 965, 968, 976, 1713, 1715, 1727, 1939, 1941, 1943},
	} {
		const prefix = "doorlist:filter:v1:"
		pipe := server.Admin.Pipeline()
		pipe.FlushAll(ctx)
		pipe.HSet(ctx, prefix+"{users}:head", "node", at.Stamp(t, server), "current", generation)
		pipe.HSet(ctx, prefix+"{users:G:0}", "node", at.Stamp(t, server), "0", "")
		for _, bit := range bits {
			pipe.SetBit(ctx, prefix+"{users:G:0}:0", bit, 1)
		}
		_, err := pipe.Exec(ctx)
		at.Must(t, err)
		expect(t, open[int64](t, server.URL(), redisfilter.Bloom), []int64{42}, []int64{41, 43, 45})
	}
}

func TestFailoverToAReplicaThatJoinedAfterTheBuild(t *testing.T) {
	t.Parallel()
	for kind, args := range redisKinds() {
		ctx, primary := t.Context(), at.Redis(t, args...)
		at.Replica(t, primary, args...)
		f := open[int64](t, primary.URL(), kind)
		at.Must(t, f.Rebuild(ctx, list(ids(0, 100))))
		late := at.Replica(t, primary, args...)
		expect(t, f, ids(0, 100), ids(100, 300))

		at.Must(t, late.Admin.ReplicaOf(ctx, "NO", "ONE").Err())
		at.Must(t, primary.Await(ctx, "connected_slaves:1", "INFO", "replication"))
		expectUnbuilt(t, open[int64](t, primary.URL(), kind), ids(0, 200))
	}
}

func TestServerThatEvictsAtRandom(t *testing.T) {
	t.Parallel()
	ctx, server := t.Context(), at.Redis(t, "--maxmemory", "4mb", "--maxmemory-policy", "allkeys-random")
	f, keys := open[int64](t, server.URL(), redisfilter.Bloom), ids(0, 200)
	at.Must(t, f.Rebuild(ctx, list(keys)))
	maybe := make([]bool, len(keys))
	for i := 0; server.Admin.Exists(ctx, "doorlist:filter:v1:{users}:head").Val() == 1; i++ {
		server.Admin.Set(ctx, strconv.Itoa(i), strings.Repeat("x", 50_000), 0)
		_ = f.Add(ctx, keys[0]) // it must not bring back a segment
		if err := f.HasMany(ctx, keys, maybe); slices.Contains(maybe, false) {
			t.Fatalf("a key is denied, with error %v", err)
		}
	}
	expectUnbuilt(t, f, keys)
}
