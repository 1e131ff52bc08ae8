package redisfilter

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/redis/go-redis/v9"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/bloom"
	"github.com/doorlist-go/doorlist/internal/redis/rediscall"
	"github.com/doorlist-go/doorlist/internal/redis/redisnode"
)

const (
	// uploadSegments is how many go in one round trip: 1 MiB.
	uploadSegments = 16

	// An exact filter may take 16 bytes for each key of its capacity, or 64 MiB.
	exactBytesPerKey, minExactSegments = 16, 1024
)

// A bitmapBuild puts a generation together in memory, while adds go to its
// segments in Redis, and then merges the two.
type bitmapBuild struct {
	*bitmaps
	builder string // names this build in the head
	next    *located
	kept    *located // the generation that answers meanwhile, if any
	image   image
	probes  []bloom.Probe
}

func (b *bitmaps) begin(ctx context.Context, label string) (build, error) {
	now, err := b.look(ctx)
	if err != nil {
		return nil, err
	}
	g, err := b.plan(ctx, now, label)
	if err != nil {
		return nil, err
	}
	g.Label = label
	build, err := b.open(ctx, now, g)
	if err != nil {
		return nil, err
	}
	return build, nil
}

// plan returns the generation to build. A guard brings a pushed one up to date.
func (b *bitmaps) plan(ctx context.Context, now headState, label string) (generation, error) {
	if label != anyLabel && b.usable(now, anyLabel) == nil && now.current.Pushed {
		if _, err := b.measure(ctx, now.current); !errors.Is(err, ErrUnbuilt) {
			g := now.current.generation
			g.Pushed, g.Keys = false, 0
			return g, err
		}
	}
	g := b.newGeneration()
	if b.options.Kind == Exact {
		return g, nil
	}
	if g.Capacity = b.options.Capacity; now.current != nil {
		g.Capacity = b.options.roomFor(now.current.Keys)
	}
	layout, err := bloom.Plan{Capacity: g.Capacity, Rate: b.options.Rate}.Layout()
	g.Layout = &layout
	return g, err
}

func (b *bitmaps) newGeneration() generation {
	g := generation{ID: rand.Text()[:13], Shards: clusterShards}
	if b.client.OneServer() {
		g.Shards = 1
	}
	return g
}

// open makes g the head's next generation. The head gets its node's present
// stamp, so a current generation that the old stamp put in doubt has to go.
func (b *bitmaps) open(ctx context.Context, now headState, g generation) (*bitmapBuild, error) {
	build := &bitmapBuild{bitmaps: b, builder: rand.Text(), next: b.locate(&g), image: image{}}
	kept, keptText := now.current, now.currentText
	if now.node.Continues(now.stamp) != nil {
		kept, keptText = nil, ""
	}
	begin := &rediscall.Call{Script: b.scripts.begin, Keys: b.headKeys, Args: []any{
		build.builder, buildLease.Milliseconds(), now.stamp, now.currentText, now.nextText, now.node.String(), keptText, g.String(),
	}}
	if err := b.client.Run(ctx, begin); err != nil {
		return nil, err
	}
	if len(begin.Reply) == 0 {
		return nil, errBusy
	}
	build.kept = kept
	b.dropUnless(ctx, now.current, kept)
	b.dropUnless(ctx, now.next, kept) // that of a builder that died
	if kept != nil && kept.ID == g.ID {
		return build, nil
	}
	if err := build.createShards(ctx); err != nil {
		abort(ctx, build)
		return nil, err
	}
	return build, nil
}

// dropUnless deletes a generation that has gone out of use. A failure only wastes memory.
func (b *bitmaps) dropUnless(ctx context.Context, g, inUse *located) {
	if g != nil && (inUse == nil || inUse.ID != g.ID) {
		_ = b.drop(ctx, g)
	}
}

// createShards stamps each shard before it has any bit that its node could forget.
func (b *bitmapBuild) createShards(ctx context.Context) error {
	nodes := b.next.eachShard(b.scripts.head) // for the state of each one's node
	if err := b.client.Run(ctx, nodes...); err != nil {
		return err
	}
	stamps := make([]string, len(nodes))
	for i, c := range nodes {
		node, err := redisnode.FromInfo(c.Reply[0])
		if err != nil {
			return err
		}
		stamps[i] = node.String()
	}
	return b.client.Send(ctx, func(pipe redis.Pipeliner) {
		for i, shard := range b.next.shards {
			pipe.HSet(ctx, shard, "node", stamps[i])
		}
	})
}

func (b *bitmapBuild) add(_ context.Context, ids []doorlist.ID) error {
	limit := max(minExactSegments, b.options.Capacity*exactBytesPerKey/segmentBytes)
	for _, id := range ids {
		b.probes = b.next.probes(b.probes[:0], b.kind, id)
		for i := range b.probes {
			b.image.set(&b.probes[i])
		}
		if b.next.Layout == nil && uint64(len(b.image)) > limit {
			return fmt.Errorf("the ids are too far apart for an exact filter of %d MiB: use kind Bloom, or raise Capacity",
				limit*segmentBytes>>20)
		}
	}
	b.next.Keys += uint64(len(ids))
	return nil
}

func (b *bitmapBuild) renew(ctx context.Context) error {
	return b.client.Send(ctx, func(pipe redis.Pipeliner) { pipe.PExpire(ctx, b.headKeys[1], buildLease) })
}

func (b *bitmapBuild) finish(ctx context.Context) (outgrown bool, err error) {
	if err := b.upload(ctx); err != nil {
		return false, err
	}
	if _, err := b.measure(ctx, b.next); err != nil {
		return false, err
	}
	current, err := b.end(ctx, b.next.String())
	if err != nil {
		return false, err
	}
	if current != b.next.String() {
		return false, errOvertaken
	}
	b.dropUnless(ctx, b.kept, b.next)
	return b.next.Capacity > 0 && b.next.Keys > b.next.Capacity, nil
}

func (b *bitmapBuild) upload(ctx context.Context) error {
	for segments := range slices.Chunk(slices.Sorted(maps.Keys(b.image)), uploadSegments) {
		calls := make([]*rediscall.Call, len(segments))
		for i, segment := range segments {
			shard := b.next.shards[segment%b.next.Shards]
			calls[i] = &rediscall.Call{
				Script: b.scripts.merge,
				Keys:   []string{shard, segmentKey(shard, segment), shard + ":scratch"},
				Args:   []any{bytes.TrimRight(b.image[segment][:], "\x00")},
			}
		}
		if err := b.client.Run(ctx, calls...); err != nil {
			return err
		}
		if !taken(calls) {
			return errOvertaken
		}
	}
	return nil
}

func (b *bitmapBuild) abort(ctx context.Context) {
	// The swap may have been made although its reply was lost.
	if text, err := b.end(ctx, ""); err == nil {
		current := b.locate(parseGeneration(text))
		b.dropUnless(ctx, b.next, current)
		b.dropUnless(ctx, b.kept, current)
	}
}

// end swaps a generation in, or with none aborts, if the build is still the
// head's. It returns the generation that is then current.
func (b *bitmapBuild) end(ctx context.Context, generation string) (current string, err error) {
	reply, err := b.client.Eval(ctx, b.scripts.end, b.headKeys, b.builder, generation)
	if err != nil {
		return "", err
	}
	return reply[0], nil
}
