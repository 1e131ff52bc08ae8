// Package redisfeed carries the announcements of package announce between the
// processes of a fleet, on a Redis stream:
//
//	feed, err := redisfeed.New(client, "shop")
//	store, err := announce.Open(announce.Options{Feed: feed})
//
// It works on one server, Sentinel and Cluster, with Redis 7 or Valkey. A stream
// that was trimmed makes guards rebuild. One that was flushed, evicted or may
// have gone back in time also makes them wait a lease first.
package redisfeed

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/doorlist-go/doorlist/announce"
	"github.com/doorlist-go/doorlist/internal/redis/rediscall"
	"github.com/doorlist-go/doorlist/internal/redis/redisnode"
)

const (
	// streamLength is about how far a guard may fall behind without a rebuild.
	streamLength = 100_000
	readCount    = 1000
	// waitTime is short because a context cannot interrupt a blocked read.
	waitTime = 250 * time.Millisecond
)

// A Feed is an [announce.Feed] on Redis. It is safe for concurrent use.
type Feed struct {
	client  rediscall.Client
	stamps  redisnode.Keeper
	name    string
	keys    []string // the state and the stream, in one slot
	scripts scripts
}

// Options configure a feed. The zero value is ready to use.
type Options struct {
	// Prefix begins every key. The default is "doorlist:".
	Prefix string
}

// New returns the feed with the given name. Give each database its own name.
// New makes no request, and the caller closes client. It takes at most one Options.
//
// The client is that of one server, Sentinel or a Cluster. An ACL user needs
// INFO, by which a failover is noticed.
func New(client redis.UniversalClient, name string, options ...Options) (*Feed, error) {
	if len(options) > 1 {
		return nil, fmt.Errorf("feed %s: pass one Options, not %d", name, len(options))
	}
	if name == "" || strings.ContainsAny(name, "{}") {
		return nil, fmt.Errorf("name a feed %q: the name cannot be empty or hold a brace", name)
	}
	prefix, err := redisnode.Prefix(cmp.Or(options...).Prefix)
	if err = cmp.Or(err, redisnode.CheckClient(client)); err != nil {
		return nil, fmt.Errorf("feed %s: %w", name, err)
	}
	calls, key := rediscall.New(client), prefix+"feed:v1:{"+name+"}:"
	return &Feed{
		client: calls, stamps: redisnode.NewKeeper(calls), scripts: newScripts(),
		name: redisnode.Qualify(prefix, name), keys: []string{key + "state", key + "stream"},
	}, nil
}

// Name implements [announce.Feed].
func (f *Feed) Name() string { return f.name }

// Announce implements [announce.Feed]. It does not ask whether Redis has gone
// back: readers do, and wait for all the writes that began before they noticed.
func (f *Feed) Announce(ctx context.Context, announcements ...announce.Announcement) error {
	args := []any{streamLength}
	for _, a := range announcements {
		args = append(args, string(a.Op), a.ID, a.Table, a.Filter, encode(a))
	}
	_, err := f.client.Eval(ctx, f.scripts.announce, f.keys, args...)
	return f.explain(err)
}

// Snapshot implements [announce.Feed].
func (f *Feed) Snapshot(ctx context.Context) (announce.Snapshot, error) {
	const tries = 3 // to find that an era must begin, begin it, and lose one race
	for range tries {
		h, fields, err := f.look(ctx, f.scripts.snapshot)
		if err != nil {
			return announce.Snapshot{}, f.explain(err)
		}
		if h.node.Continues(h.stamp) == nil {
			snapshot, err := decodeSnapshot(h.Position, fields)
			return snapshot, f.explain(err)
		}
		// If the node changes again before this runs, the stamp will not match it.
		_, err = f.client.Eval(ctx, f.scripts.restart, f.keys, h.Era, rand.Text(), h.node.String(), encode(announce.Announcement{}))
		if err != nil {
			return announce.Snapshot{}, f.explain(err)
		}
	}
	return announce.Snapshot{}, f.explain(errors.New("its state keeps vanishing: check that Redis does not evict it"))
}

// Read implements [announce.Feed].
func (f *Feed) Read(ctx context.Context, after announce.Position) ([]announce.Announcement, uint64, error) {
	h, entries, err := f.look(ctx, f.scripts.read, after.Seq+1, readCount)
	if err != nil {
		return nil, 0, f.explain(err)
	}
	announcements, err := h.follow(after, entries)
	if err != nil {
		return nil, 0, f.explain(fmt.Errorf("%w: %w", announce.ErrGap, err))
	}
	return announcements, h.Seq, nil
}

// Wait implements [announce.Feed].
func (f *Feed) Wait(ctx context.Context, after announce.Position) error {
	id := strconv.FormatUint(after.Seq, 10) + "-0"
	_, err := rediscall.Do(ctx, f.client, func(client redis.UniversalClient) ([]redis.XStream, error) {
		return client.XRead(ctx, &redis.XReadArgs{Streams: []string{f.keys[1], id}, Count: 1, Block: waitTime}).Result()
	})
	if errors.Is(err, redis.Nil) {
		return nil
	}
	return f.explain(err)
}

func (f *Feed) explain(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("feed %s: %w", f.name, redisnode.Explain(err))
}

// A header is the feed's state, and that of its node at the same instant.
type header struct {
	announce.Position
	stamp string // of the node on which the era began
	node  redisnode.Stamp
}

// look runs a script that returns a header, and more.
func (f *Feed) look(ctx context.Context, script *redis.Script, args ...any) (h header, more []string, err error) {
	reply, err := f.client.Eval(ctx, script, f.keys, args...)
	if err != nil {
		return h, nil, err
	}
	h.Era, h.stamp = reply[1], reply[2]
	if h.node, err = redisnode.FromInfo(reply[0]); err == nil {
		f.stamps.Note(ctx, f.keys[0], h.stamp, h.node)
		h.Seq, err = strconv.ParseUint(reply[3], 10, 64)
	}
	return h, reply[4:], err
}

// follow returns the announcements in entries, if they are all that came next.
func (h header) follow(after announce.Position, entries []string) ([]announce.Announcement, error) {
	if err := h.node.Continues(h.stamp); err != nil {
		return nil, err
	}
	if h.Era != after.Era || h.Seq < after.Seq {
		return nil, errors.New("the feed has started afresh")
	}
	const width = 4 // strings an entry
	announcements := make([]announce.Announcement, min(h.Seq-after.Seq, readCount))
	for i := range announcements {
		if len(entries) < width || entries[0] != strconv.FormatUint(after.Seq+uint64(i)+1, 10)+"-0" {
			return nil, errors.New("the stream was trimmed or evicted")
		}
		var err error
		if announcements[i], err = decode(announce.Op(entries[1]), entries[2], entries[3]); err != nil {
			return nil, err
		}
		entries = entries[width:]
	}
	return announcements, nil
}
