package postgres

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/doorlist-go/doorlist/internal/testing/testserver"
)

const ourSlots = "SELECT count(*) FROM pg_replication_slots WHERE database = current_database()"

// recovered asserts that key 1, written during a fault, is not hidden: the
// trigger feed resumes, and the log feed starts again.
func (f *fixture) recovered(r *recorder) {
	f.Helper()
	if f.kind.name == "triggers" {
		f.until("a barrier to pass", func() bool { return f.db.feed.CatchUp(f.ctx) == nil })
		f.expect(r, "+1")
		return
	}
	f.expectLost(r)
	f.followAgain()
}

func (f *fixture) followAgain() {
	f.Helper()
	var r *recorder
	f.until("the table to be followed", func() bool {
		var err error
		r, err = f.tryFollow("t", "")
		return err == nil
	})
	if !r.knows(1) {
		f.Fatal("the new subscription lacks the row")
	}
	f.exec("INSERT INTO t VALUES (2)")
	f.expect(r, "+2")
}

func TestNetworkFaults(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]func(*testserver.Proxy){
		"cut":        (*testserver.Proxy).Cut,
		"black hole": (*testserver.Proxy).BlackHole,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			onBothFeeds(t, func(t *testing.T, kind feedKind) {
				t.Parallel()
				f := newFixture(t, kind)
				proxy := f.throughProxy()
				f.create("t")
				r := f.follow("t", "")
				f.ok(f.db.SQL().PingContext(f.ctx))
				f.ok(f.db.SQL().PingContext(f.ctx))
				fault(proxy)
				f.exec("INSERT INTO t VALUES (1)")
				proxy.Heal()
				f.recovered(r)
				f.until("the pool to work", func() bool {
					ctx, cancel := context.WithTimeout(f.ctx, 5*time.Second)
					defer cancel()
					return f.db.SQL().PingContext(ctx) == nil
				})
				if kind.name == "log" {
					f.untilTrue("SELECT (" + ourSlots + ") = 1")
				}
			})
		})
	}
}

func TestLoadOnADeadConnectionIsEnded(t *testing.T) {
	t.Parallel()
	f := newFixture(t, viaTriggers)
	proxy := f.throughProxy()
	f.create("t")
	f.follow("t", "")
	query := func(statement string) <-chan error {
		conn, err := f.db.SQL().Conn(f.ctx)
		f.ok(err)
		done := make(chan error, 1)
		go func() {
			defer conn.Close()
			_, err := conn.ExecContext(f.ctx, statement)
			done <- err
		}()
		f.untilTrue("SELECT EXISTS (SELECT FROM pg_locks JOIN pg_database d ON d.oid = database " +
			"WHERE NOT granted AND datname = current_database())")
		return done
	}
	first := f.begin("SELECT pg_advisory_xact_lock(1)")
	dead := query("SELECT pg_advisory_xact_lock(1)")
	proxy.BlackHole()
	proxy.Heal()
	f.ok(first.Rollback())

	second := f.begin("SELECT pg_advisory_xact_lock(2)")
	slow := query("SELECT pg_advisory_xact_lock(2)")
	f.until("the dead load to end", func() bool {
		f.db.control.silenced.Store(true) // in case the server showed it busy at the first look
		return f.db.feed.CatchUp(f.ctx) == nil && len(dead) > 0
	})
	f.ok(second.Rollback())
	f.ok(<-slow)
}

func TestUnreachableIsNotLost(t *testing.T) {
	t.Parallel()
	onBothFeeds(t, func(t *testing.T, kind feedKind) {
		f := newFixture(t, kind)
		proxy := f.throughProxy()
		f.create("t")
		r := f.follow("t", "")
		f.ok(proxy.Close())
		for range 3 {
			if f.db.feed.CatchUp(f.ctx) == nil {
				t.Fatal("a barrier passed with no database")
			}
		}
		f.ok(r.loss())
	})
}

func TestCrashes(t *testing.T) {
	for name, crash := range map[string]func(*fixture){
		"server": func(f *fixture) { f.ok(f.server.Restart(f.ctx)) },
		// The server recovers by itself, with the same start time.
		"backend": func(f *fixture) {
			const resets = "SELECT stats_reset::text FROM pg_stat_archiver"
			before := value[string](f, resets)
			backend, err := os.FindProcess(value[int](f, "SELECT pg_backend_pid()"))
			f.ok(err)
			f.ok(backend.Kill())
			f.until("recovery", func() bool {
				var after string
				return f.app.QueryRow(resets).Scan(&after) == nil && after != before
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			log, triggers := newFixture(t, viaLog), newFixture(t, viaTriggers)
			subs := map[*fixture]*recorder{}
			for _, f := range []*fixture{log, triggers} {
				f.create("t")
				subs[f] = f.follow("t", "")
				f.exec("INSERT INTO t VALUES (1)")
			}
			crash(log)
			for f, r := range subs {
				f.until("the application to reconnect", func() bool { return f.app.Ping() == nil })
				f.expectLost(r)
				f.followAgain()
			}
		})
	}
}

func TestServerShutsDownPromptly(t *testing.T) {
	f := newFixture(t, viaLog)
	f.create("t")
	r := f.follow("t", "")
	f.exec("INSERT INTO t VALUES (1)")
	f.ok(f.server.Signal(os.Interrupt))
	f.until("the shutdown", func() bool {
		_, err := os.Stat(f.server.Dir.Join("data/postmaster.pid"))
		return err != nil
	})
	log := f.server.Log()
	f.ok(f.server.Restart(f.ctx))
	if strings.Contains(log, "replication timeout") {
		t.Error("the shutdown waited for the stream to time out")
	}
	f.expectLost(r)
}

// startCopy starts a standby of the fixture's server, which never connects to it.
func (f *fixture) startCopy() *testserver.Postgres {
	f.Helper()
	dir, err := testserver.NewUnprivilegedDir("standby")
	f.ok(err)
	port, err := testserver.FreePort()
	f.ok(err)
	standby := &testserver.Postgres{Port: port, Process: &testserver.Process{
		Dir: dir, Program: f.server.Program, Args: []string{"-D", "data", "-p", strconv.Itoa(port)},
	}}
	f.Cleanup(func() { standby.Process.Close() })
	f.ok(dir.Run(f.ctx, filepath.Join(filepath.Dir(f.server.Program), "pg_basebackup"),
		"--pgdata=data", "--checkpoint=fast", "--no-sync", "--no-manifest", "--dbname", f.server.URL("postgres", f.server.Addr(), "postgres")))
	f.ok(dir.WriteFile("data/standby.signal", nil))
	standby.Ready = func(ctx context.Context) error {
		db, err := Open(ctx, standby.URL("app", standby.Addr(), f.name))
		if err != nil {
			return err
		}
		return db.Close()
	}
	f.ok(standby.Start(f.ctx))
	return standby
}

func TestStandbyAndFailover(t *testing.T) {
	t.Parallel()
	primary, err := testserver.StartPostgres(t.Context())
	testserver.Require(t, err)
	defer primary.Close()
	f := newFixtureOn(t, primary, viaLog, "shop")
	proxy := f.throughProxy()
	f.create("t")
	r := f.follow("t", "")
	standby := f.startCopy()

	onStandby := f.in(t)
	onStandby.db = f.open("doorlist", standby.Addr())
	onStandby.refused("t", "", "standby", "point the URL at the primary")

	proxy.Redirect(standby.Addr())
	f.fails(f.db.SQL().PingContext(f.ctx), "standby")

	// The old primary stays up, and the feed's connections stay on it.
	promoted := f.open("postgres", standby.Addr())
	_, err = promoted.control.ExecContext(f.ctx, "SELECT pg_promote()")
	f.ok(err)
	f.app = f.open("app", standby.Addr()).SQL()
	f.exec("INSERT INTO t VALUES (1)")
	var rows int
	f.ok(f.db.SQL().QueryRowContext(f.ctx, "SELECT count(*) FROM t").Scan(&rows))
	if rows != 1 {
		t.Error("a load read the old primary")
	}
	f.expectLost(r)
	f.followAgain()
}

// A clone has its original's system identifier and names, and rows of its own.
func TestACloneHasItsOwnScope(t *testing.T) {
	t.Parallel()
	original, err := testserver.StartPostgres(t.Context())
	testserver.Require(t, err)
	defer original.Close()
	f := newFixtureOn(t, original, viaLog, "shop")
	f.create("t")
	scope := func(addr string) (scope, system string) {
		f.db = f.open("doorlist", addr)
		return f.follow("t", "").Table().Scope, f.db.server.Load().system
	}
	clone := f.startCopy()
	_, err = f.open("postgres", clone.Addr()).control.ExecContext(f.ctx, "SELECT pg_promote()")
	f.ok(err)

	first, system := scope(original.Addr())
	if again, _ := scope(f.throughProxy().Addr()); again != first {
		t.Errorf("one table has the scopes %q and %q", first, again)
	}
	if cloned, clonedSystem := scope(clone.Addr()); cloned == first || clonedSystem != system {
		t.Errorf("the original has the scope %q, and its clone %q", first, cloned)
	}
}

func TestFencedPrimaryIsLeft(t *testing.T) {
	f := newFixture(t, viaLog)
	f.create("t")
	r := f.follow("t", "")
	f.set("default_transaction_read_only", "on")
	f.until("the fence to be noticed", func() bool { return f.db.feed.CatchUp(f.ctx) == nil && r.loss() != nil })
}

func TestNeverASynchronousStandby(t *testing.T) {
	f := newFixture(t, viaLog)
	f.create("t")
	r := f.follow("t", "")
	f.set("synchronous_standby_names", "*")
	f.hold("INSERT INTO t VALUES (1)") // which fails if doorlist acknowledges it
	f.untilTrue("SELECT (" + ourSlots + ") = 0")
	if value[bool](f, "SELECT EXISTS (TABLE t)") {
		t.Error("doorlist acknowledged a commit as a standby")
	}
	f.expectLost(r)
	f.refused("t", "", "synchronous_standby_names")

	for names, want := range map[string]bool{
		"": false, "a, b": false, "doorlist2": false, `ANY 1 (a,"*")`: true, "FIRST 2 (a, DoorList)": true, "2(*)": true,
	} {
		if wouldBeSynchronous(names) != want {
			t.Errorf("wouldBeSynchronous(%q) = %v", names, !want)
		}
	}
}

func TestSlotIsTemporaryAndAdvances(t *testing.T) {
	t.Parallel()
	f := newFixture(t, viaLog)
	f.create("t")
	f.follow("t", "")
	f.exec("CREATE TABLE unpublished AS SELECT 1")
	f.untilTrue(`SELECT temporary AND confirmed_flush_lsn >= $1::text::pg_lsn FROM pg_replication_slots WHERE database = current_database()`,
		value[string](f, "SELECT pg_current_wal_flush_lsn()::text"))
	f.ok(f.db.Close())
	f.untilTrue("SELECT (" + ourSlots + ") = 0")
}

// An open transaction pins a slot's log however promptly the stream acknowledges.
func TestSlotNeverFillsTheDisk(t *testing.T) {
	f := newFixture(t, viaLog)
	f.create("t")
	f.db.leastRetention = 0
	r := f.follow("t", "")
	f.set("max_wal_size", "2MB")
	f.begin("INSERT INTO t VALUES (1)")
	writeLog := func() { f.exec("SELECT pg_logical_emit_message(true, 'test', repeat('x', 9000000))") }
	writeLog()
	f.untilTrue("SELECT (" + ourSlots + ") = 0")
	f.expectLost(r)
	if !errors.Is(r.loss(), errRetention) {
		t.Errorf("lost because %v", r.loss())
	}

	// A new slot waits for that transaction, and goes on waiting after Follow has given up.
	f.until("a new slot", func() bool {
		ctx, cancel := context.WithTimeout(f.ctx, time.Second/2)
		defer cancel()
		if _, err := Table[int64](f.db, "t", "").Follow(ctx, &recorder{}); err == nil {
			t.Fatal("followed during an open transaction")
		}
		return value[int](f, ourSlots) == 1
	})
	writeLog()
	f.untilTrue("SELECT (" + ourSlots + ") = 0")
}
