package postgres

import (
	"os"
	"testing"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/setup"
)

func TestLookupsShareOneTrigger(t *testing.T) {
	t.Parallel()
	f := newFixture(t, viaTriggers)
	f.app.SetMaxOpenConns(1) // one session, which keeps its plans
	f.exec("CREATE TABLE t (k int PRIMARY KEY, a text UNIQUE, b int); CREATE TABLE other (k int PRIMARY KEY)")
	f.setUp("other", "")
	other, list := f.follow("other", ""), doorlist.Lookup{Table: "t", Key: "b", Many: true}
	f.setUpAll(doorlist.Lookup{Table: "t"}, doorlist.Lookup{Table: "t", Key: "a"}, list)
	byK, byA, byB := f.follow("t", ""), f.follow("t", "a"), f.followLookup(list)
	f.exec(`INSERT INTO t VALUES (1, 'x"', 5); UPDATE t SET a = NULL, b = 6`)
	f.expect(byK, "+1", "+1")
	f.expect(byA, `+x"`, `-x"`)
	f.expect(byB, "+5", "-5", "+6")
	f.expect(other)
	if rows, functions := value[int](f, countStored), value[int](f, "SELECT count(*) FROM pg_proc WHERE proname ^@ 'keys_'"); rows != 2 || functions != 2 {
		t.Errorf("two writes stored %d rows, and two tables have %d functions", rows, functions)
	}

	f.exec("ALTER TABLE t DROP a")
	f.expectLost(byB)
	byB = f.followLookup(list)
	f.exec("UPDATE t SET b = 7")
	f.expect(byB, "-6", "+7")
	for _, want := range []setup.Severity{setup.Warning, setup.OK} {
		if found := f.findings(list, "triggers")[0]; found.Severity != want {
			t.Errorf("got %+v", found)
		}
		f.setUp("t", "")
	}
}

func (f *fixture) install(golden string) {
	f.Helper()
	statements, err := os.ReadFile("testdata/" + golden)
	f.ok(err)
	f.exec(string(statements))
}

func TestTriggerForOneColumnIsLeftAlone(t *testing.T) {
	t.Parallel()
	const definition = "SELECT concat(t.xmin, p.xmin) FROM pg_trigger t JOIN pg_proc p ON p.oid = tgfoid WHERE proname ^@ 'record_'"
	f := newFixture(t, viaTriggers)
	f.install("triggers-format-1.sql")
	before, list := value[string](f, definition), doorlist.Lookup{Table: "t", Key: "v", Many: true}
	f.setUpAll(doorlist.Lookup{Table: "t"}, list)
	byK, byV := f.follow("t", ""), f.followLookup(list)
	f.exec("INSERT INTO t VALUES (1, 'a')")
	f.expect(byK, "+1")
	f.expect(byV, "+a")
	if value[string](f, definition) != before {
		t.Error("setup changed the trigger")
	}

	f.exec("ALTER TABLE t ALTER k TYPE date USING date '2024-01-01'") // which it would print in each writer's style
	f.refused("t", "", "does not record")
}

func TestKeysTriggerFormat1(t *testing.T) {
	t.Parallel()
	f := newFixture(t, viaTriggers)
	f.install("triggers-format-1.sql")
	f.install("keys-trigger-format-1.sql")
	r := f.follow("shared", "b")
	f.exec("INSERT INTO shared VALUES (1, 'x')")
	f.expect(r, "+x")
}

// Where a row has no such field, the server reads (row).rank as the call rank(row).
func TestWritesOutliveAColumnNamedLikeAFunction(t *testing.T) {
	t.Parallel()
	f := newFixture(t, viaTriggers)
	f.exec("CREATE TABLE t (k int PRIMARY KEY, rank int, mode int, lead int, count int, any_out int, r int)")
	f.setUpAll(doorlist.Lookup{Table: "t"}, doorlist.Lookup{Table: "t", Key: "rank+mode+lead+count+any_out+r", Many: true})
	f.exec("ALTER TABLE t RENAME rank TO place; ALTER TABLE t DROP mode, DROP lead, DROP count, DROP any_out, DROP r")
	r := f.follow("t", "")
	f.exec("INSERT INTO t VALUES (1, 1); UPDATE t SET k = 2; DELETE FROM t")
	f.expect(r, "+1", "-1", "+2", "-2")
}

// A dry run prints plans that were all made before any has run.
func TestWritesSucceedAtEachStepOfARemovalScript(t *testing.T) {
	t.Parallel()
	f := newFixture(t, viaTriggers)
	f.exec("CREATE TABLE t (k serial PRIMARY KEY, a int UNIQUE)")
	f.setUpAll(doorlist.Lookup{Table: "t"}, doorlist.Lookup{Table: "t", Key: "a"})
	var script []string
	for _, key := range []string{"a", "", "a"} {
		plan, err := f.owner.PlanRemoval(f.ctx, "t", key)
		f.ok(err)
		script = append(script, plan.Statements...)
	}
	for _, statement := range script {
		f.exec(statement)
		f.exec("INSERT INTO t DEFAULT VALUES")
	}
	if value[bool](f, "SELECT EXISTS (TABLE pg_trigger) OR to_regnamespace('doorlist_feed') IS NOT NULL") {
		t.Error("removal left something")
	}
}
