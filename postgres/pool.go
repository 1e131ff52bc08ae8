package postgres

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/doorlist-go/doorlist/internal/core/wait"
	"github.com/doorlist-go/doorlist/internal/sql/sqldb"
)

const (
	// patience is how long a connection may be silent before it is presumed dead.
	patience = 2 * time.Second
	// connLifetime bounds how long a connection outlives a change of address
	// that no probe can confirm, as when the new server refuses the login.
	connLifetime = 5 * time.Minute
	// idleTime is how long an unused connection is kept.
	idleTime = 10 * time.Second
	// A query that finds the server full waits for one of the pool's own
	// connections, for pauses that double from the first to the last.
	firstBusyPause, lastBusyPause = 2 * time.Millisecond, 512 * time.Millisecond

	generationKey = "doorlist.generation"
	pingKey       = "doorlist.ping"
)

// A pool is a [sql.DB] whose connections can be retired all at once.
type pool struct {
	*sql.DB
	connector  driver.Connector
	size       int
	generation atomic.Uint64
	patience   time.Duration

	silenced atomic.Bool // a connection has gone silent since the last answer
	// recovered, if set, runs when ask gets an answer after a silence.
	recovered func(context.Context) error

	mu   sync.Mutex
	open []*pgconn.PgConn // and some that have closed since the latest was added
}

func newPool(config *pgx.ConnConfig, size int, admit func(context.Context, *pgx.Conn) error) *pool {
	return newWrappedPool(config, size, admit, func(c driver.Connector) driver.Connector { return c })
}

func newWrappedPool(config *pgx.ConnConfig, size int, admit func(context.Context, *pgx.Conn) error, wrap func(driver.Connector) driver.Connector) *pool {
	p := &pool{size: size, patience: max(patience, config.ConnectTimeout)}
	p.connector = stdlib.GetConnector(*config,
		stdlib.OptionAfterConnect(func(ctx context.Context, conn *pgx.Conn) error {
			conn.PgConn().CustomData()[generationKey] = p.generation.Load()
			if err := admit(ctx, conn); err != nil {
				_ = conn.Close(ctx) // the refusal is the error that matters
				return err
			}
			p.track(conn.PgConn())
			return nil
		}),
		// The driver's own ping would wait for as long as the caller does.
		stdlib.OptionShouldPing(func(_ context.Context, use stdlib.ShouldPingParams) bool {
			use.Conn.PgConn().CustomData()[pingKey] = use.IdleDuration > time.Second
			return false
		}),
		stdlib.OptionResetSession(p.reuse))
	p.DB = sql.OpenDB(patientConnector{wrap(p.connector), p.patience})
	p.resize(size)
	p.SetConnMaxLifetime(connLifetime)
	p.SetConnMaxIdleTime(idleTime)
	return p
}

func (p *pool) resize(size int) {
	p.SetMaxOpenConns(size)
	p.SetMaxIdleConns(size)
}

// probe admits a new connection and closes it. The pool gives up a place
// meanwhile, and keeps its other connections, which a full server would not replace.
func (p *pool) probe(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, p.patience)
	defer cancel()
	p.resize(p.size - 1)
	defer p.resize(p.size)
	for p.Stats().OpenConnections >= p.size {
		if err := wait.Sleep(ctx, firstBusyPause); err != nil {
			return err
		}
	}
	conn, err := p.connector.Connect(ctx)
	if err != nil {
		return err
	}
	return conn.Close()
}

// A patientConnector starts again when an attempt to connect gets no answer.
type patientConnector struct {
	driver.Connector
	patience time.Duration
}

func (c patientConnector) Connect(ctx context.Context) (conn driver.Conn, err error) {
	for limit, silent := c.patience, true; silent; limit *= 2 {
		silent, err = attempt(ctx, limit, func(ctx context.Context) (err error) {
			conn, err = c.Connector.Connect(ctx)
			return err
		})
	}
	return conn, err
}

// retire replaces each open connection before its next use.
func (p *pool) retire() { p.generation.Add(1) }

func (p *pool) reuse(ctx context.Context, conn *pgx.Conn) error {
	data := conn.PgConn().CustomData()
	if data[generationKey] != p.generation.Load() {
		return driver.ErrBadConn
	}
	if ping, _ := data[pingKey].(bool); ping {
		silent, err := attempt(ctx, p.patience/2, conn.Ping)
		if silent {
			p.silenced.Store(true)
			p.retire() // what silenced one has silenced the rest
		}
		if err != nil {
			return driver.ErrBadConn
		}
	}
	return nil
}

// ask runs queries that can be repeated. A connection that a firewall has
// forgotten reports nothing, so on silence it starts again with new connections,
// and allows more time in case the queries are merely slow.
func (p *pool) ask(ctx context.Context, queries func(context.Context) error) error {
	for limit := p.patience; ; limit *= 2 {
		silent, err := attempt(ctx, limit, queries)
		for pause := firstBusyPause; pause <= lastBusyPause && p.mustShare(err) && wait.Sleep(ctx, pause) == nil; pause *= 2 {
			silent, err = attempt(ctx, limit, queries)
		}
		if err == nil && p.recovered != nil && p.silenced.Swap(false) {
			_, _ = attempt(ctx, p.patience, p.recovered) // failing that, loads time out by themselves
		}
		if !silent {
			return err
		}
		p.silenced.Store(true)
		p.retire()
		for silent {
			silent, err = attempt(ctx, p.patience, p.PingContext)
		}
		if err != nil {
			return err
		}
	}
}

// mustShare reports whether the server refused the pool one more connection.
func (p *pool) mustShare(err error) bool {
	return sqlState(err) == codeTooManyConnections && p.Stats().OpenConnections > 0
}

// askRow is ask for a query that returns one row.
func (p *pool) askRow(ctx context.Context, query string, args []any, dest ...any) error {
	return p.ask(ctx, func(ctx context.Context) error {
		return p.QueryRowContext(ctx, query, args...).Scan(dest...)
	})
}

// attempt reports whether work was cut short by the limit rather than by ctx.
func attempt(ctx context.Context, limit time.Duration, work func(context.Context) error) (silent bool, err error) {
	limited, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	err = work(limited)
	return err != nil && limited.Err() != nil && ctx.Err() == nil, err
}

func (p *pool) track(conn *pgconn.PgConn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.open = append(slices.DeleteFunc(p.open, func(c *pgconn.PgConn) bool {
		select {
		case <-c.CleanupDone():
			return true
		default:
			return false
		}
	}), conn)
}

// severLoads ends the loads that wait on a dead connection, which they would do
// until their own time-out. It spares those that the server is working on.
func (db *DB) severLoads(ctx context.Context) error {
	p := db.loads
	p.retire()
	p.mu.Lock()
	conns := slices.Clone(p.open)
	p.mu.Unlock()
	alive, err := sqldb.Collect(ctx, db.control, sqldb.One[uint32], `
		SELECT pid FROM pg_stat_activity WHERE usename = current_user
			AND (wait_event_type = 'Client' AND state_change < now() - interval '1s') IS NOT TRUE`)
	if err != nil {
		return err
	}
	for _, conn := range conns {
		if !slices.Contains(alive, conn.PID()) {
			conn.Conn().Close()
		}
	}
	return nil
}
