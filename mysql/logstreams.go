package mysql

import (
	"context"

	"github.com/doorlist-go/doorlist/internal/core/wait"
	"github.com/doorlist-go/doorlist/setup"
)

// LogStreams counts the streams of the binary log that this account has open, from
// any process. Those of other accounts are taken for replicas'.
func (db *DB) LogStreams(ctx context.Context) (streams setup.LogStreams, err error) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	const ours = ` FROM information_schema.processlist
		WHERE command LIKE 'Binlog Dump%' AND user = (SELECT user FROM information_schema.processlist WHERE id = CONNECTION_ID())`
	var newest uint64
	if err := db.server.admin.QueryRowContext(ctx, "SELECT COALESCE(MAX(id), 0)"+ours).Scan(&newest); err != nil || newest == 0 {
		return streams, err
	}
	// A stream that was closed, as each check's is, stays listed until a heartbeat fails.
	if err := wait.Sleep(ctx, 3*heartbeat); err != nil {
		return streams, err
	}
	err = db.server.admin.QueryRowContext(ctx, "SELECT COUNT(*)"+ours+" AND id <= ?", newest).Scan(&streams.Open)
	return streams, err
}
