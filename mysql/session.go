package mysql

import (
	"context"
	"database/sql/driver"
	"slices"
	"strings"

	"github.com/doorlist-go/doorlist/internal/sql/sqldb"
)

// sessionSQL returns the statements that make reads mean the same whatever the
// server's defaults are.
func (s *server) sessionSQL() []string {
	// Without autocommit a connection would read one snapshot for ever.
	session := "SET NAMES utf8mb4, autocommit = 1, time_zone = '+00:00', sql_mode = 'NO_ENGINE_SUBSTITUTION', " +
		"sql_select_limit = 18446744073709551615, sql_auto_is_null = 0, sql_quote_show_create = 1"
	if s.mariadb {
		session += ", query_cache_type = OFF"
	}
	return []string{session, "SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED"}
}

// feedSession sets up a connection for the feed's own queries.
func (s *server) feedSession() []string {
	// A wait for a lock then ends in an error, and silence means a dead network.
	// max_join_size would refuse a scan for the size of its table, and MySQL would
	// show a table's statistics as they were a day ago.
	// If a scan sorts, the server by default compares only the start of each key: a
	// chunk would then end past keys that it lacks. And a chunk may end in any date.
	statements := s.sessionSQL()
	statements[0] += ", max_sort_length = 65536, sort_buffer_size = 2097152, sql_mode = 'NO_ENGINE_SUBSTITUTION,ALLOW_INVALID_DATES'"
	statements[0] += ", lock_wait_timeout = 1, sql_big_selects = 1 /*!80003 , information_schema_stats_expiry = 0 */"
	return statements
}

// loadSession sets up a connection that the application may write through. It
// keeps the server's strictness and isolation, as far as loads stay right.
func (s *server) loadSession(ctx context.Context, conn driverConn) ([]string, error) {
	isolation := "@@transaction_isolation"
	if s.mariadb {
		isolation = "@@tx_isolation"
	}
	defaults, err := selectRow(ctx, conn, "SELECT @@sql_mode, "+isolation)
	if err != nil {
		return nil, err
	}
	statements := s.sessionSQL()
	statements[0] += ", sql_mode = '" + loadMode(defaults[0]) + "'"
	if defaults[1] != "READ-UNCOMMITTED" { // under any other, a lone SELECT reads the latest commit and locks nothing
		statements = statements[:1]
	}
	return statements, nil
}

// loadMode returns an sql_mode less the modes that would change what a load reads.
func loadMode(mode string) string {
	return strings.Join(slices.DeleteFunc(strings.Split(mode, ","), func(m string) bool {
		switch m {
		case "PAD_CHAR_TO_FULL_LENGTH", "EMPTY_STRING_IS_NULL": // these change keys
		case "ANSI_QUOTES", "NO_BACKSLASH_ESCAPES", "PIPES_AS_CONCAT", "IGNORE_SPACE", "HIGH_NOT_PRECEDENCE": // these, syntax
		case "ANSI", "DB2", "MAXDB", "MSSQL", "MYSQL323", "MYSQL40", "ORACLE", "POSTGRESQL": // and these imply some of them
		default:
			return false
		}
		return true
	}), ",")
}

// selectRow returns a query's first row as text.
func selectRow(ctx context.Context, conn driverConn, query string) ([]string, error) {
	rows, err := conn.QueryContext(ctx, query, nil)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	values := make([]driver.Value, len(rows.Columns()))
	if err := rows.Next(values); err != nil {
		return nil, err
	}
	texts := make([]string, len(values))
	for i, value := range values {
		texts[i] = sqldb.Spell(value)
	}
	return texts, nil
}
