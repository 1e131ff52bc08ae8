package announcetest

import (
	"io"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/doorlist-go/doorlist/announce"
	"github.com/doorlist-go/doorlist/internal/redis/redisnode"
	"github.com/doorlist-go/doorlist/internal/redis/redisurl"
	"github.com/doorlist-go/doorlist/internal/testing/testredis"
	"github.com/doorlist-go/doorlist/internal/testing/testserver"
	"github.com/doorlist-go/doorlist/redisfeed"
)

// own returns what start made, and closes it when the test ends.
func own[C io.Closer](t testing.TB, start func() (C, error)) C {
	t.Helper()
	c, err := start()
	testserver.Require(t, err)
	t.Cleanup(func() { c.Close() })
	return c
}

// Redis starts a server for the test.
func Redis(t testing.TB, args ...string) *testredis.Redis {
	return own(t, func() (*testredis.Redis, error) {
		return testredis.StartRedis(t.Context(), testredis.Redis7, args...)
	})
}

// RestrictedValkey starts Valkey with TLS, and returns the URL of a user who has
// only the documented rights.
func RestrictedValkey(t testing.TB) string {
	server := own(t, func() (*testredis.Redis, error) { return testredis.StartRedisTLS(t.Context(), testredis.Valkey) })
	url, err := server.AddUser(t.Context(), "app", "secret", strings.Fields("resetkeys "+redisnode.Rights)...)
	Must(t, err)
	return url
}

// Cluster starts a Cluster for the test.
func Cluster(t testing.TB, args ...string) *testredis.RedisCluster {
	return own(t, func() (*testredis.RedisCluster, error) {
		return testredis.StartRedisCluster(t.Context(), testredis.Redis7, args...)
	})
}

// Sentinel starts a Sentinel group for the test.
func Sentinel(t testing.TB) *testredis.RedisSentinel {
	return own(t, func() (*testredis.RedisSentinel, error) {
		return testredis.StartRedisSentinel(t.Context(), testredis.Redis7)
	})
}

// Proxy starts a proxy for the test.
func Proxy(t testing.TB, addr string) *testserver.Proxy {
	return own(t, func() (*testserver.Proxy, error) { return testserver.NewProxy(addr) })
}

// Client returns a client for the test.
func Client(t testing.TB, url string) redis.UniversalClient {
	return own(t, func() (redis.UniversalClient, error) { return redisurl.Open(url) })
}

// Feed returns a feed with a client of its own.
func Feed(t testing.TB, url, name string) announce.Feed {
	feed, err := redisfeed.New(Client(t, url), name)
	Must(t, err)
	return feed
}

// EndLeases gives up on every pending write, as a guard would after its lease.
func EndLeases(t testing.TB, feed announce.Feed) {
	t.Helper()
	snapshot, err := feed.Snapshot(t.Context())
	Must(t, err)
	for _, a := range snapshot.Pending {
		if a.Op = announce.Expire; len(a.Keys) == 0 {
			a.Op = announce.Rescan
		}
		Must(t, feed.Announce(t.Context(), a))
	}
}

// Stamp returns a server's stamp as it is stored.
func Stamp(t testing.TB, server *testredis.Redis) string {
	stamp, err := redisnode.FromInfo(server.Admin.Info(t.Context(), "replication").Val())
	Must(t, err)
	return stamp.String()
}

// StopReplication lets the group's replica catch up, and then hear no more.
func StopReplication(t testing.TB, group *testredis.RedisSentinel) {
	t.Helper()
	primary, replica, err := group.Primary(t.Context())
	Must(t, err)
	mark := strconv.Itoa(primary.Port)
	Must(t, primary.Admin.Set(t.Context(), "replicated", mark, 0).Err())
	Must(t, replica.Await(t.Context(), mark, "GET", "replicated"))
	Must(t, replica.Admin.ConfigSet(t.Context(), "masterauth", "wrong").Err())
	Must(t, replica.Admin.ClientKillByFilter(t.Context(), "TYPE", "master").Err())
}

// FailOver kills the group's primary, and waits until the replica has taken over.
func FailOver(t testing.TB, group *testredis.RedisSentinel) {
	t.Helper()
	primary, _, err := group.Primary(t.Context())
	Must(t, err)
	primary.Kill()
	_, _, err = group.Primary(t.Context())
	Must(t, err)
}

// LossyClient is [testredis.LossyRedisClient] for the test.
func LossyClient(t testing.TB, addr string, lose func(request, reply string) bool) *redis.Client {
	client := testredis.LossyRedisClient(addr, lose)
	t.Cleanup(func() { client.Close() })
	return client
}

// Replica starts a replica of primary, and waits until it is in touch.
func Replica(t testing.TB, primary *testredis.Redis, args ...string) *testredis.Redis {
	t.Helper()
	replica := Redis(t, slices.Concat(args, []string{"--replicaof", "127.0.0.1", strconv.Itoa(primary.Port)})...)
	Must(t, primary.Await(t.Context(), "port="+strconv.Itoa(replica.Port)+",state=online", "INFO", "replication"))
	return replica
}
