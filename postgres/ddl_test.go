package postgres

import (
	"fmt"
	"testing"
	"time"

	"github.com/doorlist-go/doorlist"
)

// settled follows a table, and passes barriers until they no longer compare
// fingerprints, so that what is noticed next is noticed by the quick look.
func (f *fixture) settled(table, key string) *recorder {
	f.Helper()
	f.db.control.SetMaxIdleConns(1) // a new connection causes a comparison
	r := f.follow(table, key)
	f.survey().changed = time.Time{}
	f.expect(r)
	return r
}

func (f *fixture) survey() *survey {
	if feed, ok := f.db.feed.(*triggerFeed); ok {
		return feed.poller.survey
	}
	return f.db.feed.(*logFeed).survey
}

// The rows stay as they are, and read differently.
func TestAlteredTypesAreNoticed(t *testing.T) {
	t.Parallel()
	const label = "ALTER TYPE state RENAME VALUE 'new' TO 'open'"
	onBothFeeds(t, func(t *testing.T, kind feedKind) {
		f := newFixture(t, kind)
		for i, c := range []struct{ column, ddl string }{
			{"state", label}, {"state[]", label}, {"known", label}, {"known[]", label}, {"pair", label},
			{"nest[]", label}, {"span", label}, {"spans", label}, {"wrapped", label}, {"other", label},
			{"pair", "ALTER TYPE pair ADD ATTRIBUTE extra int"},
			{"pair[]", "ALTER TYPE pair DROP ATTRIBUTE n"},
			{"wrapped", "ALTER TYPE pair RENAME ATTRIBUTE n TO m"},
			{"other", "ALTER TABLE other ADD extra int"},
		} {
			t.Run(c.column+" "+c.ddl, func(t *testing.T) {
				f, schema := f.in(t), fmt.Sprint("s", i)
				in := "SET LOCAL search_path = " + schema + "; "
				f.exec("CREATE SCHEMA " + schema + "; " + in + `
					CREATE TYPE state AS ENUM ('new'); CREATE TYPE unused AS ENUM ('new'); CREATE DOMAIN known AS state;
					CREATE TYPE pair AS (n int, s known[]); CREATE TYPE nest AS (p pair); CREATE DOMAIN wrapped AS nest[];
					CREATE TYPE span AS RANGE (subtype = state, multirange_type_name = spans); CREATE TABLE other (s state);
					CREATE TABLE t (k int PRIMARY KEY, v ` + c.column + ")")
				f.setUp(schema+".t", "")
				r := f.settled(schema+".t", "")
				f.exec(in + "ALTER TYPE unused RENAME VALUE 'new' TO 'open'")
				f.expect(r)
				f.exec(in + c.ddl)
				f.expectLost(r)
			})
		}
	})
}

func TestANewExpressionOfAVirtualColumnIsNoticed(t *testing.T) {
	t.Parallel()
	f := newFixture(t, viaTriggers) // the server refuses this DDL on a published table
	if f.db.server.Load().version < 18_00_00 {
		t.Skip("this version has no virtual columns")
	}
	f.exec("CREATE TABLE t (k int PRIMARY KEY, v int GENERATED ALWAYS AS (k * 2) VIRTUAL)")
	f.setUp("t", "")
	r := f.settled("t", "")
	f.exec("ALTER TABLE t ALTER v SET EXPRESSION AS (k * 3)")
	f.expectLost(r)
}

func TestHarmlessDDLLosesNothing(t *testing.T) {
	onBothFeeds(t, func(t *testing.T, kind feedKind) { // not in parallel: REINDEX CONCURRENTLY waits for others
		f := newFixture(t, kind)
		f.create("t")
		r := f.settled("t", "")
		for k, statement := range []string{
			"GRANT SELECT ON t TO " + kind.role, "GRANT INSERT, UPDATE (v) ON t TO pg_monitor", "COMMENT ON TABLE t IS 'x'",
			"ALTER TABLE t ALTER v SET STATISTICS 500", "ALTER TABLE t SET (autovacuum_vacuum_scale_factor = 0.01, fillfactor = 90)",
			"REINDEX TABLE CONCURRENTLY t", "REINDEX TABLE t", "CREATE TABLE referring (k int REFERENCES t)", "DROP TABLE referring",
			"ALTER TABLE t ADD CHECK (k > 0)", "CREATE UNIQUE INDEX ON t (v)", "ALTER TABLE t ALTER v SET DEFAULT md5(random()::text)",
		} {
			t.Log(statement)
			f.exec(statement)
			f.exec("INSERT INTO t VALUES ($1)", k+1)
			f.expect(r, fmt.Sprint("+", k+1))
		}
	})
}

// The definition ends as it began, but a change was not recorded as it should be.
func TestDDLThatWasUndoneIsNoticed(t *testing.T) {
	t.Parallel()
	const swap = "ALTER TABLE t RENAME k TO x; ALTER TABLE t RENAME id TO k; ALTER TABLE t RENAME x TO id;"
	for name, c := range map[string]struct {
		kind feedKind
		ddl  string
	}{
		"key renamed":     {viaTriggers, "ALTER TABLE t RENAME k TO x; INSERT INTO t VALUES (2, 2); ALTER TABLE t RENAME x TO k"},
		"columns swapped": {viaLog, swap + "INSERT INTO t VALUES (2, 3);" + swap},
		"identity":        {viaLog, "ALTER TABLE t REPLICA IDENTITY DEFAULT; UPDATE t SET k = 2; ALTER TABLE t REPLICA IDENTITY FULL"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, c.kind)
			f.exec("CREATE TABLE t (id int PRIMARY KEY, k int UNIQUE); INSERT INTO t VALUES (1, 1)")
			f.setUp("t", "k")
			r := f.settled("t", "k")
			f.exec(c.ddl)
			f.expectLost(r)
		})
	}
}

// None of these is DDL on the table.
func TestChangesAroundTheTableAreNoticed(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		kind        feedKind
		before, ddl string
	}{
		"shadowed":            {viaLog, "CREATE SCHEMA doorlist; GRANT ALL ON SCHEMA doorlist TO PUBLIC", "CREATE TABLE doorlist.t (k int)"},
		"publication renamed": {viaLog, "SELECT", "ALTER PUBLICATION doorlist RENAME TO other"},
		"function replaced": {viaTriggers, "SELECT", `DO $$ BEGIN EXECUTE format(
			'CREATE OR REPLACE FUNCTION %s RETURNS trigger LANGUAGE plpgsql AS ''BEGIN RETURN NULL; END''',
			(SELECT tgfoid::regprocedure FROM pg_trigger WHERE tgrelid = 't'::regclass)); END $$`},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, c.kind)
			f.create("t")
			f.admin(c.before)
			r := f.settled("t", "")
			f.exec(c.ddl)
			f.expectLost(r)
		})
	}
}

func TestDDLOnOnePartitionIsNoticed(t *testing.T) {
	t.Parallel()
	onBothFeeds(t, func(t *testing.T, kind feedKind) {
		f := newFixture(t, kind)
		f.partition()
		f.setUp("t", "")
		for _, ddl := range []string{"TRUNCATE teens", "CREATE TABLE twenties PARTITION OF high DEFAULT", "DROP TABLE twenties"} {
			r := f.settled("t", "")
			f.exec(ddl)
			f.expectLost(r)
		}
	})
}

func TestDDLOnATableThatJustJoinedIsNoticed(t *testing.T) {
	t.Parallel()
	onBothFeeds(t, func(t *testing.T, kind feedKind) {
		f := newFixture(t, kind)
		f.create("first")
		f.create("t")
		first := f.settled("first", "")
		f.survey().changed = time.Now().Add(time.Hour)
		r := f.follow("t", "")
		f.exec("TRUNCATE t")
		f.expectLost(r)
		f.expect(first)
	})
}

func TestTablesThatJoinInACrowdAreComparedOnce(t *testing.T) {
	t.Parallel()
	f := newFixture(t, viaLog)
	const crowd = maxUnnamed + 2
	for i := range crowd + 2 {
		f.create(fmt.Sprint("t", i))
	}
	first := f.settled("t0", "")
	for i := 1; i < crowd; i++ {
		_, err := Table[int64](f.db, fmt.Sprint("t", i)).Follow(f.ctx, &recorder{})
		f.ok(err)
	}
	f.expect(first)
	wide := f.survey()
	wide.changed = time.Now().Add(time.Hour)

	late, err := source{f.db, doorlist.Lookup{Table: fmt.Sprint("t", crowd)}}.examine(f.ctx)
	f.ok(err)
	f.exec(fmt.Sprint("TRUNCATE t", crowd))
	f.expect(first) // which takes the sign of that DDL
	r := &recorder{}
	late.sink = r
	f.ok(f.db.feed.join(f.ctx, late))
	f.expectLost(r)

	r = f.follow(fmt.Sprint("t", crowd+1), "")
	if f.survey() != wide || len(wide.pending) > 0 {
		t.Errorf("the survey was replaced, or still compares %d tables at each barrier", len(wide.pending))
	}
	f.exec(fmt.Sprint("TRUNCATE t", crowd+1))
	f.expectLost(r)
}

// outlastWatchdog returns once the watchdog has passed all that is logged so far.
func (f *fixture) outlastWatchdog() {
	f.Helper()
	f.ok(f.db.feed.CatchUp(f.ctx))
	s, _ := f.db.feed.(*logFeed).current()
	applied := s.applied.Load()
	f.until("the watchdog", func() bool { return s.releasing.Load() >= applied || s.err() != nil })
}

func TestLargeTransactionElsewhereLosesNothing(t *testing.T) {
	f := newFixture(t, viaLog)
	f.create("t")
	r := f.follow("t", "")
	f.set("max_wal_size", "2MB")
	f.begin("SELECT pg_logical_emit_message(true, 'test', repeat('x', 12000000))")
	f.exec("INSERT INTO t VALUES (1)")
	f.outlastWatchdog()
	f.expect(r, "+1")
}

func TestTransactionTimeoutSparesTheStream(t *testing.T) {
	f := newFixture(t, viaLog)
	if f.db.server.Load().version < 17_00_00 {
		t.Skip("this version has no transaction_timeout")
	}
	f.create("t")
	f.admin("ALTER ROLE doorlist IN DATABASE " + f.name + " SET transaction_timeout = '1s'")
	open := f.begin("INSERT INTO t VALUES (1)")
	f.fails(f.followErr(), "waiting")
	s, _ := f.db.feed.(*logFeed).current()
	f.exec("SELECT pg_sleep(1.5)")
	f.ok(open.Commit())
	f.follow("t", "")
	f.ok(s.err())
}
