package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/bench/internal/report"
	"github.com/doorlist-go/doorlist/internal/app/database"
	"github.com/doorlist-go/doorlist/internal/testing/testserver"
)

// A schema is some small tables on one feed of a server.
type schema struct {
	name   string
	server *testserver.Process
	url    string
	feed   database.FeedKind
	tables []string
}

const smallTable = "CREATE TABLE %s (id BIGINT PRIMARY KEY, name TEXT, price BIGINT)"

// schemas measures whether a guard's cost to the server grows with the schema.
func schemas(ctx context.Context, l *lab, postgres postgresServer) error {
	tableCount, partitionCount := 200, 1000
	if l.Quick {
		tableCount, partitionCount = 20, 100
	}
	var tables []string
	statements := []string{fmt.Sprintf(smallTable, "parted") + " PARTITION BY HASH (id)"}
	for i := range partitionCount {
		statements = append(statements, fmt.Sprintf("CREATE TABLE part%d PARTITION OF parted FOR VALUES WITH (MODULUS %d, REMAINDER %[1]d)", i, partitionCount))
	}
	for i := range tableCount {
		tables = append(tables, fmt.Sprint("small", i))
		statements = append(statements, fmt.Sprintf(smallTable, tables[i]))
	}
	if err := errors.Join(execAll(ctx, postgres.owner, statements), execAll(ctx, l.mariadb.Admin, statements[1+partitionCount:])); err != nil {
		return err
	}

	for _, feed := range []database.FeedKind{database.Log, database.Triggers} {
		for _, s := range []schema{
			{fmt.Sprintf("%d tables, MariaDB", tableCount), l.mariadb.Process, l.mariadb.AdminURL(), feed, tables},
			{fmt.Sprintf("%d tables, PostgreSQL", tableCount), postgres.Process, postgres.url, feed, tables},
			{fmt.Sprintf("%d partitions, PostgreSQL", partitionCount), postgres.Process, postgres.url, feed, []string{"parted"}},
		} {
			s.name += " " + string(feed)
			if err := s.measure(ctx, l, tables[0]); err != nil {
				return fmt.Errorf("%s: %w", s.name, err)
			}
		}
	}
	return nil
}

func execAll(ctx context.Context, db *sql.DB, statements []string) (err error) {
	for i := 0; i < len(statements) && err == nil; i++ {
		_, err = db.ExecContext(ctx, statements[i])
	}
	return err
}

func (s schema) measure(ctx context.Context, l *lab, lone string) error {
	db, err := database.Open(ctx, s.url, s.feed)
	if err != nil {
		return err
	}
	if err := errors.Join(install(ctx, db, append(s.tables, lone)...), db.Close()); err != nil {
		return err
	}
	// The guards start once: to interleave the two sides would take minutes.
	var start, idle float64
	var many, one []float64
	began := time.Now()
	err = s.withGuards(ctx, s.tables, func(gets []getter[string]) (err error) {
		start = time.Since(began).Seconds()
		many, err = l.Medians(s.flood(ctx, l, gets))
		idle = s.cpu(func() { time.Sleep(4 * l.trial) })
		return err
	})
	if err != nil {
		return err
	}
	err = s.withGuards(ctx, []string{lone}, func(gets []getter[string]) (err error) {
		one, err = l.Medians(s.flood(ctx, l, gets))
		return err
	})
	if err == nil {
		l.Compare(report.Row{Name: s.name + ", flood", Unit: "% of a core", Ours: many[0], Peer: "one table", Theirs: one[0]}, report.AtMost(2))
		l.Bound(s.name+", idle", "% of a core", idle, report.AtMost(2))
		l.Bound(s.name+", start", "s", start, report.AtMost(3))
	}
	return err
}

// flood returns a trial of what a light flood costs the server.
func (s schema) flood(ctx context.Context, l *lab, gets []getter[string]) report.Trial {
	return func() (cost float64, err error) {
		cost = s.cpu(func() { err = floodTables(ctx, l.trial, gets...) })
		return cost, err
	}
}

// cpu returns the share of a core that the server used during work, in per cent.
func (s schema) cpu(work func()) float64 {
	before, began := s.server.CPU(), time.Now()
	work()
	return 100 * float64(s.server.CPU()-before) / float64(time.Since(began))
}

// withGuards starts a guard for each table, all at once as "doorlist serve" does.
func (s schema) withGuards(ctx context.Context, tables []string, use func([]getter[string]) error) error {
	db, err := database.Open(ctx, s.url, s.feed)
	if err != nil {
		return err
	}
	defer db.Close()
	guards := make([]*doorlist.Guard[string, product], len(tables))
	var starting errgroup.Group
	for i, table := range tables {
		starting.Go(func() (err error) {
			guards[i], err = liveGuard(ctx, config[string]{Source: db.Table(table, "id")})
			return err
		})
	}
	err = starting.Wait()
	var gets []getter[string]
	for _, g := range guards {
		if g != nil {
			defer g.Close()
			gets = append(gets, g.Get)
		}
	}
	if err != nil {
		return err
	}
	return use(gets)
}

// floodTables spreads a light flood over tables of integer keys.
func floodTables(ctx context.Context, d time.Duration, gets ...getter[string]) error {
	return arrive(lightFlood, d, func(i int) error {
		return notFound(ctx, gets[i%len(gets)], strconv.FormatInt(1<<40+rand.Int64N(1<<60), 10))
	})
}
