package main

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/bench/internal/report"
	"github.com/doorlist-go/doorlist/mysql"
)

const hotKeys = 100_000

// reads measures lookups on a table of one shape.
func reads[K key](ctx context.Context, l *lab, shape keyShape[K]) error {
	for _, part := range []struct {
		name    string
		measure func(context.Context, *table[K], string) error
	}{
		{"warm reads", warmReads[K]}, {"flood", floods[K]}, {"absent keys", loops[K]}, {"random arrivals", randomArrivals[K]},
		{"MaxLag flood", maxLagFlood[K]},
		{"one absent key", oneAbsentKey[K]}, {"cold read", coldRead[K]}, {"Fresh reads", freshReads[K]},
	} {
		if err := measureOn(ctx, l, shape, part.name+", "+shape.name, part.measure); err != nil {
			return err
		}
	}
	return nil
}

// measureOn makes one measurement on a table of the given shape, if it is wanted.
func measureOn[K key](ctx context.Context, l *lab, shape keyShape[K], name string, measure func(context.Context, *table[K], string) error) error {
	return withTable(ctx, l, shape, []string{name}, func(ctx context.Context, t *table[K]) error { return measure(ctx, t, name) })
}

// A peer is a contender, and what doorlist must reach against it.
type peer[K key] struct {
	name   string
	get    getter[K]
	target report.Target
}

// slowPeers have no target. They are run on one shape of key, on few keys.
func (t *table[K]) slowPeers(ctx context.Context, keys []K) ([]peer[K], error) {
	if t.table != "dense" {
		return nil, nil
	}
	plain, err := t.goZero(ctx, nil)
	filtered, filterErr := t.goZero(ctx, keys)
	return []peer[K]{{name: "sturdyc", get: t.sturdyc()}, {name: "go-zero", get: plain}, {name: "go-zero + filter", get: filtered}}, errors.Join(err, filterErr)
}

// race runs ours and each peer's trial, and prints a row for each peer.
func (t *table[K]) race(name string, ours report.Trial, peers []peer[K], trial func(getter[K]) report.Trial) error {
	trials := []report.Trial{ours}
	for _, p := range peers {
		trials = append(trials, trial(p.get))
	}
	m, err := t.Medians(trials...)
	if err != nil {
		return err
	}
	for i, p := range peers {
		t.Compare(report.Row{Name: name, Unit: "keys/s", Ours: m[0], Peer: p.name, Theirs: m[1+i]}, p.target)
	}
	return nil
}

func warmReads[K key](ctx context.Context, t *table[K], name string) error {
	g, err := t.guard(ctx, config[K]{CacheSize: cacheSize})
	if err != nil {
		return err
	}
	defer g.Close()
	return t.warmReadsOf(ctx, g, name)
}

func (t *table[K]) warmReadsOf(ctx context.Context, g *doorlist.Guard[K, product], name string) error {
	hot := t.keys[:min(hotKeys, len(t.keys)/5)]
	slow, err := t.slowPeers(ctx, hot)
	if err != nil {
		return err
	}
	peers := append([]peer[K]{{"filter + otter", t.filterAndOtter(0.01), report.AtLeast(2)}, {"otter", t.otter(), report.AtLeast(1.2)}}, slow...)
	for _, p := range append(peers, peer[K]{get: g.Get}) {
		if _, err := drive(32, len(hot), untimed, func(i int) error { return found(ctx, p.get, hot[i]) }); err != nil {
			return err
		}
	}
	trial := func(get getter[K]) report.Trial { return zipf(ctx, get, hot, t.trial) }
	if err := t.race(name, trial(g.Get), peers, trial); err != nil {
		return err
	}
	t.Bound(name, "allocations", testing.AllocsPerRun(10_000, func() { err = found(ctx, g.Get, hot[0]) }), report.AtMost(0))
	return err
}

// counted wraps a trial so that it also records the server's count of queries:
// in all, and for each second.
func (l *lab) counted(ctx context.Context, trial report.Trial, total, perSecond *[]float64) report.Trial {
	return func() (float64, error) {
		before, errBefore := l.queries(ctx)
		began := time.Now()
		figure, err := trial()
		took := time.Since(began)
		after, errAfter := l.queries(ctx)
		*total, *perSecond = append(*total, after-before-1), append(*perSecond, (after-before-1)/took.Seconds())
		return figure, errors.Join(errBefore, err, errAfter)
	}
}

func freshReads[K key](ctx context.Context, t *table[K], name string) error {
	g, err := t.guard(ctx, config[K]{Fresh: true})
	if err != nil {
		return err
	}
	defer g.Close()
	hot := t.keys[:hotKeys/10]
	if _, err := readAll(ctx, g.Get, hot); err != nil {
		return err
	}
	trial := func(get getter[K]) report.Trial {
		return func() (float64, error) {
			return drive(200, 1<<40, t.trial, func(i int) error { return found(ctx, get, hot[i%len(hot)]) })
		}
	}
	return t.race(name+", 200 callers", trial(g.Get), []peer[K]{{"a query each", t.query, report.AtLeast(20)}}, trial)
}

func maxLagFlood[K key](ctx context.Context, t *table[K], name string) error {
	g, err := t.guard(ctx, config[K]{MaxLag: 100 * time.Millisecond})
	if err != nil {
		return err
	}
	defer g.Close()
	rival := peer[K]{"filter + otter", t.filterAndOtter(0.01), report.AtLeast(10)}
	if s := g.Stats().Filter; s.Kind != "bitmap" {
		rival = peer[K]{"filter + otter, same rate", t.filterAndOtter(s.PredictedRate), report.AtLeast(2)}
	}
	trial := func(get getter[K]) report.Trial { return t.flood(ctx, get, t.trial) }
	if err := t.race(name, trial(g.Get), []peer[K]{rival}, trial); err != nil {
		return err
	}
	absent, i := t.absent(20_000), 0
	t.Bound(name, "allocations", testing.AllocsPerRun(10_000, func() {
		i++
		err = errors.Join(err, notFound(ctx, g.Get, absent(i)))
	}), report.AtMost(0))
	return err
}

func oneAbsentKey[K key](ctx context.Context, t *table[K], name string) error {
	g, err := t.guard(ctx, config[K]{})
	if err != nil {
		return err
	}
	defer g.Close()
	latency := func(get getter[K], pause time.Duration) report.Trial {
		return func() (float64, error) {
			latencies := make([]time.Duration, t.trial/(5*time.Millisecond)+30)
			absent := t.absent(len(latencies))
			for i := range latencies {
				time.Sleep(pause)
				began := time.Now()
				if err := notFound(ctx, get, absent(i)); err != nil {
					return 0, err
				}
				latencies[i] = time.Since(began)
			}
			return percentile(latencies, 0.5), nil
		}
	}
	const idle = 3 * time.Millisecond
	m, err := t.Medians(latency(g.Get, idle), latency(t.query, idle))
	if err == nil {
		t.Compare(report.Row{Name: name, Unit: "µs", Ours: m[0], Peer: "a direct query", Theirs: m[1]}, report.AtMost(3))
	}
	return err
}

func coldRead[K key](ctx context.Context, t *table[K], name string) error {
	g, err := t.guard(ctx, config[K]{CacheSize: cacheSize})
	if err != nil {
		return err
	}
	defer g.Close()
	mapped, err := liveGuard(ctx, config[K]{Source: mysql.Table[K](t.db, t.table, "id"), CacheSize: cacheSize})
	if err != nil {
		return err
	}
	defer mapped.Close()
	keys := t.keys[:len(t.keys)/10]
	var ourQueries, theirQueries, ignored []float64
	cold := func(g *doorlist.Guard[K, product], queries *[]float64) report.Trial {
		return func() (float64, error) {
			g.Invalidate(keys...)
			return t.counted(ctx, func() (float64, error) { return readAll(ctx, g.Get, keys) }, queries, &ignored)()
		}
	}
	m, err := t.Medians(cold(g, &ourQueries), cold(mapped, new([]float64)),
		t.counted(ctx, func() (float64, error) { return readAll(ctx, t.otter(), keys) }, &theirQueries, &ignored))
	if err == nil {
		t.Compare(report.Row{Name: name, Unit: "keys/s", Ours: m[0], Peer: "otter", Theirs: m[2]}, report.AtLeast(4))
		t.Compare(report.Row{Name: name, Unit: "queries", Ours: report.Median(ourQueries), Peer: "otter", Theirs: report.Median(theirQueries)}, report.AtMost(0.1))
		t.Compare(report.Row{Name: name + ", no Load", Unit: "keys/s", Ours: m[1], Peer: "a hand-written Load", Theirs: m[0]}, report.AtLeast(0.85))
	}
	return err
}
