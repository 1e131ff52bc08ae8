package fleet_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/fleet"
	"github.com/doorlist-go/doorlist/internal/testing/faketable"
	"github.com/doorlist-go/doorlist/internal/testing/testredis"
	"github.com/doorlist-go/doorlist/internal/testing/testserver"
	"github.com/doorlist-go/doorlist/rediscache"
)

// A cacheRig is a fleet on a table in memory and a real Redis.
type cacheRig struct {
	*testing.T
	redis *testredis.Redis
	table *faketable.Table
	used  int
}

// A cacheUser is a process whose requests to remove keys are watched.
type cacheUser struct {
	*doorlist.Guard[string, string]
	requests, keys atomic.Int64
	stuck          atomic.Bool
	// beforeRelying runs before a request that relies on the removals of others.
	beforeRelying atomic.Pointer[func()]
}

func (*cacheUser) DialHook(next redis.DialHook) redis.DialHook { return next }

func (*cacheUser) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return next
}

func (u *cacheUser) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		if scope := slices.IndexFunc(cmd.Args(), func(arg any) bool { return arg == "some" || arg == "all" }); scope >= 0 {
			if u.stuck.Load() {
				return errors.New("stuck")
			}
			u.requests.Add(1)
			u.keys.Add(int64(cmd.Args()[2].(int) - 2))
			if stage := u.beforeRelying.Load(); stage != nil && cmd.Args()[scope+5] != uint64(0) {
				(*stage)()
			}
		}
		return next(ctx, cmd)
	}
}

func newCacheRig(t *testing.T) *cacheRig {
	t.Helper()
	server, err := testredis.StartRedis(t.Context(), testredis.Redis7)
	return &cacheRig{T: t, redis: closeLater(t, server, err), table: faketable.Integers(20_000)}
}

func (r *cacheRig) start(memberOnly bool, variant string) *cacheUser {
	r.Helper()
	u, quiet := &cacheUser{}, slog.New(slog.DiscardHandler)
	client := closeLater(r.T, redis.NewClient(&redis.Options{Addr: r.redis.Addr()}), nil)
	client.AddHook(u)
	f, err := fleet.New(client, fleet.Options{Logger: quiet, MemberOnly: memberOnly})
	closeLater(r.T, f, err)
	guard, err := doorlist.New(r.Context(), doorlist.Config[string, string]{
		Source: fleet.Table(f, r.table.NewFeed()), Load: r.table.Load, Logger: quiet,
		Cache: rediscache.New(client, rediscache.Options[string]{Variant: variant, Timeout: 900 * time.Millisecond, Logger: quiet}),
	})
	u.Guard = closeLater(r.T, guard, err)
	testserver.Require(r, u.Ready(r.Context()))
	return u
}

// eventually repeats try until it holds, since a busy machine can make any request late.
func eventually(t *testing.T, what string, try func() bool) {
	t.Helper()
	for end := time.Now().Add(time.Minute); !try(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(end) {
			t.Fatalf("never happened: %s", what)
		}
	}
}

func (r *cacheRig) read(u *cacheUser, key, want string) doorlist.Tier {
	r.Helper()
	eventually(r.T, "a barrier passes", func() bool { return u.Sync(r.Context()) == nil })
	got := u.Lookup(r.Context(), key)
	if got.Err != nil || got.Value != want {
		r.Fatalf("key %s: got %+v, want %q", key, got, want)
	}
	return got.Tier
}

// share returns a new key that one has put in Redis, and that each of the others has read there.
func (r *cacheRig) share(one *cacheUser, others ...*cacheUser) (key string) {
	r.Helper()
	eventually(r.T, "a value passes through Redis", func() bool {
		r.used++
		key = strconv.Itoa(r.used)
		r.read(one, key, "row "+key)
		return !slices.ContainsFunc(others, func(u *cacheUser) bool { return r.read(u, key, "row "+key) != doorlist.TierShared })
	})
	return key
}

func (r *cacheRig) inRedis(key string) bool {
	return len(r.redis.Admin.Keys(r.Context(), "*}:"+key).Val()) > 0
}

func TestReadersAloneRemoveChangedKeys(t *testing.T) {
	t.Parallel()
	r := newCacheRig(t)
	reader, a, b, c := r.start(false, "row"), r.start(true, "row"), r.start(true, "row"), r.start(true, "row")
	const writes = 200
	eventually(t, "members remove no key, and share the new value", func() bool {
		key := r.share(a, b, c, reader)
		for _, u := range []*cacheUser{reader, a, b, c} {
			u.keys.Store(0)
			u.requests.Store(0)
		}
		began := time.Now()
		for k := range writes - 1 {
			r.table.Put(strconv.Itoa(20_000-k), "new")
			_ = reader.Sync(t.Context()) // it only spreads the changes out
		}
		r.table.Put(key, "new")
		time.Sleep(1200 * time.Millisecond) // longer than a member's patience
		r.read(a, key, "new")
		shared := r.read(b, key, "new") == doorlist.TierShared
		byMembers, requests := a.keys.Load()+b.keys.Load()+c.keys.Load(), a.requests.Load()
		t.Logf("the reader removed %d keys in %d requests; members %d, and one made %d requests", reader.keys.Load(), reader.requests.Load(), byMembers, requests)
		return shared && byMembers == 0 && reader.keys.Load() == writes && float64(requests) <= 20*time.Since(began).Seconds()
	})
}

func TestMembersRemoveWhatNoReaderDoes(t *testing.T) {
	t.Parallel()
	for name, variant := range map[string]string{"the reader is stuck": "row", "the reader has another variant": "other"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newCacheRig(t)
			reader, a, b := r.start(false, variant), r.start(true, "row"), r.start(true, "row")
			early, late := r.share(a, b), r.share(a, b)
			reader.stuck.Store(variant == "row")
			r.table.Put(early, "new")
			r.table.Put(late, "new")
			r.read(a, early, "new") // while the old value is still in Redis
			eventually(t, "the key is removed", func() bool { return !r.inRedis(late) })
			r.read(a, late, "new")
			r.read(b, late, "new")

			eventually(t, "one member removes for both", func() bool {
				key, before := r.share(a, b), a.keys.Load()+b.keys.Load()
				r.table.Put(key, "new")
				time.Sleep(1200 * time.Millisecond)
				return !r.inRedis(key) && a.keys.Load()+b.keys.Load() == before+1
			})
		})
	}
}

// A member sees that a key is removed, and Redis goes back before it has said so in its record.
func TestRedisGoesBackUnderAMemberThatReliesOnItsReader(t *testing.T) {
	t.Parallel()
	r := newCacheRig(t)
	ctx, admin := t.Context(), r.redis.Admin
	reader, member := r.start(false, "row"), r.start(true, "row")
	eventually(t, "the race is staged", func() bool {
		reader.stuck.Store(false)
		key, dumps := r.share(reader, member), map[string]string{}
		time.Sleep(300 * time.Millisecond) // for the records to come to rest
		for _, name := range admin.Keys(ctx, "doorlist:v1:*").Val() {
			dumps[name] = admin.Dump(ctx, name).Val()
		}
		var wentBack atomic.Bool
		member.beforeRelying.Store(new(sync.OnceFunc(func() {
			reader.stuck.Store(true) // or it would find the gap
			for name, dump := range dumps {
				admin.RestoreReplace(ctx, name, time.Hour, dump)
			}
			wentBack.Store(true)
		})))
		r.table.Put(key, "new")
		time.Sleep(1200 * time.Millisecond)
		r.read(member, key, "new")
		return wentBack.Load()
	})
}

func TestAMemberRemovesWhatItInvalidates(t *testing.T) {
	t.Parallel()
	r := newCacheRig(t)
	reader, member := r.start(false, "row"), r.start(true, "row")
	changed, key := r.share(member, reader), r.share(member, reader)
	r.table.Put(changed, "new")
	r.read(member, changed, "new")
	eventually(t, "the reader's count is in Redis", func() bool {
		return slices.ContainsFunc(r.redis.Admin.Keys(t.Context(), "*guards").Val(), func(records string) bool {
			fields, _ := r.redis.Admin.HScan(t.Context(), records, 0, "stream:*", 100).Val()
			return len(fields) > 0
		})
	})
	reader.stuck.Store(true)
	r.table.PutUnlogged(key, "new")
	member.Invalidate(key)
	eventually(t, fmt.Sprint("key ", key, " is removed"), func() bool { return !r.inRedis(key) })
	r.read(member, key, "new")
}
