package sqlite_test

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/sql/changetable"
	"github.com/doorlist-go/doorlist/internal/sql/sqldb"
	"github.com/doorlist-go/doorlist/internal/testing/advice"
	"github.com/doorlist-go/doorlist/setup"
	"github.com/doorlist-go/doorlist/sqlite"
)

func (f *fixture) setUpLookup(lookup doorlist.Lookup) {
	f.Helper()
	plan, err := f.db.PlanLookupSetup(f.Context(), lookup)
	f.must(err)
	f.must(f.db.Apply(f.Context(), plan))
}

func start[K doorlist.Key, V any](f *fixture, config doorlist.Config[K, V]) *doorlist.Guard[K, V] {
	f.Helper()
	config.Logger = slog.New(slog.DiscardHandler)
	g, err := doorlist.New(f.Context(), config)
	f.must(err)
	f.Cleanup(func() { g.Close() })
	f.must(g.Ready(f.Context()))
	return g
}

// list sets up a list of table t, and returns a live guard of its column n.
func (f *fixture) list(key string) guard {
	f.Helper()
	f.setUpLookup(doorlist.Lookup{Table: "t", Key: key, Many: true})
	return start(f, doorlist.Config[string, json.RawMessage]{Source: sqlite.List[string](f.db, "t", key), Columns: []string{"n"}})
}

// findings returns the checks that a lookup does not pass.
func (f *fixture) findings(lookup doorlist.Lookup) []setup.Finding {
	f.Helper()
	findings, err := f.db.CheckLookup(f.Context(), lookup)
	f.must(err)
	advice.Check(f, findings)
	return slices.DeleteFunc(findings, func(finding setup.Finding) bool { return finding.Severity == setup.OK })
}

const ourTriggers = "sqlite_schema WHERE type = 'trigger' AND tbl_name = 't'"

func TestLookupsShareTriggers(t *testing.T) {
	f := newFixture(t, "CREATE TABLE t (n INTEGER PRIMARY KEY, a INT, b TEXT, UNIQUE (a, b))")
	for _, key := range []string{"n", "b+a", "a+b"} {
		f.setUp("t", key)
	}
	byA, byN := f.list("a"), f.guard("t", "n")
	f.exec("INSERT INTO t VALUES (1, 2, 'x')")
	if triggers, entries := f.count(ourTriggers), f.count(changetable.Name+" WHERE source <> ''"); triggers != 5 || entries != 1 {
		t.Errorf("%d triggers wrote %d entries", triggers, entries)
	}
	f.exec("UPDATE t SET a = 3")
	f.expect(byA, "3", `[{"n":1,"a":3}]`)
	if changes := byN.Stats().Changes; changes != 2 {
		t.Errorf("an insert and an update of another key were %d changes", changes)
	}

	plan, err := f.db.PlanRemoval(t.Context(), "T", "B+a")
	f.must(err)
	f.must(f.db.Apply(t.Context(), plan))
	f.expectProblem("t", "a+b", "--table 't:a+b'")
	f.expectProblem("t", "n", "")
	f.exec("UPDATE t SET a = 4")
	f.expect(byA, "4", `[{"n":1,"a":4}]`)
	if n := f.count(ourTriggers + " AND sql LIKE '%`b`%'"); n != 0 {
		t.Errorf("%d triggers still record the key", n)
	}
}

func TestPlansThatWereMadeTogetherCanAllBeApplied(t *testing.T) {
	f := newFixture(t, "CREATE TABLE t (n INTEGER PRIMARY KEY, a INT UNIQUE, b INT UNIQUE)")
	f.setUp("t", "n")
	first, err := f.db.PlanSetup(t.Context(), "t", "a")
	f.must(err)
	second, err := f.db.PlanSetup(t.Context(), "t", "b")
	f.must(err)
	f.must(f.db.Apply(t.Context(), first))
	f.must(f.db.Apply(t.Context(), second))
	f.must(f.db.Apply(t.Context(), first)) // as for a list by the same key
	for _, key := range []string{"n", "a", "b"} {
		f.expectProblem("t", key, "")
	}
}

func TestSetupKeepsOtherKeysAcrossMigrations(t *testing.T) {
	const create = "CREATE TABLE t (n INTEGER PRIMARY KEY, a INT UNIQUE, b INT UNIQUE);"
	for _, migration := range []string{"ALTER TABLE t RENAME COLUMN b TO c", "ALTER TABLE t RENAME TO old;" + create} {
		f := newFixture(t, create)
		for _, key := range []string{"n", "a", "b"} {
			f.setUp("t", key)
		}
		f.exec(migration)
		f.setUp("t", "n")
		f.expectProblem("t", "a", "")
		if n := f.count("sqlite_schema WHERE name LIKE 'doorlist%insert'"); n != 1 {
			t.Errorf("%s: %d sets of triggers are left", migration, n)
		}
	}
}

func TestInstalledTriggersOfSeveralKeysAreStillFollowed(t *testing.T) {
	schema, err := os.ReadFile("testdata/v1_keys.sql")
	if err != nil {
		t.Fatal(err)
	}
	f := newFixture(t, string(schema))
	f.expectProblem("items", "id", "")
	f.expectProblem("items", "tenant+sku", "")
	g := f.guard("items", "tenant+sku")
	f.exec("INSERT INTO items VALUES (1, 7, 'AB-1')")
	f.expect(g, "7:AB-1", `{"id":1,"tenant":7,"sku":"AB-1"}`)
}

// The rows of each key are counted, since the values are of every type.
func TestPartsOfMixedType(t *testing.T) {
	const values = `(7, 'a'), (7.0, x'61'), (7, 'a,b'), (7, 'a' || char(0) || 'b'), (7, ''), (7, x''), (7, 8), (7, NULL), (NULL, 'z'), ('x', 'z'),
		(1.5, 'z'), (1e999, 'z'), (-1e999, 'z'), (-9223372036854775808.0, 'a'), (9223372036854775807, 'NULL')`
	for _, path := range []string{"scan", "feed"} {
		f := newFixture(t, "CREATE TABLE t (n INTEGER PRIMARY KEY, a INT, b BLOB)")
		g := f.list("a+b")
		f.exec("INSERT INTO t (a, b) VALUES " + values)
		if path == "scan" {
			g = f.list("a+b")
		}
		for key, want := range map[string]int{
			"7:a": 2, "7:a,b": 1, "7:a\x00b": 1, "7:": 2, "7:8": 1, "7:08": 0, "1:z": 0, "0:z": 0, "-9223372036854775808:a": 1, "9223372036854775807:NULL": 1,
		} {
			if rows, err := g.Get(t.Context(), key); strings.Count(string(rows), "{") != want {
				t.Errorf("%s: key %q has %s, %v", path, key, rows, err)
			}
		}
		if s := g.Stats(); s.State != doorlist.Live || s.Filter.Builds != 1 {
			t.Errorf("%s: %d scans: %s", path, s.Filter.Builds, s.Reason)
		}
	}
}

func TestScansCrossChunks(t *testing.T) {
	for name, schema := range map[string]string{
		"an index":      "CREATE TABLE t (a INT, b BLOB, n INT); CREATE INDEX i ON t (b, a, n)",
		"the rowid":     "CREATE TABLE t (a INT, b BLOB, n INT)",
		"WITHOUT ROWID": "CREATE TABLE t (a INT, b BLOB, n INT, PRIMARY KEY (n, b, a)) WITHOUT ROWID",
	} {
		f := newFixture(t, schema)
		f.exec(numbers+"INSERT INTO t SELECT i, x'', 0 FROM n", sqldb.ChunkRows+10)
		keys := map[string]bool{}
		f.must(f.db.Keys(t.Context(), "t", "a+b", func(key string) error {
			keys[key] = true
			return nil
		}))
		if len(keys) != sqldb.ChunkRows+9 || !keys[fmt.Sprint(sqldb.ChunkRows+10, ":")] {
			t.Errorf("by %s: %d keys", name, len(keys))
		}
	}
}

func TestAScanByRowidDoesNotOutlastAVacuum(t *testing.T) {
	f := newFixture(t, "CREATE TABLE t (a INT); INSERT INTO t VALUES (1)")
	f.expectError(f.db.Keys(t.Context(), "t", "a", func(string) error {
		f.exec("VACUUM")
		return nil
	}), "renumbered")
}

func TestADateIsAKeyAndAField(t *testing.T) {
	type sale struct {
		Day  time.Time
		Shop int64
	}
	f := newFixture(t, "CREATE TABLE t (day DATE, shop NUMERIC(10), PRIMARY KEY (shop, day)); INSERT INTO t VALUES ('2024-02-29', 7)")
	f.setUp("t", "")
	type key struct {
		Shop int64
		Day  string
	}
	got, err := start(f, doorlist.Config[key, sale]{Source: sqlite.Table[key](f.db, "t")}).Get(t.Context(), key{7, "2024-02-29"})
	if err != nil || got.Shop != 7 || !got.Day.Equal(time.Date(2024, 2, 29, 0, 0, 0, 0, time.UTC)) {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestAPartialIndexIsUniqueUnderItsPredicate(t *testing.T) {
	f := newFixture(t, `CREATE TABLE t (n INTEGER PRIMARY KEY, slug TEXT, Gone INT); CREATE UNIQUE INDEX i ON t (slug) WHERE "t"."gone" ISNULL`)
	lookup := doorlist.Lookup{Table: "t", Key: "slug"}
	f.expectError(setup.Refusal(f.findings(lookup)), `slug where "Gone" IS NULL`)
	lookup.Where = "gone < now()"
	f.expectError(setup.Refusal(f.findings(lookup)), "the row alone")
	lookup.Where = `"Gone" IS NULL`
	f.expectError(setup.Refusal(f.findings(lookup)), "doorlist setup --list 't:slug'")
	f.setUpLookup(lookup)
	if findings := f.findings(lookup); len(findings) > 0 {
		t.Errorf("got %+v", findings)
	}

	g := start(f, doorlist.Config[string, json.RawMessage]{Source: sqlite.Table[string](f.db, "t", "slug"), Where: lookup.Where, Columns: []string{"n"}})
	f.exec("INSERT INTO t VALUES (1, 'a', NULL), (2, 'a', 1)")
	f.expect(g, "a", `{"n":1,"slug":"a"}`)
	f.exec("DROP INDEX i")
	f.sync(g)
	if g.Stats().State == doorlist.Live {
		t.Error("the guard is live on a key that is no longer unique")
	}
}

func TestAKeyWithNoIndexGetsAWarningAndItsFix(t *testing.T) {
	for _, index := range []string{"", "CREATE INDEX i ON t (n, a)", "CREATE INDEX i ON t (a) WHERE n > 0", "CREATE UNIQUE INDEX i ON t (a COLLATE NOCASE)"} {
		f := newFixture(t, "CREATE TABLE t (n INTEGER PRIMARY KEY, a TEXT);"+index)
		lookup := doorlist.Lookup{Table: "t", Key: "a", Many: !strings.Contains(index, "UNIQUE")}
		f.setUpLookup(lookup)
		findings := f.findings(lookup)
		if len(findings) != 1 || findings[0].Severity != setup.Warning {
			t.Fatalf("%s: got %+v", index, findings)
		}
		f.exec(findings[0].Fix)
		if findings := f.findings(lookup); len(findings) > 0 {
			t.Errorf("%s: after the fix, got %+v", index, findings)
		}
	}
}
