package sqlite_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/setup"
	"github.com/doorlist-go/doorlist/sqlite"
)

// A deafSink is for tables that never change.
type deafSink struct{ doorlist.Sink }

func TestFollowingATableCostsTheSameAmongMany(t *testing.T) {
	allocations := func(tables int) float64 {
		f := newFixture(t, "")
		follow := func(table string) doorlist.Subscription {
			sub, err := sqlite.Table[int](f.db, table, "").Follow(t.Context(), deafSink{})
			f.must(err)
			return sub
		}
		for i := range tables {
			f.exec(fmt.Sprintf("CREATE TABLE t%d (k INTEGER PRIMARY KEY)", i))
			f.setUp(fmt.Sprint("t", i), "")
		}
		defer follow("t0").Close()
		return testing.AllocsPerRun(5, func() { follow("t0").Close() })
	}
	if one, many := allocations(1), allocations(40); many > 1.5*one {
		t.Errorf("Follow allocates %.0f times among 40 tables, and %.0f alone", many, one)
	}
}

func TestSetupSaysThatTotalChangesCountsTheTriggers(t *testing.T) {
	f := newFixture(t, "CREATE TABLE t (k INTEGER PRIMARY KEY)")
	plan, err := f.db.PlanSetup(t.Context(), "t", "")
	f.must(err)
	f.must(f.db.Apply(t.Context(), plan))
	f.exec("INSERT INTO t VALUES (1)")
	var own, total int
	f.must(f.app.QueryRow("SELECT changes(), total_changes()").Scan(&own, &total))
	if own != 1 || total != 2 || !strings.Contains(strings.Join(plan.Notes, ""), "executeUpdate") {
		t.Errorf("one row counts as %d, and %d in total; the notes say %q", own, total, plan.Notes)
	}
}

func TestRefusalsAreOfOneTable(t *testing.T) {
	f := newFixture(t, `CREATE TABLE "it's" (k INTEGER PRIMARY KEY); CREATE VIEW v AS SELECT 1 AS k`)
	_, unfollowed := sqlite.Table[int](f.db, "it's", "").Follow(t.Context(), deafSink{})
	_, unplanned := f.db.PlanSetup(t.Context(), "v", "k")
	for want, err := range map[string]error{`doorlist setup --table 'it'\''s:k'`: unfollowed, "ordinary table": unplanned} {
		if refusal, ok := errors.AsType[*setup.RefusalError](err); !ok || refusal.ServerWide() || !strings.Contains(refusal.Error(), want) {
			t.Errorf("got %v, want a table's refusal that says %q", err, want)
		}
	}
}
