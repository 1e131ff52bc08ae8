package mysql_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/mysql"
)

// withAndWithoutReader runs test twice, since the triggers do other work when nothing reads.
func withAndWithoutReader(r *rig, test func(r *rig, expect func(written, deleted string))) {
	for _, reading := range []bool{true, false} {
		r.run(fmt.Sprint("reading=", reading), func(r *rig) {
			r.exec("CREATE TABLE t (id INT PRIMARY KEY, v INT); CREATE TABLE u LIKE t; INSERT INTO t VALUES (1, 0), (2, 0)")
			r.install("t", "")
			r.install("u", "")
			expect := func(string, string) {}
			if reading {
				expect = r.watch(r.openTriggers(), "t", "").expect
			}
			test(r, expect)
		})
	}
}

// impatient returns a session whose statement fails if it waits for a lock.
func (r *rig) impatient(settings string) func(string) {
	session := r.session()
	session("SET innodb_lock_wait_timeout = 1, lock_wait_timeout = 1; " + settings)
	return session
}

func TestNoWriterWaitsForAnother(t *testing.T) {
	on(t, all, func(r *rig) {
		withAndWithoutReader(r, func(r *rig, expect func(written, deleted string)) {
			for i, settings := range []string{
				"SET unique_checks = 0, foreign_key_checks = 0", // first, while our tables are empty
				"SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED",
				"SET SESSION TRANSACTION ISOLATION LEVEL SERIALIZABLE",
				r.pick("SET innodb_snapshot_isolation = ON", "DO 0"),
			} {
				a, b := r.impatient(settings), r.impatient(settings)
				a("BEGIN; SELECT * FROM t WHERE id = 1; UPDATE t SET v = v + 1 WHERE id = 1")
				b(fmt.Sprintf("INSERT INTO t VALUES (1%d, 0)", i))
				expect(fmt.Sprint("1", i), "")
				b("BEGIN; UPDATE t SET v = v + 1 WHERE id = 2")
				a(fmt.Sprintf("INSERT INTO t VALUES (2%d, 0)", i))
				b("COMMIT")
				expect("2", "")
				a("COMMIT")
				expect(fmt.Sprint("1 2", i), "")
			}
		})
	})
}

func TestWritesUnderLockTables(t *testing.T) {
	on(t, all, func(r *rig) {
		withAndWithoutReader(r, func(r *rig, expect func(written, deleted string)) {
			restore, other := r.impatient("SET unique_checks = 0, foreign_key_checks = 0"), r.impatient("DO 0")
			restore("SELECT * FROM doorlist_skipped_v2; SELECT * FROM " + changes) // as a dump does
			restore("LOCK TABLES t WRITE, u WRITE; INSERT INTO u VALUES (2, 0); UNLOCK TABLES")
			restore(`LOCK TABLES t WRITE; INSERT INTO t VALUES (3, 0), (4, 0); UPDATE t SET id = 5 WHERE id = 1; DELETE FROM t WHERE id = 2`)
			if r.mariadb() { // MySQL's LOCK TABLES takes the tables of the triggers too
				other("INSERT INTO u VALUES (1, 0)")
			}
			restore("UNLOCK TABLES")
			expect("3 4 5", "1 2")
		})
	})
}

func TestCommitsAreDeliveredInAnyOrder(t *testing.T) {
	on(t, bothOlder, func(r *rig) {
		r.exec("CREATE TABLE t (id INT PRIMARY KEY)")
		r.install("t", "")
		w := r.watch(r.openTriggers(), "t", "")
		long := r.session()
		// The clock runs on, so that the reader's place is past the open entries.
		pass := func() { r.exec("DO BENCHMARK(1000, UUID_SHORT())"); w.expect("", ""); w.expect("", "") }

		long("BEGIN; INSERT INTO t VALUES (1), (2)")
		pass()
		r.exec("INSERT INTO t VALUES (3)")
		w.expect("3", "")
		late := r.watch(r.openTriggers(), "t", "") // it need not wait for a write that is recorded
		long("COMMIT; BEGIN; SAVEPOINT s; INSERT INTO t VALUES (4)")
		w.expect("1 2", "")
		late.expect("1 2", "")

		pass()
		long("ROLLBACK TO s; INSERT INTO t VALUES (5); COMMIT")
		w.expect("4 5", "") // a row that is gone may have been pruned

		if !r.mariadb() {
			long("XA START 'x'; INSERT INTO t VALUES (6); XA END 'x'; XA PREPARE 'x'")
			pass()
			long("BEGIN; INSERT INTO t VALUES (7)")
			pass()
			long("COMMIT")
			w.expect("7", "")
			r.exec("XA COMMIT 'x'")
			w.expect("6", "")
		}
	})
}

func TestAnEntryThatTheReaderPassedOnItsWayInIsWrittenAgain(t *testing.T) {
	on(t, all, func(r *rig) {
		r.exec("CREATE TABLE t (id INT PRIMARY KEY)")
		r.install("t", "")
		r.exec("CREATE TRIGGER slow BEFORE INSERT ON " + changes + " FOR EACH ROW DO IF(NEW.source = '', 0, GET_LOCK('gate', 60) + RELEASE_LOCK('gate'))")
		w := r.watch(r.openTriggers(), "t", "")
		r.behind("DO GET_LOCK('gate', 0)", "INSERT INTO t VALUES (1)", "User lock", "DO RELEASE_LOCK('gate')", func() {
			r.exec("DO BENCHMARK(1000, UUID_SHORT())")
			w.expect("", "")
		})
		w.expect("1", "")
	})
}

// Readers prune all the while, and each commit must have arrived by the next barrier.
func TestSixteenWritersMeetNoLockAndAreAllHeard(t *testing.T) {
	const writers, rounds = 16, 20
	on(t, bothOlder, func(r *rig) {
		r.exec("CREATE TABLE t (id INT PRIMARY KEY)")
		r.install("t", "")
		db := r.openTriggers()
		mysql.SetRetention(db, 0)
		w := r.watch(db, "t", "")
		waits := r.status("Innodb_row_lock_waits")

		var barrier sync.Mutex
		heard := map[doorlist.ID]bool{}
		var group sync.WaitGroup
		for writer := range writers {
			group.Go(func() {
				random := rand.New(rand.NewPCG(1, uint64(writer)))
				for round := range rounds {
					first := int64(writer*rounds+round) * 2
					if _, err := r.admin.ExecContext(r.ctx, "BEGIN; INSERT INTO t VALUES (?); DO SLEEP(?); INSERT INTO t VALUES (?); COMMIT",
						first, random.Float64()/200, first+1); err != nil {
						r.Error(err)
						return
					}
					barrier.Lock()
					told, lost := w.take()
					for _, id := range told.written {
						heard[id] = true
					}
					if lost != nil || !heard[doorlist.ID{Int: first}] || !heard[doorlist.ID{Int: first + 1}] {
						r.Errorf("the commit of %d was not delivered: %v", first, lost)
					}
					barrier.Unlock()
				}
			})
		}
		group.Wait()
		if now := r.status("Innodb_row_lock_waits"); now != waits {
			r.Errorf("there were %d waits for a lock", now-waits)
		}
	})
}

func TestOneBarrierReadsALongBacklog(t *testing.T) {
	const rows = 9000
	on(t, []*flavor{mariadb}, func(r *rig) {
		r.exec("CREATE TABLE t (id INT PRIMARY KEY)")
		r.install("t", "")
		db := r.openTriggers()
		mysql.SetRetention(db, time.Hour) // pruning reads rows too
		w := r.watch(db, "t", "")
		// An XA transaction that is over must cost nothing.
		r.exec("XA START 'x'; INSERT INTO t VALUES (-1); DELETE FROM t; XA END 'x'; XA PREPARE 'x'; XA COMMIT 'x'")
		w.expect("-1", "-1")
		var keys strings.Builder
		for key := range rows {
			fmt.Fprintln(&keys, key)
		}
		r.exec("INSERT INTO t SELECT n FROM " + numbers(rows))
		w.expect(keys.String(), "")

		bulk := r.session()
		bulk("BEGIN; DELETE FROM t")
		w.expect("", "")
		read := r.status("Handler_read_next") + r.status("Handler_read_key")
		w.expect("", "")
		if read = r.status("Handler_read_next") + r.status("Handler_read_key") - read; read > rows/10 {
			r.Errorf("beside an open transaction a barrier read %d rows", read)
		}
		bulk("COMMIT")
		w.expect("", keys.String())
	})
}
