package mysql

import (
	"context"
	"database/sql/driver"

	sqldriver "github.com/go-sql-driver/mysql"

	"github.com/doorlist-go/doorlist/internal/sql/sqldb"
)

// A connector makes connections whose reads mean the same whatever the server's
// defaults are.
type connector struct {
	server *server
	config *sqldriver.Config
	verify bool
}

func (connector) Driver() driver.Driver { return &sqldriver.MySQLDriver{} }

func (c connector) Connect(ctx context.Context) (driver.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	plain, err := sqldriver.NewConnector(c.config)
	if err != nil {
		return nil, err
	}
	conn, err := plain.Connect(ctx)
	if err != nil {
		return nil, err
	}
	if err := c.prepare(ctx, conn); err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

// sessionSQL returns the statements that set up a connection for reads.
func (s *server) sessionSQL() []string {
	// Without autocommit a connection would read one snapshot for ever. Some SQL
	// modes pad keys, or turn the empty one into NULL.
	session := "SET NAMES utf8mb4, autocommit = 1, time_zone = '+00:00', sql_mode = 'NO_ENGINE_SUBSTITUTION', " +
		"sql_select_limit = 18446744073709551615, sql_auto_is_null = 0, sql_quote_show_create = 1"
	if s.mariadb {
		session += ", query_cache_type = OFF"
	}
	return []string{session, "SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED"}
}

func (c connector) prepare(ctx context.Context, conn driver.Conn) error {
	for _, statement := range c.server.sessionSQL() {
		if _, err := conn.(driver.ExecerContext).ExecContext(ctx, statement, nil); err != nil {
			return err
		}
	}
	if !c.verify {
		return nil
	}
	rows, err := conn.(driver.QueryerContext).QueryContext(ctx, "SELECT "+c.server.roleSQL(), nil)
	if err != nil {
		return err
	}
	defer rows.Close()
	role := make([]driver.Value, 1)
	if err := rows.Next(role); err != nil {
		return err
	}
	return c.server.primary.verify(sqldb.Spell(role[0]))
}
