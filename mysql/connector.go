package mysql

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"time"

	wire "github.com/go-mysql-org/go-mysql/mysql"
	sqldriver "github.com/go-sql-driver/mysql"

	"github.com/doorlist-go/doorlist/internal/core/wait"
)

// A driverConn is all that database/sql uses of the driver's connections.
type driverConn interface {
	driver.Conn
	driver.ConnBeginTx
	driver.ConnPrepareContext
	driver.ExecerContext
	driver.QueryerContext
	driver.NamedValueChecker
	driver.Pinger
	driver.SessionResetter
	driver.Validator
}

// A connector makes a pool's connections, each verified to be on the primary.
type connector struct {
	server *server
	config *sqldriver.Config
	loads  bool // the pool is that of loads, and not one of the feed's
}

func (connector) Driver() driver.Driver { return &sqldriver.MySQLDriver{} }

func (c connector) Connect(ctx context.Context) (driver.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	conn, err := c.login(ctx)
	if err != nil {
		return nil, err
	}
	prepared, err := c.prepare(ctx, conn.(driverConn))
	if err != nil {
		conn.Close()
		return nil, err
	}
	return prepared, nil
}

// login gives the feed a few tries at a full server, which may still be counting
// the connection that this one replaces. Loads wait in their guard's queue.
func (c connector) login(ctx context.Context) (driver.Conn, error) {
	const tries, pause = 4, 50 * time.Millisecond
	plain, err := sqldriver.NewConnector(c.config)
	if err != nil {
		return nil, err
	}
	for try := 1; ; try++ {
		conn, err := plain.Connect(ctx)
		if c.loads || !full(err) || try == tries {
			return conn, err
		}
		if loads := c.server.loads; !hasCode(err, wire.ER_CON_COUNT_ERROR) { // the account's own limit, which loads may have used up
			loads.SetMaxIdleConns(0)
			loads.SetMaxIdleConns(loads.Stats().MaxOpenConnections)
		}
		if wait.Sleep(ctx, pause) != nil {
			return nil, err
		}
	}
}

func (c connector) prepare(ctx context.Context, conn driverConn) (driver.Conn, error) {
	statements := c.server.feedSession()
	if c.loads {
		var err error
		if statements, err = c.server.loadSession(ctx, conn); err != nil {
			return nil, err
		}
	}
	for _, statement := range statements {
		if _, err := conn.ExecContext(ctx, statement, nil); err != nil {
			return nil, err
		}
	}
	row, err := selectRow(ctx, conn, "SELECT "+c.server.roleSQL())
	if err != nil {
		return nil, err
	}
	role, anyRole := row[0], ctx.Value(anyRoleKey{}) != nil
	if anyRole && role == "" { // verify would close this connection with the others
		return singleUseConn{conn}, nil
	}
	switch err := c.server.primary.verify(role); {
	case anyRole && errors.Is(err, errNotPrimary):
		return singleUseConn{conn}, nil
	case err != nil:
		return nil, err
	}
	return conn, nil
}

// A singleUseConn is not on the primary, so its pool must not hand it out again.
type singleUseConn struct{ driverConn }

func (singleUseConn) IsValid() bool { return false }

// An anyRolePool is a view of a pool that will talk to a replica too.
type anyRolePool struct{ pool *sql.DB }

// A connSource is a pool, or an [anyRolePool].
type connSource interface {
	Conn(ctx context.Context) (*sql.Conn, error)
}

type anyRoleKey struct{}

func withAnyRole(ctx context.Context) context.Context {
	return context.WithValue(ctx, anyRoleKey{}, true)
}

func (p anyRolePool) Conn(ctx context.Context) (*sql.Conn, error) {
	return p.pool.Conn(withAnyRole(ctx))
}

func (p anyRolePool) QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	return p.pool.QueryContext(withAnyRole(ctx), query, args...)
}

func (p anyRolePool) QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row {
	return p.pool.QueryRowContext(withAnyRole(ctx), query, args...)
}
