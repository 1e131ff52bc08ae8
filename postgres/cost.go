package postgres

import (
	"context"
	"fmt"

	"github.com/doorlist-go/doorlist"
)

// checkCost says what one process asks of the server.
func (db *DB) checkCost(ctx context.Context, t *table, r *review) error {
	var free int
	err := db.control.QueryRowContext(ctx, `
		SELECT least(
			current_setting('max_connections')::int - current_setting('superuser_reserved_connections')::int
				- (SELECT sum(numbackends) FROM pg_stat_database) + $1,
			(SELECT nullif(rolconnlimit, -1) FROM pg_roles WHERE rolname = session_user),
			(SELECT nullif(datconnlimit, -1) FROM pg_database WHERE datname = current_database()))`,
		db.control.Stats().OpenConnections).Scan(&free)
	if err != nil {
		return err
	}
	connections := db.options.limits.Loads() + doorlist.MaxFeedConns
	barriers := "about 500 a second under a flood, and more only for a caller that loops"
	if limit := db.options.limits.BarrierRate; limit > 0 {
		barriers = fmt.Sprintf("at most %d a second", limit)
	}
	keys := "the keys"
	if rows := t.rows(); rows > 0 {
		keys = fmt.Sprintf("about %d keys", rows)
	}
	r.Pass("cost", fmt.Sprintf("each process takes at most %d connections, and %d when idle; %s; one small query for each barrier, %s; "+
		"a scan of %s at the start and after DDL, and a slow one in the background",
		connections, doorlist.MaxFeedConns, db.feed.cost(), barriers, keys))
	const raise = "raise max_connections or the CONNECTION LIMIT of the role or the database"
	switch least := doorlist.MaxFeedConns + 1; {
	case free < least:
		r.Warn("connections", fmt.Sprintf("only %d are left for the role, and with fewer than %d the feed can leave none for reads, which then fail",
			max(free, 0), least), raise)
	case free < connections:
		r.Warn("connections", fmt.Sprintf("only %d are left for the role, and a busy process takes %d", free, connections),
			"lower --max-connections, or "+raise)
	}
	return nil
}

func (f *logFeed) cost() string {
	cost := "one slot, for which the server decodes its whole log"
	if !f.db.server.Load().flushesMessages() {
		cost += fmt.Sprintf("; up to %d transaction ids a second while the log is unflushed", flushRate)
	}
	return cost
}

func (f *triggerFeed) cost() string {
	return "one unlogged row, kept for a minute, for each row written"
}
