package resp

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/doorlist-go/doorlist/redisfilter"
)

func TestRedisFilterClient(t *testing.T) {
	for _, protocol := range []int{2, 3} {
		ctx := t.Context()
		client := redis.NewClient(&redis.Options{Addr: start(t, testConfig{}).addr, Protocol: protocol, ReadTimeout: patience})
		defer client.Close()
		if has, err := redisfilter.HasRedisBloom(ctx, client); err != nil || !has {
			t.Fatalf("HasRedisBloom: %v, %v", has, err)
		}
		f, err := redisfilter.New[int64](client, "users", redisfilter.Options{Kind: redisfilter.RedisBloom, Capacity: 100, Rate: 1e-9})
		must(t, err)
		expectUnbuilt := func() {
			t.Helper()
			if maybe, err := f.Has(ctx, 1); !maybe || !errors.Is(err, redisfilter.ErrUnbuilt) {
				t.Fatalf("a missing filter answered %v, %v", maybe, err)
			}
		}
		expectUnbuilt()
		must(t, f.Rebuild(ctx, func(_ context.Context, emit func(...int64) error) error { return emit(1, 2) }))
		must(t, f.Add(ctx, 3))
		maybe := make([]bool, 4)
		must(t, f.HasMany(ctx, []int64{1, 2, 3, 4}, maybe))
		if !slices.Equal(maybe, []bool{true, true, true, false}) {
			t.Fatalf("got %v", maybe)
		}
		must(t, client.FlushAll(ctx).Err())
		expectUnbuilt()
	}
}
