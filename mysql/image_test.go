package mysql_test

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"
)

func TestOnlyKeysAreDecodedFromTheLog(t *testing.T) {
	const commits, rows = 500, 10
	alone(t, both, func(r *rig) {
		r.exec(fmt.Sprintf(`CREATE TABLE t (name VARCHAR(20) DEFAULT 'a name', price DECIMAL(10, 2) DEFAULT 9.99,
				at DATETIME DEFAULT NOW(), doc JSON, stock INT DEFAULT 1000, k BIGINT PRIMARY KEY);
			INSERT INTO t (k, doc) SELECT 1000 + n, '{"a": [1, 2]}' FROM %s;
			CREATE PROCEDURE churn(width INT) BEGIN
				DECLARE i INT DEFAULT 0;
				WHILE i < %d DO UPDATE t SET stock = stock + 1 WHERE k < 1000 + width; SET i = i + 1; END WHILE;
			END`, numbers(rows), commits))
		w := r.watch(r.open(), "t", "")
		perCommit := func(width int) (allocations uint64) {
			w.note(func() { w.told.written = slices.Grow(w.told.written, commits*width) })
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			r.exec("CALL churn(?)", width)
			if got := len(w.changes().written); got != commits*width {
				r.Fatalf("%d keys were delivered, of %d", got, commits*width)
			}
			runtime.ReadMemStats(&after)
			allocations = (after.Mallocs - before.Mallocs) / commits
			r.Logf("a commit of %d rows: %d allocations, %d bytes", width, allocations, (after.TotalAlloc-before.TotalAlloc)/commits)
			return allocations
		}
		if one, many := perCommit(1), perCommit(rows); many >= one+rows-1 {
			r.Errorf("a commit of one row allocates %d times, and of %d rows %d times", one, rows, many)
		}
	})
}

// A key is found by the sizes of the values before it, which their types' parameters change.
func TestKeyAfterColumnsOfEverySize(t *testing.T) {
	types, values := []string{"DOUBLE", "TINYINT", "MEDIUMINT"}, []string{"1", "1", "1"}
	add := func(value, kind string, parameters ...any) {
		for _, p := range parameters {
			types, values = append(types, fmt.Sprintf(kind, p)), append(values, value)
		}
	}
	members := func(count int) string {
		all := make([]string, count)
		for i := range all {
			all[i] = fmt.Sprintf("'m%d'", i)
		}
		return strings.Join(all, ",")
	}
	for digits := range 19 {
		add("1", "DECIMAL(%s)", fmt.Sprintf("%d, 0", digits+1), fmt.Sprintf("40, %d", digits))
	}
	for _, kind := range []string{"TIME(%d)", "DATETIME(%d)", "TIMESTAMP(%d) NULL"} {
		add("NOW()", kind, 0, 1, 2, 3, 4, 5, 6)
	}
	add("1", "BIT(%d)", 1, 8, 9, 64)
	add("'m0'", "ENUM(%s)", members(255), members(256))
	add("'m0'", "SET(%s)", members(8), members(9), members(33))
	add("'abc'", "CHAR(%d) CHARSET utf8mb4", 63, 64, 128, 255)
	add("'abc'", "VARCHAR(%d)", 255, 256)
	add("'abc'", "%sBLOB", "TINY", "", "MEDIUM", "LONG")
	add("NULL", "%s", "INT", "TEXT")
	var columns strings.Builder
	for i, kind := range types {
		fmt.Fprintf(&columns, "c%d %s, ", i, kind)
	}
	on(t, bothOlder, func(r *rig) {
		r.exec("CREATE TABLE t (" + columns.String() + "k INT PRIMARY KEY)")
		w := r.watch(r.open(), "t", "")
		r.exec(fmt.Sprintf("INSERT INTO t VALUES (%s, 7), (%[1]s, 8); UPDATE t SET k = k + 10", strings.Join(values, ", ")))
		w.expect("7 8 17 18", "7 8")
	})
}
