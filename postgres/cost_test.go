package postgres

import (
	"fmt"
	"testing"

	"github.com/doorlist-go/doorlist/setup"
)

// reportCounts makes a backend report its statistics now, rather than seconds later.
const reportCounts = "SELECT pg_stat_force_next_flush()"

// pagesRead counts the pages that the feed's connection asks for during work.
func (f *fixture) pagesRead(work func()) int64 {
	f.Helper()
	count := func() (n int64) {
		_, err := f.db.control.ExecContext(f.ctx, reportCounts)
		f.ok(err)
		f.ok(f.db.control.QueryRowContext(f.ctx, `SELECT sum(heap_blks_read + heap_blks_hit + coalesce(idx_blks_read + idx_blks_hit, 0))
			FROM pg_statio_all_tables WHERE relname IN ('changes', 'pg_inherits')`).Scan(&n))
		return n
	}
	before := count()
	work()
	return count() - before
}

func TestBarrierCostIsFlat(t *testing.T) {
	onBothFeeds(t, func(t *testing.T, kind feedKind) { // not in parallel: others' DDL can cause a comparison
		f := newFixture(t, kind)
		if f.db.server.Load().version < 15_00_00 {
			t.Skip("this version cannot be told to report its statistics")
		}
		const partitions, barriers = 200, 50
		f.exec(fmt.Sprintf(`CREATE TABLE t (k int PRIMARY KEY) PARTITION BY LIST (k); CREATE TABLE elsewhere (k int);
			DO $$ BEGIN FOR n IN 1..%d LOOP EXECUTE format('CREATE TABLE p%%s PARTITION OF t FOR VALUES IN (%%1$s)', n); END LOOP; END $$;`, partitions) + reportCounts)
		f.setUp("t", "")
		r := f.settled("t", "")
		pages := f.pagesRead(func() {
			for range barriers {
				f.exec("INSERT INTO elsewhere VALUES (1)")
				f.expect(r)
			}
		})
		if pages > partitions*barriers/2 {
			t.Errorf("%d barriers read %d pages", barriers, pages)
		}
	})
}

// The plan is made while the statistics say that the change table is empty.
func TestPollNeverReadsTheWholeChangeTable(t *testing.T) {
	for _, index := range []string{"SELECT", "DROP INDEX doorlist_feed.changes_by_time"} {
		f := newFixture(t, viaTriggers)
		if f.db.server.Load().version < 15_00_00 {
			t.Skip("this version cannot be told to report its statistics")
		}
		f.create("t")
		f.exec(index)
		f.exec("VACUUM ANALYZE doorlist_feed.changes")
		r := f.settled("t", "")
		f.exec("INSERT INTO doorlist_feed.changes SELECT '3', 't'::regclass, 'k', NULL, generate_series(1, 50000);" + reportCounts)
		slow := f.begin("INSERT INTO t VALUES (1)")
		f.exec("INSERT INTO t VALUES (2)")
		pages := f.pagesRead(func() {
			f.expect(r, "+2")
			f.ok(slow.Commit())
			f.expect(r, "+1")
		})
		if pages > 100 {
			t.Errorf("after %s, two polls read %d pages", index, pages)
		}
	}
}

func TestSetupIndexesAnOlderChangeTable(t *testing.T) {
	t.Parallel()
	f := newFixture(t, viaTriggers)
	f.create("t")
	f.exec("DROP INDEX doorlist_feed.changes_by_time")
	r := f.follow("t", "")
	if finding := f.finding("change table"); finding.Severity != setup.Warning {
		t.Errorf("got %+v, want a warning", finding)
	}
	f.setUp("t", "")
	f.expectLost(r)
	if f.follow("t", ""); !f.db.feed.(*triggerFeed).indexed.Load() {
		t.Error("the new index is not used")
	}
}
