package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"time"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/bench/internal/report"
	"github.com/doorlist-go/doorlist/internal/testing/testserver"
	"github.com/doorlist-go/doorlist/mysql"
)

// scanChunk is how many keys a source reads with one query.
const scanChunk = 20_000

func startUps(ctx context.Context, l *lab) error {
	sizes := []int{l.rows, 10 * l.rows}
	if l.Quick {
		sizes = sizes[:1]
	}
	for _, rows := range sizes {
		if err := startUp(ctx, l, denseIDs(), rows); err != nil {
			return err
		}
		if err := startUp(ctx, l, sparseIDs(), rows); err != nil {
			return err
		}
		if err := startUp(ctx, l, stringKeys(), rows); err != nil {
			return err
		}
	}
	return nil
}

func keyGuard(ctx context.Context, url, table string) (g *doorlist.Guard[string, bool], closeAll func(), err error) {
	db, err := mysql.Open(ctx, url)
	if err != nil {
		return nil, nil, err
	}
	g, err = liveGuard(ctx, doorlist.Config[string, bool]{
		Source: mysql.Table[string](db, table, "id"),
		Load:   func(context.Context, []string) (map[string]bool, error) { return nil, sql.ErrConnDone },
	})
	return g, func() { g.Close(); db.Close() }, err
}

func startUp[K key](ctx context.Context, l *lab, shape keyShape[K], rows int) error {
	size, table := fmt.Sprintf(", %s, %gM rows", shape.name, float64(rows)/1e6), shape.table
	if !l.Wants("start-up" + size) {
		return nil
	}
	if rows != l.rows {
		table += "_large"
		defer l.mariadb.Admin.ExecContext(ctx, "DROP TABLE "+table) //nolint:errcheck // it only saves disk
	}
	if err := l.create(ctx, table, shape.column, shape.expression, rows); err != nil {
		return err
	}

	var rebuilds []float64
	m, err := l.Medians(func() (float64, error) {
		began := time.Now()
		g, closeAll, err := keyGuard(ctx, l.mariadb.URL(), table)
		if err != nil {
			return 0, err
		}
		defer closeAll()
		took := time.Since(began)
		if keys := float64(g.Stats().Filter.Keys); keys < 0.98*float64(rows) {
			return 0, fmt.Errorf("the filter has %g keys of %d", keys, rows)
		}
		time.Sleep(100 * time.Millisecond) // the pause after a first scan
		began = time.Now()
		err = g.Rebuild(ctx)
		rebuilds = append(rebuilds, time.Since(began).Seconds()*1e3)
		return took.Seconds() * 1e3, err
	}, func() (float64, error) {
		began := time.Now()
		err := bareScan[K](ctx, l.mariadb.Admin, table, rows)
		return time.Since(began).Seconds() * 1e3, err
	})
	if err != nil {
		return err
	}
	l.Compare(report.Row{Name: "start-up" + size, Unit: "ms", Ours: m[0], Peer: "a bare key scan", Theirs: m[1]}, report.Faster(0.7))
	l.Compare(report.Row{Name: "rebuild" + size, Unit: "ms", Ours: report.Median(rebuilds), Peer: "a bare key scan", Theirs: m[1]}, report.Faster(0.7))

	out, err := exec.CommandContext(ctx, os.Args[0], peakMemoryCommand, l.mariadb.URL(), table).CombinedOutput()
	var peak, filter float64
	if _, scanErr := fmt.Sscan(string(out), &peak, &filter); err != nil || scanErr != nil {
		l.Skip("peak memory"+size, string(out))
		return nil
	}
	l.Bound("peak memory"+size, "MiB", peak/(1<<20), report.AtMost(float64(int(2*filter/(1<<20))+64)))
	return nil
}

func bareScan[K key](ctx context.Context, pool *sql.DB, table string, want int) error {
	stmt, err := pool.PrepareContext(ctx, fmt.Sprintf("SELECT id FROM %s WHERE id > ? ORDER BY id LIMIT %d", table, scanChunk))
	if err != nil {
		return err
	}
	defer stmt.Close()
	var last K
	for seen, before := 0, -1; seen < want; {
		if seen == before {
			return fmt.Errorf("the scan saw %d keys of %d", seen, want)
		}
		before = seen
		rows, err := stmt.QueryContext(ctx, last)
		if err != nil {
			return err
		}
		for rows.Next() && rows.Scan(&last) == nil {
			seen++
		}
		if err := errors.Join(rows.Err(), rows.Close()); err != nil {
			return err
		}
	}
	return nil
}

// peakMemoryCommand makes this program start and rebuild one guard and nothing
// else, so that the peak of the process is the guard's.
const peakMemoryCommand = "peak-memory"

func printPeakMemory(url, table string) (exitCode int) {
	ctx := context.Background()
	g, closeAll, err := keyGuard(ctx, url, table)
	if err == nil {
		defer closeAll()
		err = g.Rebuild(ctx)
	}
	peak, readErr := testserver.PeakMemory(os.Getpid())
	if err := errors.Join(err, readErr); err != nil {
		fmt.Println(err)
		return 1
	}
	fmt.Println(peak, g.Stats().Filter.Bytes)
	return 0
}
