package mysql_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/doorlist-go/doorlist/internal/sql/changetable"
	"github.com/doorlist-go/doorlist/mysql"
)

func TestTriggersAreInstalledAndRemoved(t *testing.T) {
	on(t, both, func(r *rig) {
		r.exec("CREATE TABLE a (id INT PRIMARY KEY); CREATE TABLE b (id INT PRIMARY KEY)")
		r.refuses(r.openTriggers(), "a", "", "doorlist setup --feed triggers --table 'a:id'")
		root, reader := r.openURL(r.rootURL(), mysql.WithTriggers()), r.openURL(r.url(), mysql.WithTriggers())
		plan, err := reader.PlanSetup(r.ctx, "a", "")
		r.must(err)
		r.refused(reader.Apply(r.ctx, plan), "run the set-up as an account with CREATE")
		if !strings.Contains(strings.Join(plan.Notes, ""), "take turns") {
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
			"emptied":  "DELETE FROM " + changetable.Name + "; INSERT INTO t VALUES ('b')",
			"dropped":  "DROP TABLE " + changetable.Name,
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

// Numbered as they are written, the second commit's entry would be read first, and the first skipped.
func TestTriggersNumberEntriesInCommitOrder(t *testing.T) {
	on(t, both, func(r *rig) {
		r.exec("CREATE TABLE t (id INT PRIMARY KEY)")
		r.install("t", "")
		w := r.watch(r.openTriggers(), "t", "")
		for i, isolation := range []string{"REPEATABLE READ", "READ COMMITTED"} {
			begin := "SET TRANSACTION ISOLATION LEVEL " + isolation + "; BEGIN; SELECT * FROM t; INSERT INTO t VALUES (%d)"
			first := r.session()
			first(fmt.Sprintf(begin, i))
			second := make(chan error, 1)
			go func() {
				_, err := r.admin.ExecContext(r.ctx, fmt.Sprintf(begin+"; COMMIT", i+10))
				second <- err
			}()
			r.eventually(func(context.Context) error {
				if len(second) == 0 && r.status("Innodb_row_lock_current_waits") == 0 {
					return errors.New("the second writer has not arrived")
				}
				return nil
			})
			w.expect("", "")
			first("COMMIT")
			r.must(<-second)
			w.expect(fmt.Sprint(i, i+10), "")
		}
	})
}

func TestOneBarrierReadsALongBacklog(t *testing.T) {
	const entries = 30_000
	on(t, []*flavor{mariadb}, func(r *rig) {
		r.exec("CREATE TABLE t (id INT PRIMARY KEY)")
		r.install("t", "")
		w := r.watch(r.openTriggers(), "t", "")
		r.exec(fmt.Sprintf("INSERT INTO %s SELECT n + 2, 0, '', 'x', NULL FROM %s; INSERT INTO t VALUES (1)", changetable.Name, numbers(entries)))
		w.expect("1", "")
	})
}

func TestTheChangeTableIsPruned(t *testing.T) {
	on(t, []*flavor{mariadb}, func(r *rig) {
		r.exec("CREATE TABLE t (id INT PRIMARY KEY)")
		r.install("t", "")
		w := r.watch(r.openTriggers(), "t", "")
		r.exec(fmt.Sprintf("INSERT INTO %s SELECT n + 2, 0, '', 'x', NULL FROM %s", changetable.Name, numbers(changetable.Keep)))
		size := r.value("SELECT COUNT(*) FROM " + changetable.Name)
		r.exec("INSERT INTO t SELECT n FROM " + numbers(100))
		if now := r.value("SELECT COUNT(*) FROM " + changetable.Name); now != size {
			r.Errorf("the change table grew from %s to %s entries", size, now)
		}
		w.expectLost("pruned")
	})
}

var update = flag.Bool("update", false, "rewrite the golden file, which is only right for a new version of the format")

// Databases hold the triggers that earlier releases installed.
func TestTriggersOfVersion1(t *testing.T) {
	const golden = "testdata/triggers_v1.sql"
	on(t, both, func(shared *rig) {
		r := rigOn(shared.T, shared.server, "golden")
		defer r.exec("DROP DATABASE golden")
		r.exec(`CREATE TABLE parent (id INT PRIMARY KEY);
			CREATE TABLE t (k VARCHAR(9) PRIMARY KEY, up INT, FOREIGN KEY (up) REFERENCES parent (id) ON DELETE CASCADE ON UPDATE CASCADE)`)
		db := r.openTriggers()
		if *update && r.mariadb() {
			plan, err := db.PlanSetup(r.ctx, "t", "")
			r.must(err)
			r.must(os.WriteFile(golden, []byte(strings.Join(plan.Statements, ";\n\n")+";\n"), 0o644))
		}
		statements, err := os.ReadFile(golden)
		r.must(err)
		for statement := range strings.SplitSeq(strings.TrimRight(string(statements), ";\n"), ";\n\n") {
			r.exec(statement)
		}
		w := r.watch(db, "t", "")
		r.exec("INSERT INTO t VALUES ('a', NULL); UPDATE t SET k = 'b'")
		w.expect("a b", "a")
	})
}
