package main

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/bench/internal/report"
	"github.com/doorlist-go/doorlist/internal/testing/testserver"
	"github.com/doorlist-go/doorlist/mysql"
)

// A watchedSource adds up the time that its scans spend on the database.
type watchedSource struct {
	doorlist.Source[int64]
	doorlist.Reader
	working *atomic.Int64
}

type watchedSubscription struct {
	doorlist.Subscription
	working *atomic.Int64
}

func (s watchedSource) Follow(ctx context.Context, sink doorlist.Sink) (doorlist.Subscription, error) {
	subscription, err := s.Source.Follow(ctx, sink)
	return watchedSubscription{subscription, s.working}, err
}

func (s watchedSubscription) Scan(ctx context.Context, emit func([]doorlist.ID) error) error {
	began := time.Now()
	return s.Subscription.Scan(ctx, func(ids []doorlist.ID) error {
		s.working.Add(int64(time.Since(began)))
		defer func() { began = time.Now() }()
		return emit(ids)
	})
}

func (l *lab) connections(ctx context.Context) (n float64, err error) {
	err = l.mariadb.Admin.QueryRowContext(ctx, "SELECT count(*) FROM information_schema.processlist WHERE user = ?", testserver.MySQLUser).Scan(&n)
	return n, err
}

// upkeep measures what a guard holds of the server: busy, idle, and while it sweeps.
func upkeep(ctx context.Context, t *table[int64]) error {
	source := mysql.Table[int64](t.db, t.table, "id")
	watched := watchedSource{source, source.(doorlist.Reader), new(atomic.Int64)}
	g, err := liveGuard(ctx, config[int64]{Source: watched})
	if err != nil {
		return err
	}
	defer g.Close()
	scanned := time.Now()

	var reading errgroup.Group
	var done atomic.Bool
	reading.Go(func() error {
		defer done.Store(true)
		_, err := readAll(ctx, g.Get, t.keys[:len(t.keys)/4])
		return err
	})
	var most float64
	for ; !done.Load() && err == nil; time.Sleep(10 * time.Millisecond) {
		var n float64
		n, err = t.connections(ctx)
		most = max(most, n)
	}
	if err := errors.Join(err, reading.Wait()); err != nil {
		return err
	}
	t.Bound("connections, busy", "", most, report.AtMost(12))
	if t.Quick {
		t.Skip("connections after 30 s idle, and the sweep", "they take a minute")
		return nil
	}

	idle, before := time.Now(), watched.working.Load()
	for watched.working.Load() == before {
		time.Sleep(time.Millisecond)
	}
	// The last chunk's rest comes after it, so the first chunk's work is left out.
	before, began := watched.working.Load(), time.Now()
	for g.Stats().SweepAge > time.Since(scanned)-time.Second {
		time.Sleep(10 * time.Millisecond)
	}
	t.Bound("sweep, share of one connection", "%", 100*float64(watched.working.Load()-before)/float64(time.Since(began)), report.AtMost(1))
	t.Bound("sweep, 1M rows", "s", time.Since(began).Seconds(), report.AtMost(60))

	time.Sleep(time.Until(idle.Add(30 * time.Second)))
	n, err := t.connections(ctx)
	if err == nil {
		t.Bound("connections, after 30 s idle", "", n, report.AtMost(4))
	}
	return err
}
