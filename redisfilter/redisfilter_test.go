package redisfilter_test

import (
	"context"
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/doorlist-go/doorlist/bloom"
	at "github.com/doorlist-go/doorlist/internal/testing/announcetest"
	"github.com/doorlist-go/doorlist/redisfilter"
)

func TestLifeOfAFilter(t *testing.T) {
	eachKind(t, func(t *testing.T, url string, kind redisfilter.Kind) {
		ctx, client := t.Context(), at.Client(t, url)
		f, other := open[int64](t, url, kind), open[int64](t, url, kind)
		if maybe, err := f.Has(ctx, 1); !maybe || !errors.Is(err, redisfilter.ErrUnbuilt) {
			t.Fatalf("with no filter, Has = %v, %v", maybe, err)
		}
		if err := f.Add(ctx, 1); !errors.Is(err, redisfilter.ErrUnbuilt) || len(keysLike(t, client, "*")) > 0 {
			t.Fatalf("with no filter, Add = %v and leaves %v", err, keysLike(t, client, "*"))
		}

		at.Must(t, f.Rebuild(ctx, list(ids(0, 5000))))
		added := append(ids(5000, 5500), math.MinInt64, math.MaxInt64, 0)
		at.Must(t, other.Add(ctx, added...))
		expect(t, f, append(ids(0, 5000), added...), ids(6000, 7000))
		if info, err := other.Info(ctx); err != nil || info.Kind != kind || info.Keys < 5000 || info.Bytes < 500_000 {
			t.Errorf("Info = %+v, %v", info, err)
		}

		at.Must(t, f.Rebuild(ctx, list(ids(0, 100))))
		expect(t, other, ids(0, 100), ids(100, 1100))
		at.Must(t, f.Rebuild(ctx, list[int64](nil)))
		expect(t, other, nil, ids(0, 100))

		at.Must(t, f.Delete(ctx))
		expectUnbuilt(t, other, ids(0, 100))
		if left := keysLike(t, client, "*"); len(left) > 0 {
			t.Errorf("keys were left behind: %v", left)
		}
	})
}

func TestHalfBuiltFilterNeverAnswers(t *testing.T) {
	eachKind(t, func(t *testing.T, url string, kind redisfilter.Kind) {
		ctx, client := t.Context(), at.Client(t, url)
		f, other := open[int64](t, url, kind), open[int64](t, url, kind)
		at.Must(t, f.Rebuild(ctx, func(_ context.Context, emit func(...int64) error) error {
			at.Must(t, other.Add(ctx, ids(0, 100)...))
			defer expectUnbuilt(t, other, ids(0, 10))
			return emit(ids(100, 5000)...)
		}))
		before := keysLike(t, client, "*")

		broken := errors.New("the database went away")
		cancelled, cancel := context.WithCancel(ctx)
		defer cancel()
		for _, stop := range []func() error{
			func() error { return broken },
			func() error { cancel(); return nil }, // as a loop over rows does that forgets Err
		} {
			err := f.Rebuild(cancelled, func(_ context.Context, emit func(...int64) error) error {
				return errors.Join(emit(ids(0, 10)...), stop())
			})
			if after := keysLike(t, client, "*"); err == nil || !slices.Equal(before, after) {
				t.Fatalf("Rebuild = %v, and turned %v into %v", err, before, after)
			}
			expect(t, other, ids(0, 5000), ids(5000, 6000))
		}
	})
}

// The first builder stalls until its lease has run out and a second has begun.
func TestOvertakenBuilderSwapsNothingIn(t *testing.T) {
	eachKind(t, func(t *testing.T, url string, kind redisfilter.Kind) {
		ctx, client := t.Context(), at.Client(t, url)
		f := open[int64](t, url, kind)
		overtaken, resume := make(chan struct{}), make(chan struct{})
		second := make(chan error, 1)
		err := f.Rebuild(ctx, func(_ context.Context, emit func(...int64) error) error {
			err := emit(ids(0, 5000)...)
			client.Del(ctx, "doorlist:filter:v1:{users}:lease", "doorlist:filter:v1:{users}:bf:next")
			go func() {
				second <- f.Rebuild(ctx, func(_ context.Context, emit func(...int64) error) error {
					close(overtaken)
					<-resume
					return emit(ids(0, 5000)...)
				})
			}()
			<-overtaken
			return err
		})
		if err == nil {
			t.Error("the first build succeeded")
		}
		expectUnbuilt(t, f, ids(0, 10))
		close(resume)
		at.Must(t, <-second)
		expect(t, f, ids(0, 5000), ids(5000, 6000))
	})
}

func TestRebuildsLoseNoConcurrentAdd(t *testing.T) {
	eachKind(t, func(t *testing.T, url string, kind redisfilter.Kind) { raceRebuilds(t, url, kind) })
}

func raceRebuilds(t *testing.T, url string, kind redisfilter.Kind) {
	ctx, rows := t.Context(), &at.Rows[int64]{}
	builder, adder, reader := open[int64](t, url, kind), open[int64](t, url, kind), open[int64](t, url, kind)
	at.Must(t, builder.Rebuild(ctx, rows.Keys))

	var next atomic.Int64
	var done atomic.Bool
	var writers sync.WaitGroup
	defer writers.Wait()
	defer done.Store(true)
	for range 4 {
		writers.Go(func() {
			for !done.Load() {
				key := next.Add(1)
				rows.Put("row", key)
				err := adder.Add(ctx, key)
				if maybe, hasErr := reader.Has(ctx, key); !maybe || err != nil || hasErr != nil {
					t.Errorf("Add(%d) = %v, then Has = %v, %v", key, err, maybe, hasErr)
					return
				}
			}
		})
	}
	awaitAdds := func() {
		from := next.Load()
		at.Eventually(t, "more keys are added", func() bool { return next.Load() > from+8 || t.Failed() })
	}
	for range 8 {
		at.Must(t, builder.Rebuild(ctx, func(ctx context.Context, emit func(...int64) error) error {
			defer awaitAdds()
			return rows.Keys(ctx, emit)
		}))
		awaitAdds()
	}
	done.Store(true)
	writers.Wait()
	at.Must(t, rows.Keys(ctx, func(keys ...int64) error { expect(t, reader, keys, nil); return nil }))
}

func TestConcurrentLookupsGetTheirOwnAnswers(t *testing.T) {
	t.Parallel()
	f := open[int](t, at.Redis(t).URL(), redisfilter.Exact)
	at.Must(t, f.Rebuild(t.Context(), func(_ context.Context, emit func(...int) error) (err error) {
		for key := 0; key < 3000 && err == nil; key += 3 {
			err = emit(key)
		}
		return err
	}))
	var callers sync.WaitGroup
	for key := range 3000 {
		callers.Go(func() {
			if maybe, err := f.Has(t.Context(), key); maybe != (key%3 == 0) || err != nil {
				t.Errorf("Has(%d) = %v, %v", key, maybe, err)
			}
		})
	}
	callers.Wait()
}

func TestRateAndGrowth(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	f, err := redisfilter.New[int64](at.Client(t, at.Redis(t).URL()), "users", redisfilter.Options{Capacity: 20_000, Rate: 0.01})
	at.Must(t, err)
	at.Must(t, f.Rebuild(ctx, list(ids(0, 20_000))))
	if n := passing(t, f, ids(100_000, 120_000)); n < 100 || n > 280 {
		t.Errorf("%d of 20,000 absent keys pass at a rate of 1%%", n)
	}
	for range 2 {
		at.Must(t, f.Rebuild(ctx, list(ids(0, 60_000))))
	}
	if info, err := f.Info(ctx); err != nil || info.Capacity != 90_000 || info.Keys != 60_000 {
		t.Errorf("Info = %+v, %v", info, err)
	}
}

// Only the segments that hold bits exist, so the test takes little memory.
func TestFilterPassesTheLimitOfOneBitmap(t *testing.T) {
	t.Parallel()
	f, err := redisfilter.New[string](at.Client(t, at.Redis(t).URL()), "users", redisfilter.Options{Capacity: 10e9})
	at.Must(t, err)
	present := []string{"ada", "", "\xff\x00"}
	at.Must(t, f.Rebuild(t.Context(), list(present)))
	at.Must(t, f.Add(t.Context(), "grace"))
	expect(t, f, append(present, "grace"), []string{"Ada", "0"})
}

func TestPush(t *testing.T) {
	t.Parallel()
	ctx, url := t.Context(), at.Redis(t).URL()
	f, text := open[int64](t, url, redisfilter.Bloom), open[string](t, url, redisfilter.Bloom)
	built, err := bloom.New(1_000_000, 0.001) // more than one upload
	at.Must(t, err)
	for _, key := range ids(0, 1000) {
		built.AddString(strconv.FormatInt(key, 10))
		built.AddUint64(uint64(key + 1))
	}
	at.Must(t, f.Push(ctx, built, redisfilter.AsText))
	at.Must(t, text.Add(ctx, "7"))
	expect(t, f, append(ids(0, 1000), 7), ids(1000, 2000))

	at.Must(t, f.Push(ctx, built, redisfilter.AsIntegers))
	expect(t, f, []int64{ids(0, 1)[0] + 1}, ids(0, 1000))
	if maybe, err := text.Has(ctx, "7"); !maybe || err == nil || text.Add(ctx, "7") == nil {
		t.Errorf("asking a filter of integers for a string: %v, %v", maybe, err)
	}
}

func TestBadInput(t *testing.T) {
	t.Parallel()
	url := at.Redis(t).URL()
	for want, options := range map[string]redisfilter.Options{
		"out of range": {Rate: 1}, "only integers": {Kind: redisfilter.Exact},
		"no kind": {Kind: "cuckoo"}, "rate up to": {Kind: redisfilter.RedisBloom, Rate: 0.3},
	} {
		if _, err := redisfilter.New[string](nil, "users", options); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("New with %+v = %v, want %q", options, err, want)
		}
	}
	sparse := make([]int64, 2000)
	for i := range sparse {
		sparse[i] = int64(i) << 32
	}
	for want, kind := range map[string]redisfilter.Kind{"too far apart": redisfilter.Exact, "does not have RedisBloom": redisfilter.RedisBloom} {
		err := open[int64](t, url, kind).Rebuild(t.Context(), func(_ context.Context, emit func(...int64) error) error {
			_ = emit(sparse...)
			return nil
		})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Rebuild = %v, want %q", err, want)
		}
	}
}
