package postgres

import (
	"context"

	"github.com/doorlist-go/doorlist/setup"
)

// LogStreams counts doorlist's replication slots on this database, from any
// process, and how many more streams the server has both a slot and a sender for.
func (db *DB) LogStreams(ctx context.Context) (setup.LogStreams, error) {
	streams := setup.LogStreams{Limited: true}
	err := db.control.askRow(ctx, `
		SELECT count(*) FILTER (WHERE temporary AND starts_with(slot_name, 'doorlist_') AND database = current_database()),
			least(current_setting('max_replication_slots')::int - count(*),
				current_setting('max_wal_senders')::int - (SELECT count(*) FROM pg_stat_replication))
		FROM pg_replication_slots`, nil, &streams.Open, &streams.Free)
	return streams, err
}
