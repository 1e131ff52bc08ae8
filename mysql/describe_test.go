package mysql_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/mysql"
	"github.com/doorlist-go/doorlist/setup"
)

func (r *rig) describe(db *mysql.DB, table, key string) (doorlist.Table, error) {
	return mysql.Table[string](db, table, key).(doorlist.Describer).Describe(r.ctx)
}

func TestATableIsDescribedWithSelectAlone(t *testing.T) {
	on(t, bothOlder, func(r *rig) {
		r.exec(`CREATE TABLE t (k VARCHAR(9) PRIMARY KEY, other INT);
			CREATE TABLE heap (k INT PRIMARY KEY) ENGINE = MyISAM;
			CREATE TABLE sums (a INT, k INT AS (a + 1) VIRTUAL UNIQUE)`)
		reader, follower := r.openURL(r.user("SELECT ON "+r.schema+".*")), r.open()
		described, err := r.describe(reader, "t", "")
		r.must(err)
		if want := r.watch(follower, "t", "").Table(); described.Scope != want.Scope || described.Kind != want.Kind || described.Identify == nil {
			r.Errorf("described as %+v, but followed as %+v", described, want)
		}
		for _, table := range []string{"heap", "sums"} {
			_, err := r.describe(reader, table, "k")
			r.must(err)
			_, err = r.tryWatch(follower, table, "k")
			if refusal, ok := errors.AsType[*setup.RefusalError](err); !ok || refusal.ServerWide() {
				r.Errorf("following %s gives %v, want a refusal of that table alone", table, err)
			}
		}
		_, err = r.describe(reader, "missing", "")
		r.refused(err, "does not exist")
		_, err = r.describe(reader, "t", "other")
		r.refused(err, "as a list")

		r.global("read_only", "ON")
		_, err = r.describe(r.open(), "t", "")
		r.refused(err, "read-only")
	})
}

func TestStartingATableReadsItsColumnsOnce(t *testing.T) {
	on(t, bothOlder, func(r *rig) {
		db := r.open()
		for i, kind := range []string{"BIGINT UNSIGNED", "VARCHAR(9)", "CHAR(9) COLLATE utf8mb4_bin"} {
			table := fmt.Sprint("t", i)
			r.exec(fmt.Sprintf("CREATE TABLE %s (a JSON, b DATETIME, k %s PRIMARY KEY, c TEXT) COLLATE utf8mb4_unicode_ci", table, kind))
			_, err := r.describe(db, table, "")
			r.must(err)
			if !mysql.WouldReuse(db, table) {
				r.Errorf("a key of type %s would be read again", kind)
			}
			r.exec("ALTER TABLE " + table + " DROP a")
			w := r.watch(db, table, "")
			r.exec("INSERT INTO " + table + " (k) VALUES (7)")
			w.expect("7", "")
		}
	})
}
