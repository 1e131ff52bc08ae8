package mysql

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/doorlist-go/doorlist/internal/sql/changetable"
	"github.com/doorlist-go/doorlist/internal/sql/sqldb"
)

// leaseSeconds is how long the server keeps the lease of a reader that has gone silent.
const leaseSeconds = 60

// A leaseConn keeps the triggers recording for as long as it is open, and makes
// the reader's own writes to the change table.
type leaseConn struct {
	server *server
	pool   *sql.DB
	conn   *sql.Conn
}

// openLease takes a slot of the lease, if one is free.
func (s *server) openLease(ctx context.Context) (*leaseConn, error) {
	// It is not closed with the others when a barrier is slow, which would cost a rescan.
	config := s.config.Clone()
	config.DialFunc = nil
	l := &leaseConn{server: s, pool: sql.OpenDB(connector{server: s, config: config})}
	var err error
	if l.conn, err = l.pool.Conn(ctx); err != nil {
		l.pool.Close()
		return nil, err
	}
	if err := l.prepare(ctx); err != nil {
		l.close()
		return nil, err
	}
	return l, nil
}

func (l *leaseConn) prepare(ctx context.Context) error {
	var format string
	if err := l.conn.QueryRowContext(ctx, "SELECT IF(@@log_bin, @@binlog_format, '')").Scan(&format); err != nil {
		return err
	}
	session := []string{fmt.Sprintf("SET wait_timeout = %d, lock_wait_timeout = 1, innodb_lock_wait_timeout = 1", leaseSeconds)}
	if format == "STATEMENT" { // under which InnoDB takes no write at a lower level
		session = append(session, "SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ")
	}
	if err := sqldb.Run(ctx, l.conn, session); err != nil {
		return err
	}
	_, err := l.renew(ctx)
	return err
}

func (l *leaseConn) close() {
	l.conn.Close()
	l.pool.Close()
}

// renew keeps the connection's slot, or takes one that has come free. It reports
// whether this reader is the one to prune.
func (l *leaseConn) renew(ctx context.Context) (prunes bool, err error) {
	holders := l.server.holdersSQL()
	take := l.server.onLeaseSlots("GET_LOCK(%s, 0)", " OR ")
	if _, err = l.conn.ExecContext(ctx, "DO IF(CONNECTION_ID() IN ("+holders+"), 0, "+take+")"); err == nil {
		err = l.conn.QueryRowContext(ctx, "SELECT COALESCE("+holders+") <=> CONNECTION_ID()").Scan(&prunes)
	}
	return prunes, err
}

// addAnchor inserts an entry of no table, for a new cursor to hold on to. No
// trigger makes its id, since none gets to that attempt.
func (l *leaseConn) addAnchor(ctx context.Context, tick int64) (id int64, err error) {
	id = tick*idsPerTick + lastAttempt + 1
	_, err = l.conn.ExecContext(ctx, l.server.insertAnchorSQL(id))
	return id, err
}

func (s *server) insertAnchorSQL(id int64) string {
	return fmt.Sprintf("INSERT INTO %s VALUES (%d, 0, '', '%s', NULL)", s.qualify(changeTable), id, changetable.DropValues)
}

// deleteSQL is a join, which goes by the key. Given a long list, the optimizer
// scans the table, and so waits for open transactions.
func (s *server) deleteSQL(ids ...int64) string {
	return fmt.Sprintf("DELETE entries FROM (SELECT %s AS id) old STRAIGHT_JOIN %s entries FORCE INDEX (PRIMARY) ON entries.id = old.id",
		joinIDs(ids, " AS id UNION ALL SELECT "), s.qualify(changeTable))
}

// prune deletes the committed entries between two ids, in order, but for the ends.
func (l *leaseConn) prune(ctx context.Context, after, before int64) error {
	for {
		ids, err := l.prunePage(ctx, after, before)
		if err != nil || len(ids) < listedIDs {
			return err
		}
		after = ids[len(ids)-1]
	}
}

func (l *leaseConn) prunePage(ctx context.Context, after, before int64) ([]int64, error) {
	ctx, cancel := context.WithTimeout(ctx, openTimeout)
	defer cancel()
	ids, err := sqldb.Collect(ctx, l.conn, sqldb.One[int64],
		fmt.Sprintf("SELECT id FROM %s WHERE id > %d AND id < %d ORDER BY id LIMIT %d", l.server.qualify(changeTable), after, before, listedIDs))
	if err == nil && len(ids) > 0 {
		_, err = l.conn.ExecContext(ctx, l.server.deleteSQL(ids...))
	}
	return ids, err
}
