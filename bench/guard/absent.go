package main

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/doorlist-go/doorlist/bench/internal/report"
)

// loop returns a trial of callers who each ask for one new absent key after
// another. It also records the server's processor time for each, in µs.
func (t *table[K]) loop(ctx context.Context, get getter[K], callers int, cpu *[]float64) report.Trial {
	const most = 8 << 20
	return func() (float64, error) {
		absent, before := t.absent(most), t.mariadb.CPU()
		var asked atomic.Int64
		rate, err := drive(callers, most, t.trial, func(i int) error {
			if i%64 == 0 {
				asked.Add(64)
			}
			return notFound(ctx, get, absent(i))
		})
		*cpu = append(*cpu, float64(t.mariadb.CPU()-before)/1e3/float64(asked.Load()))
		return rate, err
	}
}

// loops sets a guard beside a batching loader, from one caller to a thousand.
func loops[K key](ctx context.Context, t *table[K], name string) error {
	if t.table == "dense" {
		return nil
	}
	g, err := t.guard(ctx, config[K]{})
	if err != nil {
		return err
	}
	defer g.Close()
	batching, stop := t.batchingLoader(ctx)
	defer stop()
	var ours, theirs []float64
	for _, c := range []struct {
		callers int
		target  float64
	}{{1, 0.8}, {16, 2}, {200, 3}, {1000, 4}} {
		ours, theirs = nil, nil
		m, err := t.Medians(t.loop(ctx, g.Get, c.callers, &ours), t.loop(ctx, batching, c.callers, &theirs))
		if err != nil {
			return err
		}
		row := report.Row{Name: fmt.Sprintf("%s, %d in a loop", name, c.callers), Unit: "keys/s", Ours: m[0], Peer: "batching loader", Theirs: m[1]}
		t.Compare(row, report.AtLeast(c.target))
	}
	t.Compare(report.Row{Name: name + ", database CPU a key", Unit: "µs", Ours: report.Median(ours), Peer: "batching loader", Theirs: report.Median(theirs)},
		report.Faster(30))
	return nil
}

// floods sets a guard beside the caches, under a thousand callers.
func floods[K key](ctx context.Context, t *table[K], name string) error {
	g, err := t.guard(ctx, config[K]{})
	if err != nil {
		return err
	}
	defer g.Close()
	slow, err := t.slowPeers(ctx, t.keys[:1000])
	if err != nil {
		return err
	}
	trial := func(get getter[K]) report.Trial { return t.flood(ctx, get, t.trial) }
	return t.race(name, trial(g.Get), append([]peer[K]{{"otter", t.otter(), report.AtLeast(20)}}, slow...), trial)
}

// randomArrivals counts the barriers of a flood from outside.
func randomArrivals[K key](ctx context.Context, t *table[K], name string) error {
	if t.table != "sparse" {
		return nil
	}
	g, err := t.guard(ctx, config[K]{})
	if err != nil {
		return err
	}
	defer g.Close()
	for _, perSecond := range []int{4000, 100_000} {
		m, err := t.Medians(func() (float64, error) {
			absent, before, began := t.absent(1<<20), g.Stats().Database.Barriers.Count, time.Now()
			err := arrive(perSecond, 2*t.trial, func(i int) error { return notFound(ctx, g.Get, absent(i)) })
			return float64(g.Stats().Database.Barriers.Count-before) / time.Since(began).Seconds(), err
		})
		if err != nil {
			return err
		}
		t.Bound(fmt.Sprintf("%s, %d a second", name, perSecond), "barriers/s", m[0], report.AtMost(550))
	}
	return nil
}
