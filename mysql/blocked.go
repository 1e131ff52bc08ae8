package mysql

import (
	"context"
	"errors"
	"fmt"

	wire "github.com/go-mysql-org/go-mysql/mysql"
)

// explainLock turns a wait for a lock on a table into a [problem] that names the
// likely holder. It returns any other error as it is.
func (s *server) explainLock(ctx context.Context, name string, err error) error {
	if _, explained := errors.AsType[problem](err); explained || !hasCode(err, wire.ER_LOCK_WAIT_TIMEOUT) {
		return err
	}
	const oldest = `SELECT trx_mysql_thread_id, trx_started FROM information_schema.innodb_trx
		WHERE trx_mysql_thread_id <> 0 ORDER BY trx_started`
	detail := fmt.Sprintf("%s is locked: by LOCK TABLES, by DDL, or by DDL that waits for an open transaction", tableName{s.schema, name})
	var connection, began string
	if s.admin.QueryRowContext(ctx, oldest+" LIMIT 1").Scan(&connection, &began) == nil { // it needs PROCESS
		detail += fmt.Sprintf("; the oldest transaction is that of connection %s, open since %s", connection, began)
	}
	return problem{"locks", detail, "-- Let it finish, or end it. An administrator can find it with:\nSHOW FULL PROCESSLIST;\n" +
		"SELECT trx_mysql_thread_id, trx_started FROM information_schema.innodb_trx ORDER BY trx_started;"}
}
