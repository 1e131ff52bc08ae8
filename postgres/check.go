package postgres

import (
	"context"
	"fmt"

	"github.com/doorlist-go/doorlist/internal/sql/sqldb"
	"github.com/doorlist-go/doorlist/setup"
)

// A review collects the findings on a table, and the plan that mends those
// problems that setup can.
type review struct {
	sqldb.Report
	role     string // as SQL
	plan     setup.Plan
	mendable []setup.Finding
}

// install records a problem that statements mend, at the cost given in note.
func (r *review) install(check, detail, fix, note string, statements ...string) {
	r.Refuse(check, detail, fix)
	r.mendable = append(r.mendable, r.Report[len(r.Report)-1])
	if note != "" {
		r.plan.Notes = append(r.plan.Notes, note)
	}
	r.plan.Statements = append(r.plan.Statements, statements...)
}

// Check reports, without changing anything, whether a table can be guarded and
// how to mend what stands in the way. A table or key that does not exist or is
// of the wrong kind is an error. Following a table makes the same checks.
func (db *DB) Check(ctx context.Context, table, key string) ([]setup.Finding, error) {
	t, err := db.describe(ctx, table, key)
	if err != nil {
		return nil, err
	}
	return db.check(ctx, t)
}

func (db *DB) check(ctx context.Context, t *table) ([]setup.Finding, error) {
	r, err := db.review(ctx, t, func(ctx context.Context, r *review) error {
		if err := db.checkReading(ctx, t, r); err != nil {
			return err
		}
		return db.feed.checkAccess(ctx, r)
	})
	return r.Report, err
}

// review checks the table and its set-up, after any checks of the role and the server.
func (db *DB) review(ctx context.Context, t *table, access func(context.Context, *review) error) (r review, err error) {
	err = db.control.ask(ctx, func(ctx context.Context) error {
		r = review{role: quote(db.config.User)}
		if access != nil {
			if err := access(ctx, &r); err != nil {
				return err
			}
		}
		checkTable(t, &r)
		return db.feed.checkSetup(ctx, t, &r)
	})
	if err != nil {
		return review{}, fmt.Errorf("checking table %q: %w", t.name, err)
	}
	return r, nil
}

func (db *DB) checkReading(ctx context.Context, t *table, r *review) error {
	var readable, filtered, sharded bool
	err := db.control.QueryRowContext(ctx,
		`SELECT has_column_privilege($1::oid, $2::int2, 'SELECT') IS TRUE, row_security_active($1::oid),
			EXISTS (SELECT FROM pg_extension WHERE extname = 'citus')`,
		t.root().oid, t.key.number).Scan(&readable, &filtered, &sharded)
	if err != nil {
		return err
	}
	switch s := db.server.Load(); {
	case s.standby:
		r.Refuse("server", "it is a standby, which may lag behind a commit", "point the URL at the primary")
	case sharded:
		r.Refuse("server", "the database has Citus, which moves rows into shards that neither feed follows",
			"guard a table in a database without the extension")
	default:
		r.Pass("server", fmt.Sprintf("PostgreSQL %d.%d, a primary", s.version/1_00_00, s.version%1_00_00))
	}
	switch name := t.root().name; {
	case !readable:
		r.Refuse("table rights", "the role may not read "+name, fmt.Sprintf("GRANT SELECT ON %s TO %s;", name, r.role))
	case filtered:
		r.Refuse("row-level security", "policies may hide rows of "+name+" from the role", "ALTER ROLE "+r.role+" BYPASSRLS;")
	default:
		r.Pass("table rights", "the role sees every row of "+name)
	}
	return nil
}

func checkTable(t *table, r *review) {
	root := t.root()
	switch {
	case root.partition:
		r.Refuse("table", root.name+" is a partition, whose changes may be reported under its parent's name", "guard the partitioned table")
	case root.kind == ordinaryTable && len(t.tree) > 1:
		r.Refuse("table", fmt.Sprintf("%s inherits from %s, and no index keeps the key unique across both", t.tree[1].name, root.name),
			fmt.Sprintf("ALTER TABLE %s NO INHERIT %s;", t.tree[1].name, root.name))
	}
	if t.keys.opaque != "" {
		r.Warn("key column", fmt.Sprintf("only the server can compare keys of %q, as %s: "+
			"every lookup goes to the database, inside the budget", t.key.name, t.keys.opaque),
			"guard a column that holds the key in a normal form, under a deterministic collation")
	} else {
		r.Pass("key column", fmt.Sprintf("%q is unique, of the type %s", t.key.name, t.key.typeName))
	}
}
