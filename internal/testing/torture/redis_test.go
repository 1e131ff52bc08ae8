package torture

import (
	"context"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/doorlist-go/doorlist/internal/testing/testredis"
	"github.com/doorlist-go/doorlist/internal/testing/testserver"
)

// A sharedCache is a running Redis and its faults, all of which are harmless:
// the guards carry on without it.
type sharedCache struct {
	url    string
	faults []fault
}

func redisFault(name string, inject func(*run)) fault {
	return fault{name: name, inject: inject, harmless: true}
}

// nodeFaults can strike any server, which pick chooses. after waits for its group.
func nodeFaults(pick func(*run) *testredis.Redis, after func(*run)) []fault {
	bounce := func(r *run, node *testredis.Redis) {
		node.Kill()
		r.linger()
		r.must(node.Start(r.Context()))
		after(r)
	}
	return []fault{
		redisFault("Redis killed", func(r *run) {
			node := pick(r)
			r.must(os.RemoveAll(node.Dir.Join("dump.rdb")))
			bounce(r, node)
		}),
		redisFault("Redis restarted from an old snapshot", func(r *run) {
			node := pick(r)
			r.eventually("a snapshot", func(ctx context.Context) error { return node.Admin.Save(ctx).Err() })
			r.linger()
			bounce(r, node)
		}),
		redisFault("Redis flushed", func(r *run) {
			r.eventually("a flush", func(ctx context.Context) error { return pick(r).Admin.FlushAll(ctx).Err() })
		}),
		redisFault("Redis hung", func(r *run) {
			node := pick(r)
			r.must(node.Signal(syscall.SIGSTOP))
			r.linger()
			r.must(node.Signal(syscall.SIGCONT))
			after(r)
		}),
	}
}

func startRedis(t *testing.T) sharedCache {
	node, err := testredis.StartRedis(t.Context(), testredis.Redis7)
	testserver.Require(t, err)
	t.Cleanup(func() { node.Close() })
	faults := nodeFaults(func(*run) *testredis.Redis { return node }, func(*run) {})
	return sharedCache{node.URL(), append(faults, redisFault("Redis out of memory", func(r *run) {
		r.must(node.Admin.ConfigSet(r.Context(), "maxmemory", "1").Err())
		r.linger()
		r.must(node.Admin.ConfigSet(r.Context(), "maxmemory", "0").Err())
	}))}
}

func startSentinel(t *testing.T) sharedCache {
	group, err := testredis.StartRedisSentinel(t.Context(), testredis.Redis7)
	testserver.Require(t, err)
	t.Cleanup(func() { group.Close() })
	// whole waits for a primary whose replica is in step with it.
	whole := func(r *run) (primary, replica *testredis.Redis) {
		r.eventually("a primary and its replica", func(ctx context.Context) (err error) {
			ctx, cancel := context.WithTimeout(ctx, time.Second)
			defer cancel()
			if primary, replica, err = group.Primary(ctx); err != nil {
				return err
			}
			return replica.Await(ctx, "master_link_status:up", "INFO", "replication")
		})
		return primary, replica
	}
	failOver := func(r *run) {
		primary, replica := whole(r)
		// The replica falls behind: it misses the deletes of this while.
		r.must(replica.Signal(syscall.SIGSTOP))
		r.must(primary.Admin.ClientKillByFilter(r.Context(), "TYPE", "replica").Err())
		time.Sleep(300 * time.Millisecond)
		primary.Kill()
		r.must(replica.Signal(syscall.SIGCONT))
		_, _, err := group.Primary(r.Context())
		r.must(err)
		r.linger()
		r.must(primary.Start(r.Context()))
	}
	return sharedCache{group.URL(), []fault{
		redisFault("Sentinel failed over to a replica that was behind", failOver),
		redisFault("Redis flushed", func(r *run) {
			r.eventually("a flush", func(ctx context.Context) error {
				primary, _, err := group.Primary(ctx)
				if err != nil {
					return err
				}
				return primary.Admin.FlushAll(ctx).Err()
			})
		}),
	}}
}

func startCluster(t *testing.T) sharedCache {
	cluster, err := testredis.StartRedisCluster(t.Context(), testredis.Redis7)
	testserver.Require(t, err)
	t.Cleanup(func() { cluster.Close() })
	return sharedCache{cluster.URL(), nodeFaults(
		func(r *run) *testredis.Redis { return cluster.Nodes[r.random.IntN(len(cluster.Nodes))] },
		func(r *run) { r.must(cluster.Whole(r.Context())) },
	)}
}
