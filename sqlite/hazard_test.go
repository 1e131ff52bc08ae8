package sqlite_test

import (
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	driver "modernc.org/sqlite"

	"github.com/doorlist-go/doorlist/internal/sql/changetable"
)

const (
	simple  = "CREATE TABLE t (k INTEGER PRIMARY KEY, v TEXT); INSERT INTO t VALUES (1, 'a');"
	numbers = "WITH RECURSIVE n(i) AS (SELECT 2 UNION ALL SELECT i + 1 FROM n WHERE i < ?) "
)

func TestWritesThatTriggersCouldMiss(t *testing.T) {
	const (
		plain = "CREATE TABLE t (k INTEGER PRIMARY KEY, v TEXT);"
		one   = "INSERT INTO t (k, v) VALUES (1, 'a');"
	)
	for name, c := range map[string]struct{ schema, write string }{
		"SET rowid":       {plain + one, "UPDATE t SET rowid = 2"},
		"upsert":          {plain + one, "INSERT INTO t VALUES (1, 'b') ON CONFLICT DO UPDATE SET k = 2"},
		"whole-table ops": {plain + one + "CREATE TABLE u (k INTEGER PRIMARY KEY, v TEXT); INSERT INTO u VALUES (2, 'a')", "DELETE FROM t; INSERT INTO t SELECT * FROM u"},
		"cascade": {"CREATE TABLE p (id INTEGER PRIMARY KEY); INSERT INTO p VALUES (1);" +
			"CREATE TABLE t (k INT UNIQUE REFERENCES p ON UPDATE CASCADE, v TEXT);" + one, "UPDATE p SET id = 2"},
		"REPLACE on another column": {"CREATE TABLE t (k INTEGER PRIMARY KEY, v TEXT UNIQUE);" + one, "REPLACE INTO t VALUES (2, 'a')"},
		"REPLACE in the schema":     {"CREATE TABLE t (k INTEGER PRIMARY KEY, v TEXT UNIQUE ON CONFLICT REPLACE);" + one, "INSERT INTO t (v) VALUES ('a')"},
		"REPLACE on the rowid":      {"CREATE TABLE t (k INT UNIQUE, v TEXT);" + one, "REPLACE INTO t (rowid, k, v) VALUES (1, 2, 'a')"},
		"REPLACE through a default": {"CREATE TABLE t (k INTEGER PRIMARY KEY, v TEXT UNIQUE NOT NULL DEFAULT 'a');" + one, "REPLACE INTO t VALUES (2, NULL)"},
		"REPLACE in another collation": {plain + "CREATE UNIQUE INDEX i ON t (v COLLATE NOCASE); INSERT INTO t VALUES (1, 'A')",
			"REPLACE INTO t VALUES (2, 'a')"},
		"REPLACE after conversion":   {"CREATE TABLE t (k INTEGER PRIMARY KEY, v TEXT UNIQUE); INSERT INTO t VALUES (1, '5')", "REPLACE INTO t VALUES (2, 5); UPDATE t SET v = 'a'"},
		"REPLACE on a partial index": {plain + "CREATE UNIQUE INDEX i ON t (v) WHERE v <> '';" + one, "REPLACE INTO t VALUES (2, 'a')"},
		"REPLACE on an expression":   {plain + "CREATE UNIQUE INDEX i ON t (lower(v));" + one, "REPLACE INTO t VALUES (2, 'a')"},
		"UPDATE OR REPLACE": {"CREATE TABLE t (k INT PRIMARY KEY, v TEXT UNIQUE) WITHOUT ROWID; INSERT INTO t VALUES (3, 'b');" + one,
			"UPDATE OR REPLACE t SET k = 2, v = 'a' WHERE k = 3"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, c.schema)
			g := f.guard("t", "k")
			f.sync(g)
			_, err := g.Get(t.Context(), "1")
			f.must(err)
			f.expect(g, "2", absent)
			f.exec(c.write)
			f.expect(g, "1", absent)
			f.expect(g, "2", `{"k":2,"v":"a"}`)
		})
	}
}

// triggerText returns the statements that drop the triggers on t and create them again.
func (f *fixture) triggerText() (drop, create string) {
	f.Helper()
	f.must(f.app.QueryRow(`SELECT group_concat('DROP TRIGGER ' || name, ';') || ';', group_concat(sql, ';') || ';'
		FROM sqlite_schema WHERE type = 'trigger' AND tbl_name = 't'`).Scan(&drop, &create))
	return drop, create
}

func TestChangesThatTheFeedCannotCarry(t *testing.T) {
	const change = "UPDATE t SET k = 2 WHERE k = 1;"
	for name, hazard := range map[string]func(f *fixture){
		"triggers dropped": func(f *fixture) {
			drop, _ := f.triggerText()
			f.exec(drop + change)
		},
		"triggers dropped and put back": func(f *fixture) {
			drop, create := f.triggerText()
			f.exec("BEGIN;" + drop + change + create + "COMMIT")
		},
		"one trigger dropped and put back, beside other DDL": func(f *fixture) {
			var name, create string
			f.must(f.app.QueryRow("SELECT name, sql FROM sqlite_schema WHERE name LIKE 'doorlist%update'").Scan(&name, &create))
			f.exec("BEGIN; CREATE TABLE u (id INTEGER PRIMARY KEY AUTOINCREMENT, x UNIQUE); DROP TRIGGER " + name + ";" + change + create + "; COMMIT")
		},
		"one trigger dropped and put back, beside a virtual table's many": func(f *fixture) {
			var name, create string
			f.must(f.app.QueryRow("SELECT name, sql FROM sqlite_schema WHERE name LIKE 'doorlist%update'").Scan(&name, &create))
			f.exec("BEGIN; DROP TABLE search; DROP TRIGGER " + name + ";" + change + create + "; COMMIT")
		},
		"table swapped": func(f *fixture) {
			f.exec(`BEGIN; CREATE TABLE u (k INTEGER PRIMARY KEY, v TEXT); INSERT INTO u VALUES (2, 'a');
				ALTER TABLE t RENAME TO old; ALTER TABLE u RENAME TO t; COMMIT`)
		},
		"change table emptied": func(f *fixture) { f.exec("BEGIN;" + change + "DELETE FROM " + changetable.Name + "; COMMIT") },
		"history rewritten, as by a restore": func(f *fixture) {
			f.exec("BEGIN;" + change + "DELETE FROM " + changetable.Name + "; INSERT INTO t VALUES (8, ''), (9, ''); COMMIT")
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, simple+"CREATE VIRTUAL TABLE search USING fts5(v)")
			g := f.guard("t", "")
			f.expect(g, "1", `{"k":1,"v":"a"}`)
			f.expect(g, "2", absent)
			hazard(f)
			f.expect(g, "2", `{"k":2,"v":"a"}`)
			f.expect(g, "1", absent)

			f.setUp("t", "")
			f.must(g.Rebuild(t.Context()))
			f.exec("INSERT INTO t VALUES (3, 'c')")
			f.expect(g, "3", `{"k":3,"v":"c"}`)
		})
	}
}

// Each statement fails, keeps the row's change, and skips the trigger that records it.
func TestAFailureAfterAChangeHidesNoRow(t *testing.T) {
	const (
		audit = `CREATE TABLE "audit log" (k); CREATE TABLE once (n UNIQUE ON CONFLICT FAIL); INSERT INTO once VALUES (1);
			CREATE TABLE child (k REFERENCES t ON UPDATE CASCADE); INSERT INTO child VALUES (1);`
		after = "CREATE TRIGGER theirs AFTER UPDATE ON t BEGIN "
	)
	for name, steps := range map[string][]string{
		"a constraint": {after + "INSERT INTO once VALUES (1); END"},
		"a comment":    {after + "SELECT RAISE /* quietly */ (FAIL, 'no'); END"},
		"another table's trigger": {after + `INSERT INTO "audit log" VALUES (1); END`,
			`CREATE TRIGGER deep BEFORE INSERT ON "audit log" BEGIN SELECT RAISE(FAIL, 'no'); END`},
		"a cascade": {"CREATE TRIGGER deep AFTER UPDATE ON child BEGIN SELECT RAISE(FAIL, 'no'); END"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, simple+audit+"CREATE TRIGGER harmless BEFORE INSERT ON t BEGIN SELECT RAISE(FAIL, 'no'); END")
			g := f.guard("t", "")
			for _, step := range steps {
				f.must(g.Rebuild(t.Context()))
				f.exec(step)
			}
			if _, err := f.app.Exec("UPDATE t SET k = 2"); err == nil || f.count(changetable.Name+" WHERE k = 2") > 0 {
				t.Fatalf("the update was recorded, with the error %v", err)
			}
			f.expect(g, "2", `{"k":2,"v":"a"}`)
			f.expectProblem("t", "", "unrecorded")
		})
	}
}

func TestAFileMovedOverTheDatabase(t *testing.T) {
	f := openFixture(t, filepath.Join(t.TempDir(), "a.db"), simple)
	g := f.guard("t", "")
	f.expect(g, "1", `{"k":1,"v":"a"}`)

	next := openFixture(t, filepath.Join(t.TempDir(), "b.db"), simple+"UPDATE t SET k = 2")
	next.setUp("t", "")
	f.must(os.Rename(next.path, f.path))
	f.expect(g, "2", `{"k":2,"v":"a"}`)
	f.must(g.Rebuild(t.Context()))
	f.expect(g, "1", absent)
	f.expect(g, "2", `{"k":2,"v":"a"}`)
}

func TestARestoredBackup(t *testing.T) {
	f := newFixture(t, simple)
	f.setUp("t", "")
	backup := filepath.Join(t.TempDir(), "backup.db")
	f.exec("VACUUM INTO ?", backup)
	f.exec("DELETE FROM t")
	g := f.guard("t", "")
	f.expect(g, "1", absent)

	conn, err := f.app.Conn(t.Context())
	f.must(err)
	defer conn.Close()
	f.must(conn.Raw(func(raw any) error {
		restore, err := raw.(interface {
			NewRestore(string) (*driver.Backup, error)
		}).NewRestore(backup)
		if err != nil {
			return err
		}
		_, err = restore.Step(-1)
		return errors.Join(err, restore.Finish())
	}))
	f.expect(g, "1", `{"k":1,"v":"a"}`)
}

func TestTheChangeTablePrunesItself(t *testing.T) {
	f := newFixture(t, simple)
	g := f.guard("t", "")
	// Entries of another table push this one's out before the guard reads it.
	f.exec("BEGIN; INSERT INTO t VALUES (2, 'b')")
	f.exec("INSERT INTO "+changetable.Name+" (seq, source, op) VALUES (?, '', 'x')", changetable.Keep+256)
	f.exec(numbers+"INSERT INTO "+changetable.Name+" (source, op) SELECT '', 'x' FROM n; COMMIT", 300)
	if n := f.count(changetable.Name + " WHERE seq < 256"); n != 0 {
		t.Errorf("%d old entries are left", n)
	}
	f.expect(g, "2", `{"k":2,"v":"b"}`)
}

func TestALargeCommitAndUnrelatedDDLCauseNoScan(t *testing.T) {
	const last = 10_000 // several pages of the change table
	f := newFixture(t, simple)
	g := f.guard("t", "")
	f.exec(numbers+"INSERT INTO t SELECT i, 'x' FROM n", last)
	for _, ddl := range []string{
		"CREATE TABLE u (id INTEGER PRIMARY KEY, x UNIQUE); CREATE INDEX i ON u (id, x); CREATE VIEW w AS SELECT 1",
		"ALTER TABLE u ADD COLUMN y", "ALTER TABLE u RENAME TO u2", "VACUUM", "ANALYZE", "DROP TABLE u2",
	} {
		f.exec(ddl)
		f.sync(g)
	}
	f.exec("CREATE TABLE other (name TEXT PRIMARY KEY)")
	other := f.guard("other", "")
	f.exec("INSERT INTO other VALUES ('x')")
	f.expect(other, "x", `{"name":"x"}`)
	f.expect(g, strconv.Itoa(last), `{"k":10000,"v":"x"}`)
	if s := g.Stats(); s.Filter.Builds != 1 || s.Changes != last-1 || !g.Knows("5000") {
		t.Errorf("got %d scans and %d changes: %s", s.Filter.Builds, s.Changes, s.Reason)
	}
}

func TestAlteredRowsAreServedWithoutAnotherSetup(t *testing.T) {
	f := newFixture(t, "CREATE TABLE t (k INTEGER PRIMARY KEY, v TEXT UNIQUE); INSERT INTO t VALUES (1, 'a')")
	g := f.guard("t", "")
	f.expect(g, "1", `{"k":1,"v":"a"}`)
	f.exec("ALTER TABLE t ADD COLUMN n DEFAULT 5; ALTER TABLE t RENAME COLUMN v TO w")
	f.expect(g, "1", `{"k":1,"w":"a","n":5}`)
	f.expectProblem("t", "", "")
}

func TestADroppedTableFallsBehind(t *testing.T) {
	f := newFixture(t, simple+"CREATE TABLE other (k INTEGER PRIMARY KEY)")
	other, dropped := f.guard("other", ""), f.guard("t", "")
	f.exec("DROP TABLE t")
	f.sync(other)
	lost := time.Now()
	f.sync(other) // a later barrier, which the dropped table must not take for its own
	if least, lag := time.Since(lost), dropped.Stats().Database.Lag; lag < least {
		t.Errorf("%v after its table was dropped, the guard reports a lag of %v", least, lag)
	}
}
