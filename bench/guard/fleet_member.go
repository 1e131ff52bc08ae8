package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/bench/internal/report"
	"github.com/doorlist-go/doorlist/fleet"
	"github.com/doorlist-go/doorlist/internal/testing/testserver"
	"github.com/doorlist-go/doorlist/mysql"
	"github.com/redis/go-redis/v9"
)

// inFleet returns a table's source in a fleet of its own name. A member's account has SELECT alone.
func (l *lab) inFleet(ctx context.Context, table string, member bool) (source fleet.Source, closeAll func(), err error) {
	url := l.mariadb.URL()
	if member {
		url = strings.Replace(url, testserver.MySQLUser, "member", 1)
	}
	db, err := mysql.Open(ctx, url)
	if err != nil {
		return nil, nil, err
	}
	client := redis.NewClient(&redis.Options{Addr: l.redis.Addr()})
	f, err := fleet.New(client, fleet.Options{Prefix: "fleet-of-" + table + ":", MemberOnly: member})
	if err != nil {
		return nil, nil, errors.Join(err, client.Close(), db.Close())
	}
	return fleet.Table(f, mysql.Table[string](db, table, "id")), func() { f.Close(); client.Close(); db.Close() }, nil
}

// join returns once a new process of the table's fleet is live.
func (l *lab) join(ctx context.Context, table string, member bool) (keys uint64, leave func(), err error) {
	source, closeAll, err := l.inFleet(ctx, table, member)
	if err != nil {
		return 0, nil, err
	}
	g, err := liveGuard(ctx, doorlist.Config[string, struct{}]{Source: source, Load: func(context.Context, []string) (map[string]struct{}, error) {
		return nil, errors.ErrUnsupported
	}})
	if err != nil {
		closeAll()
		return 0, nil, err
	}
	return g.Stats().Filter.Keys, func() { g.Close(); closeAll() }, nil
}

func memberJoin(ctx context.Context, l *lab) error {
	shape, rows := stringKeys(), 10*l.rows
	if l.Quick {
		rows = 3 * l.rows
	}
	name, table := fmt.Sprintf("fleet: a member joins, %gM string keys", float64(rows)/1e6), shape.table+"_large" // as in startUp
	if !l.Wants(name) {
		return nil
	}
	if err := l.create(ctx, table, shape.column, shape.expression, rows); err != nil {
		return err
	}
	began := time.Now()
	_, closeAll, err := keyGuard(ctx, l.mariadb.URL(), table)
	if err != nil {
		return err
	}
	scan := time.Since(began) // once, since it takes seconds
	closeAll()
	_, leave, err := l.join(ctx, table, false)
	if err != nil {
		return err
	}
	defer leave()
	if _, err := l.mariadb.Admin.ExecContext(ctx, "SET GLOBAL userstat = ON"); err != nil {
		return err
	}
	m, err := l.Medians(func() (float64, error) {
		began := time.Now()
		keys, leave, err := l.join(ctx, table, true)
		if err != nil {
			return 0, err
		}
		defer leave()
		if float64(keys) < 0.98*float64(rows) {
			return 0, fmt.Errorf("the filter has %d keys of %d", keys, rows)
		}
		return time.Since(began).Seconds() * 1e3, nil
	})
	read, readErr := l.figure(ctx, "SELECT rows_read FROM information_schema.user_statistics WHERE user = 'member'")
	_, offErr := l.mariadb.Admin.ExecContext(ctx, "SET GLOBAL userstat = OFF")
	if err := errors.Join(err, readErr, offErr); err != nil {
		return err
	}
	target := report.Faster(3)
	if l.Quick { // a small table's scan is as short as the wait to hear a reader
		target = report.Speedup()
	}
	l.Compare(report.Row{Name: name, Unit: "ms", Ours: m[0], Peer: "a scan", Theirs: scan.Seconds() * 1e3}, target)
	l.Bound(name+", read", "rows", read, report.AtMost(0))
	return nil
}

// A timedMember is a [timedSource] for a fleet, which needs more of a sink.
type timedMember struct {
	fleet.Source
	watch *stopwatch
}

type timedRelaySink struct {
	doorlist.RelaySink
	timed timedSink
}

func (s timedMember) Follow(ctx context.Context, sink doorlist.Sink) (doorlist.Subscription, error) {
	return s.Source.Follow(ctx, timedRelaySink{sink.(doorlist.RelaySink), timedSink{sink, s.watch}})
}

func (s timedRelaySink) Relayed(_ doorlist.Position, _ bool, ids ...doorlist.ID) {
	s.timed.Written(ids...)
}

func memberInvalidation(ctx context.Context, t *table[int64]) error {
	return timeInvalidation(ctx, t, "fleet: commit to invalidation, p99", 4, func(watch *stopwatch) (float64, error) {
		_, leave, err := t.join(ctx, t.table, false)
		if err != nil {
			return 0, err
		}
		defer leave()
		source, closeAll, err := t.inFleet(ctx, t.table, true)
		if err != nil {
			return 0, err
		}
		defer closeAll()
		return watch.p99Of(ctx, t, timedMember{source, watch})
	})
}
