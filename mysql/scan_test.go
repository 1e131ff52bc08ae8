package mysql_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/sql/sqldb"
	"github.com/doorlist-go/doorlist/setup"
)

func TestAScanHoldsNothingBetweenChunksAndIgnoresMaxJoinSize(t *testing.T) {
	const rows = 2*sqldb.ChunkRows + 50
	on(t, bothOlder, func(r *rig) {
		r.exec("CREATE TABLE t (k INT PRIMARY KEY); CREATE TABLE small LIKE t; INSERT INTO t SELECT n FROM " + numbers(rows) + "; ANALYZE TABLE t")
		db, session := r.open(), r.session()
		session("SET lock_wait_timeout = 20")
		r.global("max_join_size", "1000")
		w, other, seen := r.watch(db, "t", ""), r.watch(db, "small", ""), map[int64]bool{}
		r.must(w.Scan(r.ctx, func(ids []doorlist.ID) error {
			for _, id := range ids {
				seen[id.Int] = true
			}
			other.scan() // which needs the same connection
			session(fmt.Sprintf("ALTER TABLE t COMMENT '%d'", len(seen)))
			return nil
		}))
		if len(seen) != rows || !w.Table().PausableScan {
			r.Errorf("scanned %d keys of %d; pausable: %v", len(seen), rows, w.Table().PausableScan)
		}
		findings, err := db.Check(r.ctx, "t", "")
		r.must(errors.Join(err, setup.Refusal(findings)))
		if !slices.ContainsFunc(findings, func(f setup.Finding) bool { return f.Check == "cost" }) {
			r.Errorf("no finding gives the cost: %v", findings)
		}
	})
}

// The driver boxes each value that it returns. A scan adds nothing to that.
func TestAScanAllocatesNoMoreThanTheDriver(t *testing.T) {
	const rows = sqldb.ChunkRows / 2
	alone(t, []*flavor{mariadb}, func(r *rig) {
		for i, kind := range []string{"BIGINT", "VARCHAR(40) CHARSET utf8mb4", "VARCHAR(40) CHARSET gbk"} {
			value := "CONCAT('张', n)"
			if i == 0 {
				value = "1000 + n"
			}
			r.exec(fmt.Sprintf("DROP TABLE IF EXISTS t; CREATE TABLE t (k %s PRIMARY KEY); INSERT INTO t SELECT %s FROM %s", kind, value, numbers(rows)))
			w := r.watch(r.open(), "t", "")
			allocs := testing.AllocsPerRun(1, func() { r.must(w.Scan(r.ctx, func([]doorlist.ID) error { return nil })) })
			if allocs > 1.1*rows {
				r.Errorf("%s: %v allocations for %d keys", kind, allocs, rows)
			}
		}
	})
}
