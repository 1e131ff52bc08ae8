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
