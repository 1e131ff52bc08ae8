package redisfilter

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/redis/rediscall"
	"github.com/doorlist-go/doorlist/internal/redis/redisnode"
)

var (
	errEvicted  = unbuilt(errors.New("a part of it has been evicted or deleted"))
	errOutdated = unbuilt(errors.New("keys may have been written that it was not told of"))
)

// bitmaps is the backend of kinds Bloom and Exact.
//
// A request goes to the generations of the head that was last seen, and reads
// the head in the same round trip. It counts only if the head is unchanged. The
// two need no order: the head was read after the request began, so an add that
// came earlier reached these generations, and a build that begins later scans
// after the commit of what is being added.
type bitmaps struct {
	client   rediscall.Client
	stamps   redisnode.Keeper
	name     string
	kind     doorlist.Kind
	options  Options
	headKeys []string // the head and the lease
	scripts  scripts
	seen     atomic.Pointer[head]
}

func newBitmaps(client rediscall.Client, name string, kind doorlist.Kind, options Options) *bitmaps {
	prefix := options.Prefix + format + "{" + name + "}:"
	b := &bitmaps{
		client: client, stamps: redisnode.NewKeeper(client), name: name, kind: kind, options: options,
		headKeys: []string{prefix + "head", prefix + "lease"}, scripts: newScripts(),
	}
	b.seen.Store(&head{})
	return b
}

// A head is what a filter's head key held at one time.
type head struct {
	currentText, nextText string
	current, next         *located // nil if there is none
}

// A headState is a head, and the state of its node at that time.
type headState struct {
	*head
	stamp string // as stored
	node  redisnode.Stamp
}

// look makes calls, and reads the head in the same round trip.
func (b *bitmaps) look(ctx context.Context, calls ...*rediscall.Call) (s headState, err error) {
	read := &rediscall.Call{Script: b.scripts.head, Keys: b.headKeys[:1]}
	if err := b.client.Run(ctx, append(calls, read)...); err != nil {
		return s, err
	}
	s.stamp, s.head = read.Reply[1], b.seen.Load()
	if current, next := read.Reply[2], read.Reply[3]; current != s.currentText || next != s.nextText {
		s.head = &head{current, next, b.locate(parseGeneration(current)), b.locate(parseGeneration(next))}
		b.seen.Store(s.head)
	}
	if s.node, err = redisnode.FromInfo(read.Reply[0]); err == nil {
		b.stamps.Note(ctx, b.headKeys[0], s.stamp, s.node)
	}
	return s, err
}

// usable returns an error unless the current generation may say "no".
func (b *bitmaps) usable(s headState, label string) error {
	if s.current == nil {
		return errNeverBuilt
	}
	if err := errors.Join(s.node.Continues(s.stamp), s.current.accepts(b.kind)); err != nil {
		return unbuilt(err)
	}
	if label != anyLabel && label != s.current.Label {
		return errOutdated
	}
	return nil
}

// checkReply checks the start of a shard's reply, and leaves the rest in the call.
func (b *bitmaps) checkReply(ctx context.Context, c *rediscall.Call) error {
	if len(c.Reply) == 0 {
		return errEvicted
	}
	info, stamp := c.Reply[0], c.Reply[1]
	node, err := redisnode.FromInfo(info)
	if err != nil {
		return err
	}
	b.stamps.Note(ctx, c.Keys[0], stamp, node)
	if err := node.Continues(stamp); err != nil {
		return unbuilt(err)
	}
	c.Reply = c.Reply[2:]
	return nil
}
