package mysql_test

import (
	"fmt"
	"testing"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/sql/sqldb"
)

func TestAScanHoldsNoConnectionBetweenChunksAndIgnoresMaxJoinSize(t *testing.T) {
	const rows = sqldb.ChunkRows + 50
	on(t, both, func(r *rig) {
		r.exec("CREATE TABLE t (k INT PRIMARY KEY); CREATE TABLE small (k INT PRIMARY KEY); INSERT INTO t SELECT n FROM " + numbers(rows) + "; ANALYZE TABLE t")
		r.global("max_join_size", "10000")
		db := r.open()
		w, other, scanned := r.watch(db, "t", ""), r.watch(db, "small", ""), 0
		r.must(w.Scan(r.ctx, func(ids []doorlist.ID) error {
			scanned += len(ids)
			other.scan() // which needs the same connection
			return nil
		}))
		if scanned != rows || !w.Table().PausableScan {
			r.Errorf("scanned %d keys of %d; pausable: %v", scanned, rows, w.Table().PausableScan)
		}
	})
}

// The driver boxes each value that it returns. A scan adds nothing to that.
func TestAScanAllocatesNoMoreThanTheDriver(t *testing.T) {
	const rows = sqldb.ChunkRows / 2
	on(t, []*flavor{mariadb}, func(r *rig) {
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
