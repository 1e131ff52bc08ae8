// Command redisfilter compares filters kept in Redis with go-zero's core/bloom,
// on one Redis server that it starts, at the same false-positive rate.
package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	zerobloom "github.com/zeromicro/go-zero/core/bloom"
	"github.com/zeromicro/go-zero/core/logx"
	zeroredis "github.com/zeromicro/go-zero/core/stores/redis"
	"golang.org/x/sync/errgroup"

	"github.com/doorlist-go/doorlist/bench/internal/report"
	"github.com/doorlist-go/doorlist/internal/redis/redisurl"
	"github.com/doorlist-go/doorlist/internal/testing/testredis"
	"github.com/doorlist-go/doorlist/internal/testing/testserver"
	"github.com/doorlist-go/doorlist/redisfilter"
)

const (
	peer = "go-zero"
	// go-zero always sets 14 bits a key. Its documentation gives it 20, for this rate.
	peerBitsPerKey, rate = 20, 0.000067

	callers = 64
)

func main() { report.Main("redisfilter", run) }

func run(r *report.Report) error {
	if !r.Wants("bulk load", "lookup", "add") {
		return nil
	}
	ctx := context.Background()
	server, err := testredis.StartRedis(ctx, testredis.Redis7)
	if errors.Is(err, testserver.ErrMissing) {
		r.Skip("all", err.Error())
		return nil
	} else if err != nil {
		return err
	}
	defer server.Close()
	client, err := redisurl.Open(server.URL())
	if err != nil {
		return err
	}
	defer client.Close()

	size := 100_000
	if r.Quick {
		size = 10_000
	}
	b := &bench{ctx: ctx, server: server, present: keys("user", 0, size)}
	if b.ours, err = redisfilter.New[string](client, "bench", redisfilter.Options{Capacity: uint64(size), Rate: rate}); err != nil {
		return err
	}
	logx.Disable()
	// Redis 7.0 refuses CLIENT SETINFO, which would open go-zero's breaker.
	store, err := zeroredis.NewRedis(zeroredis.RedisConf{
		Host: server.Addr(), Type: zeroredis.NodeType, NonBlock: true, DisableIdentity: true,
	})
	if err != nil {
		return err
	}
	b.theirs = zerobloom.New(store, peer, uint(size*peerBitsPerKey))
	return b.run(r)
}

type bench struct {
	ctx     context.Context
	server  *testredis.Redis
	ours    *redisfilter.Filter[string]
	theirs  *zerobloom.Filter
	present []string
	asked   int // absent keys so far, so that none is repeated
}

func (b *bench) run(r *report.Report) error {
	oursHas := func(key string) (bool, error) { return b.ours.Has(b.ctx, key) }
	theirsHas := func(key string) (bool, error) { return b.theirs.ExistsCtx(b.ctx, []byte(key)) }
	oursAdd := func(key string) error { return b.ours.Add(b.ctx, key) }
	theirsAdd := func(key string) error { return b.theirs.AddCtx(b.ctx, []byte(key)) }

	// go-zero's breaker opens if many callers hear NOSCRIPT at once.
	if _, err := theirsHas(b.present[0]); errors.Join(err, theirsAdd(b.present[0])) != nil {
		return fmt.Errorf("%s cannot load its scripts", peer)
	}
	// Loading comes first, since the lookups check what it loaded.
	if _, err := b.rebuild(); err != nil {
		return err
	}
	if _, err := b.loadTheirs(theirsAdd); err != nil {
		return err
	}
	half := len(b.present) / 2
	for _, row := range []struct {
		name         string
		ours, theirs report.Trial
		target       report.Target
	}{
		{"bulk load", b.rebuild, func() (float64, error) { return b.loadTheirs(theirsAdd) }, report.AtLeast(20)},
		{"lookup, 64 callers", b.lookups(callers, half, oursHas), b.lookups(callers, half, theirsHas), report.AtLeast(2)},
		{"lookup, 1 caller", b.lookups(1, half/10, oursHas), b.lookups(1, half/10, theirsHas), report.Target{}},
		{"add, 64 callers", b.adds(oursAdd), b.adds(theirsAdd), report.Target{}},
		{"add, batches of 1,000", b.addBatches, b.adds(theirsAdd), report.Target{}},
	} {
		if !r.Wants(row.name) {
			continue
		}
		m, err := r.Medians(row.ours, row.theirs)
		if err != nil {
			return fmt.Errorf("%s: %w", row.name, err)
		}
		r.Compare(report.Row{Name: row.name, Unit: "keys/s", Ours: m[0], Peer: peer, Theirs: m[1]}, row.target)
	}
	return nil
}

func (b *bench) rebuild() (float64, error) {
	began := time.Now()
	err := b.ours.Rebuild(b.ctx, func(_ context.Context, emit func(...string) error) error { return emit(b.present...) })
	return perSecond(len(b.present), began), err
}

// loadTheirs adds from many callers at once: go-zero has no batch.
func (b *bench) loadTheirs(add func(string) error) (float64, error) {
	if err := b.server.Admin.Del(b.ctx, peer).Err(); err != nil {
		return 0, err
	}
	return share(callers, len(b.present), func(i int) error { return add(b.present[i]) })
}

func (b *bench) adds(add func(string) error) report.Trial {
	return func() (float64, error) {
		return share(callers, len(b.present)/4, func(i int) error { return add(b.present[i]) })
	}
}

func (b *bench) addBatches() (float64, error) {
	began := time.Now()
	for batch := range slices.Chunk(b.present, 1000) {
		if err := b.ours.Add(b.ctx, batch...); err != nil {
			return 0, err
		}
	}
	return perSecond(len(b.present), began), nil
}

// lookups asks for n keys, of which every other one is absent.
func (b *bench) lookups(callers, n int, has func(string) (bool, error)) report.Trial {
	return func() (float64, error) {
		absent := keys("nobody", b.asked, n)
		b.asked += n
		var passed atomic.Int64
		speed, err := share(callers, n, func(i int) error {
			if i%2 == 0 {
				maybe, err := has(absent[i])
				if maybe {
					passed.Add(1)
				}
				return err
			}
			maybe, err := has(b.present[i])
			if !maybe && err == nil {
				err = fmt.Errorf("%s was added, and is denied", b.present[i])
			}
			return err
		})
		if err == nil && passed.Load() > int64(n/100) {
			err = fmt.Errorf("%d of %d absent keys passed", passed.Load(), n/2)
		}
		return speed, err
	}
}

// share has some callers make n calls between them, and returns the calls a second.
func share(callers, n int, call func(i int) error) (float64, error) {
	var group errgroup.Group
	var next atomic.Int64
	began := time.Now()
	for range callers {
		group.Go(func() error {
			for i := int(next.Add(1)) - 1; i < n; i = int(next.Add(1)) - 1 {
				if err := call(i); err != nil {
					return err
				}
			}
			return nil
		})
	}
	err := group.Wait()
	return perSecond(n, began), err
}

func perSecond(n int, began time.Time) float64 { return float64(n) / time.Since(began).Seconds() }

func keys(prefix string, first, n int) []string {
	keys := make([]string, n)
	for i := range keys {
		keys[i] = prefix + ":" + strconv.Itoa(first+i)
	}
	return keys
}
