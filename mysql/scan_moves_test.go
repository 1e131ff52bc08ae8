package mysql_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/sql/sqldb"
)

func TestARowThatMovesBehindAScanIsNotMissed(t *testing.T) {
	const rows, last = sqldb.ChunkRows + 1, "777777"
	onBothFeeds(t, both, func(r *rig, watch func(string) *watcher) {
		r.exec(fmt.Sprintf(`CREATE TABLE orders (id INT PRIMARY KEY); INSERT INTO orders VALUES (2), (100), (900);
			CREATE TABLE t (order_id INT, line INT, serial INT UNIQUE, loose INT, gone INT, v INT, PRIMARY KEY (order_id, line),
				FOREIGN KEY (order_id) REFERENCES orders (id) ON UPDATE CASCADE);
			INSERT INTO t SELECT 100, n, n, n, NULL, 0 FROM %s; INSERT INTO t VALUES (900, 0, %s, %[2]s, NULL, 0)`, numbers(rows), last))
		r.prepare("loose")
		db, minimal := watch("serial").db, r.session()
		minimal("SET binlog_row_image = 'MINIMAL'")
		for _, move := range [][2]string{
			{"UPDATE orders SET id = 1 WHERE id = 900", "UPDATE orders SET id = 900 WHERE id = 1"},
			{"UPDATE t SET order_id = 2 WHERE order_id = 900", "UPDATE t SET order_id = 900 WHERE order_id = 2"},
		} {
			// The first two are scanned in order of the primary key, and the last in that of its own.
			for i, l := range []doorlist.Lookup{{Key: "serial", Where: "gone IS NULL"}, {Key: "loose", Many: true}, {Key: "serial"}} {
				l.Table = "t"
				w := r.watchLookup(db, l)
				minimal("UPDATE t SET v = v + 1 WHERE order_id = 900")
				w.changes() // which moves no row, and so causes no rescan
				var scanned []doorlist.ID
				r.must(w.Scan(r.ctx, func(ids []doorlist.ID) error {
					if scanned == nil {
						minimal(move[0])
					}
					scanned = append(scanned, ids...)
					return nil
				}))
				told, lost := w.take()
				if lost == nil && !slices.Contains(append(scanned, told.written...), w.ids(last)[0]) {
					r.Errorf("%+v: after %s, the key was neither scanned nor delivered", l, move[0])
				} else if lost != nil && i == 2 {
					r.Errorf("%+v: %s caused a rescan: %v", l, move[0], lost)
				}
				w.Close()
				minimal(move[1])
			}
		}
	})
}
