package redisnode

import (
	"context"
	"fmt"

	"github.com/redis/go-redis/v9"

	"github.com/doorlist-go/doorlist/internal/redis/rediscall"
)

// CheckClient returns an error unless client keeps each key on one node, until
// Redis itself moves it. A Ring or a MultiDBClient turns to another server and
// later back, to data that missed writes under a stamp that has not changed.
func CheckClient(client redis.UniversalClient) error {
	switch client.(type) {
	case *redis.Client, *redis.ClusterClient:
		return nil
	}
	return fmt.Errorf("a client of type %T may move between servers that do not share their writes: "+
		"use one from NewClient, NewFailoverClient or NewClusterClient", client)
}

const restampScript = `
if redis.call('HGET', KEYS[1], 'node') == ARGV[1] then redis.call('HSET', KEYS[1], 'node', ARGV[2]) end
return {}`

// A Keeper keeps up to date the stamps that are stored in the field "node" of hashes.
type Keeper struct {
	client  rediscall.Client
	restamp *redis.Script
}

// NewKeeper returns a keeper that writes through client.
func NewKeeper(client rediscall.Client) Keeper { return Keeper{client, redis.NewScript(restampScript)} }

// Note records that the hash at key, which holds the stored stamp, was seen on
// a node with stamp now. A replica that has joined is counted, so that its
// promotion is noticed. A hash seen on another node is marked for good, since a
// Cluster may move its slot back.
func (k Keeper) Note(ctx context.Context, key, stored string, now Stamp) {
	switch was, ok := parse(stored); {
	case !ok || was.ID == moved:
		return
	case now.ID != was.ID:
		now = Stamp{ID: moved}
	case now.Replicas <= was.Replicas:
		return
	}
	_, _ = k.client.Eval(ctx, k.restamp, []string{key}, stored, now.String()) // the next request tries again
}

// moved is the id of no node.
const moved = "moved"
