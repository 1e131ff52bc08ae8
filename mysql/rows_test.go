package mysql_test

import (
	"fmt"
	"io"
	"maps"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	sqldriver "github.com/go-sql-driver/mysql"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/mysql"
)

// onBothFeeds runs test with each feed. Its watch follows the table t, which must exist.
func onBothFeeds(t *testing.T, flavors []*flavor, test func(r *rig, watch func(key string) *watcher)) {
	t.Helper()
	on(t, flavors, func(r *rig) { r.bothFeeds("", test) })
}

func (r *rig) bothFeeds(name string, test func(r *rig, watch func(key string) *watcher)) {
	for _, feed := range []string{"log", "triggers"} {
		r.run(name+feed, func(r *rig) {
			open := sync.OnceValue(r.open)
			if r.triggers = feed == "triggers"; r.triggers {
				open = sync.OnceValue(r.openTriggers)
			}
			test(r, func(key string) *watcher {
				r.prepare(key)
				return r.watch(open(), "t", key)
			})
		})
	}
}

// loadData returns a LOAD DATA statement for the table t.
func (r *rig) loadData(rows string) string {
	sqldriver.RegisterReaderHandler(r.schema, func() io.Reader { return strings.NewReader(rows) })
	r.Cleanup(func() { sqldriver.DeregisterReaderHandler(r.schema) })
	return "LOAD DATA LOCAL INFILE 'Reader::" + r.schema + "' INTO TABLE t"
}

func TestEveryKindOfWriteIsDelivered(t *testing.T) {
	onBothFeeds(t, all, func(r *rig, watch func(string) *watcher) {
		r.exec(`CREATE TABLE t (email VARCHAR(20) UNIQUE, id INT PRIMARY KEY, v INT);
			CREATE TABLE other (id INT PRIMARY KEY);
			CREATE TRIGGER relay AFTER INSERT ON other FOR EACH ROW INSERT INTO t VALUES (CONCAT('r', NEW.id), NEW.id, 0)`)
		r.prepare("email")
		byID, byEmail := watch(""), watch("email")
		for _, step := range [][5]string{
			{"INSERT INTO t VALUES ('a', 1, 0), (NULL, 2, 0)", "1 2", "", "a", ""},
			{"UPDATE t SET v = 1", "1 2", "", "a", ""},
			{"UPDATE t SET id = 3 WHERE id = 1", "3", "1", "a", ""},
			{"UPDATE t SET email = 'b' WHERE id = 2", "2", "", "b", ""},
			{"REPLACE INTO t VALUES ('a', 4, 0)", "4", "3", "a", "?"},
			{"INSERT INTO t VALUES ('c', 4, 0) ON DUPLICATE KEY UPDATE email = 'c'", "4", "", "c", "a"},
			{"UPDATE t SET email = NULL WHERE id = 4", "4", "", "", "c"},
			{r.loadData("d\t5\t0\n"), "5", "", "d", ""},
			{"INSERT INTO other VALUES (6)", "6", "", "r6", ""},
			{"BEGIN; INSERT INTO t VALUES ('e', 7, 0); ROLLBACK", "", "", "", ""},
			{"BEGIN; INSERT INTO t VALUES ('f', 8, 0); SAVEPOINT s; DELETE FROM t; ROLLBACK TO s; COMMIT", "8", "", "f", ""},
			{"DELETE FROM t WHERE id < 5", "", "2 4", "", "b"},
		} {
			r.Log(step[0])
			r.exec(step[0])
			byID.expect(step[1], step[2])
			if step[4] == "?" { // a delete and an insert, or an update
				byEmail.same("written", byEmail.changes().written, byEmail.ids(step[3]))
			} else {
				byEmail.expect(step[3], step[4])
			}
		}
	})
}

func TestIntegersOfEveryWidthAndSign(t *testing.T) {
	limits := map[string]string{
		"TINYINT": "-128 127", "TINYINT UNSIGNED": "0 255", "SMALLINT UNSIGNED": "32768 65535",
		"MEDIUMINT": "-8388608 8388607", "MEDIUMINT UNSIGNED": "8388608 16777215",
		"INT": "-2147483648 -1", "INT UNSIGNED ZEROFILL": "9 4294967295",
		"BIGINT": "-9223372036854775808 9223372036854775807", "BIGINT UNSIGNED": "9223372036854775808 18446744073709551615",
	}
	onBothFeeds(t, bothOlder, func(r *rig, watch func(string) *watcher) {
		var columns, low, high []string
		for kind, keys := range limits {
			columns = append(columns, fmt.Sprintf("`%s` %[1]s UNIQUE", kind))
			low, high = append(low, strings.Fields(keys)[0]), append(high, strings.Fields(keys)[1])
		}
		r.exec("CREATE TABLE t (" + strings.Join(columns, ", ") + ")")
		r.prepare(slices.Collect(maps.Keys(limits))...)
		watchers := map[string]*watcher{}
		for kind := range limits {
			watchers[kind] = watch(kind)
		}
		r.exec(fmt.Sprintf("INSERT INTO t VALUES (%s), (%s)", strings.Join(low, ","), strings.Join(high, ",")))
		for kind, w := range watchers {
			w.expect(limits[kind], "")
			w.same("scanned", w.scan(), w.ids(strings.Fields(limits[kind])...))
		}
	})
}

// The key is found by its place in the row, whatever comes before it.
func TestKeyAfterColumnsOfEveryType(t *testing.T) {
	on(t, all, func(r *rig) {
		r.exec(`CREATE TABLE t (a JSON, b DECIMAL(30,9), c DATETIME(3), d TIMESTAMP(6) NULL, e TIME(2), f BIT(9), g ENUM('x'), h SET('x'),
			i CHAR(255), j LONGBLOB, k POINT, l YEAR, m FLOAT, n INT AS (l + 1) VIRTUAL, o INT INVISIBLE, p DATE);`)
		if !r.mariadb() { // which has a hidden column for this index
			r.exec("ALTER TABLE t ADD INDEX ((m + 1))")
		} else {
			r.exec("ALTER TABLE t ADD UNIQUE (j)")
		}
		r.exec("ALTER TABLE t ADD id INT NOT NULL UNIQUE, ADD other INT DEFAULT 9")
		w := r.watch(r.open(), "t", "id")
		r.exec(`INSERT INTO t (a, b, c, d, e, f, g, h, i, j, k, l, m, p, id)
			VALUES ('{"a": [1, 2], "b": 3}', 1.5, NOW(), NOW(), '1:2:3', 3, 'x', 'x', 'é', 'blob', POINT(1, 2), 2020, 1.5, '2020-01-01', 7)`)
		w.expect("7", "")
		if !r.mariadb() {
			r.session()(`SET binlog_row_value_options = 'PARTIAL_JSON'; UPDATE t SET a = JSON_SET(a, '$.b', 4), id = 8`)
			w.expect("8", "7")
		}
	})
}

func TestGeneratedInvisiblePrimaryKey(t *testing.T) {
	on(t, []*flavor{mysql9}, func(r *rig) {
		r.session()("SET sql_generate_invisible_primary_key = ON; CREATE TABLE t (id BIGINT UNSIGNED UNIQUE)")
		r.global("show_gipk_in_create_table_and_information_schema", "OFF")
		w := r.watch(r.open(), "t", "id")
		r.exec("INSERT INTO t VALUES (70)")
		w.expect("70", "")
	})
}

func TestMinimalRowImages(t *testing.T) {
	on(t, all, func(r *rig) {
		r.exec("CREATE TABLE t (id INT PRIMARY KEY, code INT UNIQUE DEFAULT 99, v INT); INSERT INTO t VALUES (1, 10, 0)")
		db := r.open()
		byID, byCode := r.watch(db, "t", ""), r.watch(db, "t", "code")
		minimal := r.session()
		minimal("SET binlog_row_image = 'MINIMAL'; UPDATE t SET v = 1")
		byID.expect("1", "")
		if byCode.changes().drops == 0 {
			r.Error("an update with no key left values cached")
		}
		minimal("UPDATE t SET code = 11")
		if told := byCode.changes(); told.drops == 0 || len(told.written) != 1 || told.written[0].Int != 11 {
			r.Errorf("an update with no old key was delivered as %+v", told)
		}
		minimal("INSERT INTO t (id) VALUES (2)")
		byID.expect("1 2", "")
		byCode.expectLost("binlog_row_image")
	})
}

func TestCompressedEvents(t *testing.T) {
	on(t, all, func(r *rig) {
		r.exec("CREATE TABLE t (v TEXT, id INT PRIMARY KEY)")
		w := r.watch(r.open(), "t", "")
		session := r.session()
		if r.mariadb() {
			r.global("log_bin_compress", "ON")
			r.global("log_bin_compress_min_len", "10")
		} else {
			session("SET binlog_transaction_compression = ON")
		}
		session("BEGIN; INSERT INTO t VALUES (REPEAT('x', 9000), 1), (REPEAT('x', 9000), 2); UPDATE t SET id = 3 WHERE id = 2; COMMIT")
		w.expect("1 2 3", "2")
		session("XA START 'c'; INSERT INTO t VALUES (REPEAT('x', 9000), 4); XA END 'c'; XA PREPARE 'c'; XA COMMIT 'c'")
		w.expect("4", "")
		r.eventually(w.feed.Settle)
		session("TRUNCATE /* long enough to be compressed */ t")
		w.expectLost("TRUNCATE")
	})
}

// A counter is a sink that keeps no keys.
type counter struct {
	*watcher
	keys, peak uint64
}

func (c *counter) Written(ids ...doorlist.ID) {
	before := c.keys
	if c.keys += uint64(len(ids)); before/25_000 != c.keys/25_000 {
		c.peak = max(c.peak, liveHeap())
	}
}

func liveHeap() uint64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return stats.HeapAlloc
}

func TestALargeCommitIsNotHeldInMemory(t *testing.T) {
	const rows, rowBytes = 100_000, 250
	alone(t, []*flavor{mysql9}, func(r *rig) {
		r.exec("CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(255))")
		db := r.open()
		c := &counter{watcher: &watcher{rig: r, feed: mysql.FeedOf(db)}}
		_, err := mysql.Table[int64](db, "t", "").Follow(r.ctx, c)
		r.must(err)
		before := liveHeap()
		r.session()(fmt.Sprintf("SET binlog_transaction_compression = ON; INSERT INTO t SELECT n, REPEAT('x', %d) FROM %s", rowBytes, numbers(rows)))
		c.changes()
		if c.keys != rows || c.peak > before+rows*rowBytes/4 {
			r.Errorf("%d keys arrived, and the heap grew from %d to %d bytes", c.keys, before, c.peak)
		}
	})
}

func TestXATransactions(t *testing.T) {
	on(t, all, func(r *rig) {
		r.exec("CREATE TABLE t (id INT PRIMARY KEY, v LONGBLOB); CREATE TABLE other (id INT PRIMARY KEY)")
		prepare := func(xid string, statement string) func(string) {
			session := r.session()
			session(fmt.Sprintf("XA START %s; %s; XA END %[1]s; XA PREPARE %[1]s", xid, statement))
			return session
		}
		early := prepare("'early'", "INSERT INTO t VALUES (1, '')")
		db := r.open()
		w := r.watch(db, "t", "")

		committed, undone := prepare("'a', 'b', 7", "INSERT INTO t VALUES (2, '')"), prepare("'undone'", "INSERT INTO t VALUES (3, '')")
		w.expect("", "")
		late := r.watch(db, "t", "")
		committed("XA COMMIT 'a', 'b', 7")
		undone("XA ROLLBACK 'undone'")
		r.session()("XA START 'one'; INSERT INTO t VALUES (4, ''); XA END 'one'; XA COMMIT 'one' ONE PHASE")
		w.expect("2 4", "")
		late.expect("2 4", "")
		r.eventually(w.feed.Settle)

		other := r.watch(db, "other", "")
		prepare("'large'", "INSERT INTO t SELECT n + 10, REPEAT('x', 1 << 20) FROM "+numbers(17))("XA COMMIT 'large'")
		w.expectLost("too large")
		other.expect("", "")

		w = r.watch(db, "t", "")
		early("XA COMMIT 'early'")
		w.expectLost("prepared before the feed started")
	})
}

func TestCascades(t *testing.T) {
	onBothFeeds(t, all, func(r *rig, watch func(string) *watcher) {
		r.exec("CREATE TABLE `grand``ma` (id INT PRIMARY KEY, v INT);" +
			"CREATE TABLE parent (v INT, id INT PRIMARY KEY, up INT, FOREIGN KEY (up) REFERENCES `grand``ma` (id) ON DELETE CASCADE);" + `
			CREATE TABLE strict (id INT PRIMARY KEY);
			CREATE TABLE t (id INT PRIMARY KEY, up INT, s INT,
				FOREIGN KEY (up) REFERENCES parent (id) ON DELETE SET NULL ON UPDATE CASCADE, FOREIGN KEY (s) REFERENCES strict (id));` +
			"INSERT INTO `grand``ma` VALUES (1, 0);" +
			"INSERT INTO parent VALUES (0, 1, 1); INSERT INTO strict VALUES (1); INSERT INTO t VALUES (1, 1, NULL)")
		w := watch("")
		r.exec("UPDATE parent SET v = 1; INSERT INTO parent VALUES (0, 5, 1); UPDATE `grand``ma` SET v = 1; DELETE FROM strict")
		w.expect("", "")
		for _, statement := range []string{"UPDATE parent SET id = 2 WHERE id = 1", "DELETE FROM `grand``ma`"} {
			if r.exec(statement); w.changes().drops == 0 {
				r.Errorf("%s left values cached", statement)
			}
		}
		r.exec("RENAME TABLE parent TO renamed")
		w.expectLost("cascades")
	})
}
