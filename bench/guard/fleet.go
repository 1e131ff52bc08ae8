package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/bench/internal/report"
	"github.com/doorlist-go/doorlist/fleet"
	"github.com/doorlist-go/doorlist/internal/app/httpapi"
	"github.com/doorlist-go/doorlist/internal/testing/testserver"
	"github.com/doorlist-go/doorlist/mysql"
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

// A process is a "doorlist serve".
type process struct {
	*testserver.Process
	statusURL string
	client    *redis.Client
}

func (t *table[K]) serve(ctx context.Context, binary string, args ...string) (*process, error) {
	web, webErr := testserver.FreePort()
	resp, respErr := testserver.FreePort()
	dir, err := testserver.NewDir("serve")
	if err := errors.Join(webErr, respErr, err); err != nil {
		return nil, err
	}
	p := &process{
		statusURL: "http://" + testserver.Addr(web) + "/v1/tables/" + t.table,
		client:    redis.NewClient(&redis.Options{Addr: testserver.Addr(resp), PoolSize: 200}),
	}
	p.Process = &testserver.Process{
		Dir: dir, Program: binary, Ready: func(ctx context.Context) error { return p.liveWithout(ctx, "nobody") },
		Args: append([]string{"serve", "--db", t.mariadb.URL(), "--table", t.table, "--redis", t.redis.URL(),
			"--http", testserver.Addr(web), "--resp", testserver.Addr(resp), "--data", dir.Join("data")}, args...),
	}
	if err := p.Start(ctx); err != nil {
		return nil, errors.Join(err, p.close())
	}
	return p, nil
}

func (p *process) close() error { return errors.Join(p.client.Close(), p.Close()) }

func (p *process) status(ctx context.Context) (s httpapi.Status, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, p.statusURL, http.NoBody)
	if err != nil {
		return s, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return s, err
	}
	defer response.Body.Close()
	err = json.NewDecoder(response.Body).Decode(&s)
	return s, err
}

// liveWithout fails unless the process is live, on another reader than the given one.
func (p *process) liveWithout(ctx context.Context, reader string) error {
	s, err := p.status(ctx)
	if err == nil && (s.State != "live" || s.Fleet.Reader == reader) {
		err = fmt.Errorf("a process is %s (%s): %+v", s.State, s.Reason, s.Fleet)
	}
	return err
}

func await(try func() error) (err error) {
	for end := time.Now().Add(time.Minute); time.Now().Before(end); time.Sleep(10 * time.Millisecond) {
		if err = try(); err == nil {
			break
		}
	}
	return err
}

// settled waits until all are live under two readers, and returns each one's place.
func settled(ctx context.Context, all []*process) (places []httpapi.FleetStatus, err error) {
	err = await(func() error {
		places = nil
		for _, p := range all {
			s, err := p.status(ctx)
			if err != nil || s.State != "live" || s.Fleet.Readers != 2 {
				return errors.Join(err, fmt.Errorf("a process is %s (%s): %+v", s.State, s.Reason, s.Fleet))
			}
			places = append(places, s.Fleet)
		}
		return nil
	})
	return places, err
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
