package postgres

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
)

// A pooler such as PgBouncer may run each transaction on another session, and so
// on another server. Nothing can be followed through it. Rows can be read, which
// is all that a member of a fleet does: each query gets a transaction of its own,
// which first makes the settings and checks the server.

// metPooler reports whether a connection failed because it led to a pooler.
func metPooler(err error) bool {
	return errors.Is(err, errPooler) || err != nil && strings.Contains(err.Error(), "unsupported startup parameter")
}

func (db *DB) checkDirect(_ context.Context, _ *table, r *review) error {
	if db.pooled {
		r.RefuseServer("connection", "the URL leads to a pooler such as PgBouncer, through which only a member of a fleet works",
			"point the URL at PostgreSQL itself, or leave it and be a member of a fleet in which two other processes connect directly")
	}
	return nil
}

// A pooler makes connections behave as if they were direct.
type pooler struct {
	db *DB
	// prepare makes a transaction's settings, and returns the server's pulse first.
	prepare string
	admit   func(context.Context, *pgx.Conn) error
}

// newPool returns a pool whose connections admit has accepted.
func (db *DB) newPool(config *pgx.ConnConfig, size int, admit func(context.Context, *pgx.Conn) error) *pool {
	if !db.pooled {
		return newPool(config, size, admit)
	}
	config = config.Copy()
	config.DefaultQueryExecMode = pgx.QueryExecModeDescribeExec // it leaves no statement on the session
	p := &pooler{db: db, prepare: "SELECT " + pulseSQL, admit: admit}
	escape := strings.NewReplacer(`\`, `\\`, `'`, `''`).Replace
	for _, name := range slices.Sorted(maps.Keys(config.RuntimeParams)) {
		// A pooler carries these from session to session itself.
		if !slices.Contains([]string{"application_name", "client_encoding", "standard_conforming_strings", "options"}, name) {
			p.prepare += fmt.Sprintf(", set_config(E'%s', E'%s', true)", escape(name), escape(config.RuntimeParams[name]))
			delete(config.RuntimeParams, name)
		}
	}
	admitNew := func(ctx context.Context, conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, "BEGIN;"+p.prepare)
		if err == nil {
			err = admit(ctx, conn)
		}
		return errors.Join(err, commit(conn))
	}
	return newWrappedPool(config, size, admitNew, func(c driver.Connector) driver.Connector { return pooledConnector{c, p} })
}

// enter runs before, and readies the transaction that conn is then in.
func (p *pooler) enter(ctx context.Context, conn *pgx.Conn, before string) error {
	results, err := conn.PgConn().Exec(ctx, before+p.prepare).ReadAll()
	if err != nil {
		return err
	}
	if known := p.db.server.Load(); !known.standby && known.pulse == string(results[len(results)-1].Rows[0][0]) {
		return nil
	}
	return p.admit(ctx, conn)
}

// commit ends a transaction, even one whose context has ended or that has failed.
func commit(conn *pgx.Conn) error {
	if conn.IsClosed() || conn.PgConn().TxStatus() == 'I' {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	_, err := conn.Exec(ctx, "COMMIT")
	return err
}

type pooledConnector struct {
	driver.Connector
	pooler *pooler
}

func (c pooledConnector) Connect(ctx context.Context) (driver.Conn, error) {
	conn, err := c.Connector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	return pooledConn{conn.(*stdlib.Conn), c.pooler}, nil
}

type pooledConn struct {
	*stdlib.Conn
	pooler *pooler
}

// begin returns the function that ends the transaction, unless that is the caller's.
func (c pooledConn) begin(ctx context.Context) (end func() error, err error) {
	conn := c.Conn.Conn()
	switch {
	case conn.IsClosed():
		return nil, driver.ErrBadConn
	case conn.PgConn().TxStatus() != 'I':
		return func() error { return nil }, nil
	}
	if err := c.pooler.enter(ctx, conn, "BEGIN;"); err != nil {
		return nil, errors.Join(err, commit(conn))
	}
	return func() error { return commit(conn) }, nil
}

func (c pooledConn) BeginTx(ctx context.Context, options driver.TxOptions) (driver.Tx, error) {
	tx, err := c.Conn.BeginTx(ctx, options)
	if err != nil {
		return nil, err
	}
	if err := c.pooler.enter(ctx, c.Conn.Conn(), ""); err != nil {
		return nil, errors.Join(err, tx.Rollback())
	}
	return tx, nil
}

func (pooledConn) PrepareContext(context.Context, string) (driver.Stmt, error) {
	return nil, errors.New("a statement cannot be prepared through a pooler: pass its text to Query or Exec")
}

func (c pooledConn) ExecContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	end, err := c.begin(ctx)
	if err != nil {
		return nil, err
	}
	result, err := c.Conn.ExecContext(ctx, query, args)
	return result, errors.Join(err, end())
}

func (c pooledConn) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	end, err := c.begin(ctx)
	if err != nil {
		return nil, err
	}
	rows, err := c.Conn.QueryContext(ctx, query, args)
	if err != nil {
		return nil, errors.Join(err, end())
	}
	return pooledRows{rows.(*stdlib.Rows), end}, nil
}

type pooledRows struct {
	*stdlib.Rows
	end func() error
}

func (r pooledRows) Close() error { return errors.Join(r.Rows.Close(), r.end()) }
