package redisfilter

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/redis/go-redis/v9"

	"github.com/doorlist-go/doorlist/setup"
)

// HasRedisBloom reports whether the server has the BF commands. It asks with
// COMMAND INFO, which restricted users may run; MODULE LIST is for admins.
func HasRedisBloom(ctx context.Context, client redis.UniversalClient) (bool, error) {
	commands, err := client.Do(ctx, "COMMAND", "INFO", "bf.add").Slice()
	if err != nil {
		return false, fmt.Errorf("look for RedisBloom: %w", err)
	}
	return len(commands) > 0 && commands[0] != nil, nil
}

// Check reports whether Redis is fit to hold doorlist's caches, feeds and
// filters. It changes nothing. On a Cluster it checks every primary, and
// reports the worst of each check.
func Check(ctx context.Context, client redis.UniversalClient) []setup.Finding {
	findings, err := checkNodes(ctx, client)
	if err != nil {
		return []setup.Finding{{
			Check: "Redis connection", Severity: setup.Problem, Detail: err.Error(),
			Fix: "check the address, user and password in the Redis URL, and write rediss:// if the server takes TLS",
		}}
	}
	module := setup.Finding{Check: "RedisBloom", Detail: "not loaded; filters on plain bitmaps need no module"}
	if loaded, err := HasRedisBloom(ctx, client); err != nil {
		module.Detail = "unknown: " + err.Error()
	} else if loaded {
		module.Detail = "loaded"
	}
	return slices.Concat(findings, []setup.Finding{checkScripts(ctx, client), module})
}

func checkNodes(ctx context.Context, client redis.UniversalClient) ([]setup.Finding, error) {
	cluster, ok := client.(*redis.ClusterClient)
	if !ok {
		return checkNode(ctx, client, false)
	}
	var mu sync.Mutex
	worst := map[string]setup.Finding{}
	err := cluster.ForEachMaster(ctx, func(ctx context.Context, node *redis.Client) error {
		findings, err := checkNode(ctx, node, true)
		mu.Lock()
		defer mu.Unlock()
		for _, f := range findings {
			if f.Severity != setup.OK {
				f.Detail = node.Options().Addr + ": " + f.Detail
			}
			if f.Severity >= worst[f.Check].Severity {
				worst[f.Check] = f
			}
		}
		return err
	})
	return slices.SortedFunc(maps.Values(worst), func(a, b setup.Finding) int { return strings.Compare(a.Check, b.Check) }), err
}

func checkNode(ctx context.Context, node redis.Cmdable, clustered bool) ([]setup.Finding, error) {
	if err := node.Ping(ctx).Err(); err != nil {
		return nil, err
	}
	text, err := node.Info(ctx).Result()
	if _, refused := errors.AsType[redis.Error](err); refused {
		return []setup.Finding{{
			Check: "Redis rights", Severity: setup.Warning, Fix: "ACL SETUSER <user> +info",
			Detail: "the shared cache works, but feeds and filters need INFO to notice a failover: " + err.Error(),
		}}, nil
	} else if err != nil {
		return nil, err
	}
	info := map[string]string{}
	for line := range strings.Lines(text) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), ":")
		info[name] = value
	}
	return []setup.Finding{checkServer(info, clustered), checkMemory(info), checkReplicas(info, clustered)}, nil
}

func checkServer(info map[string]string, clustered bool) setup.Finding {
	f := setup.Finding{Check: "Redis server", Severity: setup.Problem}
	switch mode := info["redis_mode"] + info["server_mode"]; { // Valkey's name for it
	case mode == "sentinel":
		f.Detail, f.Fix = "this is a Sentinel, which holds no data", "write the URL as redis+sentinel://host:port?master_name=NAME"
	case mode == "cluster" && !clustered:
		f.Detail, f.Fix = "this is one node of a Cluster", "write the URL as redis+cluster://host:port"
	case info["role"] != "master":
		f.Detail, f.Fix = "this is a replica, which may lag", "connect to its primary, "+info["master_host"]+":"+info["master_port"]
	case info["valkey_version"] != "":
		f.Severity, f.Detail = setup.OK, "Valkey "+info["valkey_version"]
	default:
		f.Severity, f.Detail = setup.OK, "Redis "+info["redis_version"]
	}
	return f
}

func checkMemory(info map[string]string) setup.Finding {
	f := setup.Finding{Check: "Redis eviction", Detail: "no memory limit"}
	switch policy := info["maxmemory_policy"]; {
	case info["maxmemory"] == "0" || policy == "":
	case strings.HasPrefix(policy, "allkeys"):
		f.Severity, f.Fix = setup.Warning, "CONFIG SET maxmemory-policy volatile-lru"
		f.Detail = policy + " suits the shared cache, but can evict a feed or a filter: no row is hidden, but that costs a table scan"
	default:
		f.Detail = policy
	}
	return f
}

func checkReplicas(info map[string]string, clustered bool) setup.Finding {
	f := setup.Finding{Check: "Redis replicas", Detail: info["connected_slaves"] + " connected"}
	// INFO has this field only while min-replicas-to-write is set.
	_, fenced := info["min_slaves_good_slaves"]
	if info["slave0"] != "" && !clustered && !fenced {
		f.Severity, f.Fix = setup.Warning, "CONFIG SET min-replicas-to-write 1"
		f.Detail += "; a primary that a partition cuts off goes on taking writes after a failover, " +
			"so a feed or a filter on one side misses those of the other; set this on the primary and its replicas"
	}
	return f
}

func checkScripts(ctx context.Context, client redis.UniversalClient) setup.Finding {
	f := setup.Finding{Check: "Redis scripts", Detail: "allowed"}
	if err := client.Eval(ctx, "return 1", nil).Err(); err != nil {
		f.Severity, f.Detail, f.Fix = setup.Problem, "a script fails: "+err.Error(), "ACL SETUSER <user> +@scripting"
	}
	return f
}
