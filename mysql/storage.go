package mysql

import (
	"context"
	"database/sql"
	"strings"
	"time"

	wire "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/doorlist-go/doorlist/internal/sql/sqldb"
)

// A storage is what the catalog shows of a table's files to an account with only SELECT.
type storage struct {
	created int64  // the second of its creation or latest ALTER; 0 while DDL has it locked
	space   uint64 // MySQL's id of its files, which a TRUNCATE changes too; 0 if unknown
	rows    int64  // an estimate
	// made is created by our clock. written is the last commit to the table, logged
	// or not; it is zero if there was none since a TRUNCATE or the server's start.
	made, written span
}

// A span bounds, by our clock, a moment that the server gives in whole seconds.
type span struct{ earliest, latest time.Time }

func (s span) isZero() bool { return s.latest.IsZero() }

// canonical returns the one spelling of a table's name.
func (s *server) canonical(name string) string {
	if s.foldCase {
		return strings.ToLower(name)
	}
	return name
}

// readStorage returns those of the named tables that exist, by canonical name, in
// at most two queries.
func (s *server) readStorage(ctx context.Context, names ...string) (map[string]storage, error) {
	type row struct {
		name             string
		created, written sql.NullInt64
		rows, nowMillis  int64
	}
	match, prefix := "IN (?"+strings.Repeat(", ?", len(names)-1)+")", ""
	if len(names) == 1 { // so that the server need not list the database
		match, prefix = "= ?", names[0]
	}
	args := []any{s.schema}
	for _, name := range names {
		args = append(args, name)
	}
	began := time.Now()
	rows, err := sqldb.Collect(ctx, s.follows, func(r *row) []any { return []any{&r.name, &r.created, &r.written, &r.rows, &r.nowMillis} },
		`SELECT table_name, UNIX_TIMESTAMP(create_time), UNIX_TIMESTAMP(update_time), COALESCE(table_rows, 0),
			FLOOR(UNIX_TIMESTAMP(NOW(3)) * 1000)
		FROM information_schema.tables WHERE table_schema = ? AND table_name `+match, args...)
	if err != nil {
		return nil, err
	}
	ended := time.Now()
	spaces, err := s.readSpaces(ctx, prefix)
	found := make(map[string]storage, len(rows))
	for _, r := range rows {
		local := func(second sql.NullInt64) span {
			if !second.Valid {
				return span{}
			}
			ago := time.UnixMilli(r.nowMillis).Sub(time.Unix(second.Int64, 0))
			return span{began.Add(-ago), ended.Add(time.Second - ago)}
		}
		name := s.canonical(r.name)
		found[name] = storage{r.created.Int64, spaces[name], r.rows, local(r.created), local(r.written)}
	}
	return found, err
}

// readSpaces sums the ids of the files of each table whose name has a prefix. Ids
// only grow, so the sum changes with any partition's. MySQL 8 shows them to any
// account; the other servers' lists need PROCESS.
func (s *server) readSpaces(ctx context.Context, prefix string) (map[string]uint64, error) {
	spaces := map[string]uint64{}
	if s.mariadb {
		return spaces, nil
	}
	type file struct {
		name string
		id   uint64
	}
	files, err := sqldb.Collect(ctx, s.follows, func(f *file) []any { return []any{&f.name, &f.id} },
		"SELECT name, space FROM information_schema.innodb_tablespaces_brief WHERE name LIKE ?", s.canonical(s.schema+"/"+prefix)+"%")
	if denied(err) || hasCode(err, wire.ER_UNKNOWN_TABLE) {
		return spaces, nil
	}
	for _, f := range files {
		if name, ours := strings.CutPrefix(f.name, s.canonical(s.schema)+"/"); ours {
			name, _, _ = strings.Cut(name, "#p#")
			spaces[name] += f.id
		}
	}
	return spaces, err
}

// ddlCounts are the server's counts of statements on any table, logged or not. It
// counts each as it begins.
type ddlCounts struct{ truncates, drops, all int64 }

func (s *server) readDDLCounts(ctx context.Context) (ddlCounts, error) {
	type count struct {
		name string
		n    int64
	}
	counts, err := sqldb.Collect(ctx, s.follows, func(c *count) []any { return []any{&c.name, &c.n} },
		`SHOW GLOBAL STATUS WHERE variable_name IN
			('Com_truncate', 'Com_drop_table', 'Com_drop_db', 'Com_create_table', 'Com_alter_table', 'Com_rename_table')`)
	var total ddlCounts
	for _, c := range counts {
		total.all += c.n
		switch c.name {
		case "Com_truncate":
			total.truncates += c.n
		case "Com_drop_table", "Com_drop_db":
			total.drops += c.n
		}
	}
	return total, err
}
