package mysql_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/doorlist-go/doorlist/mysql"
)

func (r *rig) awaitValue(query, want string) {
	r.Helper()
	r.eventually(func(context.Context) error {
		if got := r.value(query); got != want {
			return fmt.Errorf("%s gives %s, want %s", query, got, want)
		}
		return nil
	})
}

// leaseHolder selects the connection that holds a slot of the lease, or 0.
func leaseHolder(slot int) string {
	return fmt.Sprintf("SELECT COALESCE(IS_USED_LOCK(CONCAT('doorlist_v2_%d_', LEFT(SHA2(DATABASE(), 256), 32))), 0)", slot)
}

const countKeyEntries = "SELECT COUNT(*) FROM " + changes + " WHERE k IS NOT NULL"

func TestNothingIsKeptWhileNoReaderRuns(t *testing.T) {
	on(t, all, func(r *rig) {
		r.exec("CREATE TABLE t (id INT PRIMARY KEY)")
		r.install("t", "")
		db := r.openTriggers()
		r.watch(db, "t", "")
		session := r.session() // whose triggers must not go by what they saw first
		session("INSERT INTO t VALUES (-1)")
		r.must(db.Close())
		r.awaitValue(leaseHolder(0), "0")
		session("INSERT INTO t SELECT n FROM " + numbers(100))
		if kept := r.value("SELECT (SELECT COUNT(DISTINCT k) FROM " + changes + ") + (SELECT COUNT(*) FROM doorlist_skipped_v2)"); kept != "1" {
			r.Errorf("%s rows are kept, want the 1 from before", kept)
		}

		open := r.session()
		open("BEGIN; INSERT INTO t VALUES (100)")
		db = r.openTriggers()
		_, err := r.tryWatch(db, "t", "")
		r.refused(err, "waiting for a transaction", "fix:")
		r.impatient("DO 0")("INSERT INTO t VALUES (101)")
		open("INSERT INTO t VALUES (102); COMMIT")
		r.eventually(func(context.Context) error { _, err := r.tryWatch(db, "t", ""); return err })
		r.awaitValue(countKeyEntries+" AND k LIKE CONCAT('%,', HEX('-1'))", "0")
	})
}

func TestReadersPruneAndOneLeftBehindIsLost(t *testing.T) {
	on(t, bothOlder, func(r *rig) {
		r.exec("CREATE TABLE t (id INT PRIMARY KEY)")
		r.install("t", "")
		db, p := r.openTriggers(), r.proxy()
		mysql.SetRetention(db, 0)
		w := r.watch(db, "t", "")
		behind := r.watch(r.openURL("mysql://root@"+p.Addr()+"/"+r.schema, mysql.WithTriggers()), "t", "")
		open := r.session()
		r.away(p, func() {
			open("BEGIN; INSERT INTO t VALUES (-1)") // pruning goes around it
			// The last entry is from a backup of another server.
			r.exec("INSERT INTO t SELECT n FROM " + numbers(2000) + "; DO BENCHMARK(20000, UUID_SHORT()); INSERT INTO " + changes + " VALUES (1 << 62, 0, '', 'x', '')")
			r.awaitValue(countKeyEntries, "1")
		})
		behind.expectLost("pruned")
		w.changes()
		open("COMMIT")
		w.expect("-1", "")
	})
}

func TestTheLeaseOutlivesAllReadersButTheLast(t *testing.T) {
	on(t, bothOlder, func(r *rig) {
		r.exec("CREATE TABLE t (id INT PRIMARY KEY)")
		r.install("t", "")
		var readers []*watcher
		for range 5 { // one more than there are slots
			readers = append(readers, r.watch(r.openTriggers(), "t", ""))
		}
		last := readers[4]
		r.must(readers[0].db.Close())
		r.exec("INSERT INTO t VALUES (1)")
		for _, w := range readers[1:] {
			w.expect("1", "")
		}
		r.awaitValue("SELECT ("+leaseHolder(0)+") > "+r.value(leaseHolder(3)), "1")
		last.expect("", "")
		for slot, w := range readers[1:4] {
			r.must(w.db.Close())
			r.awaitValue(leaseHolder(slot+1), "0")
		}
		r.exec("INSERT INTO t VALUES (2)")
		last.expect("2", "")

		r.exec("KILL " + r.value(leaseHolder(0)))
		r.awaitValue(leaseHolder(0), "0")
		last.expectLost("kept the triggers recording")
		w := r.watch(last.db, "t", "")
		r.exec("INSERT INTO t VALUES (3)")
		w.expect("3", "")
	})
}

func TestFollowDoesNotWaitBehindALock(t *testing.T) {
	on(t, bothOlder, func(r *rig) {
		r.exec("CREATE TABLE t (id INT PRIMARY KEY); CREATE TABLE unguarded (id INT PRIMARY KEY)")
		r.install("t", "")
		db, other := r.openTriggers(), r.session()
		other("LOCK TABLES " + changes + " WRITE")
		_, err := r.tryWatch(db, "t", "")
		r.refused(err, "lock", "fix:")
		other("UNLOCK TABLES; BEGIN; INSERT INTO unguarded VALUES (1)")
		r.watch(db, "t", "")
	})
}

func TestABarrierCostsTheSameForManyTables(t *testing.T) {
	const tables, barriers = 12, 50
	on(t, bothOlder, func(r *rig) {
		for i := range tables {
			r.exec(fmt.Sprintf("CREATE TABLE t%d (id INT PRIMARY KEY)", i))
			r.install(fmt.Sprint("t", i), "")
		}
		for _, db := range []*mysql.DB{r.openTriggers(), r.openBlind()} {
			var w *watcher
			for i := range tables {
				w = r.watch(db, fmt.Sprint("t", i), "")
			}
			r.exec("CREATE TABLE unrelated (id INT); DROP TABLE unrelated")
			r.eventually(func(context.Context) error {
				statements := r.status("Questions")
				for range barriers {
					w.expect("", "")
				}
				if each := (r.status("Questions") - statements) / barriers; each > 7 {
					return fmt.Errorf("a barrier runs %d statements", each)
				}
				return nil
			})
			r.must(db.Close())
		}
	})
}

// The server counts DDL before it waits, so the barrier after its effect sees no new count.
func TestDDLThatWaitedForALockIsSeenByTheNextBarrier(t *testing.T) {
	on(t, bothOlder, func(r *rig) {
		for name, ddl := range map[string]string{"swap": "RENAME TABLE t TO old, a TO t", "drop": "DROP TABLE a, t"} {
			r.run(name, func(r *rig) {
				r.exec("CREATE TABLE t (id INT PRIMARY KEY); CREATE TABLE a LIKE t")
				r.install("t", "")
				watchers := []*watcher{r.watch(r.openTriggers(), "t", ""), r.watch(r.openBlind(), "t", "")}
				r.behindALock("SELECT * FROM a", ddl, func() {
					for range 3 {
						watchers[0].expect("", "")
						watchers[1].expect("", "")
					}
				})
				watchers[0].expectLost()
				watchers[1].expectLost()
			})
		}
	})
}
