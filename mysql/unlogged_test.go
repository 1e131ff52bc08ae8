package mysql_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/mysql"
	"github.com/doorlist-go/doorlist/setup"
)

// losesSoon waits for a loss that no barrier need bring about.
func (w *watcher) losesSoon(words ...string) {
	w.Helper()
	var lost error
	for deadline := time.Now().Add(15 * time.Second); lost == nil && time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		w.note(func() { lost = w.lost })
	}
	w.refused(lost, words...)
}

// outlastsTwoLooks waits until the feed has polled the server's counts of DDL
// often enough to have judged all that came before.
func (w *watcher) outlastsTwoLooks() {
	w.Helper()
	time.Sleep(1700 * time.Millisecond) // a slow machine can only make this pass
	w.changes()
}

func TestDDLOffTheLogIsNoticed(t *testing.T) {
	on(t, all, func(r *rig) {
		const create = "CREATE TABLE %[1]s (id INT PRIMARY KEY);"
		cases := map[string]string{
			"dropped":   "DROP TABLE %s",
			"restored":  "DROP TABLE %[1]s;" + create + "INSERT INTO %[1]s VALUES (1), (2), (3)",
			"truncated": "TRUNCATE %s",
			"refilled":  "TRUNCATE %[1]s; INSERT INTO %[1]s VALUES (1), (2), (3)",
		}
		r.exec(fmt.Sprintf(create+"INSERT INTO %[1]s VALUES (1)", "bystander"))
		time.Sleep(2 * time.Second) // the server's times are whole seconds
		unlogged := r.session()
		unlogged("SET sql_log_bin = 0")
		for name, statements := range cases {
			db := r.open()
			bystander := r.watch(db, "bystander", "")
			r.exec(fmt.Sprintf(create, name))
			w := r.watch(db, name, "")
			r.exec("INSERT INTO " + name + " VALUES (1), (2)")
			w.expect("1 2", "")
			unlogged(fmt.Sprintf(statements, name))
			w.losesSoon("sql_log_bin")
			bystander.expect("", "")
			r.must(db.Close())
		}
	})
}

func TestARefillAfterTheRescanIsNoticed(t *testing.T) {
	on(t, bothOlder, func(r *rig) {
		r.exec("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1)")
		db := r.open()
		w := r.watch(db, "t", "")
		unlogged := r.session()
		unlogged("SET sql_log_bin = 0; DROP TABLE t; CREATE TABLE t (id INT PRIMARY KEY)")
		w.losesSoon("sql_log_bin")

		time.Sleep(1200 * time.Millisecond) // a DROP in the second in which a table was made costs another rescan
		w = r.watch(db, "t", "")
		w.outlastsTwoLooks()
		unlogged("INSERT INTO t VALUES (2)")
		w.losesSoon("filling")

		time.Sleep(1200 * time.Millisecond)
		w = r.watch(db, "t", "")
		w.outlastsTwoLooks()
		r.exec("INSERT INTO t VALUES (3)")
		unlogged("INSERT INTO t VALUES (4)") // the log seems to explain this one
		w.losesSoon("filling")
	})
}

func TestOtherTablesDDLCausesNoRescan(t *testing.T) {
	on(t, both, func(r *rig) {
		r.exec("CREATE TABLE t (id INT PRIMARY KEY); CREATE TABLE other (id INT); INSERT INTO t VALUES (0)")
		db := r.open()
		w := r.watch(db, "t", "")
		r.exec("INSERT INTO t VALUES (1); TRUNCATE other; DROP TABLE other; INSERT INTO t VALUES (2)")
		w.outlastsTwoLooks()

		// Only the first of these may be taken for a restore.
		time.Sleep(time.Second)
		session := r.session()
		session("CREATE TEMPORARY TABLE scratch (id INT); TRUNCATE scratch")
		w.outlastsTwoLooks()
		session("TRUNCATE scratch; INSERT INTO t VALUES (3)")
		w.outlastsTwoLooks()
	})
}

func TestSettlingTooEarlyEndsSubscriptions(t *testing.T) {
	on(t, []*flavor{mariadb}, func(r *rig) {
		r.exec("CREATE TABLE t (id INT PRIMARY KEY, v TEXT)")
		w := r.watch(r.open(), "t", "")
		assume := func() {
			r.eventually(func(ctx context.Context) error {
				if assumed, err := mysql.SettleTooEarly(ctx, w.db); !assumed {
					return errors.Join(errors.New("the snapshot is behind"), err)
				}
				return nil
			})
		}
		r.exec("FLUSH BINARY LOGS")
		assume() // rightly
		r.exec("INSERT INTO t VALUES (1, ''); INSERT INTO t VALUES (2, '')")
		r.must(mysql.CheckDoubts(r.ctx, w.db))
		w.expect("1 2", "")

		r.global("max_binlog_size", "4096")
		release := r.hold("INSERT INTO t VALUES (3, REPEAT('x', 5000))")
		w.expect("3", "")
		assume()
		release()
		r.exec("INSERT INTO t VALUES (4, '')") // which must not cover the traces
		w.losesSoon("visible late")
	})
}

func TestStartingATableRepeatsNoServerCheck(t *testing.T) {
	on(t, both, func(r *rig) {
		const tables = 20
		for i := range tables {
			r.exec(fmt.Sprintf("CREATE TABLE t%d (id INT PRIMARY KEY)", i))
		}
		db := r.open()
		before, began := r.status("Com_show_variables"), time.Now()
		for i := range tables {
			_, err := mysql.Table[string](db, fmt.Sprint("t", i), "").(doorlist.Describer).Describe(r.ctx)
			r.must(err)
			r.watch(db, fmt.Sprint("t", i), "")
		}
		if n, most := r.status("Com_show_variables")-before, 2+2*int(time.Since(began).Seconds()); n > most {
			r.Errorf("the server was checked %d times, want at most %d", n, most)
		}
	})
}

func TestDoctorNamesABlockingTransaction(t *testing.T) {
	on(t, bothOlder, func(r *rig) {
		r.exec("CREATE TABLE t (id INT PRIMARY KEY)")
		db := r.openURL(r.rootURL())
		tx, err := r.admin.BeginTx(r.ctx, nil)
		r.must(err)
		defer tx.Rollback() //nolint:errcheck // it does nothing after Commit
		var id string
		r.must(tx.QueryRowContext(r.ctx, "SELECT CONNECTION_ID(), COUNT(*) FROM t").Scan(&id, new(int)))
		r.watch(db, "t", "").Close() // a transaction by itself blocks nothing

		altered := make(chan error, 1)
		go func() { _, err := r.admin.ExecContext(r.ctx, "DROP TABLE t"); altered <- err }()
		r.eventually(func(context.Context) error {
			if r.value("SELECT COUNT(*) FROM information_schema.processlist WHERE state LIKE '%metadata lock'") == "0" {
				return errors.New("the DDL is not waiting")
			}
			return nil
		})
		findings, err := db.Check(r.ctx, "t", "")
		r.must(err)
		r.refused(setup.Refusal(findings), "is locked", "connection "+id, "PROCESSLIST")
		if _, err := r.tryWatch(db, "t", ""); err != nil { // it may succeed, but must return
			r.refused(err, "is locked")
		}
		r.must(errors.Join(tx.Commit(), <-altered))
	})
}
