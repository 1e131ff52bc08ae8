package postgres

import (
	"context"
	"slices"

	"github.com/doorlist-go/doorlist/internal/sql/sqldb"
)

// earlyWriters are the transactions that were writing to a table when the feed
// came to cover it. The feed may never deliver their changes: one may have been
// logged before the slot began yet still be waiting for a standby, or have
// written before the table was published or while its trigger was idle.
type earlyWriters struct {
	server       *server
	run          string
	fingerprints []string
	xids         []uint32
}

// awaitWriters waits briefly for the table's early writers. It lists them once for as
// long as the feed covers the table with no break, since long transactions that
// overlap would outlast every attempt to follow it.
func (src source) awaitWriters(ctx context.Context, s *subscription) error {
	db, kept := src.db, &src.history().writers
	var early earlyWriters
	if last := kept.Load(); last != nil && last.server == s.server && last.run == s.run && slices.Equal(last.fingerprints, s.fingerprints) {
		early = *last
	} else {
		xids, err := db.listWriters(ctx, s.oids)
		if err != nil {
			return err
		}
		early = earlyWriters{s.server, s.run, s.fingerprints, xids}
		kept.Store(new(early))
	}
	switch b, err := db.awaitBriefly(ctx, s.server, early.xids); {
	case err != nil:
		return err
	case b != nil:
		return b.err()
	}
	early.xids = nil // in time they would be issued again
	kept.Store(&early)
	return nil
}

// listWriters finds writers by their lock, which they hold until they are visible.
// With no oids it lists those of the whole server.
func (db *DB) listWriters(ctx context.Context, oids []uint32) (xids []uint32, err error) {
	err = db.control.ask(ctx, func(ctx context.Context) (err error) {
		xids, err = sqldb.Collect(ctx, db.control, sqldb.One[uint32], `
			WITH locks AS MATERIALIZED (SELECT * FROM pg_locks WHERE granted)
			SELECT transactionid::text::int8 FROM locks
			WHERE locktype = 'transactionid' AND mode = 'ExclusiveLock' AND ($1::oid[] IS NULL OR virtualtransaction IN (
				SELECT virtualtransaction FROM locks
				WHERE mode = 'RowExclusiveLock' AND relation = ANY ($1)
					AND database = (SELECT oid FROM pg_database WHERE datname = current_database())))`, oids)
		return err
	})
	return xids, err
}
