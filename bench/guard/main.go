// Command guard compares a guard with its peers, on real servers that it starts.
package main

import (
	"context"
	"errors"
	"flag"
	"log/slog"
	"os"
	"runtime/pprof"
	"time"

	"github.com/doorlist-go/doorlist/bench/internal/report"
	"github.com/doorlist-go/doorlist/internal/testing/testredis"
	"github.com/doorlist-go/doorlist/internal/testing/testserver"
	"github.com/redis/go-redis/v9/logging"
)

// A lab is the servers and sizes of one run.
type lab struct {
	*report.Report
	mariadb *testserver.MySQL
	redis   *testredis.Redis
	rows    int           // in each table
	trial   time.Duration // the length of a timed trial
}

func main() {
	slog.SetDefault(slog.New(slog.DiscardHandler))
	logging.Disable()
	if len(os.Args) == 4 && os.Args[1] == peakMemoryCommand {
		os.Exit(printPeakMemory(os.Args[2], os.Args[3]))
	}
	profile := flag.String("cpuprofile", "", "write a CPU profile to this `file`")
	report.Main("guard", func(r *report.Report) error {
		if *profile != "" {
			file, err := os.Create(*profile)
			if err != nil {
				return err
			}
			defer file.Close()
			if err := pprof.StartCPUProfile(file); err != nil {
				return err
			}
			defer pprof.StopCPUProfile()
		}
		err := run(context.Background(), r)
		if errors.Is(err, testserver.ErrMissing) {
			r.Skip("the rows that are left", err.Error())
			return nil
		}
		return err
	})
}

func run(ctx context.Context, r *report.Report) (err error) {
	l := &lab{Report: r, rows: 1_000_000, trial: 500 * time.Millisecond}
	if r.Quick {
		l.rows, l.trial = 100_000, 120*time.Millisecond
	}
	if l.mariadb, err = testserver.StartMySQL(ctx, testserver.MariaDB, "--innodb-buffer-pool-size=2G", "--innodb-log-file-size=1G"); err != nil {
		return err
	}
	defer l.mariadb.Close()
	if l.redis, err = testredis.StartRedis(ctx, testredis.Redis7); err != nil {
		return err
	}
	defer l.redis.Close()

	for _, part := range []func() error{
		func() error { return reads(ctx, l, denseIDs()) },
		func() error { return reads(ctx, l, sparseIDs()) },
		func() error { return reads(ctx, l, stringKeys()) },
		func() error { return lookups(ctx, l) },
		func() error { return withTable(ctx, l, denseIDs(), []string{"commit", "invalidation"}, writes) },
		func() error { return withTable(ctx, l, denseIDs(), []string{"Redis"}, redisFaults) },
		func() error { return withTable(ctx, l, sparseIDs(), []string{"connections", "sweep"}, upkeep) },
		func() error { return triggerWriters(ctx, l) },
		func() error { return withPostgres(ctx, l, []string{"200 tables", "1000 partitions"}, schemas) },
		func() error { return fleets(ctx, l) },
		func() error { return startUps(ctx, l) },
		func() error { return wide(ctx, l) },
	} {
		if err := part(); err != nil {
			return err
		}
	}
	return nil
}
