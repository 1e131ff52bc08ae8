package mysql_test

import (
	"testing"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/sql/sqldb"
	"github.com/doorlist-go/doorlist/mysql"
)

func TestLookupsOfATableShareItsTriggers(t *testing.T) {
	on(t, bothOlder, func(r *rig) {
		r.exec("CREATE TABLE t (id INT PRIMARY KEY, a INT, b INT, UNIQUE (a, b))")
		root, db := r.openURL(r.rootURL(), mysql.WithTriggers()), r.openTriggers()
		hasTriggers := func(want string) {
			if got := r.value("SELECT COUNT(*) FROM information_schema.triggers WHERE trigger_schema = DATABASE()"); got != want {
				r.Fatalf("there are %s triggers, not %s", got, want)
			}
		}
		// Several plans are printed first, and then run.
		var printed []string
		for _, key := range []string{"id", "a+b", "b"} {
			plan, err := root.PlanLookupSetup(r.ctx, doorlist.Lookup{Table: "t", Key: key, Many: true})
			r.must(err)
			printed = append(printed, plan.Statements...)
		}
		r.must(sqldb.Run(r.ctx, r.admin, printed))
		hasTriggers("3")
		byID, byBoth, byB := r.watch(db, "t", ""), r.watch(db, "t", "b+a"), r.watchLookup(db, doorlist.Lookup{Table: "t", Key: "b", Many: true})
		r.exec("INSERT INTO t VALUES (1, 2, 3); UPDATE t SET a = 4")
		byID.expect("1", "")
		byBoth.expect("3:2 3:4", "3:2")
		byB.expect("3", "")
		_, err := r.tryWatchLookup(db, doorlist.Lookup{Table: "t", Key: "a", Many: true})
		r.refused(err, "--list 't:a'")

		remove := func(keys ...string) {
			printed = nil
			for _, key := range keys {
				plan, err := root.PlanRemoval(r.ctx, "t", key)
				r.must(err)
				printed = append(printed, plan.Statements...)
			}
			r.must(sqldb.Run(r.ctx, r.admin, printed))
		}
		remove("b+a")
		byBoth.expectLost()
		r.refuses(db, "t", "a+b", "--table 't:a+b'")
		byID = r.watch(db, "t", "")
		r.exec("UPDATE t SET id = 5")
		byID.expect("5", "1")
		r.exec("ALTER TABLE t DROP INDEX a, DROP a; UPDATE t SET id = 6")
		remove("b", "")
		hasTriggers("0")
	})
}
