package mysql_test

import (
	"context"
	"fmt"
	"testing"
)

func TestAStreamWithNoSubscriptionIsGivenUp(t *testing.T) {
	on(t, bothOlder, func(r *rig) {
		r.exec("CREATE TABLE t (id INT PRIMARY KEY); CREATE TABLE kept (id INT PRIMARY KEY)")
		kept := r.watch(r.open(), "kept", "")
		db := r.openURL(r.user("SELECT ON "+r.schema+".*", "REPLICATION SLAVE, REPLICATION CLIENT ON *.*"))
		awaitStreams := func(want int) {
			r.eventually(func(ctx context.Context) error {
				streams, err := db.LogStreams(ctx)
				if err == nil && streams.Open != want {
					err = fmt.Errorf("%d streams are open", streams.Open)
				}
				return err
			})
		}
		w := r.watch(db, "t", "")
		awaitStreams(1)
		r.exec("TRUNCATE t")
		w.expectLost("changed the table")
		awaitStreams(0)

		w = r.watch(db, "t", "")
		r.exec("INSERT INTO t VALUES (1); INSERT INTO kept VALUES (2)")
		w.expect("1", "")
		kept.expect("2", "")
	})
}
