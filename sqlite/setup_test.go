package sqlite_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/doorlist-go/doorlist/internal/testing/advice"
	"github.com/doorlist-go/doorlist/setup"
	"github.com/doorlist-go/doorlist/sqlite"
)

// expectProblem checks that Check and Follow refuse a table with the given
// words, or that Check accepts it if there are none.
func (f *fixture) expectProblem(table, key, words string) {
	f.Helper()
	findings, err := f.db.Check(f.Context(), table, key)
	f.must(err)
	advice.Check(f, findings)
	if words == "" {
		f.must(setup.Refusal(findings))
		return
	}
	f.expectError(setup.Refusal(findings), words, "fix: ")
	_, err = sqlite.Table[string](f.db, table, key).Follow(f.Context(), nil)
	f.expectError(err, words)
}

func TestRefusals(t *testing.T) {
	for _, c := range []struct{ schema, key, words string }{
		{"CREATE TABLE u (k)", "", `no table "t"`},
		{"CREATE VIEW t AS SELECT 1 AS k", "k", `type "view"`},
		{"CREATE VIRTUAL TABLE t USING fts5(k)", "k", `type "virtual"`},
		{simple, "id", "its columns are k, v"},
		{simple, "v", "guard it as a list"},
		{simple + "CREATE UNIQUE INDEX i ON t (v) WHERE k > 0", "v", "guard it as a list"},
		{"CREATE TABLE t (k INT UNIQUE)", "", "unique keys (k)"},
		{"CREATE TABLE t (a INT, b INT, PRIMARY KEY (b, a))", "a", "unique keys (b+a)"},
		{"CREATE TABLE t (k PRIMARY KEY)", "", "no one spelling"},
		{"CREATE TABLE t (k DOUBLE PRIMARY KEY)", "", "no one spelling"},
		{"CREATE TABLE t (k TEXT COLLATE NOCASE, PRIMARY KEY (k COLLATE BINARY))", "k", "no index keeps k"},
		{"PRAGMA encoding = 'UTF-16le'; CREATE TABLE t (k TEXT PRIMARY KEY)", "", "UTF-16le"},
		{simple + "CREATE TRIGGER quiet AFTER INSERT ON T BEGIN SELECT raise (ignore); END", "", "RAISE(IGNORE)"},
		{simple, "", "doorlist setup --table 't:k' --db 'sqlite:"},
	} {
		t.Run(c.words, func(t *testing.T) {
			openFixture(t, filepath.Join(t.TempDir(), "test.db"), c.schema).expectProblem("t", c.key, c.words)
		})
	}
}

func TestOpen(t *testing.T) {
	dir := t.TempDir()
	f := newFixture(t, simple)
	odd := filepath.Join(dir, "a b?c#d%20.db")
	f.exec("VACUUM INTO ?", odd)
	f.must(os.WriteFile(filepath.Join(dir, "notes.txt"), []byte("These notes are no database at all."), 0o600))
	t.Chdir(dir)

	for _, url := range []string{"sqlite:" + odd, "sqlite://" + odd, "sqlite:" + filepath.Base(odd)} {
		db, err := sqlite.Open(t.Context(), url)
		f.must(err)
		_, err = db.JSONLoader(t.Context(), "t", "", nil)
		f.must(err)
		f.must(db.Close())
	}
	for url, words := range map[string]string{
		"shop.db": "sqlite:PATH", "sqlite:": "sqlite:PATH", "sqlite:missing.db": "existing database", "sqlite:notes.txt": "not a database",
	} {
		_, err := sqlite.Open(t.Context(), url)
		f.expectError(err, words)
	}
	if _, err := os.Stat("missing.db"); err == nil {
		t.Error("a mistyped path made a database")
	}
}

func TestAwkwardNamesAreSetUpAndRemoved(t *testing.T) {
	const table, key = "or\"d`er's; --", "se\"l`ect's ?"
	f := newFixture(t, `CREATE TABLE "or""d`+"`"+`er's; --" ("se""l`+"`"+`ect's ?" TEXT PRIMARY KEY, "group" INT UNIQUE)`)
	before := f.count("sqlite_schema")
	byKey, byGroup := f.guard(table, ""), f.guard(table, "GROUP")
	if plan, err := f.db.PlanSetup(t.Context(), table, key); err != nil || len(plan.Statements) > 0 {
		t.Errorf("a second set-up plans %q, %v", plan.Statements, err)
	}
	f.exec(`INSERT INTO "or""d` + "`" + `er's; --" VALUES ('x', 1)`)
	const row = `{"se\"l` + "`" + `ect's ?":"x","group":1}`
	f.expect(byKey, "x", row)
	f.expect(byGroup, "1", row)

	remove := func(key string) {
		plan, err := f.db.PlanRemoval(t.Context(), table, key)
		f.must(err)
		f.must(f.db.Apply(t.Context(), plan))
	}
	remove(key)
	f.expectProblem(table, key, "doorlist setup")
	f.expectProblem(table, "group", "")
	remove("")
	remove("")
	if after := f.count("sqlite_schema"); after != before {
		t.Errorf("%d objects are left", after-before)
	}
}

func TestWarnings(t *testing.T) {
	f := openFixture(t, filepath.Join(t.TempDir(), "test.db"), simple+"CREATE UNIQUE INDEX i ON t (lower(v))")
	f.setUp("t", "")
	findings, err := f.db.Check(t.Context(), "t", "")
	f.must(err)
	var warned []string
	for _, finding := range findings {
		if finding.Severity != setup.OK {
			warned = append(warned, finding.Check)
		}
	}
	if !slices.Equal(warned, []string{"unique indexes", "journal mode"}) {
		t.Errorf("got %+v", findings)
	}
}

func TestAFailedPlanChangesNothing(t *testing.T) {
	f := newFixture(t, simple)
	f.expectError(f.db.Apply(t.Context(), setup.Plan{Statements: []string{"DROP TABLE t", "nonsense"}}), "nonsense")
	if f.count("t") != 1 {
		t.Error("the row is gone")
	}
}

// A database that was set up by an earlier release needs no new set-up.
func TestVersion1IsStillFollowed(t *testing.T) {
	schema, err := os.ReadFile("testdata/v1.sql")
	if err != nil {
		t.Fatal(err)
	}
	f := newFixture(t, string(schema))
	f.expectProblem("users", "email", "")
	g := f.guard("users", "email")
	f.exec("INSERT INTO users VALUES (1, 'Ann@example.com')")
	f.expect(g, "ann@example.com", `{"id":1,"email":"Ann@example.com"}`)
}

func TestRowsAsJSON(t *testing.T) {
	f := newFixture(t, `CREATE TABLE t (name TEXT, k INTEGER PRIMARY KEY, r REAL, inf REAL, b BLOB, nothing_here, j JSON, jb JSONB, bad JSON,
		at DATETIME, zoned TIMESTAMP, day DATE, twice INT AS (r * 2));
		INSERT INTO t VALUES ('<é"', 9223372036854775807, 0.1, -1e999, x'00ff', NULL, '{"n": 1.10}', jsonb('[1]'), '{',
		'2024-01-02 03:04:05.120', '2024-01-02 03:04:05+02:00', '2024-01-02')`)
	const key = "9223372036854775807"
	for want, columns := range map[string][]string{
		`{"k":9223372036854775807}`:                       nil,
		`{"name":"<é\"","k":9223372036854775807,"r":0.1}`: {"R", "name"},
		`{"name":"<é\"","k":9223372036854775807,"r":0.1,"inf":"-Infinity","b":"AP8=","nothing_here":null,"j":{"n":1.10},"jb":[1],"bad":"{",` +
			`"at":"2024-01-02T03:04:05.120","zoned":"2024-01-02T03:04:05+02:00","day":"2024-01-02","twice":0.2}`: {"*"},
	} {
		load, err := f.db.JSONLoader(t.Context(), "T", "", columns)
		f.must(err)
		rows, err := load(t.Context(), []string{key, "18446744073709551615", "1"})
		if err != nil || len(rows) != 1 || string(rows[key]) != want {
			t.Errorf("columns %q: got %s, %v", columns, rows, err)
		}
	}
	_, err := f.db.JSONLoader(t.Context(), "t", "", []string{"*", "price"})
	f.expectError(err, `no column "price"`)
}
