package main

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/bench/internal/report"
	"github.com/doorlist-go/doorlist/mysql"
	"golang.org/x/sync/errgroup"
)

// writes measures what a guard costs the application's writes, and how soon it hears of them.
func writes(ctx context.Context, t *table[int64]) error {
	return errors.Join(commits(ctx, t), invalidation(ctx, t))
}

func (t *table[K]) update(ctx context.Context, k K) error {
	_, err := t.pool.ExecContext(ctx, "UPDATE "+t.table+" SET price = price + 1 WHERE id = ?", k)
	return err
}

// setDurable switches between the settings of production, where each commit is
// synced to the disk, and those of the tests, where none is.
func (l *lab) setDurable(ctx context.Context, durable bool) error {
	settings := "SET GLOBAL sync_binlog = 0, innodb_flush_log_at_trx_commit = 2"
	if durable {
		settings = "SET GLOBAL sync_binlog = 1, innodb_flush_log_at_trx_commit = 1"
	}
	_, err := l.mariadb.Admin.ExecContext(ctx, settings)
	return err
}

func commits(ctx context.Context, t *table[int64]) error {
	write := func() (float64, error) {
		return drive(8, 1<<30, 2*t.trial, func(int) error { return t.update(ctx, t.keys[rand.IntN(len(t.keys))]) })
	}
	guarded := func() (float64, error) {
		db, err := mysql.Open(ctx, t.mariadb.URL())
		if err != nil {
			return 0, err
		}
		defer db.Close()
		g, err := t.guard(ctx, config[int64]{Source: mysql.Table[int64](db, t.table, "id")})
		if err != nil {
			return 0, err
		}
		defer g.Close()
		var group errgroup.Group
		absent := t.absent(1 << 20)
		group.Go(func() error { // the lightest flood that takes every barrier there is
			return arrive(lightFlood, 2*t.trial, func(i int) error { return notFound(ctx, g.Get, absent(i)) })
		})
		rate, err := write()
		return rate, errors.Join(err, group.Wait())
	}
	least := func() (float64, error) {
		stop, err := t.followIdly(ctx)
		if err != nil {
			return 0, err
		}
		rate, err := write()
		return rate, errors.Join(err, stop())
	}
	for _, durable := range []bool{true, false} {
		name := "commits under a flood, " + map[bool]string{true: "synced", false: "not synced"}[durable]
		if !t.Wants(name) {
			continue
		}
		if err := t.setDurable(ctx, durable); err != nil {
			return err
		}
		m, err := t.Medians(guarded, write, least)
		if err != nil {
			return err
		}
		t.Compare(report.Row{Name: name, Unit: "commits/s", Ours: m[0], Peer: "no guard", Theirs: m[1]}, report.Target{})
		t.Compare(report.Row{Name: name, Unit: "commits/s", Ours: m[0], Peer: "an idle follower", Theirs: m[2]}, report.AtLeast(0.97))
	}
	return t.setDurable(ctx, false)
}

// A stopwatch times each key from just before its UPDATE is sent.
type stopwatch struct {
	mu        sync.Mutex
	sent      map[int64]time.Time
	latencies []time.Duration
}

func (s *stopwatch) start(k int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sent[k] = time.Now()
}

func (s *stopwatch) stop(k int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if sent, ok := s.sent[k]; ok {
		s.latencies = append(s.latencies, time.Since(sent))
		delete(s.sent, k)
	}
}

// p99 makes 5,000 writes a second, and returns the latency of their changes.
func (s *stopwatch) p99(ctx context.Context, t *table[int64]) (float64, error) {
	const gap = time.Second / 5000
	n, began := int(2*t.trial/gap), time.Now()
	var group errgroup.Group
	for writer := range 8 {
		group.Go(func() error {
			for i := writer; i < n; i += 8 {
				time.Sleep(time.Until(began.Add(time.Duration(i) * gap)))
				s.start(t.keys[i])
				if err := t.update(ctx, t.keys[i]); err != nil {
					return err
				}
			}
			return nil
		})
	}
	err := group.Wait()
	time.Sleep(100 * time.Millisecond)
	s.mu.Lock()
	defer s.mu.Unlock()
	if err != nil || len(s.latencies) != n {
		return 0, errors.Join(err, errors.New("some changes did not arrive"))
	}
	return percentile(s.latencies, 0.99), nil
}

// A timedSource stops the watch once the guard has dropped a changed key.
type timedSource struct {
	doorlist.Source[int64]
	watch *stopwatch
}

type timedSink struct {
	doorlist.Sink
	watch *stopwatch
}

func (s timedSource) Follow(ctx context.Context, sink doorlist.Sink) (doorlist.Subscription, error) {
	return s.Source.Follow(ctx, timedSink{sink, s.watch})
}

func (s timedSink) Written(ids ...doorlist.ID) {
	s.Sink.Written(ids...)
	for _, id := range ids {
		s.watch.stop(id.Int)
	}
}

func invalidation(ctx context.Context, t *table[int64]) error {
	const name = "commit to invalidation, p99"
	if !t.Wants(name) {
		return nil
	}
	return timeInvalidation(ctx, t, name, 2, func(watch *stopwatch) (float64, error) {
		db, err := mysql.Open(ctx, t.mariadb.URL())
		if err != nil {
			return 0, err
		}
		defer db.Close()
		return watch.p99Of(ctx, t, timedSource{mysql.Table[int64](db, t.table, "id"), watch})
	})
}

// p99Of is p99 beside a warm guard of source, which stops the watch.
func (s *stopwatch) p99Of(ctx context.Context, t *table[int64], source doorlist.Source[int64]) (float64, error) {
	g, err := t.guard(ctx, config[int64]{Source: source})
	if err != nil {
		return 0, err
	}
	defer g.Close()
	if _, err := g.GetMany(ctx, t.keys[:10_000]); err != nil {
		return 0, err
	}
	return s.p99(ctx, t)
}

// timeInvalidation sets ours beside a bare log reader, whose time it may take so many times.
func timeInvalidation(ctx context.Context, t *table[int64], name string, times float64, ours func(*stopwatch) (float64, error)) error {
	m, err := t.Medians(func() (float64, error) { return ours(&stopwatch{sent: map[int64]time.Time{}}) }, func() (float64, error) {
		watch := &stopwatch{sent: map[int64]time.Time{}}
		stop, err := t.readLog(ctx, watch.stop)
		if err != nil {
			return 0, err
		}
		defer stop()
		return watch.p99(ctx, t)
	})
	if err == nil {
		t.Compare(report.Row{Name: name, Unit: "µs", Ours: m[0], Peer: "a bare log reader", Theirs: m[1]}, report.AtMost(times))
	}
	return err
}
