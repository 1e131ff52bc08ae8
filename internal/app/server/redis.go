package server

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/doorlist-go/doorlist/internal/app/config"
	"github.com/doorlist-go/doorlist/internal/redis/redisurl"
	"github.com/doorlist-go/doorlist/redisfilter"
	"github.com/doorlist-go/doorlist/setup"
)

// openRedis refuses a wrong password, but not a Redis that is down or unfit:
// the guards do without it until it answers.
func (s *Server) openRedis(ctx context.Context) (redis.UniversalClient, error) {
	client, err := redisurl.Open(s.config.Redis)
	if err != nil {
		return nil, err
	}
	s.closers = append(s.closers, client.Close)
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	if err := client.Ping(ctx).Err(); redis.IsAuthError(err) {
		return nil, fmt.Errorf("log in to %s: %w; check the user and password in --redis", redisurl.Redact(s.config.Redis), err)
	} else if err != nil {
		s.log.Warn("starting without Redis, which does not answer", "redis", redisurl.Redact(s.config.Redis), "error", err)
		return client, nil
	}
	for _, f := range redisfilter.Check(ctx, client) {
		if f.Severity == setup.Problem {
			s.log.Warn(f.Detail, "check", f.Check, "fix", f.Fix)
		}
	}
	return client, nil
}

// fleetPrefix keeps apart the fleets of databases that have one name on several
// servers, as shards do. A URL cannot, since the processes of a fleet may use other
// accounts and poolers. So a database goes by the first shard that is in it.
func fleetPrefix(c config.Config, d config.Database) string {
	if d.URL == c.DB {
		return c.RedisPrefix
	}
	first := d.Shards[0]
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q", first.Table.Name, first.Name))
	return fmt.Sprintf("%s%x:", cmp.Or(c.RedisPrefix, config.Default().RedisPrefix), sum[:6])
}
