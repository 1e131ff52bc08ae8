package redisfilter

import (
	"context"
	"errors"
	"slices"
	"strconv"

	"github.com/redis/go-redis/v9"

	"github.com/doorlist-go/doorlist/internal/redis/rediscall"
)

// callSegments is how many segments one call measures or deletes.
const callSegments = 1000

// located is a generation with the keys of its shards.
type located struct {
	generation
	shards []string
}

func (b *bitmaps) locate(g *generation) *located {
	if g == nil {
		return nil
	}
	return &located{*g, g.shardKeys(b.options.Prefix, b.name)}
}

// eachShard returns a call of script on the hash of each shard.
func (g *located) eachShard(script *redis.Script) []*rediscall.Call {
	calls := make([]*rediscall.Call, len(g.shards))
	for i, key := range g.shards {
		calls[i] = &rediscall.Call{Script: script, Keys: []string{key}}
	}
	return calls
}

// shardCalls gathers the work on some segments into one call for each shard.
type shardCalls struct {
	generation *located
	script     *redis.Script
	byShard    [clusterShards]*rediscall.Call
	list       []*rediscall.Call
}

// add appends a segment and its arguments to its shard's call, and returns that.
func (s *shardCalls) add(segment uint64, args ...any) *rediscall.Call {
	shard := segment % s.generation.Shards
	c := s.byShard[shard]
	if c == nil {
		c = &rediscall.Call{Script: s.script, Keys: []string{s.generation.shards[shard]}}
		s.byShard[shard], s.list = c, append(s.list, c)
	}
	c.Keys, c.Args = append(c.Keys, segmentKey(c.Keys[0], segment)), append(c.Args, args...)
	return c
}

// listedSegments returns the segments that a call has read from a shard's hash, in chunks.
func listedSegments(c *rediscall.Call) [][]string {
	var keys []string
	for _, field := range c.Reply {
		if field != "node" {
			keys = append(keys, c.Keys[0]+":"+field)
		}
	}
	return slices.Collect(slices.Chunk(keys, callSegments))
}

func (b *bitmaps) inspect(ctx context.Context, label string) (Info, error) {
	now, err := b.look(ctx)
	if err == nil {
		err = b.usable(now, label)
	}
	if err != nil {
		return Info{}, err
	}
	info := Info{Kind: Bloom, Capacity: now.current.Capacity, Keys: now.current.Keys}
	if now.current.Layout == nil {
		info.Kind = Exact
	}
	info.Bytes, err = b.measure(ctx, now.current)
	return info, err
}

// measure returns the size of a generation, or an error if any part is in doubt.
func (b *bitmaps) measure(ctx context.Context, g *located) (size uint64, err error) {
	lists := g.eachShard(b.scripts.list)
	if err := b.client.Run(ctx, lists...); err != nil {
		return 0, err
	}
	var sizes []*rediscall.Call
	for _, c := range lists {
		if err := b.checkReply(ctx, c); err != nil {
			return 0, err
		}
		for _, keys := range listedSegments(c) {
			sizes = append(sizes, &rediscall.Call{Script: b.scripts.size, Keys: keys})
		}
	}
	if err := b.client.Run(ctx, sizes...); err != nil {
		return 0, err
	}
	for _, c := range sizes {
		if len(c.Reply) == 0 {
			return 0, errEvicted
		}
		n, _ := strconv.ParseUint(c.Reply[0], 10, 64) // the script has formatted it
		size += n
	}
	return size, nil
}

func (b *bitmaps) remove(ctx context.Context) error {
	now, err := b.look(ctx)
	if err == nil {
		err = b.client.Send(ctx, func(pipe redis.Pipeliner) { pipe.Del(ctx, b.headKeys...) })
	}
	if err != nil {
		return err
	}
	return errors.Join(b.drop(ctx, now.current), b.drop(ctx, now.next))
}

// drop deletes a generation, if there is one.
func (b *bitmaps) drop(ctx context.Context, g *located) error {
	if g == nil {
		return nil
	}
	lists := g.eachShard(b.scripts.retire)
	if err := b.client.Run(ctx, lists...); err != nil {
		return err
	}
	return b.client.Send(ctx, func(pipe redis.Pipeliner) {
		for _, c := range lists {
			for _, keys := range listedSegments(c) {
				pipe.Unlink(ctx, keys...)
			}
			pipe.Unlink(ctx, c.Keys[0])
		}
	})
}
