package mysql_test

import (
	"fmt"
	"sync"
	"testing"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/testing/testserver"
	"github.com/doorlist-go/doorlist/mysql"
)

const (
	prepareKey1 = "XA START 'x'; INSERT INTO t VALUES (1); XA END 'x'; XA PREPARE 'x'"
	// runClock lets the next barrier move the reader's place past the entries so far.
	runClock = "DO BENCHMARK(2000, UUID_SHORT())"
)

// expectCommitBesidePrepared commits on a connection with the id of the one that ran prepareKey1.
func (w *watcher) expectCommitBesidePrepared(session func(string)) {
	w.Helper()
	session("BEGIN; INSERT INTO t VALUES (2)")
	w.expect("", "")
	session("COMMIT")
	w.expect("2", "")
	w.exec("XA COMMIT 'x'")
	w.expect("1", "")
}

func TestAPreparedTransactionFromBeforeARestartHidesNoCommit(t *testing.T) {
	t.Parallel()
	const sameID = "SET pseudo_thread_id = 4000; "
	r := ownServer(t, testserver.MariaDB)
	r.exec("CREATE TABLE t (id INT PRIMARY KEY)")
	r.install("t", "")
	db := r.openTriggers()
	r.watch(db, "t", "")
	r.session()(sameID + prepareKey1)
	r.must(db.Close())
	r.exec("FLUSH ENGINE LOGS; DO SLEEP(1)") // so that the clock restarts later
	r.must(r.server.Restart(r.ctx))
	r.awaitValue("SELECT 1", "1")

	w, session := r.watch(r.openTriggers(), "t", ""), r.session()
	session(sameID + "DO 0")
	w.expectCommitBesidePrepared(session)
}

func TestAPreparedTransactionThatLeftItsConnectionHidesNoCommit(t *testing.T) {
	on(t, bothOlder, func(r *rig) {
		r.exec("CREATE TABLE t (id INT PRIMARY KEY)")
		r.install("t", "")
		w, session := r.watch(r.openTriggers(), "t", ""), r.session()
		session(r.pick("SET pseudo_slave_mode = 1; ", "") + prepareKey1) // as mysqlbinlog's output does
		w.expectCommitBesidePrepared(session)
	})
}

func TestAWriteThatReplacesAnotherServersEntryIsDeliveredAtItsCommit(t *testing.T) {
	on(t, bothOlder, func(r *rig) {
		r.exec("CREATE TABLE t (id INT PRIMARY KEY)")
		r.install("t", "")
		r.exec("SET @tick = UUID_SHORT() & ((1 << 56) - 1); INSERT INTO " + changes + " SELECT (@tick + 100 + n) * 16, 1, 'other', 'w', '0' FROM " + numbers(1000))
		w, session := r.watch(r.openTriggers(), "t", ""), r.session()
		session("DO BENCHMARK(100, UUID_SHORT()); INSERT INTO t VALUES (1)")
		w.expect("1", "")
		session("BEGIN; INSERT INTO t VALUES (2); " + runClock)
		w.expect("", "")
		w.expect("", "")
		session("COMMIT")
		w.expect("2", "")
		if left := r.value("SELECT COUNT(*) FROM " + changes + " WHERE source = 'other'"); left != "998" {
			r.Errorf("%s of the other server's entries are left, want 998", left)
		}
	})
}

// A stalling watcher calls stall when it is told of writes.
type stalling struct {
	*watcher
	stall func()
}

func (s stalling) Written(...doorlist.ID) { s.stall() }

func TestAStalledReaderIsLostThoughPruningSkippedItsLastEntry(t *testing.T) {
	on(t, bothOlder, func(r *rig) {
		r.exec("CREATE TABLE t (id INT PRIMARY KEY)")
		r.install("t", "")
		db, bulk, skipped := r.openTriggers(), r.session(), r.session()
		w := &watcher{rig: r, db: db, feed: mysql.FeedOf(db)}
		subscription, err := mysql.Table[string](db, "t", "").Follow(r.ctx, stalling{w, sync.OnceFunc(func() {
			// This is what a pruner does that listed the entries before the commit.
			skipped(fmt.Sprintf("COMMIT; INSERT INTO t VALUES (-2); DELETE FROM %s WHERE NOT k <=> '-1'", changes))
		})})
		r.must(err)
		defer subscription.Close()
		bulk("BEGIN; INSERT INTO t SELECT n FROM " + numbers(1000)) // more than are checked at once
		skipped("BEGIN; INSERT INTO t VALUES (-1); " + runClock)
		bulk("COMMIT")
		_, _ = w.take() // the loss may come at this barrier or the next
		w.expectLost("pruned")
	})
}
