package rediscache_test

import (
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/testing/testredis"
	"github.com/doorlist-go/doorlist/internal/testing/testserver"
	"github.com/doorlist-go/doorlist/rediscache"
)

// through gives an instance a client of the test's own making.
func through(t *testing.T, client redis.UniversalClient) func(*config, *options) {
	t.Cleanup(func() { client.Close() })
	return func(c *config, o *options) { c.Cache = rediscache.New(client, *o) }
}

func grantsLease(reply string) bool { return strings.Contains(reply, "$1\r\nl\r\n") }

func TestResentFetchGetsItsOwnLease(t *testing.T) {
	t.Parallel()
	server := startRedis(t)
	var lost atomic.Value // of string: the request
	second := make(chan string, 1)
	client := testredis.LossyRedisClient(server.Addr(), func(request, reply string) bool {
		if lost.Load() == request {
			second <- reply
		}
		return grantsLease(reply) && lost.Swap(request) != request
	})
	f := newFleet(t, server.URL())
	a := f.start(through(t, client))
	eventually(t, "a fetch is sent again", func() bool {
		key := f.newKey()
		a.read(key, "row "+key)
		return len(second) > 0
	})
	if reply := <-second; !grantsLease(reply) {
		t.Errorf("the second copy got %q", reply)
	}
}

func TestLateFetchDoesNotBringBackALease(t *testing.T) {
	t.Parallel()
	server := startRedis(t)
	f := newFleet(t, server.URL())
	key, slow := f.newKey(), newSlowLoad()
	var fetch atomic.Value // of string
	client := testredis.LossyRedisClient(server.Addr(), func(request, reply string) bool {
		if grantsLease(reply) && strings.Contains(request, "}:"+key+"\r\n") {
			fetch.Store(request)
		}
		return false
	})
	patient := func(_ *config, o *options) { o.Timeout = time.Minute }
	a, b, c := f.start(slow.of(key), patient, through(t, client)), f.start(), f.start()
	f.share(a, b)

	a.feed.Deafen() // so only the lease can stop its fill
	filled := make(chan doorlist.Result[string])
	go func() { filled <- a.Lookup(t.Context(), key) }()
	<-slow.read
	f.table.Put(key, "new")
	f.awaitRemoval(server, key, b, c)
	if request, granted := fetch.Load().(string); granted {
		must(t, server.Replay(t.Context(), request))
	}
	close(slow.resume)
	<-filled
	f.share(a, b)
	b.read(key, "new")
}

func TestClientThatIgnoresDeadlinesHoldsUpNoLookup(t *testing.T) {
	t.Parallel()
	server := startRedis(t)
	proxy, err := testserver.NewProxy(server.Addr())
	must(t, err)
	defer proxy.Close()
	f := newFleet(t, server.URL())
	a := f.start(through(t, redis.NewClient(&redis.Options{Addr: proxy.Addr(), ReadTimeout: -1})))
	f.share(a, f.start())
	proxy.Stall()
	key := f.newKey()
	a.read(key, "row "+key)
	must(t, a.Close())
}

// A Ring turns to other servers while one is down, and then back to that one's old data.
func TestRingThatReturnsToAnOldServer(t *testing.T) {
	t.Parallel()
	first, second := startRedis(t), startRedis(t)
	var rings []*redis.Ring
	turnTo := func(server *testredis.Redis) {
		for _, ring := range rings {
			ring.SetAddrs(map[string]string{server.Addr(): server.Addr()})
		}
	}
	for range 2 {
		rings = append(rings, redis.NewRing(&redis.RingOptions{}))
	}
	turnTo(first)
	f := newFleet(t, first.URL())
	a, b := f.start(through(t, rings[0])), f.start(through(t, rings[1]))
	key := f.share(a, b)
	turnTo(second)
	f.table.Put(key, "new")
	for range 20 {
		f.share(a, b)
	}
	turnTo(first)
	a.read(key, "new")
	f.share(a, b)
	b.read(key, "new")
}

// After a failover, the old primary takes writes for as long as a client reaches it.
func TestFleetSplitOverTwoPrimaries(t *testing.T) {
	t.Parallel()
	ctx, primary, replica := t.Context(), startRedis(t), startRedis(t)
	must(t, replica.Admin.ReplicaOf(ctx, "127.0.0.1", strconv.Itoa(primary.Port)).Err())
	f := newFleet(t, primary.URL())
	start := func() (*instance, func()) {
		proxy, err := testserver.NewProxy(primary.Addr())
		must(t, err)
		t.Cleanup(func() { proxy.Close() })
		return f.startAt(primary.URLAt(proxy.Addr())), func() { proxy.Redirect(replica.Addr()); proxy.Cut() }
	}
	a, moveA := start()
	b, moveB := start()
	during, after := f.share(a, b), f.share(a, b)
	must(t, primary.Admin.Set(ctx, "replicated", "yes", 0).Err())
	must(t, replica.Await(ctx, "yes", "GET", "replicated"))
	must(t, replica.Admin.ReplicaOf(ctx, "NO", "ONE").Err())

	moveA()
	f.table.Put(during, "new")
	a.read(during, "new")
	b.read(during, "new")
	// Only b hears of this, and removes it from the old primary.
	f.table.PutUnlogged(after, "new")
	b.Invalidate(after)
	eventually(t, "the removal is made", func() bool { return len(primary.Admin.Keys(ctx, "*}:"+after).Val()) == 0 })
	moveB()
	f.share(a, b)
	b.read(after, "new")
}

func TestSlotMigration(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	cluster, err := testredis.StartRedisCluster(ctx, testredis.Redis7)
	testserver.Require(t, err)
	t.Cleanup(func() { cluster.Close() })
	f := newFleet(t, cluster.URL())
	a, b := f.start(), f.start()
	key := f.share(a, b)
	var entry, value string
	for _, node := range cluster.Nodes {
		entry += strings.Join(node.Admin.Keys(ctx, "*}:"+key).Val(), "")
	}
	must(t, cluster.MoveSlot(ctx, entry, 1, func() {
		value += "+"
		f.table.Put(key, value)
		a.read(key, value)
		b.read(key, value)
	}))
	eventually(t, "the slot is in use again", func() bool {
		value += "+"
		f.table.Put(key, value)
		must(t, b.Sync(ctx))
		f.share(a, b)
		a.read(key, value)
		return b.read(key, value) == doorlist.TierShared
	})
}
