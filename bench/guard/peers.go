package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"time"
	"unsafe"

	bitsandblooms "github.com/bits-and-blooms/bloom/v3"
	"github.com/doorlist-go/doorlist"
	"github.com/maypok86/otter/v2"
	"github.com/viccon/sturdyc"
	zerobloom "github.com/zeromicro/go-zero/core/bloom"
	"github.com/zeromicro/go-zero/core/logx"
	zerocache "github.com/zeromicro/go-zero/core/stores/cache"
	zeroredis "github.com/zeromicro/go-zero/core/stores/redis"
	"github.com/zeromicro/go-zero/core/syncx"
)

// A getter is a contender's lookup. It returns doorlist.ErrNotFound for an absent key.
type getter[K key] func(context.Context, K) (product, error)

// cacheSize is every contender's, and holds all the keys that are read warm.
const cacheSize = 200_000

func (t *table[K]) otter() getter[K] { return t.otterOf(cacheSize) }

func (t *table[K]) otterOf(size int) getter[K] {
	cache := otter.Must(&otter.Options[K, product]{
		MaximumSize:      size,
		ExpiryCalculator: otter.ExpiryWriting[K, product](time.Hour),
	})
	loader := otter.LoaderFunc[K, product](t.query)
	return func(ctx context.Context, k K) (product, error) { return cache.Get(ctx, k, loader) }
}

// filterAndOtter is the usual home-made guard. It never hears of new rows.
func (t *table[K]) filterAndOtter(rate float64) getter[K] {
	var mu sync.RWMutex
	filter, get := bitsandblooms.NewWithEstimates(uint(len(t.keys)), rate), t.otter()
	has := func(k K, add bool) bool {
		// Integers and strings are given to the filter as they lie in memory, with no copy.
		data := unsafe.Slice((*byte)(unsafe.Pointer(&k)), 8)
		switch unsafe.Sizeof(k) {
		case unsafe.Sizeof(item{}):
			pair := (*item)(unsafe.Pointer(&k))
			data = append(append(make([]byte, 0, 64), data...), pair.SKU...)
		case unsafe.Sizeof(""):
			text := *(*string)(unsafe.Pointer(&k))
			data = unsafe.Slice(unsafe.StringData(text), len(text))
		}
		if add {
			filter.Add(data)
			return true
		}
		mu.RLock()
		defer mu.RUnlock()
		return filter.Test(data)
	}
	for _, k := range t.keys {
		has(k, true)
	}
	return func(ctx context.Context, k K) (product, error) {
		if !has(k, false) {
			return product{}, doorlist.ErrNotFound
		}
		return get(ctx, k)
	}
}

func text[K key](k K) string {
	if s, ok := any(k).(string); ok {
		return s
	}
	return strconv.FormatInt(any(k).(int64), 10)
}

func (t *table[K]) sturdyc() getter[K] {
	cache := sturdyc.New[product](cacheSize, 64, time.Hour, 10, sturdyc.WithMissingRecordStorage(), sturdyc.WithNoContinuousEvictions())
	return func(ctx context.Context, k K) (product, error) {
		p, err := cache.GetOrFetch(ctx, text(k), func(ctx context.Context) (product, error) {
			p, err := t.query(ctx, k)
			if errors.Is(err, doorlist.ErrNotFound) {
				err = sturdyc.ErrNotFound
			}
			return p, err
		})
		if errors.Is(err, sturdyc.ErrMissingRecord) {
			err = doorlist.ErrNotFound
		}
		return p, err
	}
}

// goZero caches rows and "not found" in Redis, behind a filter there if filtered is set.
func (t *table[K]) goZero(ctx context.Context, filtered []K) (getter[K], error) {
	logx.Disable()
	client, err := zeroredis.NewRedis(zeroredis.RedisConf{Host: t.redis.Addr(), Type: zeroredis.NodeType})
	if err != nil {
		return nil, err
	}
	prefix := fmt.Sprint(t.table, len(filtered), ":")
	cache := zerocache.NewNode(client, syncx.NewSingleFlight(), zerocache.NewStat(prefix), doorlist.ErrNotFound)
	filter := zerobloom.New(client, prefix+"filter", uint(20*len(t.keys)))
	for _, k := range filtered {
		if err := filter.AddCtx(ctx, []byte(text(k))); err != nil {
			return nil, err
		}
	}
	return func(ctx context.Context, k K) (p product, err error) {
		if filtered != nil {
			if maybe, err := filter.ExistsCtx(ctx, []byte(text(k))); err != nil || !maybe {
				return p, cmp.Or(err, doorlist.ErrNotFound)
			}
		}
		err = cache.TakeCtx(ctx, &p, prefix+text(k), func(any) (err error) {
			p, err = t.query(ctx, k)
			return err
		})
		return p, err
	}, nil
}
