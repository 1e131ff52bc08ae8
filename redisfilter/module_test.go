package redisfilter_test

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/redis/go-redis/v9"

	at "github.com/doorlist-go/doorlist/internal/testing/announcetest"
	"github.com/doorlist-go/doorlist/redisfilter"
)

const nextKey = "doorlist:filter:v1:{users}:bf:next"

// Two builders in turn find that the next filter is theirs, stall, and lose it.
// They go on with their swaps while a third has added half of the keys.
func TestStaleBuildersSealNothing(t *testing.T) {
	t.Parallel()
	ctx, url := t.Context(), serveBF(t)
	f, keys := open[int64](t, url, redisfilter.RedisBloom), ids(0, 10_000)
	var resumes []func() error
	for range 2 {
		stalled, resume, done := make(chan struct{}), make(chan struct{}), make(chan error)
		stall := sync.OnceFunc(func() { close(stalled); <-resume })
		stale := through(t, at.LossyClient(t, strings.TrimPrefix(url, "redis://"), func(request, _ string) bool {
			if strings.Contains(request, "BF.MEXISTS") && strings.Contains(request, nextKey) {
				stall()
			}
			return false
		}), redisfilter.RedisBloom)
		go func() { done <- stale.Rebuild(ctx, list(keys)) }()
		<-stalled
		at.Must(t, at.Client(t, url).Del(ctx, nextKey).Err())
		resumes = append(resumes, func() error { close(resume); return <-done })
	}
	err := f.Rebuild(ctx, func(_ context.Context, emit func(...int64) error) error {
		at.Must(t, emit(keys[:5000]...))
		for _, resume := range resumes {
			if resume() == nil {
				t.Error("a stale build succeeded")
			}
			expectUnbuilt(t, f, keys)
		}
		return emit(keys[5000:]...)
	})
	if err == nil {
		t.Error("the build whose filter was taken succeeded")
	}
	at.Must(t, f.Rebuild(ctx, list(keys)))
	expect(t, f, keys, ids(-1000, 0))
}

func TestSwapIsNotSentTwice(t *testing.T) {
	t.Parallel()
	ctx, url := t.Context(), serveBF(t)
	f := through(t, at.LossyClient(t, strings.TrimPrefix(url, "redis://"), func(request, _ string) bool {
		swap := strings.Contains(request, "rename")
		if swap { // another build begins at once
			at.Client(t, url).BFReserve(ctx, nextKey, 0.01, 1000)
		}
		return swap
	}), redisfilter.RedisBloom)
	if f.Rebuild(ctx, list(ids(0, 100))) == nil {
		t.Error("a build that had no reply to its swap succeeded")
	}
	expect(t, f, ids(0, 100), ids(100, 300))
}

func TestFirstHalfOfTheSealIsNotSentTwice(t *testing.T) {
	t.Parallel()
	sent := 0
	f := through(t, at.LossyClient(t, strings.TrimPrefix(serveBF(t), "redis://"), func(request, _ string) bool {
		insert := strings.Contains(request, "BF.INSERT")
		if insert {
			sent++
		}
		return insert
	}), redisfilter.RedisBloom)
	if err := f.Rebuild(t.Context(), list(ids(0, 100))); err == nil || sent != 1 {
		t.Errorf("Rebuild = %v, after %d inserts", err, sent)
	}
}

// replicas gives a server that has no replication some replicas, in its INFO.
type replicas struct{ n int }

func (*replicas) DialHook(next redis.DialHook) redis.DialHook          { return next }
func (*replicas) ProcessHook(next redis.ProcessHook) redis.ProcessHook { return next }

func (r *replicas) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, cmds []redis.Cmder) error {
		err := next(ctx, cmds)
		if info, ok := cmds[len(cmds)-1].(*redis.StringCmd); ok {
			info.SetVal(info.Val() + strings.Repeat("slave0:state=online,lag=0\r\n", r.n))
		}
		return err
	}
}

func TestModuleCountsReplicasThatJoin(t *testing.T) {
	t.Parallel()
	ctx, client, node := t.Context(), at.Client(t, serveBF(t)), &replicas{n: 1}
	client.AddHook(node)
	f := through(t, client, redisfilter.RedisBloom)
	at.Must(t, f.Rebuild(ctx, list(ids(0, 100))))
	node.n = 7
	expect(t, f, ids(0, 100), ids(100, 300))
	node.n = 6
	expectUnbuilt(t, f, ids(0, 100))
	if err := f.Add(ctx, ids(100, 200)...); !errors.Is(err, redisfilter.ErrUnbuilt) {
		t.Errorf("on a primary that may have been deposed, Add = %v", err)
	}
	node.n = 7
	expect(t, f, ids(0, 200), ids(200, 400))
}

// TestStoredProof reads version 1 of a RedisBloom filter's proof.
func TestStoredProof(t *testing.T) {
	t.Parallel()
	ctx, url := t.Context(), serveBF(t)
	client := at.Client(t, url)
	items := []any{"42"}
	for i := range 48 {
		items = append(items, "\x00doorlist:seal:"+client.InfoMap(ctx, "replication").Item("Replication", "master_replid")+"::"+strconv.Itoa(i))
	}
	at.Must(t, client.BFMAdd(ctx, "doorlist:filter:v1:{users}:bf", items...).Err())
	expect(t, open[int64](t, url, redisfilter.RedisBloom), []int64{42}, []int64{41, 43})
}
