package redisfilter

import (
	"context"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/bloom"
	"github.com/doorlist-go/doorlist/internal/redis/rediscall"
)

func (b *bitmaps) has(ctx context.Context, label string, ids []doorlist.ID, found []bool) error {
	var damage error
	for range maxTries {
		before := b.seen.Load()
		q := b.newQuery(before.current, ids)
		now, err := b.look(ctx, q.calls...)
		if err != nil {
			return err
		}
		if now.currentText != before.currentText {
			damage = nil
			continue
		}
		if err := b.usable(now, label); err != nil {
			return err
		}
		// Damage counts only if it is seen twice: a swap may have removed the
		// generation just after the head was read.
		if err = b.answer(ctx, q, found); err == nil || damage != nil {
			return err
		}
		damage = err
	}
	return errRestless
}

// A query reads the lines of some keys, with one call to each shard that has any.
type query struct {
	calls  []*rediscall.Call
	probes []bloom.Probe     // the same number for each key
	shard  []*rediscall.Call // of each probe
}

func (b *bitmaps) newQuery(g *located, ids []doorlist.ID) (q query) {
	if g == nil {
		return q
	}
	for _, id := range ids {
		q.probes = g.probes(q.probes, b.kind, id)
	}
	q.shard = make([]*rediscall.Call, len(q.probes))
	calls := shardCalls{generation: g, script: b.scripts.read}
	for i := range q.probes {
		segment, offset := place(&q.probes[i])
		q.shard[i] = calls.add(segment, offset, offset+lineBytes-1)
	}
	q.calls = calls.list
	return q
}

func (b *bitmaps) answer(ctx context.Context, q query, found []bool) error {
	for _, c := range q.calls {
		if err := b.checkReply(ctx, c); err != nil {
			return err
		}
	}
	for i := range found {
		found[i] = true
	}
	for i, c := range q.shard {
		if !covers(c.Reply[0], &q.probes[i]) {
			found[i/(len(q.probes)/len(found))] = false
		}
		c.Reply = c.Reply[1:]
	}
	return nil
}
