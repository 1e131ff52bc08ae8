package mysql_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"
	"testing"

	"github.com/doorlist-go/doorlist/internal/testing/testserver"
	"github.com/doorlist-go/doorlist/mysql"
)

// renamed returns the spelling of a statement that MySQL 8.2 renamed.
func (r *rig) renamed(before, after string) string {
	if r.value("SELECT 0 /*!80200 + 1 */") == "0" {
		return before
	}
	return r.pick(before, after)
}

func (r *rig) logFile() string {
	return r.firstField(r.renamed("SHOW MASTER STATUS", "SHOW BINARY LOG STATUS"))
}

func (r *rig) firstField(query string) string {
	rows, err := r.admin.QueryContext(r.ctx, query)
	r.must(err)
	defer rows.Close()
	columns, err := rows.Columns()
	r.must(err)
	var file string
	dest := []any{&file}
	for range columns[1:] {
		dest = append(dest, new(any))
	}
	rows.Next()
	r.must(errors.Join(rows.Scan(dest...), rows.Err()))
	return file
}

func (r *rig) resetLog() { r.exec(r.renamed("RESET MASTER", "RESET BINARY LOGS AND GTIDS")) }

// away runs do while the proxy's clients are cut off, and the server knows it.
func (r *rig) away(p *testserver.Proxy, do func()) {
	p.Redirect(r.proxyToNowhere())
	p.Cut()
	r.eventually(func(context.Context) error {
		if r.value("SELECT COUNT(*) FROM information_schema.processlist WHERE user = 'doorlist'") != "0" {
			return errors.New("a connection lingers")
		}
		return nil
	})
	do()
	p.Redirect(r.server.Addr())
}

// proxyToNowhere returns the address of a listener that hangs up on everyone.
func (r *rig) proxyToNowhere() string {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	r.must(err)
	var accepting sync.WaitGroup
	accepting.Go(func() {
		for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
			conn.Close()
		}
	})
	r.Cleanup(func() { l.Close(); accepting.Wait() })
	return l.Addr().String()
}

func TestACutConnectionResumes(t *testing.T) {
	on(t, all, func(r *rig) {
		r.exec("CREATE TABLE t (id INT PRIMARY KEY, v TEXT)")
		p := r.proxy()
		w := r.watch(r.openURL(r.urlAt(p.Addr())), "t", "")
		for i, between := range []string{"DO 0", "FLUSH BINARY LOGS", "FLUSH BINARY LOGS; FLUSH BINARY LOGS"} {
			r.away(p, func() {
				r.exec(fmt.Sprintf("INSERT INTO t VALUES (%d, ''); %s; INSERT INTO t VALUES (%d, '')", i, between, i+10))
				r.blocks("CatchUp", w.feed.CatchUp)
			})
			w.expect(fmt.Sprint(i, i+10), "")
			r.exec(between)
			w.expect("", "")
		}

		// The stream stops at this commit's first event, with most of it still to come.
		w.note(func() {
			r.exec("INSERT INTO t SELECT n + 100, REPEAT('x', 4000) FROM " + numbers(5000))
			p.Cut()
		})
		told := w.changes()
		w.same("written", append(told.written, w.ids("0", "1", "2", "10", "11", "12")...), w.scan())
	})
}

func TestABlackHoleIsNoticed(t *testing.T) {
	on(t, []*flavor{mariadb}, func(r *rig) {
		r.exec("CREATE TABLE t (id INT PRIMARY KEY)")
		r.install("t", "")
		p := r.proxy()
		root := strings.Replace(r.rootURL(), r.server.Addr(), p.Addr(), 1)
		dbs := []*mysql.DB{r.openURL(r.urlAt(p.Addr())), r.openURL(root, mysql.WithTriggers())}
		var watchers []*watcher
		for _, db := range dbs {
			watchers = append(watchers, r.watch(db, "t", ""))
			r.must(db.SQL().PingContext(r.ctx))
		}
		p.BlackHole()
		r.exec("INSERT INTO t VALUES (1)")
		p.Heal()
		for i, w := range watchers {
			w.expect("1", "")
			r.must(dbs[i].SQL().QueryRowContext(r.ctx, "SELECT 1").Scan(new(int))) // a pooled connection would hang
		}
	})
}

func TestAPurgedOrResetLogEndsSubscriptions(t *testing.T) {
	on(t, all, func(r *rig) {
		r.exec("CREATE TABLE t (id INT PRIMARY KEY)")
		p := r.proxy()
		db := r.openURL(r.urlAt(p.Addr()))

		w := r.watch(db, "t", "")
		r.away(p, func() {
			r.exec("INSERT INTO t VALUES (1); FLUSH BINARY LOGS")
			r.eventually(func(context.Context) error { // MariaDB keeps a file until its checkpoint
				r.exec("FLUSH ENGINE LOGS; PURGE BINARY LOGS TO ?", r.logFile())
				if r.firstField("SHOW BINARY LOGS") != r.logFile() {
					return errors.New("the file is still there")
				}
				return nil
			})
		})
		w.expectLost("cannot be followed")

		w = r.watch(db, "t", "")
		r.exec("INSERT INTO t VALUES (2)")
		w.expect("2", "")
		r.resetLog()
		w.expectLost("binary log")

		// The new log has an event of the same size where the stream left off.
		w = r.watch(db, "t", "")
		r.exec("INSERT INTO t VALUES (3)")
		w.expect("3", "")
		r.away(p, func() {
			r.resetLog()
			r.exec("INSERT INTO t VALUES (4); INSERT INTO t VALUES (5)")
		})
		w.expectLost("replaced")

		w = r.watch(db, "t", "")
		r.exec("INSERT INTO t VALUES (6)")
		w.expect("6", "")
	})
}

func TestSeveralFollowersDoNotDropEachOther(t *testing.T) {
	on(t, both, func(r *rig) {
		r.exec("CREATE TABLE t (id INT PRIMARY KEY)")
		watchers := []*watcher{r.watch(r.open(), "t", ""), r.watch(r.open(), "t", ""), r.watch(r.open(), "t", "")}
		for _, key := range []string{"1", "2"} {
			r.exec("INSERT INTO t VALUES (?)", key)
			for _, w := range watchers {
				w.expect(key, "")
			}
		}
	})
}

func TestADemotedPrimaryAnswersNothing(t *testing.T) {
	onBothFeeds(t, both, func(r *rig, watch func(string) *watcher) {
		r.exec("CREATE TABLE t (id INT PRIMARY KEY)")
		w := watch("")
		w.expect("", "")
		w.expect("", "")
		r.must(w.db.SQL().PingContext(r.ctx))
		r.global("read_only", "ON")
		r.refused(w.feed.CatchUp(r.ctx), "read-only")
		r.refused(w.db.SQL().QueryRowContext(r.ctx, "SELECT 1").Scan(new(int)), "read-only")
		r.refuses(w.db, "t", "", "point the URL at the primary")
		r.must(w.db.Keys(r.ctx, "t", "", func(string) error { return nil }))

		r.exec("SET GLOBAL read_only = OFF; INSERT INTO t VALUES (1)")
		w.expect("1", "")
	})
}

func TestFailoverAndRestart(t *testing.T) {
	on(t, both, func(r *rig) {
		other, err := testserver.StartMySQL(r.ctx, r.server.Flavor)
		r.must(err)
		r.Cleanup(func() { other.Close() })
		second := rigOn(r.T, other, r.schema)
		r.exec("CREATE TABLE t (id INT PRIMARY KEY)")
		second.exec("CREATE TABLE t (id INT PRIMARY KEY)")
		p := r.proxy()
		db := r.openURL(r.urlAt(p.Addr()))
		w := r.watch(db, "t", "")
		scope := w.Table().Scope

		// Only new connections reach the new primary. The stream hears nothing of it.
		p.Redirect(other.Addr())
		var port int
		r.must(db.SQL().QueryRowContext(r.ctx, "SELECT @@port").Scan(&port))
		w.expectLost("another server")
		w = r.watch(db, "t", "")
		second.exec("INSERT INTO t VALUES (1)")
		if w.expect("1", ""); port != other.Port || w.Table().Scope == scope {
			r.Errorf("the load read port %d, and the scope is %s", port, w.Table().Scope)
		}

		second.admin.SetMaxIdleConns(0) // or the driver logs each that the restart broke
		r.must(other.Restart(r.ctx))
		w.expectLost("restarted")
		w = r.watch(db, "t", "")
		second.exec("INSERT INTO t VALUES (2)")
		w.expect("2", "")

		// A replica that nobody made read-only.
		second.exec(fmt.Sprintf(r.pick(
			"CHANGE MASTER TO MASTER_HOST = '127.0.0.1', MASTER_PORT = %d, MASTER_USER = 'root', MASTER_LOG_FILE = '%s'; START SLAVE",
			"CHANGE REPLICATION SOURCE TO SOURCE_HOST = '127.0.0.1', SOURCE_PORT = %d, SOURCE_USER = 'root', SOURCE_LOG_FILE = '%s'; START REPLICA"),
			r.server.Port, r.freshLogFile()))
		r.eventually(func(ctx context.Context) error {
			if w.feed.CatchUp(ctx) == nil {
				return errors.New("barriers still pass")
			}
			return nil
		})
		w.expectLost("replica")
		r.refused(db.SQL().PingContext(r.ctx), "replica")
		r.refuses(db, "t", "", "replica")

		// Stopped, it falls behind for good. MariaDB shows that only with a right of its own.
		second.exec(r.pick("STOP SLAVE", "STOP REPLICA"))
		if r.mariadb() {
			second.warns(db, "t", "GRANT SLAVE MONITOR")
			second.exec("GRANT SLAVE MONITOR ON *.* TO doorlist")
			db = r.openURL(r.urlAt(p.Addr()))
		}
		reset := r.pick("RESET SLAVE ALL", "RESET REPLICA ALL")
		r.refuses(db, "t", "", "running or stopped", reset)
		r.refused(db.SQL().PingContext(r.ctx), "replica")

		second.exec(reset)
		w = r.watch(db, "t", "")
		second.exec("INSERT INTO t VALUES (3)")
		w.expect("3", "")
	})
}

func (r *rig) freshLogFile() string {
	r.exec("FLUSH BINARY LOGS")
	return r.logFile()
}

func TestFiftyTablesShareOneBarrier(t *testing.T) {
	on(t, both, func(r *rig) {
		db := r.open()
		var w *watcher
		for i := range 50 {
			r.exec(fmt.Sprintf("CREATE TABLE t%d (id INT PRIMARY KEY)", i))
			w = r.watch(db, fmt.Sprint("t", i), "")
		}
		const barriers = 50
		before := r.status("Questions")
		for range barriers {
			w.expect("", "")
		}
		// The role and the position are two statements, in one round trip.
		if n := r.status("Questions") - before; n > 2*barriers+20 {
			r.Errorf("%d barriers took %d statements", barriers, n)
		}
	})
}
