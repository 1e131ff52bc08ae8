package mysql_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/doorlisttest"
	"github.com/doorlist-go/doorlist/mysql"
)

func TestConformanceOfTheBinlog(t *testing.T) {
	t.Parallel()
	t.Run("integers", func(t *testing.T) {
		on(t, bothOlder, func(r *rig) { conformIntegers(r, false) })
	})
	t.Run("text", func(t *testing.T) {
		on(t, []*flavor{mysql9}, func(r *rig) { conformText(r, false) })
	})
}

func TestConformanceOfTriggers(t *testing.T) {
	t.Parallel()
	t.Run("integers", func(t *testing.T) {
		on(t, []*flavor{mysql9}, func(r *rig) { conformIntegers(r, true) })
	})
	t.Run("text", func(t *testing.T) {
		on(t, []*flavor{mariadb}, func(r *rig) { conformText(r, true) })
	})
}

func conformIntegers(r *rig, triggers bool) {
	doorlisttest.Run(r.T, doorlisttest.Suite[int64]{
		NewStore: newStore[int64](r, "BIGINT", triggers),
		Key:      func(n int) int64 { return int64(n)*1_000_003 - 500 },
	})
}

func conformText(r *rig, triggers bool) {
	doorlisttest.Run(r.T, doorlisttest.Suite[string]{
		NewStore: newStore[string](r, "VARCHAR(40) CHARSET utf8mb4", triggers),
		Key:      func(n int) string { return fmt.Sprintf("%s-%d", []string{"ann", "zoé", "张三"}[n%3], n) },
		Respell:  func(key string) string { return strings.ToUpper(strings.ReplaceAll(key, "é", "è")) },
	})
}

func newStore[K doorlist.Key](parent *rig, keyType string, triggers bool) func(*testing.T) doorlisttest.Store[K] {
	return func(t *testing.T) doorlisttest.Store[K] {
		r := newRig(t, parent.server)
		r.exec("CREATE TABLE t (v TEXT, k " + keyType + " PRIMARY KEY)")
		open := r.open
		if triggers {
			r.install("t", "")
			open = r.openTriggers
		}
		db := open()
		return doorlisttest.SQLStore[K](mysql.Table[K](db, "t", ""), doorlisttest.SQLTable{Name: "t", Reader: db.SQL(), Writer: r.admin})
	}
}
