package postgres

import (
	"errors"
	"fmt"
	"testing"
)

const (
	expireLease = "SELECT setval('doorlist_feed.lease', last_value - 3600) FROM doorlist_feed.lease"
	prune       = "UPDATE doorlist_feed.pruning SET marked_at = now() - interval '1 hour'; SELECT doorlist_feed.renew()"
	countStored = "SELECT count(*) FROM doorlist_feed.changes"
)

func (f *fixture) lostBecause(r *recorder, want error) {
	f.Helper()
	f.expectLost(r)
	if !errors.Is(r.loss(), want) {
		f.Fatalf("lost because %v, want %v", r.loss(), want)
	}
}

func TestChangeTableStopsGrowingWhileDoorlistIsDown(t *testing.T) {
	t.Parallel()
	f := newFixture(t, viaTriggers)
	f.create("t")
	f.exec("INSERT INTO t VALUES (3)") // before doorlist has ever run
	f.db.feed.(*triggerFeed).renewing.Do(func() {})
	r := f.follow("t", "")

	f.exec(expireLease)
	f.expect(r) // a lapse with no write misses nothing
	f.exec("INSERT INTO t VALUES (1)")
	if n := value[int](f, countStored); n != 0 {
		t.Errorf("%d changes were stored with no lease", n)
	}
	f.exec("SELECT doorlist_feed.renew()") // another process comes back first
	f.lostBecause(r, errLapsed)
	f.followAgain()
}

func TestStartUpWaitsForASkippedWrite(t *testing.T) {
	f := newFixture(t, viaTriggers)
	f.create("t")
	early := f.begin("INSERT INTO t VALUES (1)")
	f.followDespite(func() func() { return func() { f.ok(early.Commit()) } })
}

func TestWritersAreAwaitedAnewAfterALapse(t *testing.T) {
	t.Parallel()
	f := newFixture(t, viaTriggers)
	f.create("t")
	f.follow("t", "").Close()
	f.exec(expireLease)
	f.followWaitsFor(f.begin("INSERT INTO t VALUES (1)"))
}

// Scripts that restart every sequence of a database restart the lease too.
func TestRestartedLeaseIsNoticed(t *testing.T) {
	t.Parallel()
	f := newFixture(t, viaTriggers)
	f.create("t")
	f.exec("INSERT INTO t VALUES (1)") // marks the first lease as lapsed, which the next skipped write would do again
	r := f.follow("t", "")
	f.exec("ALTER SEQUENCE doorlist_feed.lease RESTART")
	f.exec("INSERT INTO t VALUES (2); SELECT doorlist_feed.renew()")
	f.expectLost(r)
}

func TestPruning(t *testing.T) {
	t.Parallel()
	f := newFixture(t, viaTriggers)
	f.create("t")
	behind := f.in(t)
	behind.db = f.open("reader", f.server.Addr())
	r, unread := f.follow("t", ""), behind.follow("t", "")

	open := f.begin("INSERT INTO t VALUES (2)")
	f.exec("INSERT INTO t VALUES (1)")
	f.exec(prune)
	f.expect(r, "+1")
	f.exec(prune)
	if n := value[int](f, countStored); n != 0 {
		t.Errorf("an open transaction kept %d old changes", n)
	}
	f.ok(open.Commit())
	f.expect(r, "+2")
	behind.lostBecause(unread, errPruned)
}

// A dump carries its server's snapshots, which a younger server has yet to reach.
func TestChangeTableRestoredFromADump(t *testing.T) {
	t.Parallel()
	f := newFixture(t, viaTriggers)
	f.create("t")
	f.exec("INSERT INTO doorlist_feed.pruning VALUES (true, '900000000:900000000:', '900000000:900000000:', now() + interval '29s')")
	r := f.follow("t", "")
	f.exec("INSERT INTO t VALUES (1)")
	f.expect(r, "+1")

	f.exec("INSERT INTO t VALUES (2)")
	f.exec(prune) // by that snapshot, which takes the unread change too
	f.lostBecause(r, errPruned)
}

func TestHugeTransactionCausesOneScan(t *testing.T) {
	t.Parallel()
	f := newFixture(t, viaTriggers)
	f.create("t")
	f.create("other")
	r, other := f.follow("t", ""), f.follow("other", "")
	f.exec(fmt.Sprintf(`INSERT INTO other VALUES (1); INSERT INTO doorlist_feed.changes (relation, key_column, new_key)
		SELECT 't'::regclass, 'k', generate_series(0, %d)`, maxChanges))
	f.lostBecause(r, errTooMany)
	if f.ok(other.loss()); !other.knows(1) {
		t.Error("the other table's change was not delivered")
	}
}

func TestTriggersNeverBreakWriters(t *testing.T) {
	t.Parallel()
	f := newFixture(t, viaTriggers)
	f.app.SetMaxOpenConns(1) // one session, which keeps its plans
	f.exec("CREATE TABLE t (k serial PRIMARY KEY); CREATE TABLE b (k bytea PRIMARY KEY); ALTER SEQUENCE t_k_seq RESTART 41")
	f.exec("GRANT INSERT ON t TO pg_monitor")
	f.setUp("t", "")
	f.setUp("b", "")
	r, bytes := f.follow("t", ""), f.follow("b", "")

	f.exec("INSERT INTO t DEFAULT VALUES; SET bytea_output = escape; INSERT INTO b VALUES ('ab')")
	if last := value[int](f, "SELECT lastval()"); last != 41 {
		t.Errorf("the trigger changed lastval() to %d", last)
	}
	f.expect(r, "+41")
	f.expect(bytes, "+ab")

	f.admin("SET ROLE pg_monitor; INSERT INTO t VALUES (1)") // a role with no right to the change table
	f.expect(r, "+1")

	f.exec("ALTER TABLE t ALTER k TYPE bigint")
	f.expectLost(r)
	r = f.follow("t", "")
	f.exec("UPDATE t SET k = 5000000000 WHERE k = 1; INSERT INTO t VALUES (2)")
	f.expect(r, "-1", "+5000000000", "+2")

	f.exec("ALTER TABLE t RENAME k TO id; INSERT INTO t VALUES (3)")
	f.expectLost(r)
	f.refused("t", "", "doorlist setup --feed triggers")
	f.exec("ALTER TABLE t ADD v int, DROP id; INSERT INTO t VALUES (4)")
}

func TestTriggersLetSerializableWritersPass(t *testing.T) {
	f := newFixture(t, viaTriggers)
	f.create("t")
	r := f.follow("t", "")
	first := f.begin("SET TRANSACTION ISOLATION LEVEL SERIALIZABLE; INSERT INTO t VALUES (1)")
	second := f.begin("SET TRANSACTION ISOLATION LEVEL SERIALIZABLE; INSERT INTO t VALUES (2)")
	f.exec(prune)
	f.ok(second.Commit())
	f.expect(r, "+2")
	f.ok(first.Commit())
	f.expect(r, "+1")
}

func TestTriggersFollowWhatTheLogCannot(t *testing.T) {
	t.Parallel()
	f := newFixture(t, viaTriggers)
	f.exec("CREATE UNLOGGED TABLE t (j int, k int GENERATED ALWAYS AS (j * 2) STORED UNIQUE)")
	f.setUp("t", "k")
	r := f.follow("t", "k")
	f.exec("INSERT INTO t VALUES (1); UPDATE t SET j = 2")
	f.expect(r, "+2", "-2", "+4")
}

func TestChangeTableFormat1(t *testing.T) {
	t.Parallel()
	f := newFixture(t, viaTriggers)
	f.install("triggers-format-1.sql")
	r := f.follow("t", "")
	f.exec("INSERT INTO t VALUES (1)")
	f.expect(r, "+1")

	f.exec("COMMENT ON SCHEMA doorlist_feed IS 'doorlist change table, format 2'")
	f.refused("t", "", "format 2")
}
