package testredis

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/doorlist-go/doorlist/internal/testing/testserver"
)

// RedisMasterName is the name by which Sentinels know their primary.
const RedisMasterName = "main"

// failureMillis is how long a silent node has before its peers give it up.
const failureMillis = "1000"

// RedisSentinel is a primary, its replica and three Sentinels.
type RedisSentinel struct {
	// Nodes holds the first primary, then its replica. Each keeps its first role
	// when restarted, until the Sentinels tell it otherwise.
	Nodes     []*Redis
	Sentinels []*Redis
}

// StartRedisSentinel returns once the group can fail over. args go to the Nodes.
func StartRedisSentinel(ctx context.Context, flavor RedisFlavor, args ...string) (*RedisSentinel, error) {
	g := &RedisSentinel{}
	if err := g.start(ctx, flavor, args); err != nil {
		return nil, errors.Join(err, g.Close())
	}
	return g, nil
}

func (g *RedisSentinel) start(ctx context.Context, flavor RedisFlavor, args []string) error {
	for range 2 {
		node, err := StartRedis(ctx, flavor, args...)
		if err != nil {
			return err
		}
		g.Nodes = append(g.Nodes, node)
		args = slices.Concat(args, []string{"--replicaof", "127.0.0.1", strconv.Itoa(node.Port)})
	}
	if err := g.Nodes[1].Await(ctx, "master_link_status:up", "INFO", "replication"); err != nil {
		return err
	}
	config := fmt.Sprintf("sentinel monitor %[1]s 127.0.0.1 %[2]d 2\nsentinel down-after-milliseconds %[1]s %[3]s\n"+
		"sentinel failover-timeout %[1]s 3000\n", RedisMasterName, g.Nodes[0].Port, failureMillis)
	for range 3 {
		sentinel, err := startRedis(ctx, flavor, func(s *Redis, _ *redis.Options) error {
			s.Args = []string{s.Dir.Join("sentinel.conf"), "--sentinel", "--bind", "127.0.0.1", "--port", strconv.Itoa(s.Port)}
			return s.Dir.WriteFile("sentinel.conf", []byte(config))
		})
		if err != nil {
			return err
		}
		g.Sentinels = append(g.Sentinels, sentinel)
	}
	for _, sentinel := range g.Sentinels {
		if err := sentinel.Await(ctx, "slaves=1,sentinels=3", "INFO", "sentinel"); err != nil {
			return err
		}
	}
	return nil
}

// URL returns the URL that doorlist reaches the group by.
func (g *RedisSentinel) URL() string {
	return groupURL("redis+sentinel", g.Sentinels, url.Values{"master_name": {RedisMasterName}})
}

// Primary waits until the Sentinels name a node that answers as a primary, and
// returns it and the other node. After Kill on the primary it waits out the failover.
func (g *RedisSentinel) Primary(ctx context.Context) (primary, replica *Redis, err error) {
	err = poll(ctx, func(ctx context.Context) error {
		addr, err := g.Sentinels[0].Admin.Do(ctx, "SENTINEL", "GET-MASTER-ADDR-BY-NAME", RedisMasterName).StringSlice()
		if err != nil {
			return err
		}
		if primary, replica = g.Nodes[0], g.Nodes[1]; net.JoinHostPort(addr[0], addr[1]) != primary.Addr() {
			primary, replica = replica, primary
		}
		return primary.says(ctx, "role:master", "INFO", "replication")
	})
	return primary, replica, err
}

// Close kills the servers and deletes their files.
func (g *RedisSentinel) Close() error { return closeAll(slices.Concat(g.Sentinels, g.Nodes)) }

// RedisCluster is three primaries with no replicas. While one is down the others
// serve their slots, and it takes its own again when it is started.
type RedisCluster struct {
	Nodes []*Redis
}

// StartRedisCluster returns once every slot is served. args go to each node.
func StartRedisCluster(ctx context.Context, flavor RedisFlavor, args ...string) (*RedisCluster, error) {
	c := &RedisCluster{}
	if err := c.start(ctx, flavor, args); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

func (c *RedisCluster) start(ctx context.Context, flavor RedisFlavor, args []string) error {
	const nodes, slots = 3, 16384
	args = append([]string{
		"--cluster-enabled", "yes", "--cluster-node-timeout", failureMillis, "--cluster-require-full-coverage", "no",
	}, args...)
	for i := range nodes {
		node, err := StartRedis(ctx, flavor, args...)
		if err != nil {
			return err
		}
		c.Nodes = append(c.Nodes, node)
		err = errors.Join(
			node.Admin.Do(ctx, "CLUSTER", "SET-CONFIG-EPOCH", i+1).Err(),
			node.Admin.Do(ctx, "CLUSTER", "ADDSLOTSRANGE", i*slots/nodes, (i+1)*slots/nodes-1).Err(),
			node.Admin.ClusterMeet(ctx, "127.0.0.1", strconv.Itoa(c.Nodes[0].Port)).Err())
		if err != nil {
			return err
		}
	}
	return c.Whole(ctx)
}

// Whole waits until every node sees every slot served.
func (c *RedisCluster) Whole(ctx context.Context) error {
	for _, node := range c.Nodes {
		if err := node.Await(ctx, "cluster_state:ok\r\ncluster_slots_assigned:16384\r\ncluster_slots_ok:16384", "CLUSTER", "INFO"); err != nil {
			return err
		}
	}
	return nil
}

// URL returns the URL that doorlist reaches the Cluster by.
func (c *RedisCluster) URL() string { return groupURL("redis+cluster", c.Nodes, url.Values{}) }

// Close kills the servers and deletes their files.
func (c *RedisCluster) Close() error { return closeAll(c.Nodes) }

// Await repeats a command until its reply holds want.
func (s *Redis) Await(ctx context.Context, want string, command ...any) error {
	return poll(ctx, func(ctx context.Context) error { return s.says(ctx, want, command...) })
}

func (s *Redis) says(ctx context.Context, want string, command ...any) error {
	reply, err := s.Admin.Do(ctx, command...).Text()
	if err == nil && !strings.Contains(reply, want) {
		return fmt.Errorf("%v on %s does not say %q:\n%s", command, s.Addr(), want, reply)
	}
	return err
}

func poll(ctx context.Context, check func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, testserver.StartTimeout)
	defer cancel()
	for {
		err := check(ctx)
		if err == nil {
			return nil
		}
		select {
		case <-time.After(50 * time.Millisecond):
		case <-ctx.Done():
			return err
		}
	}
}

func groupURL(scheme string, seeds []*Redis, query url.Values) string {
	for _, seed := range seeds[1:] {
		query.Add("addr", seed.Addr())
	}
	u := url.URL{Scheme: scheme, Host: seeds[0].Addr(), RawQuery: query.Encode()}
	return u.String()
}

func closeAll(servers []*Redis) error {
	var err error
	for _, s := range servers {
		err = errors.Join(err, s.Close())
	}
	return err
}
