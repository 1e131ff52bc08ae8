package main

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/bench/internal/report"
	"github.com/doorlist-go/doorlist/internal/redis/redisurl"
	"github.com/doorlist-go/doorlist/internal/testing/testserver"
	"github.com/doorlist-go/doorlist/rediscache"
)

// sharingGuard returns a guard behind the Redis at url, once that is in use.
func (t *table[K]) sharingGuard(ctx context.Context, url string, c config[K]) (g *doorlist.Guard[K, product], closeAll func(), err error) {
	client, err := redisurl.Open(url)
	if err != nil {
		return nil, nil, err
	}
	c.Cache = rediscache.New(client, rediscache.Options[product]{Variant: "product"})
	if g, err = t.guard(ctx, c); err != nil {
		return nil, nil, err
	}
	return g, func() { g.Close(); client.Close() }, found(ctx, g.Get, t.keys[0])
}

// redisFaults measures reads that miss the local cache, from 250 ms after Redis is lost.
func redisFaults(ctx context.Context, t *table[int64]) error {
	p99 := func(g *doorlist.Guard[int64, product]) (float64, error) {
		var mu sync.Mutex
		var latencies []time.Duration
		from := time.Now().Add(250 * time.Millisecond)
		_, err := drive(32, 1<<30, 250*time.Millisecond+2*t.trial, func(int) error {
			began := time.Now()
			err := found(ctx, g.Get, t.keys[rand.IntN(len(t.keys))])
			if took := time.Since(began); began.After(from) {
				mu.Lock()
				defer mu.Unlock()
				latencies = append(latencies, took)
			}
			return err
		})
		return percentile(latencies, 0.99), err
	}
	small := config[int64]{CacheSize: 1000}
	after := func(fault func(*testserver.Proxy)) report.Trial {
		return func() (float64, error) {
			proxy, err := testserver.NewProxy(t.redis.Addr())
			if err != nil {
				return 0, err
			}
			g, closeAll, err := t.sharingGuard(ctx, t.redis.URLAt(proxy.Addr()), small)
			if err != nil {
				return 0, errors.Join(err, proxy.Close())
			}
			defer closeAll()
			defer proxy.Close()
			fault(proxy)
			return p99(g)
		}
	}
	alone, err := t.guard(ctx, small)
	if err != nil {
		return err
	}
	defer alone.Close()
	m, err := t.Medians(after(func(p *testserver.Proxy) { p.Close() }), after((*testserver.Proxy).Stall),
		func() (float64, error) { return p99(alone) })
	if err != nil {
		return err
	}
	for i, fault := range []string{"dead", "hung"} {
		t.Compare(report.Row{Name: "reads with Redis " + fault + ", p99", Unit: "µs", Ours: m[i], Peer: "no Redis", Theirs: m[2]}, report.AtMost(2))
	}
	return nil
}
