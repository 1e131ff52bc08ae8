package mysql

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"strconv"
	"strings"
)

// results are those of statements that were sent together. The first error sticks.
type results struct {
	rows *sql.Rows
	read int
	err  error
}

// batch runs statements in one round trip. The last must return rows, and read
// must take every result.
func (s *server) batch(ctx context.Context, statements []string, read func(*results)) error {
	conn, err := s.control.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	rows, err := conn.QueryContext(ctx, strings.Join(statements, "; "))
	if err == nil {
		r := results{rows: rows}
		read(&r)
		err = cmp.Or(r.err, rows.Err(), rows.Close())
	}
	if err != nil {
		// Cut short inside [uncommitted], the connection would mislead its next user.
		_ = conn.Raw(func(any) error { return driver.ErrBadConn }) // which closes it
	}
	return err
}

// uncommitted makes a query of a batch see the rows of open transactions.
func uncommitted(query string) string {
	const level = "SET SESSION TRANSACTION ISOLATION LEVEL READ "
	return level + "UNCOMMITTED; " + query + "; " + level + "COMMITTED"
}

// each scans every row of the next result into dest, and then calls got, if set.
func (r *results) each(got func(), dest ...any) {
	if r.read++; r.err == nil && r.read > 1 && !r.rows.NextResultSet() {
		r.err = cmp.Or(r.rows.Err(), errors.New("the server's answer is incomplete"))
	}
	for r.err == nil && r.rows.Next() {
		if r.err = r.rows.Scan(dest...); r.err == nil && got != nil {
			got()
		}
	}
	r.err = cmp.Or(r.err, r.rows.Err())
}

func joinIDs(ids []int64, separator string) string {
	var list []byte
	for _, id := range ids {
		list = strconv.AppendInt(append(list, separator...), id, 10)
	}
	return string(list[len(separator):])
}
