package redisfilter

import (
	"context"
	"errors"
	"slices"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/bloom"
	"github.com/doorlist-go/doorlist/internal/redis/rediscall"
)

// add writes to whatever generations there are, trusted or not: a node that
// lost sight of a replica is trusted again when the replica is back.
func (b *bitmaps) add(ctx context.Context, ids []doorlist.ID) error {
	for range maxTries {
		before := b.seen.Load()
		current, errCurrent := b.addCalls(before.current, ids)
		next, errNext := b.addCalls(before.next, ids)
		now, err := b.look(ctx, slices.Concat(current, next)...)
		switch {
		case err != nil:
			return err
		case now.currentText != before.currentText || now.nextText != before.nextText:
			continue
		case errCurrent != nil || errNext != nil:
			return errors.Join(errCurrent, errNext)
		case taken(next):
			return nil
		case now.current != nil && !taken(current):
			return errEvicted
		}
		return b.usable(now, anyLabel)
	}
	return errRestless
}

func (b *bitmaps) addCalls(g *located, ids []doorlist.ID) ([]*rediscall.Call, error) {
	if g == nil {
		return nil, nil
	}
	if err := g.accepts(b.kind); err != nil {
		return nil, err
	}
	offsets := map[uint64][]any{} // by segment
	var probes []bloom.Probe
	for _, id := range ids {
		probes = g.probes(probes[:0], b.kind, id)
		for i := range probes {
			segment, _ := place(&probes[i])
			offsets[segment] = appendOffsets(offsets[segment], &probes[i])
		}
	}
	calls := shardCalls{generation: g, script: b.scripts.add}
	for segment, list := range offsets {
		c := calls.add(segment, len(list))
		c.Args = append(c.Args, list...)
	}
	return calls.list, nil
}

// taken reports whether there were calls, and each found the keys that it needs.
func taken(calls []*rediscall.Call) bool {
	return len(calls) > 0 && !slices.ContainsFunc(calls, func(c *rediscall.Call) bool { return len(c.Reply) == 0 })
}
