package mysql_test

import (
	"strings"
	"testing"

	"github.com/doorlist-go/doorlist/mysql"
	"github.com/doorlist-go/doorlist/setup"
)

func TestMissingGrantsAreMendedByPastingTheFix(t *testing.T) {
	on(t, bothOlder, func(r *rig) {
		r.exec("CREATE TABLE t (id INT PRIMARY KEY)")
		url := r.user("SELECT ON " + r.schema + ".*")
		r.refuses(r.openURL(url, mysql.WithTriggers()), "t", "", `--db "$ADMIN_URL"`, "GRANT INSERT, DELETE")
		r.install("t", "")
		findings, err := r.openURL(url, mysql.WithTriggers()).Check(r.ctx, "t", "")
		r.must(err)
		for _, f := range findings {
			if strings.Contains(f.Fix, "doorlist setup") {
				r.Fatalf("only grants are missing: %+v", f)
			}
			if f.Severity == setup.Problem {
				r.exec(f.Fix)
			}
		}
		r.watch(r.openURL(url, mysql.WithTriggers()), "t", "")
	})
}

func TestTheFirstCheckOfTheTriggerFeedNamesEveryGrant(t *testing.T) {
	on(t, both, func(r *rig) {
		r.exec("CREATE TABLE t (id INT PRIMARY KEY)")
		url := r.user("SELECT ON " + r.schema + ".*")
		grants := func() (fixes []string) {
			findings, err := r.openURL(url, mysql.WithTriggers()).Check(r.ctx, "t", "")
			r.must(err)
			for _, f := range findings {
				if strings.HasPrefix(f.Fix, "GRANT") {
					fixes = append(fixes, f.Fix)
				}
			}
			return fixes
		}
		first := grants()
		r.install("t", "")
		r.exec(strings.Join(first, "\n"))
		if left := grants(); left != nil {
			r.Errorf("the first check left out %q", left)
		}
	})
}

func TestAKeyOnAnExpressionIsRefusedWithWhatToDo(t *testing.T) {
	on(t, []*flavor{mariadb}, func(r *rig) {
		r.exec("CREATE TABLE t (id INT PRIMARY KEY, email VARCHAR(40), `size(cm)` INT UNIQUE, folded VARCHAR(40) AS (LOWER(email)) STORED UNIQUE)")
		db := r.open()
		for _, key := range []string{"lower(email)", "id+LOWER(email)"} {
			r.refuses(db, "t", key, "only on PostgreSQL", "_ci", "STORED")
		}
		r.refuses(db, "t", "mail", "no column")
		r.watch(db, "t", "folded")
		r.watch(db, "t", "size(cm)")
	})
}
