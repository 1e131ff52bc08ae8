package postgres

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/doorlist-go/doorlist/internal/core/wait"
)

const (
	applicationName = "doorlist"
	openTimeout     = 15 * time.Second
	oldestVersion   = 14_00_00
	// addressInterval is how often a new connection checks where the URL leads.
	addressInterval = 3 * time.Second
)

// controlConfig is the configuration of the connections that run doorlist's own queries.
func controlConfig(base *pgx.ConnConfig) *pgx.ConnConfig {
	config := base.Copy()
	// A barrier's query relies on being prepared. Its text changes with the set of
	// tables, so a small cache keeps old texts from piling up on the server.
	config.DefaultQueryExecMode, config.StatementCacheCapacity = pgx.QueryExecModeCacheStatement, 48
	maps.Copy(config.RuntimeParams, map[string]string{
		"default_transaction_isolation": "read committed",
		// A barrier must not wait for a standby.
		"synchronous_commit": "local",
		// Each query is planned once, on an index, however small its table was then.
		"plan_cache_mode": "force_generic_plan",
		"enable_seqscan":  "off",
		"jit":             "off",
		// A poll's rows must come in the order of its UNION.
		"max_parallel_workers_per_gather": "0",
	})
	return config
}

func connectAdvice(err error) string {
	switch sqlState(err) {
	case codeWrongPassword:
		return "check the user and the password in the URL"
	case codeNotAuthorized:
		return "check the user and sslmode in the URL, and that pg_hba.conf admits them from this host"
	case codeUnknownDatabase:
		return "check the database's name, which is the path of the URL"
	case codeTooManyConnections:
		return "free a connection, or raise max_connections or the CONNECTION LIMIT of the role or the database"
	}
	if metPooler(err) {
		return "point the URL at PostgreSQL itself, not at a pooler such as PgBouncer"
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return "set sslrootcert in the URL to the file of the server's CA, and use a host name that its certificate lists"
	}
	return "check the host, the port and the parameters in the URL, and that it leads straight to PostgreSQL 14 or later"
}

// A server is one run of one PostgreSQL server. Log positions and transaction
// ids mean nothing outside it: a failover or a crash may issue them again.
type server struct {
	system   string // shared by a primary and its standbys
	database string
	encoding string
	pulse    string // see pulseSQL
	reset    string // when statistics were reset, as they are after a backend's crash
	version  int
	standby  bool
}

// pulseSQL is the part of a server's identity that is cheap enough for every barrier.
const pulseSQL = `concat_ws(' ', extract(epoch FROM pg_postmaster_start_time()),
	pg_is_in_recovery(), current_setting('default_transaction_read_only'))`

var (
	errOtherServer = errors.New("the server was restarted or replaced")
	errPooler      = errors.New("the connection's settings did not reach the server")
)

// identifyServer uses the simple protocol, which a replication connection requires.
func identifyServer(ctx context.Context, conn *pgx.Conn) (s server, pid int, err error) {
	var direct bool
	err = conn.QueryRow(ctx, `
		SELECT system_identifier::text, current_database(), getdatabaseencoding(), `+pulseSQL+`,
			(SELECT concat(extract(epoch FROM stats_reset)) FROM pg_stat_archiver),
			current_setting('server_version_num')::int, pg_is_in_recovery(), pg_backend_pid(),
			current_setting('row_security') = 'off'
		FROM pg_control_system()`, pgx.QueryExecModeSimpleProtocol,
	).Scan(&s.system, &s.database, &s.encoding, &s.pulse, &s.reset, &s.version, &s.standby, &pid, &direct)
	switch {
	case err != nil:
	case s.version < oldestVersion:
		err = fmt.Errorf("the server is PostgreSQL %d, which is too old", s.version/1_00_00)
	case !direct:
		err = errPooler
	}
	return s, pid, err
}

// admitControl makes the server that the feed reached last the followed one.
func (db *DB) admitControl(ctx context.Context, conn *pgx.Conn) error {
	reached, _, err := identifyServer(ctx, conn)
	if err != nil {
		return err
	}
	for {
		known := db.server.Load()
		if known != nil && *known == reached {
			return nil
		}
		if !db.server.CompareAndSwap(known, &reached) {
			continue
		}
		if known != nil { // after the swap, so that none is admitted to the old server anew
			db.control.retire()
			db.loads.retire()
		}
		return nil
	}
}

// watchAddress leaves a server once the URL leads to another. An old primary
// that stays up and writable shows no sign of that on its open connections.
func (db *DB) watchAddress() {
	for wait.Sleep(db.lifetime, addressInterval) == nil {
		_ = db.control.probe(db.lifetime) // a failure says nothing of where the URL leads
	}
}

// admitLoad refuses a connection that could miss a row the feed has passed.
func (db *DB) admitLoad(ctx context.Context, conn *pgx.Conn) error {
	// As a parameter of the connection this would also override the order of day
	// and month that the role or the database has set for input.
	if _, err := conn.Exec(ctx, "SET DateStyle = ISO"); err != nil {
		return err
	}
	reached, _, err := identifyServer(ctx, conn)
	switch {
	case err != nil:
		return err
	case reached.standby:
		return errors.New("the URL led to a standby, which may lag: point it at the primary")
	case reached == *db.server.Load():
		return nil
	}
	db.control.retire() // the feed may just not have noticed a restart yet
	if err := db.control.PingContext(ctx); err != nil {
		return err
	}
	if reached != *db.server.Load() {
		return errors.New("the URL leads to several servers: point it at the primary alone")
	}
	return nil
}
