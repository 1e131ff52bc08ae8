package fleet

import (
	"context"
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/doorlist-go/doorlist/internal/core/wait"
	"github.com/doorlist-go/doorlist/internal/redis/rediscall"
)

// The channels.
const (
	toAll     = "all"
	toReaders = "readers"
	toOne     = "to:"     // and the ID of a reader or a session
	streamOf  = "stream:" // and the ID of a reader
)

// A transport may lose, repeat, delay and reorder frames, and lease to anyone.
type transport interface {
	publish(ctx context.Context, channel string, frame []byte) error
	// listen passes receive the frames of channels, one at a time, until ctx ends.
	listen(ctx context.Context, receive func(channel string, frame []byte), channels ...string)
	// lease takes or renews one of the readers' leases, for leaseLife.
	lease(ctx context.Context, id string) (held bool, err error)
	release(ctx context.Context, id string)
}

const (
	requestTimeout = time.Second
	// maxQuiet is longer than any listener goes without a beacon, a hello or a frame.
	maxQuiet = 2 * helloEvery
)

const leaseScript = `
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
redis.call('ZREMRANGEBYSCORE', KEYS[1], '-inf', now)
if not redis.call('ZSCORE', KEYS[1], ARGV[1]) and redis.call('ZCARD', KEYS[1]) >= tonumber(ARGV[2]) then
  return {}
end
redis.call('ZADD', KEYS[1], now + ARGV[3], ARGV[1])
redis.call('PEXPIRE', KEYS[1], ARGV[3])
return {'held'}`

// A redisTransport uses plain pub/sub, which a Cluster delivers wherever its slots move.
type redisTransport struct {
	client redis.UniversalClient
	calls  rediscall.Client
	script *redis.Script
	prefix string
	leases string // each version elects its own readers
}

func newRedisTransport(client redis.UniversalClient, prefix, database string) redisTransport {
	sum := sha256.Sum256([]byte(database))
	prefix = fmt.Sprintf("%sfleet:{%x}:", prefix, sum[:6])
	return redisTransport{client, rediscall.New(client), redis.NewScript(leaseScript), prefix, fmt.Sprintf("%sleases:v%d", prefix, version)}
}

func (t redisTransport) publish(ctx context.Context, channel string, frame []byte) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	_, err := rediscall.Do(ctx, t.calls, func(client redis.UniversalClient) (int64, error) {
		if cluster, ok := client.(*redis.ClusterClient); ok {
			return publishInOrder(ctx, cluster, t.prefix+channel, frame)
		}
		// A Ring would spread the frames over its nodes, away from the subscribers.
		cmd := redis.NewIntCmd(ctx, "publish", t.prefix+channel, frame)
		cmd.SetFirstKeyPos(1)
		return 0, client.Process(ctx, cmd)
	})
	return err
}

// publishInOrder uses the node that the subscribers do. go-redis would use each
// node in turn, and frames would overtake each other.
func publishInOrder(ctx context.Context, cluster *redis.ClusterClient, channel string, frame []byte) (receivers int64, err error) {
	node, err := cluster.MasterForKey(ctx, channel)
	if err == nil {
		receivers, err = node.Publish(ctx, channel, frame).Result()
	}
	if err != nil {
		cluster.ReloadState(ctx) // in the background: a replica may have taken over
	}
	return receivers, err
}

func (t redisTransport) listen(ctx context.Context, receive func(string, []byte), channels ...string) {
	names := make([]string, len(channels))
	for i, channel := range channels {
		names[i] = t.prefix + channel
	}
	for began := (time.Time{}); wait.Sleep(ctx, tick-time.Since(began)) == nil; {
		began = time.Now()
		t.listenOnce(ctx, receive, names)
	}
}

// listenOnce returns when its connection fails or is quiet. A ping would not do:
// after a failover the old primary may answer it, while all publish to the new one.
func (t redisTransport) listenOnce(ctx context.Context, receive func(string, []byte), names []string) {
	sub := t.client.Subscribe(ctx, names...)
	hangUp := func() { _ = sub.Close() } // it has failed, or is no longer wanted
	defer hangUp()
	defer context.AfterFunc(ctx, hangUp)()
	for {
		got, err := sub.ReceiveTimeout(ctx, maxQuiet)
		if err != nil {
			return
		}
		if m, ok := got.(*redis.Message); ok {
			receive(m.Channel[len(t.prefix):], []byte(m.Payload))
		}
	}
}

func (t redisTransport) lease(ctx context.Context, id string) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	reply, err := t.calls.Eval(ctx, t.script, []string{t.leases}, id, wantedReaders, leaseLife.Milliseconds())
	return len(reply) > 0, err
}

func (t redisTransport) release(ctx context.Context, id string) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	_ = t.calls.Send(ctx, func(pipe redis.Pipeliner) { pipe.ZRem(ctx, t.leases, id) }) // or it expires
}
