package mysql_test

import (
	"errors"
	"flag"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/doorlist-go/doorlist/mysql"
	"github.com/doorlist-go/doorlist/setup"
)

const changes = "doorlist_changes_v2"

func TestTriggersAreInstalledAndRemoved(t *testing.T) {
	on(t, both, func(r *rig) {
		r.exec("CREATE TABLE a (id INT PRIMARY KEY); CREATE TABLE b (id INT PRIMARY KEY)")
		r.refuses(r.openTriggers(), "a", "", "doorlist setup --feed triggers --table 'a:id'")
		root, reader := r.openURL(r.rootURL(), mysql.WithTriggers()), r.openURL(r.url(), mysql.WithTriggers())
		plan, err := reader.PlanSetup(r.ctx, "a", "")
		r.must(err)
		r.refused(reader.Apply(r.ctx, plan), "run the set-up as an account with CREATE")
		if !strings.Contains(strings.Join(plan.Notes, ""), "adds an entry") {
			r.Errorf("the notes do not state the cost: %q", plan.Notes)
		}

		r.install("a", "")
		r.install("b", "")
		if plan, err = root.PlanSetup(r.ctx, "a", "id"); err != nil || len(plan.Statements) > 0 {
			r.Fatalf("a second set-up would run %q, %v", plan.Statements, err)
		}
		r.refuses(reader, "a", "", "GRANT SELECT, TRIGGER")
		db := r.openTriggers()
		a, b := r.watch(db, "a", ""), r.watch(db, "b", "")

		remove := func(table string) {
			plan, err := root.PlanRemoval(r.ctx, table, "")
			r.must(err)
			r.must(root.Apply(r.ctx, plan))
		}
		remove("a")
		r.exec("INSERT INTO a VALUES (1); INSERT INTO b VALUES (2)")
		a.expectLost("triggers")
		b.expect("2", "")
		remove("b")
		remove("b")
		r.exec("INSERT INTO b VALUES (3)")
		b.expectLost("triggers")
		if left := r.value("SELECT COUNT(*) FROM information_schema.tables WHERE table_schema = DATABASE()"); left != "2" {
			r.Errorf("%s tables are left", left)
		}
	})
}

func TestWhatTriggersCannotSeeIsDetected(t *testing.T) {
	on(t, both, func(r *rig) {
		for name, statement := range map[string]string{
			"swap":     "CREATE TABLE new LIKE t; RENAME TABLE t TO old, new TO t",
			"recreate": "DROP TABLE t; CREATE TABLE t (k VARCHAR(9) PRIMARY KEY)",
			"collate":  "ALTER TABLE t MODIFY k VARCHAR(9) COLLATE utf8mb4_bin",
			"emptied":  "BEGIN; INSERT INTO t VALUES ('b'); DELETE FROM " + changes + "; COMMIT",
			"dropped":  "DROP TABLE " + changes,
		} {
			r.run(name, func(r *rig) {
				r.exec("CREATE TABLE t (k VARCHAR(9) PRIMARY KEY)")
				r.install("t", "")
				db := r.openTriggers()
				w := r.watch(db, "t", "")
				r.exec(statement)
				w.expectLost()

				r.install("t", "")
				w = r.watch(db, "t", "")
				r.exec("INSERT INTO t VALUES ('a')")
				w.expect("a", "")
			})
		}

		r.exec("CREATE TABLE t (id INT PRIMARY KEY)")
		r.install("t", "")
		db := r.openTriggers()
		w := r.watch(db, "t", "")
		r.exec("TRUNCATE t")
		if told, lost := w.take(); told.drops == 0 && lost == nil {
			r.Error("TRUNCATE left values cached")
		}
		w = r.watch(db, "t", "")

		// Creation times are in hundredths of a second.
		name := r.value("SELECT trigger_name FROM information_schema.triggers WHERE trigger_schema = DATABASE() AND event_manipulation = 'INSERT'")
		r.exec("DROP TRIGGER " + name + "; INSERT INTO t VALUES (1); DO SLEEP(0.02)")
		r.install("t", "")
		w.expectLost("triggers")
	})
}

// A default mysqldump has the triggers, but not the procedure that they call.
func TestADatabaseRestoredWithoutTheProcedureTakesWrites(t *testing.T) {
	on(t, []*flavor{mariadb}, func(r *rig) {
		r.exec("CREATE TABLE t (id INT PRIMARY KEY); CREATE TABLE u LIKE t")
		r.install("t", "")
		r.install("u", "")
		db := r.openTriggers()
		w := r.watch(db, "t", "")
		r.exec("DROP PROCEDURE doorlist_record_v2; INSERT INTO t VALUES (1)")
		w.expectLost("triggers")
		r.refuses(db, "t", "", "doorlist setup")
		r.install("t", "")
		r.refuses(db, "u", "", "doorlist setup")
		w = r.watch(db, "t", "")
		r.exec("INSERT INTO t VALUES (2)")
		w.expect("2", "")
	})
}

var update = flag.Bool("update", false, "rewrite the golden file, which is only right for a new version of the format")

// goldenRig has the tables that the golden files were made for.
func goldenRig(shared *rig) *rig {
	r := rigOn(shared.T, shared.server, "golden")
	r.Cleanup(func() { r.exec("DROP DATABASE golden") })
	r.exec(`CREATE TABLE parent (id INT PRIMARY KEY);
		CREATE TABLE t (k VARCHAR(9) PRIMARY KEY, up INT, FOREIGN KEY (up) REFERENCES parent (id) ON DELETE CASCADE ON UPDATE CASCADE)`)
	return r
}

func (r *rig) execFile(path string) {
	statements, err := os.ReadFile(path)
	r.must(err)
	for statement := range strings.SplitSeq(strings.TrimRight(string(statements), ";\n"), ";\n\n") {
		r.exec(statement)
	}
}

// Databases hold the triggers that earlier releases installed.
func TestTriggersOfVersion2(t *testing.T) {
	on(t, both, func(shared *rig) {
		r := goldenRig(shared)
		db := r.openTriggers()
		golden := "testdata/triggers_v2_" + r.pick("mariadb", "mysql") + ".sql"
		if *update {
			plan, err := db.PlanSetup(r.ctx, "t", "")
			r.must(err)
			r.must(os.WriteFile(golden, []byte(strings.Join(plan.Statements, ";\n\n")+";\n"), 0o644))
		}
		r.execFile(golden)
		w := r.watch(db, "t", "")
		r.exec("INSERT INTO t VALUES ('a', NULL); UPDATE t SET k = 'b'")
		w.expect("a b", "a")
	})
}

func TestTriggersOfVersion1AreUpgraded(t *testing.T) {
	on(t, both, func(shared *rig) {
		r := goldenRig(shared)
		r.execFile("testdata/triggers_v1.sql")
		leftOfVersion1 := func() string {
			return r.value(`SELECT (SELECT COUNT(*) FROM information_schema.tables WHERE table_schema = 'golden' AND table_name LIKE '%v1')
				+ (SELECT COUNT(*) FROM information_schema.triggers WHERE trigger_schema = 'golden' AND trigger_name LIKE '%v1%')`)
		}
		db := r.openURL(r.user("SELECT, TRIGGER ON golden.*"), mysql.WithTriggers()) // as version 1 asked
		r.refuses(db, "t", "", "version 1", "doorlist setup --feed triggers --table 't:k'")
		_, err := r.tryWatch(db, "t", "")
		if refusal, ok := errors.AsType[*setup.RefusalError](err); !ok || refusal.ServerWide() {
			r.Errorf("%#v does not refuse just the table", err)
		}

		r.install("t", "")
		if left := leftOfVersion1(); left != "0" {
			r.Errorf("the upgrade left %s objects of version 1", left)
		}
		r.refuses(db, "t", "", "may not prune", "GRANT INSERT, DELETE")
		r.exec(regexp.MustCompile("(?s)GRANT .*").FindString(err.Error()))
		w := r.watch(db, "t", "")
		r.exec("INSERT INTO t VALUES ('a', NULL); UPDATE t SET k = 'b'")
		w.expect("a b", "a")

		r.execFile("testdata/triggers_v1.sql")
		root := r.openURL(r.rootURL(), mysql.WithTriggers())
		plan, err := root.PlanRemoval(r.ctx, "t", "")
		r.must(err)
		r.must(root.Apply(r.ctx, plan))
		if left := leftOfVersion1(); left != "0" {
			r.Errorf("the removal left %s objects of version 1", left)
		}
	})
}
