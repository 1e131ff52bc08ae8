package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os/exec"
	"slices"
	"sync"
	"time"

	"github.com/doorlist-go/doorlist/bench/internal/report"
	"github.com/doorlist-go/doorlist/internal/app/httpapi"
	"github.com/doorlist-go/doorlist/internal/testing/testserver"
	"github.com/redis/go-redis/v9"
)

const (
	fleetSize  = 20
	fleetFlood = 4000 // absent keys a second, over all the processes
)

func fleets(ctx context.Context, l *lab) error {
	_, err := l.mariadb.Admin.ExecContext(ctx, "CREATE USER member IDENTIFIED BY '"+testserver.MySQLPassword+"'; GRANT SELECT ON app.* TO member")
	return errors.Join(err,
		withTable(ctx, l, sparseIDs(), []string{"fleet: 20 processes", "fleet: a member's absent key", "fleet: a reader is killed"}, twentyProcesses),
		withTable(ctx, l, denseIDs(), []string{"fleet: commit to invalidation"}, memberInvalidation),
		memberJoin(ctx, l))
}

func (l *lab) figure(ctx context.Context, query string) (n float64, err error) {
	err = l.mariadb.Admin.QueryRowContext(ctx, query).Scan(&n)
	return n, err
}

func twentyProcesses(ctx context.Context, t *table[int64]) error {
	dir, err := testserver.NewDir("binary")
	if err != nil {
		return err
	}
	defer dir.Remove() //nolint:errcheck // it only saves disk
	binary := dir.Join("doorlist")
	if out, err := exec.CommandContext(ctx, "go", "-C", "..", "build", "-o", binary, "./cmd/doorlist").CombinedOutput(); err != nil {
		return fmt.Errorf("building doorlist from the parent folder: %w: %s", err, out)
	}

	const keysRead = "SELECT variable_value FROM information_schema.global_status WHERE variable_name = 'HANDLER_READ_NEXT'"
	before, beforeErr := t.figure(ctx, keysRead)
	var all []*process
	for range fleetSize {
		p, err := t.serve(ctx, binary, "--fleet")
		if err != nil {
			return err
		}
		defer p.close()
		all = append(all, p)
	}
	places, err := settled(ctx, all)
	after, afterErr := t.figure(ctx, keysRead)
	if err := errors.Join(err, beforeErr, afterErr); err != nil {
		return err
	}
	// Rounding leaves out the little that sweeps and checks have read.
	t.Bound("fleet: 20 processes, scans", "scans", math.Round((after-before)/float64(t.rows)), report.AtMost(2))
	if err := floodFleet(ctx, t, binary, all, places); err != nil {
		return err
	}
	return killReaders(ctx, t.lab, all)
}

// floodOver spreads a flood over processes, and returns the median latency of those that count.
func floodOver(ctx context.Context, t *table[int64], all []*process, counts func(n int) bool) (float64, error) {
	var mu sync.Mutex
	var latencies []time.Duration
	absent := t.absent(1 << 20)
	err := arrive(fleetFlood, 2*t.trial, func(i int) error {
		n, began := i%len(all), time.Now()
		if row, err := all[n].client.Get(ctx, fmt.Sprint(t.table, ":", absent(i))).Result(); !errors.Is(err, redis.Nil) {
			return fmt.Errorf("an absent key gave %q, %w", row, err)
		}
		if took := time.Since(began); counts(n) {
			mu.Lock()
			defer mu.Unlock()
			latencies = append(latencies, took)
		}
		return nil
	})
	if err != nil {
		return 0, err
	}
	return percentile(latencies, 0.5), nil
}

func floodFleet(ctx context.Context, t *table[int64], binary string, all []*process, places []httpapi.FleetStatus) error {
	var statements, streams []float64
	m, err := t.Medians(func() (float64, error) {
		before, beforeErr := t.queries(ctx)
		began := time.Now()
		p50, err := floodOver(ctx, t, all, func(n int) bool { return places[n].Role == "member" })
		after, afterErr := t.queries(ctx)
		statements = append(statements, (after-before)/time.Since(began).Seconds())
		open, openErr := t.figure(ctx, "SELECT COUNT(*) FROM information_schema.processlist WHERE command LIKE 'Binlog Dump%'")
		streams = append(streams, open)
		return p50, errors.Join(err, beforeErr, afterErr, openErr)
	})
	if err != nil {
		return err
	}
	t.Bound("fleet: 20 processes, log streams", "streams", report.Median(streams), report.AtMost(2))
	t.Bound("fleet: 20 processes, barriers and all else", "statements/s", report.Median(statements), report.AtMost(1000))

	// Its rounds come afterwards, or its stream and barriers would count as the fleet's.
	lone, err := t.serve(ctx, binary)
	if err != nil {
		return err
	}
	alone, err := t.Medians(func() (float64, error) { return floodOver(ctx, t, []*process{lone}, func(int) bool { return true }) })
	if err == nil {
		t.Compare(report.Row{Name: "fleet: a member's absent key, p50", Unit: "µs", Ours: m[0], Peer: "a lone process", Theirs: alone[0]}, report.AtMost(2))
	}
	return errors.Join(err, lone.close())
}

// killReaders reports the longest that any member was without a live guard.
func killReaders(ctx context.Context, l *lab, all []*process) error {
	var longest time.Duration
	for range map[bool]int{true: 1, false: 3}[l.Quick] {
		places, err := settled(ctx, all)
		if err != nil {
			return err
		}
		member := slices.IndexFunc(places, func(p httpapi.FleetStatus) bool { return p.Role == "member" })
		id := places[member].Reader
		reader := slices.IndexFunc(places, func(p httpapi.FleetStatus) bool { return p.ID == id })
		began := time.Now()
		all[reader].Kill()
		all = slices.Concat(all[:reader], all[reader+1:])
		for _, p := range all {
			if err := await(func() error { return p.liveWithout(ctx, id) }); err != nil {
				return err
			}
		}
		longest = max(longest, time.Since(began))
	}
	l.Bound("fleet: a reader is killed, until all are live", "ms", longest.Seconds()*1e3, report.AtMost(2000))
	return nil
}
