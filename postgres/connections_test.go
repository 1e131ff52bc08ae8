package postgres

import (
	"context"
	"database/sql"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"testing"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/testing/testserver"
	"github.com/doorlist-go/doorlist/setup"
)

// newRole makes a role with the rights of the fixture's, and a connection limit.
func (f *fixture) newRole(limit int) string {
	role := f.name + "_limited"
	f.admin(fmt.Sprintf("CREATE ROLE %s LOGIN REPLICATION CONNECTION LIMIT %d PASSWORD '%s' IN ROLE %s", role, limit, testserver.PostgresPassword, f.kind.role))
	return role
}

// readAll gets rows 1 to n through a guard, each from a goroutine and in a slow load.
func (f *fixture) readAll(n int64) {
	f.Helper()
	f.exec("INSERT INTO t SELECT generate_series(1, $1::int)", n)
	guard, err := doorlist.New(f.ctx, doorlist.Config[int64, bool]{
		Source: Table[int64](f.db, "t", ""),
		Logger: slog.New(slog.DiscardHandler),
		Load: func(ctx context.Context, keys []int64) (map[int64]bool, error) {
			_, err := f.db.SQL().ExecContext(ctx, "SELECT pg_sleep(0.05)")
			rows := map[int64]bool{}
			for _, key := range keys {
				rows[key] = key <= n
			}
			return rows, err
		},
	})
	f.ok(err)
	defer guard.Close()
	var readers sync.WaitGroup
	for key := range n {
		readers.Go(func() {
			if _, err := guard.Get(f.ctx, key+1); err != nil {
				f.Errorf("key %d: %v", key+1, err)
			}
		})
	}
	readers.Wait()
}

func TestConnectionsAreBounded(t *testing.T) {
	t.Parallel()
	onBothFeeds(t, func(t *testing.T, kind feedKind) {
		t.Parallel()
		f := newFixture(t, kind)
		f.create("t")
		f.db = f.open(f.newRole(-1), f.server.Addr())
		f.follow("t", "")
		held := func() int {
			return value[int](f, "SELECT count(*) FROM pg_stat_activity WHERE usename = $1", f.db.config.User)
		}
		var conns []*sql.Conn
		for _, p := range []*pool{f.db.loads, f.db.control} {
			for range p.size {
				conn, err := p.Conn(f.ctx)
				f.ok(err)
				conns = append(conns, conn)
			}
		}
		f.until("12 connections", func() bool { return held() == 12 })
		for _, conn := range conns {
			f.ok(conn.Close())
		}
		f.until("idle connections to be closed", func() bool { return held() <= 4 })
	})
}

// newLimitedFixture has a table, and a role with too few connections. It returns the warning of that.
func newLimitedFixture(t *testing.T, kind feedKind, connections int) (*fixture, setup.Finding) {
	t.Helper()
	f := newFixture(t, kind)
	f.create("t")
	f.db = f.open(f.newRole(connections), f.server.Addr())
	finding := f.finding("connections")
	if finding.Severity != setup.Warning {
		t.Errorf("got %+v, want a warning", finding)
	}
	return f, finding
}

func TestALimitThatNoSettingFitsMustBeRaised(t *testing.T) {
	t.Parallel()
	onBothFeeds(t, func(t *testing.T, kind feedKind) {
		if _, warning := newLimitedFixture(t, kind, 4); !strings.HasPrefix(warning.Fix, "raise") {
			t.Errorf("got %+v, want advice to raise the limit", warning)
		}
	})
}

func TestAFullServerIsBackPressure(t *testing.T) {
	t.Parallel()
	onBothFeeds(t, func(t *testing.T, kind feedKind) {
		f, _ := newLimitedFixture(t, kind, 6)
		f.readAll(3000)

		// Loads take all that is left, and the feed makes do with what it has.
		r := f.follow("t", "")
		for {
			conn, err := f.db.SQL().Conn(f.ctx)
			if err != nil {
				if got := f.db.feed.Classify(err); got != doorlist.FailureBusy {
					t.Errorf("%v is of the kind %d", err, got)
				}
				break
			}
			t.Cleanup(func() { conn.Close() })
		}
		var queries sync.WaitGroup
		for range 6 {
			queries.Go(func() {
				if err := f.db.control.askRow(f.ctx, "SELECT pg_sleep(0.01)::text", nil, new(string)); err != nil {
					t.Error(err)
				}
			})
		}
		queries.Wait()
		f.expect(r)
	})
}

func TestCutConnectionsAreToldApart(t *testing.T) {
	t.Parallel()
	f := newFixture(t, viaTriggers)
	proxy := f.throughProxy()
	expect := func(want doorlist.Failure, query string, meanwhile func()) {
		t.Helper()
		failed := make(chan error)
		go func() {
			_, err := f.db.SQL().ExecContext(f.ctx, query)
			failed <- err
		}()
		meanwhile()
		if err := <-failed; err == nil || f.db.feed.Classify(fmt.Errorf("loading: %w", err)) != want {
			t.Errorf("%s: %v is not of the kind %d", query, err, want)
		}
	}
	expect(doorlist.FailureOther, "SELECT 1/0", func() {})
	expect(doorlist.FailureCut, "SELECT pg_terminate_backend(pg_backend_pid())", func() {})
	expect(doorlist.FailureCut, "SELECT pg_advisory_xact_lock(7), pg_sleep(20)", func() {
		f.untilTrue("SELECT EXISTS (SELECT FROM pg_locks JOIN pg_database d ON d.oid = database WHERE objid = 7 AND datname = current_database())")
		proxy.Cut()
	})
	f.ok(proxy.Close())
	expect(doorlist.FailureOther, "SELECT", func() {})
}
