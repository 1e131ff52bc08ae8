package server_test

import (
	"database/sql"
	"errors"
	"log/slog"
	"path/filepath"
	"testing"
	"time"

	"github.com/spf13/pflag"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/app/config"
	"github.com/doorlist-go/doorlist/internal/app/server"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// start sets up and guards the tables of a command line, with no listeners.
func start(t *testing.T, args ...string) *server.Server {
	t.Helper()
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	config.AddFlags(flags)
	must(t, flags.Parse(append(args, "--http", "off", "--resp", "off")))
	c, err := config.Load(flags)
	must(t, err)
	for _, d := range c.Databases() {
		db, err := c.Open(t.Context(), d.Target)
		must(t, err)
		for _, shard := range d.Shards {
			plan, err := db.PlanLookupSetup(t.Context(), shard.Lookup)
			must(t, err)
			must(t, db.Apply(t.Context(), plan))
		}
		must(t, db.Close())
	}
	s, err := server.Listen(c, slog.New(slog.DiscardHandler))
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	must(t, s.Guard(t.Context()))
	return s
}

// A slow machine only lowers the rate, so this holds on any.
func TestBarrierRateIsACeiling(t *testing.T) {
	file := filepath.Join(t.TempDir(), "shop.db")
	db, err := sql.Open("sqlite", file)
	must(t, err)
	defer db.Close()
	_, err = db.ExecContext(t.Context(), "PRAGMA journal_mode = WAL; CREATE TABLE t (id INTEGER PRIMARY KEY)")
	must(t, err)
	guard := start(t, "--db", "sqlite:"+file, "--table", "t", "--barrier-rate", "20").Tables().Find("t").Guard
	must(t, guard.Ready(t.Context()))

	began, before := time.Now(), guard.Stats().Database.Barriers.Count
	for range 20 { // a loop, which by default gets a barrier for each turn
		if _, err := guard.Get(t.Context(), "1"); !errors.Is(err, doorlist.ErrNotFound) {
			t.Fatal(err)
		}
	}
	barriers := guard.Stats().Database.Barriers.Count - before
	if took := time.Since(began); barriers == 0 || float64(barriers) > 20*took.Seconds()+2 {
		t.Errorf("%d barriers in %v", barriers, took)
	}
}
