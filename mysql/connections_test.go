package mysql_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/mysql"
)

// limitedUser returns the URL of an account that may have only so many connections.
func (r *rig) limitedUser(connections int) string {
	url := r.user("SELECT ON "+r.schema+".*", "REPLICATION SLAVE, REPLICATION CLIENT ON *.*")
	name, _, _ := strings.Cut(strings.TrimPrefix(url, "mysql://"), "@")
	r.exec(fmt.Sprintf("ALTER USER %s WITH MAX_USER_CONNECTIONS %d", name, connections))
	return url
}

func TestConnectionsStayWithinTheLimit(t *testing.T) {
	on(t, []*flavor{mariadb}, func(r *rig) {
		_, err := mysql.Open(r.ctx, r.url(), mysql.WithLimits(doorlist.Limits{MaxConnections: 4}))
		r.refused(err, "too low")

		r.exec("CREATE TABLE t (id INT PRIMARY KEY)")
		db := r.openURL(r.url(), mysql.WithLimits(doorlist.Limits{MaxConnections: 6}))
		w := r.watch(db, "t", "")
		load, err := db.JSONLoader(r.ctx, "t", "", nil)
		r.must(err)
		var callers sync.WaitGroup
		for range 8 {
			for _, call := range []func() error{
				func() error { _, err := db.SQL().ExecContext(r.ctx, "DO SLEEP(0.02)"); return err },
				func() error { _, err := load(r.ctx, []string{"1"}); return err },
				func() error { _, err := db.Check(r.ctx, "t", ""); return err },
				func() error { return w.Scan(r.ctx, func([]doorlist.ID) error { return nil }) },
			} {
				callers.Go(func() {
					if err := call(); err != nil {
						r.Error(err)
					}
				})
			}
		}
		for range 50 {
			w.expect("", "")
			if n := mysql.Connections(db); n > 6 {
				r.Errorf("%d connections are open", n)
			}
		}
		callers.Wait()
		if n := mysql.Connections(db); n > 6 {
			r.Errorf("%d connections are left", n)
		}
	})
}

func TestFailuresAreClassified(t *testing.T) {
	on(t, both, func(r *rig) {
		db := r.openURL(r.limitedUser(2))
		is := func(err error, want doorlist.Failure) {
			r.Helper()
			if got := mysql.Classify(db, fmt.Errorf("loading: %w", err)); err == nil || got != want {
				r.Errorf("%v is a failure of kind %d, want %d", err, got, want)
			}
		}
		var conns [2]*sql.Conn
		for i := range conns {
			r.eventually(func(ctx context.Context) (err error) {
				conns[i], err = db.SQL().Conn(ctx)
				return err
			})
			defer conns[i].Close()
		}
		is(db.SQL().PingContext(r.ctx), doorlist.FailureBusy)
		is(conns[0].QueryRowContext(r.ctx, "SELECT 1 FROM missing").Err(), doorlist.FailureOther)
		var id int
		r.must(conns[0].QueryRowContext(r.ctx, "SELECT CONNECTION_ID()").Scan(&id))
		r.exec("KILL ?", id)
		is(conns[0].QueryRowContext(r.ctx, "SELECT SLEEP(5)").Scan(&id), doorlist.FailureCut)
		is(errors.New("the application's own"), doorlist.FailureOther)
	})
}

func TestIdleLoadsMakeRoomForTheFeed(t *testing.T) {
	on(t, []*flavor{mariadb}, func(r *rig) {
		r.exec("CREATE TABLE t (id INT PRIMARY KEY)")
		db := r.openURL(r.limitedUser(5))
		conns := make([]*sql.Conn, 5)
		for i := range conns {
			r.eventually(func(ctx context.Context) (err error) {
				conns[i], err = db.SQL().Conn(ctx)
				return err
			})
		}
		for _, conn := range conns {
			r.must(conn.Close())
		}
		r.watch(db, "t", "").expect("", "")
	})
}

func TestThePoolIsAsStrictAsTheServer(t *testing.T) {
	on(t, both, func(r *rig) {
		r.exec("CREATE TABLE t (s VARCHAR(5), n TINYINT, d DATE, c CHAR(5))")
		isolation := r.pick("tx_isolation", "transaction_isolation")
		pool := r.openURL(r.rootURL()).SQL()
		_, err := pool.ExecContext(r.ctx, "INSERT INTO t (s) VALUES (REPEAT('x', 30))")
		r.refused(err, "too long")
		_, err = pool.ExecContext(r.ctx, "INSERT INTO t (n) VALUES (1000)")
		r.refused(err, "Out of range")
		var level string
		if r.must(pool.QueryRowContext(r.ctx, "SELECT @@"+isolation).Scan(&level)); level != "REPEATABLE-READ" {
			r.Errorf("transactions are %s", level)
		}

		r.exec("INSERT INTO t (c) VALUES ('a')")
		r.session()("BEGIN; INSERT INTO t (c) VALUES ('dirty')")
		r.global("sql_mode", "'TRADITIONAL,ANSI,PAD_CHAR_TO_FULL_LENGTH'")
		r.global(isolation, "'READ-UNCOMMITTED'")
		pool = r.openURL(r.rootURL()).SQL()
		_, err = pool.ExecContext(r.ctx, "INSERT INTO t (d) VALUES ('0000-00-00')")
		r.refused(err, "Incorrect date")
		var read string
		if r.must(pool.QueryRowContext(r.ctx, `SELECT GROUP_CONCAT(c, "!") FROM t`).Scan(&read)); read != "a!" {
			r.Errorf("a load read %q", read)
		}
	})
}

func TestClustersAreRecognised(t *testing.T) {
	const galera = "/usr/lib/galera4/libgalera_smm.so"
	for name, c := range map[string]struct {
		settings map[string]string
		want     bool
	}{
		"Percona XtraDB Cluster":   {map[string]string{"wsrep_provider": galera}, true},
		"the same, standing alone": {map[string]string{"wsrep_provider": "none"}, false},
		"MariaDB with Galera":      {map[string]string{"wsrep_provider": galera, "wsrep_on": "ON"}, true},
		"MariaDB with it off":      {map[string]string{"wsrep_provider": galera, "wsrep_on": "OFF"}, false},
		"MySQL":                    {nil, false},
	} {
		if got := mysql.MultiPrimary(c.settings); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
