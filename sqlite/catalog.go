package sqlite

import (
	"context"
	"database/sql"
	"slices"
	"strings"

	"github.com/doorlist-go/doorlist/internal/sql/sqldb"
)

// An object is a table, index, view or trigger.
type object struct{ kind, name, table, sql string }

// A catalog is the database's schema at one moment.
type catalog struct {
	version int64 // rises with each statement that changes the schema
	objects []object
	failing []object // those that use FAIL
}

func schemaVersion(ctx context.Context, db sqldb.Querier) (version int64, err error) {
	err = db.QueryRowContext(ctx, "PRAGMA schema_version").Scan(&version)
	return version, err
}

func readCatalog(ctx context.Context, tx *sql.Tx) (c catalog, err error) {
	if c.version, err = schemaVersion(ctx, tx); err != nil {
		return c, err
	}
	c.objects, err = sqldb.Collect(ctx, tx, func(o *object) []any { return []any{&o.kind, &o.name, &o.table, &o.sql} },
		`SELECT type, name, tbl_name, sql FROM sqlite_schema WHERE name NOT LIKE 'sqlite\_%' ESCAPE '\' ORDER BY type, name`)
	c.failing = c.where(func(o object) bool { return fails.MatchString(o.sql) })
	return c, err
}

func (c catalog) where(keep func(object) bool) []object {
	var kept []object
	for _, o := range c.objects {
		if keep(o) {
			kept = append(kept, o)
		}
	}
	return kept
}

func (c catalog) hasAll(objects []object) bool {
	return !slices.ContainsFunc(objects, func(o object) bool { return !slices.Contains(c.objects, o) })
}

// of returns the objects that a subscription to a table depends on.
func (c catalog) of(table string) []object {
	own := c.where(func(o object) bool { return strings.EqualFold(o.table, table) || o.table == changes })
	return append(own, c.interrupters(table)...)
}

// mayHideGap reports whether a trigger could have been dropped and put back
// since an earlier catalog, which leaves no trace but the version. That takes
// two statements more than the visible differences account for.
func (c catalog) mayHideGap(earlier catalog) bool {
	statements := c.version - earlier.version
	return statements < 0 || statements >= c.fewestStatementsSince(earlier)+2
}

// fewestStatementsSince never counts more statements than were run.
func (c catalog) fewestStatementsSince(earlier catalog) int64 {
	gone := map[[2]string]object{}
	for _, o := range earlier.objects {
		gone[[2]string{o.kind, o.name}] = o
	}
	var newTables, newOthers, goneTables, altered int64
	for _, o := range c.objects {
		id := [2]string{o.kind, o.name}
		old, existed := gone[id]
		delete(gone, id)
		switch {
		case existed && old != o:
			altered = 1 // one rename can rewrite many objects
		case !existed && o.kind == "table":
			newTables++
		case !existed:
			newOthers++
		}
	}
	for _, o := range gone {
		if strings.HasPrefix(o.sql, "CREATE VIRTUAL TABLE") { // one DROP or RENAME takes all its shadow tables
			return newOthers + 1
		}
		if o.kind == "table" {
			goneTables++
		}
	}
	// One rename makes a new table, a gone one and altered objects at once.
	return newOthers + max(newTables, goneTables, altered)
}
