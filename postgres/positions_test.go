package postgres

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"testing"
	"time"

	"golang.org/x/time/rate"
)

// An asynchronous commit returns before the flush position covers it.
func TestBarrierCoversAsynchronousCommits(t *testing.T) {
	onBothFeeds(t, func(t *testing.T, kind feedKind) {
		f := newFixture(t, kind)
		f.create("t")
		r := f.follow("t", "")
		f.set("wal_writer_delay", "10s")
		for k := 1; k <= 50; k++ {
			f.exec(fmt.Sprintf("SET LOCAL synchronous_commit = off; INSERT INTO t VALUES (%d)", k))
			f.expect(r, fmt.Sprint("+", k))
		}
	})
}

func TestSettleWaitsForAHeldCommit(t *testing.T) {
	f := newFixture(t, viaLog)
	f.create("t")
	r := f.follow("t", "")
	release := f.hold("INSERT INTO t VALUES (1)")
	f.until("the change to arrive", func() bool { return r.knows(1) })
	f.expect(r, "+1") // a barrier does not wait for it

	ctx, cancel := context.WithTimeout(f.ctx, 200*time.Millisecond)
	defer cancel()
	if err := f.db.feed.Settle(ctx); err == nil {
		t.Fatal("Settle returned while a delivered commit was invisible")
	}
	release()
	f.ok(f.db.feed.Settle(f.ctx))
}

func TestSettleIgnoresOpenTransactions(t *testing.T) {
	onBothFeeds(t, func(t *testing.T, kind feedKind) {
		f := newFixture(t, kind)
		f.create("t")
		r := f.follow("t", "")
		slow := f.begin("INSERT INTO t VALUES (1)")
		f.exec("INSERT INTO t VALUES (2)")
		f.expect(r, "+2")
		f.ok(f.db.feed.Settle(f.ctx))
		f.ok(slow.Commit()) // after a younger transaction
		f.expect(r, "+1")
	})
}

// followDespite follows t while a commit of key 1 is pending that the feed will
// never deliver. It lets the commit end only once a wrong start would be over.
func (f *fixture) followDespite(stage func() (release func())) {
	f.Helper()
	var r *recorder
	var err error
	done := make(chan struct{})
	go func() {
		defer close(done)
		r, err = f.tryFollow("t", "")
	}()
	release := stage()
	f.until("the subscription to begin", func() bool {
		for _, s := range f.db.subs.All() {
			if s.table.lookup.Table == "t" {
				return true
			}
		}
		return false
	})
	select {
	case <-done:
	case <-time.After(300 * time.Millisecond):
	}
	release()
	<-done
	f.ok(err)
	f.ok(f.db.feed.CatchUp(f.ctx))
	if !r.knows(1) && r.loss() == nil {
		f.Fatal("the row was neither scanned nor delivered")
	}
}

// A slot waits for two rounds of open transactions. A commit logged during the
// second is before the slot's start, yet invisible while a standby is awaited.
func TestStartUpWaitsForACommitBeforeTheSlot(t *testing.T) {
	f := newFixture(t, viaLog)
	f.create("t")
	const takeID = "SELECT pg_current_xact_id()"
	const slotWaitsFor = `SELECT EXISTS (SELECT FROM pg_locks WHERE NOT granted AND transactionid::text = $1)`
	first := f.begin(takeID)
	f.followDespite(func() func() {
		var id string
		f.ok(first.QueryRow(takeID + "::text").Scan(&id))
		f.untilTrue(slotWaitsFor, id)
		second := f.begin(takeID)
		f.ok(first.Commit())
		f.ok(second.QueryRow(takeID + "::text").Scan(&id))
		f.untilTrue(slotWaitsFor, id)
		release := f.hold("INSERT INTO t VALUES (1)")
		f.ok(second.Commit())
		return release
	})
}

func TestStartUpWaitsForAWriteBeforePublication(t *testing.T) {
	f := newFixture(t, viaLog)
	if f.db.server.Load().missesNewMembers() {
		t.Skip("this version gets a new slot, which waits for every transaction")
	}
	f.create("other")
	f.follow("other", "")
	f.exec("CREATE TABLE t (k int PRIMARY KEY)")
	early := f.begin("INSERT INTO t VALUES (1)")
	f.setUp("t", "")
	f.followDespite(func() func() { return func() { f.ok(early.Commit()) } })
}

// Long transactions that overlap would otherwise outlast every attempt.
func TestFollowingAgainWaitsForNoNewWriter(t *testing.T) {
	onBothFeeds(t, func(t *testing.T, kind feedKind) {
		f := newFixture(t, kind)
		f.create("t")
		f.create("other")
		f.follow("other", "") // the slot waits for transactions of its own accord
		first := f.begin("INSERT INTO t VALUES (1)")
		for range 2 {
			f.followWaitsFor(first)
		}
		second := f.begin("INSERT INTO t VALUES (2)")
		f.ok(first.Commit())
		r := f.follow("t", "")
		if !r.knows(1) {
			t.Error("the earlier writer's row was neither scanned nor delivered")
		}
		r.take()
		f.ok(second.Commit())
		f.expect(r, "+2")
	})
}

// followWaitsFor asserts that an attempt to follow t ends while it waits for a writer.
func (f *fixture) followWaitsFor(writer *sql.Tx) {
	f.Helper()
	var xid string
	f.ok(writer.QueryRow("SELECT pg_current_xact_id()::text").Scan(&xid))
	_, err := Table[string](f.db, "t", "").Follow(f.ctx, &recorder{})
	f.fails(err, "transaction "+xid)
}

// Servers from before May 2025 keep ignoring such a table on a running stream.
func TestTablePublishedDuringAWrite(t *testing.T) {
	t.Parallel()
	f := newFixture(t, viaLog)
	f.create("other")
	f.follow("other", "")
	f.exec("CREATE TABLE t (k int PRIMARY KEY)")
	early := f.begin("INSERT INTO t VALUES (1)")
	f.setUp("t", "")
	f.ok(early.Commit())
	r := f.follow("t", "")
	r.take()
	f.exec("INSERT INTO t VALUES (2)")
	f.expect(r, "+2")
}

func TestPreparedTransactions(t *testing.T) {
	onBothFeeds(t, func(t *testing.T, kind feedKind) {
		f := newFixture(t, kind)
		f.create("t")
		r := f.follow("t", "")
		f.exec("BEGIN; INSERT INTO t VALUES (2); PREPARE TRANSACTION 'late'")
		f.expect(r)
		f.exec("COMMIT PREPARED 'late'")
		f.expect(r, "+2")
		r.Close()

		f.exec("BEGIN; INSERT INTO t VALUES (1); PREPARE TRANSACTION 'early'")
		f.followDespite(func() func() { return func() { f.exec("COMMIT PREPARED 'early'") } })
	})
}

func TestBarriersSpendFewTransactionIDs(t *testing.T) {
	f := newFixture(t, viaLog)
	f.create("t")
	r := f.follow("t", "")
	f.set("wal_writer_delay", "10s")
	spent := func(during func()) int64 {
		const next = "SELECT pg_snapshot_xmax(pg_current_snapshot())::text::int8"
		before := value[int64](f, next)
		during()
		return value[int64](f, next) - before
	}

	open := f.begin("INSERT INTO t VALUES (0)") // its unflushed log holds no commit
	if n := spent(func() {
		for range 50 {
			f.expect(r)
		}
	}); n != 0 {
		t.Errorf("barriers with no commit between them spent %d ids", n)
	}
	f.ok(open.Rollback())

	if f.db.server.Load().flushesMessages() {
		if n := spent(func() {
			f.exec("SET LOCAL synchronous_commit = off; INSERT INTO t VALUES (1)")
			f.expect(r, "+1")
		}); n != 1 {
			t.Errorf("a commit and a barrier spent %d ids", n)
		}
		return
	}
	f.db.feed.(*logFeed).flushes = rate.NewLimiter(0, 0)
	if n := spent(func() {
		f.exec("SET LOCAL synchronous_commit = off; INSERT INTO t VALUES (1)")
		ctx, cancel := context.WithTimeout(f.ctx, 200*time.Millisecond)
		defer cancel()
		if err := f.db.feed.CatchUp(ctx); !errors.Is(err, context.DeadlineExceeded) && !r.knows(1) {
			t.Errorf("a barrier past the cap gave %v before the change arrived", err)
		}
	}); n != 1 {
		t.Errorf("a commit and a barrier past the cap spent %d ids", n)
	}
}

func TestSnapshotAcrossWraparound(t *testing.T) {
	const epoch = 1 << 32
	var s, older snapshot
	if err := errors.Join(
		s.Scan(fmt.Sprintf("%d:%d:%[1]d,%[3]d", epoch-2, epoch+10, epoch+5)),
		older.Scan(fmt.Sprintf("%d:%d:%[1]d", epoch-2, epoch+4)),
	); err != nil {
		t.Fatal(err)
	}
	for xid, want := range map[uint32]bool{epoch - 3: true, epoch - 2: false, epoch - 1: true, 4: true, 5: false, 9: true, 10: false, 11: false} {
		if s.ended(xid) != want {
			t.Errorf("ended(%d) = %v", xid, !want)
		}
	}
	if !s.covers(older) || older.covers(s) {
		t.Error("only the newer snapshot covers the other")
	}
	if !s.covers(snapshot{xmax: 1}) {
		t.Error("a snapshot does not cover the one in which nothing had ended")
	}
	older.running = nil
	if s.covers(older) {
		t.Error("a snapshot covers one in which more had ended")
	}
}
