package redisfilter_test

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"os"
	"slices"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/app/filterstore"
	"github.com/doorlist-go/doorlist/internal/app/resp"
	at "github.com/doorlist-go/doorlist/internal/testing/announcetest"
	"github.com/doorlist-go/doorlist/redisfilter"
)

// serveBF starts doorlist's own server, which has RedisBloom's commands.
func serveBF(t testing.TB) (url string) {
	server, err := resp.New(resp.Config{
		Filters: filterstore.Config{Dir: t.TempDir(), SyncEverySecond: true}, Logger: slog.New(slog.DiscardHandler),
	})
	at.Must(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	at.Must(t, err)
	go server.Serve(listener) //nolint:errcheck // it returns at Shutdown
	t.Cleanup(func() { at.Must(t, server.Shutdown(context.Background())) })
	return "redis://" + listener.Addr().String()
}

// redisKinds returns the arguments of a Redis server for each kind. No package
// has the RedisBloom module: DOORLIST_TEST_REDISBLOOM may give the path of one.
func redisKinds() map[redisfilter.Kind][]string {
	kinds := map[redisfilter.Kind][]string{redisfilter.Bloom: nil, redisfilter.Exact: nil}
	if path := os.Getenv("DOORLIST_TEST_REDISBLOOM"); path != "" {
		kinds[redisfilter.RedisBloom] = []string{"--loadmodule", path}
	}
	return kinds
}

// eachKind runs a test for each kind, on a server of its own.
func eachKind(t *testing.T, test func(t *testing.T, url string, kind redisfilter.Kind)) {
	t.Parallel()
	for kind, args := range redisKinds() {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			test(t, at.Redis(t, args...).URL(), kind)
		})
	}
	t.Run("doorlist's BF commands", func(t *testing.T) {
		t.Parallel()
		test(t, serveBF(t), redisfilter.RedisBloom)
	})
}

// open returns a filter of several segments, with a client of its own.
func open[K doorlist.Key](t testing.TB, url string, kind redisfilter.Kind) *redisfilter.Filter[K] {
	t.Helper()
	f, err := redisfilter.New[K](at.Client(t, url), "users", redisfilter.Options{Kind: kind, Capacity: 500_000})
	at.Must(t, err)
	return f
}

// ids returns keys that spread over the segments of an exact filter too.
func ids(first, end int) []int64 {
	var keys []int64
	for n := first; n < end; n++ {
		keys = append(keys, int64(n)*2003-1_000_000)
	}
	return keys
}

func list[K doorlist.Key](keys []K) func(context.Context, func(...K) error) error {
	return func(_ context.Context, emit func(...K) error) error { return emit(keys...) }
}

// passing counts the keys that may be present.
func passing[K doorlist.Key](t testing.TB, f *redisfilter.Filter[K], keys []K) (n int) {
	t.Helper()
	maybe := make([]bool, len(keys))
	at.Must(t, f.HasMany(t.Context(), keys, maybe))
	return len(slices.DeleteFunc(maybe, func(m bool) bool { return !m }))
}

func expect[K doorlist.Key](t testing.TB, f *redisfilter.Filter[K], present, absent []K) {
	t.Helper()
	if n := passing(t, f, present); n != len(present) {
		t.Fatalf("the filter denies %d of %d keys that it was given", len(present)-n, len(present))
	}
	if n := passing(t, f, absent); n > len(absent)/100 {
		t.Fatalf("the filter passes %d of %d absent keys", n, len(absent))
	}
}

// expectUnbuilt checks that the filter answers "maybe" with an error.
func expectUnbuilt(t testing.TB, f *redisfilter.Filter[int64], keys []int64) {
	t.Helper()
	maybe := make([]bool, len(keys))
	if err := f.HasMany(t.Context(), keys, maybe); !errors.Is(err, redisfilter.ErrUnbuilt) || slices.Contains(maybe, false) {
		t.Fatalf("HasMany = %v, and denies a key: %v", err, slices.Contains(maybe, false))
	}
	if _, err := f.Info(t.Context()); !errors.Is(err, redisfilter.ErrUnbuilt) {
		t.Fatalf("Info = %v", err)
	}
}

func keysLike(t testing.TB, client redis.Cmdable, pattern string) []string {
	t.Helper()
	keys, err := client.Keys(t.Context(), pattern).Result()
	at.Must(t, err)
	slices.Sort(keys)
	return keys
}
