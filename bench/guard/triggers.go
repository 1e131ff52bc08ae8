package main

import (
	"context"
	"database/sql"
	"errors"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	driver "github.com/go-sql-driver/mysql"
	"golang.org/x/sync/errgroup"

	"github.com/doorlist-go/doorlist/bench/internal/report"
	"github.com/doorlist-go/doorlist/internal/app/database"
)

// install runs a feed's set-up for tables whose key is id.
func install(ctx context.Context, db *database.DB, tables ...string) error {
	for _, table := range tables {
		plan, err := db.PlanSetup(ctx, table, "id")
		if err == nil {
			err = db.Apply(ctx, plan)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// triggerWriters sets 16 writers that sort their keys, and so cannot deadlock by
// themselves, on a followed table with triggers and on one without.
func triggerWriters(ctx context.Context, l *lab) error {
	const name, rows, deadlock = "16 writers under triggers", 10_000, 1213
	if !l.Wants(name) {
		return nil
	}
	db, err := database.Open(ctx, l.mariadb.AdminURL(), database.Triggers)
	if err != nil {
		return err
	}
	defer db.Close()
	err = errors.Join(l.create(ctx, "plain", "BIGINT", "seq", rows), l.create(ctx, "triggered", "BIGINT", "seq", rows), install(ctx, db, "triggered"))
	if err != nil {
		return err
	}
	var deadlocks atomic.Int64
	write := func(table string) report.Trial {
		return func() (float64, error) {
			return drive(16, 1<<30, 2*l.trial, func(int) error {
				err := updateInOrder(ctx, l.mariadb.Admin, table, rand.IntN(rows)+1, rand.IntN(rows)+1, rand.IntN(rows)+1)
				if refusal, ok := errors.AsType[*driver.MySQLError](err); ok && refusal.Number == deadlock {
					deadlocks.Add(1)
					return nil
				}
				return err
			})
		}
	}
	// A flood's barriers take processor time from the writers, whatever they write to.
	beside := func(flood time.Duration, table string) report.Trial {
		return func() (float64, error) {
			g, err := liveGuard(ctx, config[string]{Source: db.Table("triggered", "id")})
			if err != nil {
				return 0, err
			}
			defer g.Close()
			var flooding errgroup.Group
			flooding.Go(func() error { return floodTables(ctx, flood, g.Get) })
			rate, err := write(table)()
			return rate, errors.Join(err, flooding.Wait())
		}
	}
	m, err := l.Medians(write("plain"), beside(0, "triggered"), beside(2*l.trial, "triggered"), beside(2*l.trial, "plain"))
	if err == nil {
		l.Compare(report.Row{Name: name, Unit: "commits/s", Ours: m[1], Peer: "no triggers", Theirs: m[0]}, report.AtLeast(0.6))
		l.Compare(report.Row{Name: name + ", in a flood", Unit: "commits/s", Ours: m[2], Peer: "no triggers, no flood", Theirs: m[0]}, report.AtLeast(0.6))
		l.Compare(report.Row{Name: name + ", both in a flood", Unit: "commits/s", Ours: m[2], Peer: "no triggers", Theirs: m[3]}, report.AtLeast(0.6))
		l.Bound(name, "deadlocks", float64(deadlocks.Load()), report.AtMost(0))
	}
	return err
}

func updateInOrder(ctx context.Context, pool *sql.DB, table string, ids ...int) error {
	tx, err := pool.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	for _, id := range slices.Sorted(slices.Values(ids)) {
		if _, err := tx.ExecContext(ctx, "UPDATE "+table+" SET price = price + 1 WHERE id = ?", id); err != nil {
			return errors.Join(err, tx.Rollback())
		}
	}
	return tx.Commit()
}
