package mysql

import (
	"context"
	"errors"
	"fmt"

	"github.com/doorlist-go/doorlist/internal/sql/sqldb"
	"github.com/doorlist-go/doorlist/setup"
)

// Check says whether a table can be guarded, and how to mend what is in the way.
// It changes nothing. An error means that the checks could not be made.
func (db *DB) Check(ctx context.Context, table, key string) ([]setup.Finding, error) {
	var r sqldb.Report
	err := db.checkServer(ctx, &r)
	if err == nil {
		err = db.checkTable(ctx, table, key, &r)
	}
	if p, ok := errors.AsType[problem](err); ok {
		r.Refuse(p.check, p.detail, p.fix)
	} else if err != nil {
		return nil, err
	}
	return r, nil
}

func (db *DB) checkTable(ctx context.Context, name, key string, r *sqldb.Report) error {
	t, err := db.server.describeGuardable(ctx, db.server.admin, name, key)
	if err != nil {
		return err
	}
	r.Pass("key column", fmt.Sprintf("%s.%s is a unique %s", t.name, quote(t.key.name), t.key.fullType))
	t.checkCollation(r)
	seen := map[tableName]bool{}
	for _, p := range t.parents {
		if !seen[p.name] {
			r.Warn("foreign keys", fmt.Sprintf("a change to %s that may cascade drops every cached row of %s", p.name, t.name),
				"nothing, unless such changes are frequent")
		}
		seen[p.name] = true
	}
	return db.feed.checkTable(ctx, t, r)
}

func (db *DB) checkServer(ctx context.Context, r *sqldb.Report) error {
	s := db.server
	var settings map[string]string
	var found lineage
	// The wait for the pool's one connection is not the server's slowness.
	conn, err := s.admin.Conn(ctx)
	if err == nil {
		err = s.promptly(ctx, func(ctx context.Context) (err error) {
			if settings, err = s.readSettings(ctx, conn); err == nil {
				found, err = s.readLineage(ctx, conn)
			}
			return err
		})
		conn.Close()
	}
	if err != nil {
		return fmt.Errorf("reading the server's settings: %w", err)
	}
	s.primary.setReplica(found == hasSource)

	switch reset, right := s.replicaAdvice(); {
	case settings["read_only"] != "OFF" || settings["innodb_read_only"] != "OFF":
		r.Refuse("server", "it is read-only, so it may be a replica that lacks rows", "point the URL at the primary")
	case found == hasSource:
		r.Refuse("server", "it is a replica, running or stopped, so it may lack rows that exist",
			"point the URL at the primary; or, if this server has been promoted, "+reset)
	case settings["wsrep_on"] == "ON" || settings["group_replication_single_primary_mode"] == "OFF":
		r.Refuse("server", "it is one of several primaries, and may lack rows that another has committed", "guard a database that has one primary")
	case found == hiddenSource:
		r.Warn("server", "it is writable, but the account may not see whether it is a replica, which could lack rows",
			fmt.Sprintf("GRANT %s ON *.* TO %s;", right, s.account(ctx, s.admin)))
	default:
		r.Pass("server", settings["version"]+", a writable primary")
	}
	return db.feed.checkServer(ctx, settings, r)
}

func (s *server) readSettings(ctx context.Context, db sqldb.Querier) (map[string]string, error) {
	return named(ctx, db, `SHOW GLOBAL VARIABLES WHERE variable_name IN ('version', 'read_only', 'innodb_read_only',
		'wsrep_on', 'group_replication_single_primary_mode', 'log_bin', 'binlog_format', 'binlog_row_image',
		'binlog_order_commits', 'binlog_storage_engine', 'gtid_mode', 'innodb_snapshot_isolation')`)
}

func (b *binlog) checkServer(ctx context.Context, settings map[string]string, r *sqldb.Report) error {
	if settings["log_bin"] != "ON" || settings["binlog_storage_engine"] != "" {
		r.Refuse("binary log", "it is off, or is not kept in files",
			"add log_bin and binlog_format = ROW under [mysqld] in the server's configuration, and restart it"+orTriggers)
		return nil
	}
	if format, ok := settings["binlog_format"]; ok && format != "ROW" {
		r.Refuse("binlog format", "it is "+format+", which logs statements and not the keys that they write",
			"SET GLOBAL binlog_format = 'ROW'; then reconnect the application, and add binlog_format = ROW under [mysqld]"+orTriggers)
	} else {
		r.Pass("binlog format", "ROW")
	}
	if image := settings["binlog_row_image"]; image != "FULL" && image != "NOBLOB" && image != "FULL_NODUP" {
		r.Warn("row image", "it is "+image+": a change that omits the key drops all cached rows, or causes a rescan",
			"SET GLOBAL binlog_row_image = 'FULL';")
	}
	if settings["binlog_order_commits"] == "OFF" && settings["gtid_mode"] != "ON" {
		r.Refuse("commit order", "with neither GTIDs nor ordered commits, nothing tells when a logged change can be read",
			"SET GLOBAL binlog_order_commits = ON;")
	}
	return b.checkAccess(ctx, r)
}

const orTriggers = "; or use the trigger feed (--feed triggers)"

func (b *binlog) checkAccess(ctx context.Context, r *sqldb.Report) error {
	var status map[string]string
	conn, err := b.server.admin.Conn(ctx)
	if err == nil {
		bounded, cancel := context.WithTimeout(ctx, connectTimeout)
		status, err = firstRecord(bounded, conn, b.server.statusSQL())
		cancel()
		conn.Close()
	}
	if err == nil {
		err = b.probe(ctx, status)
	}
	switch {
	case denied(err):
		r.Refuse("rights", "the account may not read the binary log",
			"GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO "+b.server.account(ctx, b.server.admin)+orTriggers)
	case err != nil:
		return fmt.Errorf("reading the binary log: %w", err)
	case status["Binlog_Do_DB"] != "" || status["Binlog_Ignore_DB"] != "":
		r.Refuse("binlog filters", "the log leaves out statements by their session's database, whichever table they change",
			"take binlog-do-db and binlog-ignore-db out of the server's configuration, and restart it"+orTriggers)
	default:
		r.Pass("rights", "the account may read the binary log")
	}
	return nil
}

func (b *binlog) checkTable(_ context.Context, t *table, _ *sqldb.Report) error {
	return checkDecodable(t)
}
