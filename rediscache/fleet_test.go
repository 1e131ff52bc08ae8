package rediscache_test

import (
	"context"
	"errors"
	"log/slog"
	"strconv"
	"testing"
	"time"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/redis/redisurl"
	"github.com/doorlist-go/doorlist/internal/testing/faketable"
	"github.com/doorlist-go/doorlist/internal/testing/testredis"
	"github.com/doorlist-go/doorlist/internal/testing/testserver"
	"github.com/doorlist-go/doorlist/rediscache"
)

type (
	config  = doorlist.Config[string, string]
	options = rediscache.Options[string]
)

const rows = 5000

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func startRedis(t *testing.T) *testredis.Redis {
	t.Helper()
	server, err := testredis.StartRedis(t.Context(), testredis.Redis7)
	testserver.Require(t, err)
	t.Cleanup(func() { server.Close() })
	return server
}

// A fleet is the instances that share one table and one Redis.
type fleet struct {
	t     *testing.T
	url   string
	table *faketable.Table
	used  int
}

func newFleet(t *testing.T, url string) *fleet {
	return &fleet{t: t, url: url, table: faketable.Integers(rows)}
}

// newKey returns the key of a row that the test has not touched yet.
func (f *fleet) newKey() string {
	f.used++
	return strconv.Itoa(f.used)
}

// An instance is a guard with a feed and a Redis client of its own.
type instance struct {
	*doorlist.Guard[string, string]
	t    *testing.T
	feed *faketable.Feed
}

func (f *fleet) start(adjust ...func(*config, *options)) *instance {
	f.t.Helper()
	return f.startAt(f.url, adjust...)
}

func (f *fleet) startAt(url string, adjust ...func(*config, *options)) *instance {
	f.t.Helper()
	client, err := redisurl.Open(url)
	must(f.t, err)
	f.t.Cleanup(func() { client.Close() })

	quiet, feed := slog.New(slog.DiscardHandler), f.table.NewFeed()
	c := config{Source: feed, Load: f.table.Load, LoadTimeout: time.Minute, Logger: quiet}
	o := options{Variant: "row", Timeout: 900 * time.Millisecond, Logger: quiet}
	for _, a := range adjust {
		a(&c, &o)
	}
	if c.Cache == nil {
		if c.Cache = rediscache.New(client, o); o.Variant == "" {
			c.Cache = rediscache.WithNoVariant(c.Cache)
		}
	}
	g, err := doorlist.New(f.t.Context(), c)
	must(f.t, err)
	f.t.Cleanup(func() { g.Close() })
	return &instance{g, f.t, feed}
}

// read returns the tier that answered, and fails unless the value is want.
// An empty want stands for "not found".
func (in *instance) read(key, want string) doorlist.Tier {
	in.t.Helper()
	must(in.t, in.Sync(in.t.Context()))
	r := in.Lookup(in.t.Context(), key)
	if r.Value != want || want == "" && !errors.Is(r.Err, doorlist.ErrNotFound) || want != "" && r.Err != nil {
		in.t.Fatalf("key %s: got %+v, want %q", key, r, want)
	}
	return r.Tier
}

// eventually repeats try until it holds. A busy machine can make any one request
// to Redis late, so what needs Redis to be in use is tried on fresh keys.
func eventually(t *testing.T, what string, try func() bool) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for !try() {
		select {
		case <-time.After(30 * time.Millisecond):
		case <-ctx.Done():
			t.Fatalf("never happened: %s", what)
		}
	}
}

// share returns a key that from has put in Redis and to has read from there.
func (f *fleet) share(from, to *instance) (key string) {
	f.t.Helper()
	eventually(f.t, "a value passes through Redis", func() bool {
		key = f.newKey()
		from.read(key, "row "+key)
		return to.read(key, "row "+key) == doorlist.TierShared
	})
	return key
}

// awaitRemoval waits until the instances have removed all that has changed, key included.
func (f *fleet) awaitRemoval(server *testredis.Redis, key string, instances ...*instance) {
	f.t.Helper()
	for _, in := range instances {
		must(f.t, in.Sync(f.t.Context()))
		// Removals keep their order, and only this instance hears of the canary.
		canary := f.share(instances[0], instances[1])
		in.Invalidate(canary)
		eventually(f.t, "the removals reach Redis", func() bool {
			return len(server.Admin.Keys(f.t.Context(), "*}:"+canary).Val()) == 0
		})
	}
	if left := server.Admin.Keys(f.t.Context(), "*}:"+key).Val(); len(left) > 0 {
		f.t.Fatalf("%v is still there", left)
	}
}
