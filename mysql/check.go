package mysql

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	wire "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/sql/sqldb"
	"github.com/doorlist-go/doorlist/setup"
)

// Check is [DB.CheckLookup] for a unique key.
func (db *DB) Check(ctx context.Context, table, key string) ([]setup.Finding, error) {
	return db.CheckLookup(ctx, doorlist.Lookup{Table: table, Key: key})
}

// CheckLookup says whether a lookup can be guarded, and how to mend what is in the way.
// It changes nothing. An error means that the checks could not be made.
func (db *DB) CheckLookup(ctx context.Context, lookup doorlist.Lookup) ([]setup.Finding, error) {
	var r sqldb.Report
	err := db.checkServer(ctx, &r)
	if err == nil {
		err = db.server.explainLock(ctx, lookup.Table, db.checkTable(ctx, lookup, &r))
	}
	if p, ok := errors.AsType[problem](err); ok {
		r.Refuse(p.check, p.detail, p.fix)
	} else if several, ok := errors.AsType[problems](err); ok {
		r = append(r, several.report()...)
	} else if err != nil && setup.Refusal(r) == nil { // a refusal may be its cause, and has the fix
		return nil, err
	}
	return r, nil
}

func (db *DB) checkTable(ctx context.Context, lookup doorlist.Lookup, r *sqldb.Report) error {
	t, err := db.server.describeGuardable(ctx, db.server.admin, lookup)
	if err != nil {
		return err
	}
	t.checkKey(r)
	t.checkCollations(r)
	t.checkCascades(r)
	if err := db.feed.checkTable(ctx, t, r); err != nil || setup.Refusal(*r) != nil {
		return err
	}
	if err := db.server.checkScan(ctx, t); err != nil {
		return err
	}
	r.Pass("cost", db.cost(t))
	return nil
}

func (t *table) checkKey(r *sqldb.Report) {
	types := make([]string, len(t.key))
	for i, c := range t.key {
		types[i] = c.sql() + " " + c.fullType
	}
	found := "one row"
	if t.lookup.Many {
		found = "a list of rows"
	}
	r.Pass("key column", fmt.Sprintf("%s finds %s of %s", strings.Join(types, ", "), found, t.name))
	if !t.schema.Indexed(t.keyNames()) {
		r.Warn("index", "none begins with a column of the key, so each load reads the whole table",
			fmt.Sprintf("ALTER TABLE %s ADD INDEX (%s);", t.name, t.keySQL()))
	}
}

// checkScan reads the first keys as a guard will, under the same limits and locks.
func (s *server) checkScan(ctx context.Context, t *table) error {
	enough := errors.New("one chunk is enough")
	bounded, cancel := context.WithTimeout(ctx, openTimeout)
	defer cancel()
	err := followed{table: t, server: s, term: s.primary.term()}.Scan(bounded, func([]doorlist.ID) error { return enough })
	switch {
	case err == nil || errors.Is(err, enough):
		return nil
	case ctx.Err() != nil || hasCode(err, wire.ER_LOCK_WAIT_TIMEOUT):
		return err
	case hasCode(err, wire.ER_CANT_AGGREGATE_2COLLATIONS, wire.ER_CANT_AGGREGATE_3COLLATIONS, wire.ER_CANT_AGGREGATE_NCOLLATIONS, wire.ER_WRONG_VALUE):
		return problem{"row filter", err.Error(), "test each column against values that it can hold"}
	}
	return problem{"scan", err.Error(), fmt.Sprintf("lift the limit that the error names, so that the account can read %d keys in one query", sqldb.ChunkRows)}
}

// cost says what one process asks of the server.
func (db *DB) cost(t *table) string {
	barriers := "500 trivial queries a second under a flood of absent keys"
	if rate := db.limits.BarrierRate; rate > 0 {
		barriers = fmt.Sprintf("at most %d trivial queries a second", rate)
	}
	feed := "one more row written for each that the application changes"
	if _, ok := db.feed.(*binlog); ok {
		feed = "one stream of the whole server's binary log"
	}
	return fmt.Sprintf("each process takes up to %d connections, %d when idle; barriers take %s; the feed takes %s; "+
		"a start or a rebuild scans about %d keys, and a slow sweep keeps scanning them",
		db.limits.Loads()+doorlist.MaxFeedConns, doorlist.MaxFeedConns, barriers, feed, t.rows)
}

func (db *DB) checkServer(ctx context.Context, r *sqldb.Report) error {
	settings, err := db.server.checkRole(ctx, r)
	if err != nil {
		return err
	}
	db.checkLimits(settings, r)
	return db.feed.checkServer(ctx, settings, r)
}

// checkLimits warns of the server's limits that loads could meet.
func (db *DB) checkLimits(settings map[string]string, r *sqldb.Report) {
	const roomyJoin = 1000
	if size, err := strconv.Atoi(settings["max_join_size"]); err == nil && size < roomyJoin {
		r.Warn("max_join_size", fmt.Sprintf("it is %d, so the server may refuse a load of many keys", size),
			fmt.Sprintf("SET GLOBAL max_join_size = %d;", roomyJoin))
	}
	ours := db.limits.Loads() + doorlist.MaxFeedConns
	if all, err := strconv.Atoi(settings["max_connections"]); err == nil && all < 4*ours {
		r.Warn("connections", fmt.Sprintf("each process may take %d of the server's %d", ours, all),
			"lower --max-connections, or raise the server's max_connections")
	}
}

// checkRole refuses a server that may lack rows, and returns its settings.
func (s *server) checkRole(ctx context.Context, r *sqldb.Report) (map[string]string, error) {
	var settings map[string]string
	var found lineage
	// The wait for the pool's connection is not the server's slowness.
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
		return nil, fmt.Errorf("reading the server's settings: %w", err)
	}
	s.primary.setReplica(found == hasSource)

	switch reset, right := s.replicaAdvice(); {
	case settings["read_only"] != "OFF" || settings["innodb_read_only"] != "OFF":
		r.RefuseServer("server", "it is read-only, so it may be a replica that lacks rows", "point the URL at the primary")
	case found == hasSource:
		r.RefuseServer("server", "it is a replica, running or stopped, so it may lack rows that exist",
			"-- Either point the URL at the primary,\n"+
				"-- or, if every write is made here, as on the active side of an active/passive pair, add sole-writer=true to the URL,\n"+
				"-- or, only if this server has been promoted and will never replicate again, run:\n-- "+reset)
	case multiPrimary(settings):
		r.RefuseServer("server", "it is one of several primaries, and may lack rows that another has committed", "guard a database that has one primary")
	case found == hiddenSource:
		r.Warn("server", "it is writable, but the account may not see whether it is a replica, which could lack rows",
			fmt.Sprintf("GRANT %s ON *.* TO %s;", right, s.account(ctx, s.admin)))
	case s.soleWriter:
		r.Pass("server", settings["version"]+", writable, and stated to be the only server that takes writes")
	default:
		r.Pass("server", settings["version"]+", a writable primary")
	}
	return settings, nil
}

// multiPrimary recognises Galera and multi-primary Group Replication. Percona
// XtraDB Cluster has no global wsrep_on.
func multiPrimary(settings map[string]string) bool {
	provider := settings["wsrep_provider"]
	galera := provider != "" && !strings.EqualFold(provider, "none") && settings["wsrep_on"] != "OFF"
	return galera || settings["wsrep_on"] == "ON" || settings["group_replication_single_primary_mode"] == "OFF"
}

func (s *server) readSettings(ctx context.Context, db sqldb.Querier) (map[string]string, error) {
	return named(ctx, db, `SHOW GLOBAL VARIABLES WHERE variable_name IN ('version', 'read_only', 'innodb_read_only',
		'wsrep_on', 'wsrep_provider', 'group_replication_single_primary_mode', 'log_bin', 'binlog_format', 'binlog_row_image',
		'binlog_order_commits', 'binlog_storage_engine', 'gtid_mode', 'max_join_size', 'max_connections',
		'innodb_snapshot_isolation')`)
}

func (b *binlog) checkServer(ctx context.Context, settings map[string]string, r *sqldb.Report) error {
	if settings["log_bin"] != "ON" || settings["binlog_storage_engine"] != "" {
		r.RefuseServer("binary log", "it is off, or is not kept in files",
			"add log_bin and binlog_format = ROW under [mysqld] in the server's configuration, and restart it"+orTriggers)
		return nil
	}
	if format, ok := settings["binlog_format"]; ok && format != "ROW" {
		r.RefuseServer("binlog format", "it is "+format+", which logs statements and not the keys that they write",
			"SET GLOBAL binlog_format = 'ROW';\n-- Then reconnect the application, and add binlog_format = ROW under [mysqld]."+orTriggersAfterSQL)
	} else {
		r.Pass("binlog format", "ROW")
	}
	if image := settings["binlog_row_image"]; image != "FULL" && image != "NOBLOB" && image != "FULL_NODUP" {
		r.Warn("row image", "it is "+image+": a change that omits the key drops all cached rows, or causes a rescan",
			"SET GLOBAL binlog_row_image = 'FULL';")
	}
	if settings["binlog_order_commits"] == "OFF" && settings["gtid_mode"] != "ON" {
		r.RefuseServer("commit order", "with neither GTIDs nor ordered commits, nothing tells when a logged change can be read",
			"SET GLOBAL binlog_order_commits = ON;")
	}
	return b.checkAccess(ctx, r)
}

const (
	orTriggers         = ", or use the trigger feed (--feed triggers)"
	orTriggersAfterSQL = "\n-- Or use the trigger feed (--feed triggers)."
)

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
	switch detail, fix, unusable := b.server.loginAdvice(ctx, err); {
	case unusable:
		r.RefuseServer("login", detail, fix)
	case denied(err):
		r.RefuseServer("rights", "the account may not read the binary log",
			"GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO "+b.server.account(ctx, b.server.admin)+";"+orTriggersAfterSQL)
	case err != nil:
		return fmt.Errorf("reading the binary log: %w", err)
	case status["Binlog_Do_DB"] != "" || status["Binlog_Ignore_DB"] != "":
		r.RefuseServer("binlog filters", "the log leaves out statements by their session's database, whichever table they change",
			"take binlog-do-db and binlog-ignore-db out of the server's configuration, and restart it"+orTriggers)
	default:
		r.Pass("rights", "the account may read the binary log")
	}
	return nil
}

func (b *binlog) checkTable(_ context.Context, t *table, _ *sqldb.Report) error {
	return checkDecodable(t)
}
