package rediscache_test

import (
	"context"
	"errors"
	"flag"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/testing/testredis"
	"github.com/doorlist-go/doorlist/internal/testing/testserver"
	"github.com/redis/go-redis/v9"
)

var flood = flag.Int("flood", 20_000, "how many absent keys the marker test sends")

func TestEveryKindOfServer(t *testing.T) {
	for name, start := range map[string]func(t *testing.T) string{
		"Redis over RESP2": func(t *testing.T) string { return startRedis(t).URL() + "?protocol=2" },
		"Valkey with TLS and an ACL user": func(t *testing.T) string {
			server, err := testredis.StartRedisTLS(t.Context(), testredis.Valkey)
			testserver.Require(t, err)
			t.Cleanup(func() { server.Close() })
			url, err := server.AddUser(t.Context(), "app", "secret")
			must(t, err)
			return url
		},
		"Sentinel": func(t *testing.T) string {
			group, err := testredis.StartRedisSentinel(t.Context(), testredis.Redis7)
			testserver.Require(t, err)
			t.Cleanup(func() { group.Close() })
			return group.URL()
		},
		"Cluster": func(t *testing.T) string {
			cluster, err := testredis.StartRedisCluster(t.Context(), testredis.Redis7)
			testserver.Require(t, err)
			t.Cleanup(func() { cluster.Close() })
			return cluster.URL()
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFleet(t, start(t))
			a, b := f.start(), f.start()
			for range 20 {
				key := f.share(a, b)
				f.table.Put(key, "new")
				b.read(key, "new")
				a.read(key, "new")
			}
		})
	}
}

func TestNewInstanceIsServedFromRedis(t *testing.T) {
	t.Parallel()
	f := newFleet(t, startRedis(t).URL())
	a, b := f.start(), f.start()
	eventually(t, "a newcomer's first lookup is served from Redis", func() bool {
		key, newcomer := f.share(a, b), f.start()
		defer newcomer.Close()
		r := newcomer.Lookup(t.Context(), key)
		return r.Tier == doorlist.TierShared && r.Value == "row "+key
	})
}

func TestNewInstanceNeverReadsWhatChangedBeforeItStarted(t *testing.T) {
	t.Parallel()
	f := newFleet(t, startRedis(t).URL())
	a, b := f.start(), f.start()
	first, second := f.share(a, b), f.share(a, b)

	// The running instances hear of this only at their next barrier.
	f.table.Put(first, "just before")
	c := f.start()
	c.read(first, "just before")

	for _, in := range []*instance{a, b, c} {
		must(t, in.Close())
	}
	f.table.Put(second, "while no instance ran")
	a, b = f.start(), f.start()
	f.share(a, b)
	a.read(second, "while no instance ran")
}

// A slowLoad holds one instance's loads of key after they have read it.
type slowLoad struct {
	read, resume chan struct{}
}

func newSlowLoad() *slowLoad { return &slowLoad{make(chan struct{}, 1), make(chan struct{})} }

func (s *slowLoad) of(key string) func(*config, *options) {
	return func(c *config, _ *options) {
		load := c.Load
		c.Load = func(ctx context.Context, keys []string) (map[string]string, error) {
			rows, err := load(ctx, keys)
			if slices.Contains(keys, key) {
				s.read <- struct{}{}
				select {
				case <-s.resume:
				case <-ctx.Done():
				}
			}
			return rows, err
		}
	}
}

func TestFillThatRacedAWriteIsNotShared(t *testing.T) {
	for _, name := range []string{"update", "insert"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := startRedis(t)
			f := newFleet(t, server.URL())
			key, slow := f.newKey(), newSlowLoad()
			a, b, c := f.start(slow.of(key)), f.start(), f.start()
			must(t, a.Ready(t.Context()))
			if name == "insert" {
				f.table.Delete(key)
				must(t, a.Sync(t.Context()))
			}
			f.share(a, b)
			f.share(b, c)

			// a is deaf, so only the lease can stop its fill.
			a.feed.Deafen()
			filled := make(chan struct{})
			go func() {
				defer close(filled)
				a.Lookup(t.Context(), key)
			}()
			<-slow.read
			f.table.Put(key, "new")
			f.awaitRemoval(server, key, b, c)
			close(slow.resume)
			<-filled
			f.share(a, b)
			b.read(key, "new")
			c.read(key, "new")
		})
	}
}

func TestOneLoadPerFleet(t *testing.T) {
	t.Parallel()
	f := newFleet(t, startRedis(t).URL())
	instances := []*instance{f.start(), f.start(), f.start()}
	eventually(t, "3,000 callers make one load", func() bool {
		key, before := f.newKey(), f.table.Loads.Calls()
		var callers sync.WaitGroup
		for i := range 3000 {
			callers.Go(func() {
				if got, err := instances[i%3].Get(t.Context(), key); got != "row "+key {
					t.Errorf("Get = %q, %v", got, err)
				}
			})
		}
		callers.Wait()
		return f.table.Loads.Calls() == before+1
	})
}

func TestAnotherInstanceTakesOverFromADeadLoader(t *testing.T) {
	t.Parallel()
	server := startRedis(t)
	proxy, err := testserver.NewProxy(server.Addr())
	must(t, err)
	defer proxy.Close()
	f := newFleet(t, server.URL())
	key, slow := f.newKey(), newSlowLoad()
	doomed, survivor := f.startAt(server.URLAt(proxy.Addr()), slow.of(key)), f.start()
	f.share(doomed, survivor)

	go doomed.Lookup(t.Context(), key)
	<-slow.read
	proxy.BlackHole()
	// Without the takeover this would wait for LoadTimeout, a minute.
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	defer cancel()
	if got, err := survivor.Get(ctx, key); got != "row "+key {
		t.Errorf("Get = %q, %v", got, err)
	}
}

func TestMarkersAreSharedBoundedAndBehindTheBarrier(t *testing.T) {
	t.Parallel()
	server := startRedis(t)
	f := newFleet(t, server.URL())
	a, b, c := f.start(), f.start(), f.start()
	must(t, errors.Join(a.Ready(t.Context()), b.Ready(t.Context()), c.Ready(t.Context())))
	var key string
	eventually(t, "a marker passes through Redis", func() bool {
		key = f.newKey()
		f.table.Delete(key)
		must(t, errors.Join(a.Sync(t.Context()), b.Sync(t.Context()), c.Sync(t.Context())))
		f.share(a, b)
		f.share(a, c)
		a.read(key, "")
		return b.read(key, "") == doorlist.TierShared
	})

	f.table.Scans.Shut() // from here on a new instance has no filter
	open := f.start()
	f.share(open, b)
	f.table.Put(key, "inserted")
	for _, in := range []*instance{c, open, a, b} {
		if got, err := in.Get(t.Context(), key); got != "inserted" {
			t.Errorf("Get = %q, %v", got, err)
		}
	}

	absent := make([]string, *flood)
	for i := range absent {
		absent[i] = strconv.Itoa(1e15 + i)
	}
	_, err := open.GetMany(t.Context(), absent)
	must(t, err)
	eventually(t, "the flood leaves under 1 MB", func() bool { return memoryOfKeys(t, server.Admin) < 1e6 })
}

func memoryOfKeys(t *testing.T, client *redis.Client) (bytes int64) {
	keys, err := client.Keys(t.Context(), "*").Result()
	must(t, err)
	for _, key := range keys {
		bytes += client.MemoryUsage(t.Context(), key, 0).Val()
	}
	t.Logf("%d keys take %d bytes", len(keys), bytes)
	return bytes
}

func TestVariantsNeverShare(t *testing.T) {
	t.Parallel()
	f := newFleet(t, startRedis(t).URL())
	variant := func(_ *config, o *options) { o.Variant = "other columns" }
	a, b, c, d := f.start(), f.start(), f.start(variant), f.start(variant)
	f.share(c, d)
	key := f.share(a, b)
	if tier := c.read(key, "row "+key); tier != doorlist.TierDatabase {
		t.Errorf("answered by %v", tier)
	}
}
