package mysql

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"sync"
	"time"

	wire "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/doorlist-go/doorlist/internal/sql/sqldb"
)

// An engineView is what the server shows of its storage, most of it only to an
// account with PROCESS. Each part is read when first needed, and then stays as it was.
type engineView struct {
	running func() (activity, error)
	// files has ids that an exchange or a rebuild changes; contents, an import too.
	// MySQL locks each table in turn to list the latter, so other DDL can hold it up.
	files, contents dictionary
}

// A dictionary lists InnoDB's tables and partitions, or none if the account may not.
type dictionary func() ([]engineID, error)

type engineID struct {
	name string // database/table, and #partition
	id   uint64
	// legacy is set if it is from the one list that MariaDB and MySQL 5.7 have.
	legacy bool
}

// activity is the DDL under way.
type activity struct {
	ddl      []statement
	complete bool // the account sees every session
}

func (s *server) newEngineView(ctx context.Context, db sqldb.Querier) engineView {
	const legacyTable = "innodb_sys_tables"
	list := func(id, table string, limit time.Duration) dictionary {
		return sync.OnceValues(func() ([]engineID, error) {
			ctx, cancel := context.WithTimeout(ctx, limit)
			defer cancel()
			ids, err := sqldb.Collect(ctx, db, func(e *engineID) []any {
				e.legacy = table == legacyTable
				return []any{&e.name, &e.id}
			}, "SELECT name, "+id+" FROM information_schema."+table+" ORDER BY name")
			if err != nil && !denied(err) {
				return nil, fmt.Errorf("reading %s: %w", table, err)
			}
			return ids, nil
		})
	}
	legacy := list("table_id", legacyTable, openTimeout)
	orLegacy := func(modern dictionary) dictionary {
		return func() ([]engineID, error) {
			if !s.mariadb {
				if ids, err := modern(); !hasCode(err, wire.ER_UNKNOWN_TABLE) {
					return ids, err
				}
			}
			return legacy()
		}
	}
	return engineView{
		running:  sync.OnceValues(func() (activity, error) { return readActivity(ctx, db) }),
		files:    orLegacy(list("space", "innodb_tablespaces_brief", openTimeout)),
		contents: orLegacy(list("table_id", "innodb_tables", patience)),
	}
}

// A stillView was read whole while no DDL ran, so it holds until the server counts more.
type stillView struct {
	engineView
	tally tally
}

// engineAt returns a view that is no older than a tally, and whether all DDL that
// the tally counts is over. Tables that start together share one view, since it
// lists every table of the server.
func (f *triggers) engineAt(ctx context.Context, now tally) (_ engineView, over bool, _ error) {
	const shareFor = 5 * time.Second // after which a change to the account's rights shows
	if still := f.still.Load(); still != nil && now.sameDDL(still.tally) && now.at.Sub(still.tally.at) < shareFor {
		return still.engineView, true, nil
	}
	s := f.server
	view := s.newEngineView(ctx, s.follows)
	running, err := view.running()
	if err != nil || !running.complete || len(running.ddl) > 0 {
		return s.newEngineView(ctx, s.follows), false, err // whose ALTERs are yet to be read, after its ids
	}
	if _, err := view.files(); err != nil {
		return view, false, err
	}
	if _, err := view.contents(); err == nil {
		f.still.Store(&stillView{view, now})
	}
	return view, true, nil
}

func readActivity(ctx context.Context, db sqldb.Querier) (a activity, _ error) {
	// Without PROCESS the list of sessions is silently partial, but this is empty or denied.
	privileged, err := firstRecord(ctx, db, "SELECT page_size FROM information_schema.innodb_cmp LIMIT 1")
	if err != nil && !denied(err) {
		return a, err
	}
	a.complete = privileged != nil
	rows, err := db.QueryContext(ctx, "SHOW FULL PROCESSLIST")
	if err != nil {
		return a, err
	}
	defer rows.Close()
	for {
		session, err := nextRecord(rows)
		if session == nil {
			return a, err
		}
		switch s := parseStatement(session["db"], session["Info"]); s.verb {
		case "ALTER", "CREATE", "DROP", "RENAME", "TRUNCATE":
			a.ddl = append(a.ddl, s)
		}
	}
}

// alters reports whether an ALTER of a table is under way.
func (view engineView) alters(name tableName) (bool, error) {
	running, err := view.running()
	return slices.ContainsFunc(running.ddl, func(s statement) bool { return s.verb == "ALTER" && s.mayAlter(name) }), err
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
