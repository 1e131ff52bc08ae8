package mysql

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"sync"
	"time"

	"github.com/doorlist-go/doorlist/internal/sql/sqldb"
)

// An engineView is what the server shows of its storage, most of it only to an
// account with PROCESS. Each part is read when first needed, and then stays as it was.
type engineView struct {
	running func() ([]statement, error) // the ALTERs under way
	// files has ids that an exchange or a rebuild changes; contents, an import too.
	// MySQL locks each table in turn to list the latter, so other DDL can hold it up.
	files, contents dictionary
}

// A dictionary lists InnoDB's tables and partitions, or none if the account may not.
type dictionary func() ([]engineID, error)

type engineID struct {
	name string // database/table, and #partition
	id   uint64
}

func (s *server) newEngineView(ctx context.Context, db sqldb.Querier) engineView {
	list := func(id, table string, limit time.Duration) dictionary {
		return sync.OnceValues(func() ([]engineID, error) {
			ctx, cancel := context.WithTimeout(ctx, limit)
			defer cancel()
			ids, err := sqldb.Collect(ctx, db, func(e *engineID) []any { return []any{&e.name, &e.id} },
				"SELECT name, "+id+" FROM information_schema."+table+" ORDER BY name")
			if err != nil && !denied(err) {
				return nil, fmt.Errorf("reading %s: %w", table, err)
			}
			return ids, nil
		})
	}
	view := engineView{running: sync.OnceValues(func() ([]statement, error) { return readRunningAlters(ctx, db) })}
	if s.mariadb {
		view.files = list("table_id", "innodb_sys_tables", openTimeout)
		view.contents = view.files
	} else {
		view.files, view.contents = list("space", "innodb_tablespaces_brief", openTimeout), list("table_id", "innodb_tables", patience)
	}
	return view
}

func readRunningAlters(ctx context.Context, db sqldb.Querier) (running []statement, err error) {
	rows, err := db.QueryContext(ctx, "SHOW FULL PROCESSLIST")
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for {
		session, err := nextRecord(rows)
		if session == nil {
			return running, err
		}
		if s := parseStatement(session["db"], session["Info"]); s.verb == "ALTER" {
			running = append(running, s)
		}
	}
}

// alters reports whether an ALTER of a table is under way.
func (view engineView) alters(name tableName) (bool, error) {
	running, err := view.running()
	return slices.ContainsFunc(running, func(s statement) bool { return s.mayAlter(name) }), err
}

// escapable matches a character that a dictionary may spell as @ and a code.
var escapable = regexp.MustCompile(`\W`)

// of returns the ids of a table and its partitions, or nil. Tables whose names
// differ only in case or in escapable characters count as one.
func (d dictionary) of(name tableName) (ids []engineID, _ error) {
	all, err := d()
	spell := func(part string) string { return escapable.ReplaceAllLiteralString(part, `(\W|@.{2,4})`) }
	ours := regexp.MustCompile("(?i)^" + spell(name.schema) + "/" + spell(name.table) + "(#|$)")
	for _, e := range all {
		if ours.MatchString(e.name) {
			ids = append(ids, e)
		}
	}
	return ids, err
}

// verify returns an error unless a table is known to have the ids that it had.
func (d dictionary) verify(name tableName, had []engineID) error {
	if had == nil {
		return errUnattributed
	}
	if ids, err := d.of(name); !slices.Equal(ids, had) {
		return cmp.Or(err, errReplacedRows)
	}
	return nil
}
