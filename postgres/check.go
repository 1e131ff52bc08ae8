package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/doorlist-go/doorlist"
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
	// shortage is the problem, if any, that passes once others free what they hold.
	shortage setup.Finding
	// unfit ends the checks, since no set-up would let this feed follow the table.
	unfit bool
}

// reject records a problem after which all other advice would be pointless.
func (r *review) reject(check, detail, fix string) {
	r.Refuse(check, detail, fix)
	r.unfit = true
}

// setupCommand is the fix for the problems that setup mends.
func (t *table) setupCommand(feed string) string {
	command := sqldb.SetupCommand(feed, t.lookup.Table, t.keyName(), "the owner of the table")
	if t.lookup.Many || t.where != "" { // the key alone may not be unique
		return strings.Replace(command, " --table ", " --list ", 1)
	}
	return command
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

// obstacle returns what keeps the table from being followed now. A shortage
// alone is no refusal, since it needs no operator.
func (r *review) obstacle() error {
	err := setup.Refusal(r.Report)
	if refusal, ok := errors.AsType[*setup.RefusalError](err); ok && slices.Equal(refusal.Problems, []setup.Finding{r.shortage}) {
		return errors.New(err.Error())
	}
	return err
}

// Check reports, without changing anything, whether a table can be guarded and
// how to mend what stands in the way. A table or key that does not exist or is
// of the wrong kind is an error. Following a table finds the same problems.
func (db *DB) Check(ctx context.Context, table, key string) ([]setup.Finding, error) {
	return db.CheckLookup(ctx, doorlist.Lookup{Table: table, Key: key})
}

// CheckLookup is [DB.Check] for any lookup, such as a list or one with a row filter.
func (db *DB) CheckLookup(ctx context.Context, lookup doorlist.Lookup) ([]setup.Finding, error) {
	t, err := db.describe(ctx, lookup)
	if err != nil {
		return nil, err
	}
	r, err := db.review(ctx, t, append(db.followChecks(), db.checkBlockers, db.checkCost)...)
	return r.Report, err
}

// A check adds its findings on a table to a review.
type check func(context.Context, *table, *review) error

// followChecks returns the checks that a table must pass to be followed.
func (db *DB) followChecks() []check {
	return []check{db.checkDirect, db.checkReading, db.checkSharding, db.feed.checkAccess, checkTable, db.feed.checkSetup}
}

func (db *DB) review(ctx context.Context, t *table, checks ...check) (r review, err error) {
	err = db.control.ask(ctx, func(ctx context.Context) error {
		r = review{role: quote(db.config.User)}
		for _, run := range checks {
			if err := run(ctx, t, &r); err != nil || r.unfit {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return review{}, fmt.Errorf("checking table %q: %w", t.lookup.Table, err)
	}
	return r, nil
}

// checkReading checks that a load can be trusted to find every row.
func (db *DB) checkReading(ctx context.Context, t *table, r *review) error {
	var readable, filtered bool
	var subscriptions string
	err := db.control.QueryRowContext(ctx,
		`SELECT (SELECT bool_and(has_column_privilege($1::oid, name, 'SELECT')) FROM unnest($2::text[]) name) IS TRUE, row_security_active($1::oid),
			(SELECT concat(string_agg(DISTINCT quote_ident(subname), ', ')) FROM pg_subscription_rel JOIN pg_subscription s ON s.oid = srsubid
				WHERE srrelid = ANY ($3) OR srrelid IN (SELECT pg_partition_ancestors($1::oid)))`,
		t.root().oid, t.columnsRead(), t.oids()).Scan(&readable, &filtered, &subscriptions)
	if err != nil {
		return err
	}
	name := t.root().name
	if s := db.server.Load(); s.standby {
		r.RefuseServer("server", "it is a standby, which may lag behind a commit", "point the URL at the primary")
	} else {
		r.Pass("server", fmt.Sprintf("PostgreSQL %d.%d, a primary", s.version/1_00_00, s.version%1_00_00))
	}
	switch {
	case subscriptions == "":
	case db.options.soleWriter:
		r.Pass("sole writer", "you have stated that no write to "+name+" comes through the subscription "+subscriptions)
	default:
		r.Refuse("sole writer", name+" gets rows through the subscription "+subscriptions+", so it may lag behind a commit on the publisher",
			"point the URL at the publisher; or, if every write is made on this server, add sole-writer=true to the URL")
	}
	switch {
	case !readable:
		r.Refuse("table rights", "the role may not read "+name, fmt.Sprintf("GRANT SELECT ON %s TO %s;", name, r.role))
	case filtered:
		// Not ALTER ROLE: the application may log in as this one, and rely on the policies.
		r.Refuse("row-level security", "policies may hide rows of "+name+" from the role",
			"connect as a role that has BYPASSRLS, and that the application does not use")
	default:
		r.Pass("table rights", "the role sees every row of "+name)
	}
	return nil
}

func (db *DB) checkSharding(ctx context.Context, _ *table, r *review) error {
	var sharded bool
	err := db.control.QueryRowContext(ctx, `SELECT EXISTS (SELECT FROM pg_extension WHERE extname = 'citus')`).Scan(&sharded)
	if sharded {
		r.RefuseServer("server", "the database has Citus, which moves rows into shards that neither feed follows",
			"guard a table in a database without the extension")
	}
	return err
}

// columnsRead returns the columns that scans and loads need, besides those that are served.
func (t *table) columnsRead() []string {
	names := t.deciding()
	if t.lookup.Many {
		names = append(names, t.rowOrder()...)
	}
	return append(names, slices.DeleteFunc(slices.Clone(t.paging()), func(name string) bool { return slices.Contains(t.labels(), name) })...)
}

func checkTable(_ context.Context, t *table, r *review) error {
	root := t.root()
	if root.partition {
		r.reject("table", root.name+" is a partition, whose changes may be reported under its parent's name", "guard the partitioned table")
	}
	if i := slices.IndexFunc(t.tree, func(r relation) bool { return !r.isTable() }); i >= 0 {
		r.reject("table", fmt.Sprintf("%s has the rows of the foreign table %s, whose changes cannot be followed", root.name, t.tree[i].name),
			"guard a table whose rows are all on this server")
	}
	if t.inherited() && !t.lookup.Many {
		r.Warn("table", fmt.Sprintf("%s inherits from %s, and no index keeps %q unique across both: the lookup of a key that has several rows fails",
			t.tree[1].name, root.name, t.keyName()), "if that can happen, guard it as a list; a Load of your own must check for it")
	}
	checkKey(t, r)
	return nil
}

func checkKey(t *table, r *review) {
	var types []string
	for _, part := range t.key {
		types = append(types, part.typeName)
	}
	shape := "is unique"
	if t.lookup.Many {
		shape = "has a list of rows"
	}
	if t.where != "" {
		shape += " where " + t.filter.String()
	}
	if part := t.opaque(); part != nil {
		r.Warn("key column", fmt.Sprintf("only the server can compare keys of %q, as %s: "+
			"every lookup goes to the database, inside the budget", part.label(), part.opaque),
			"guard a column that holds the key in a normal form, under a deterministic collation")
	} else {
		r.Pass("key column", fmt.Sprintf("%q %s, of the type %s", t.keyName(), shape, strings.Join(types, "+")))
	}
	if slices.ContainsFunc(t.labels(), func(name string) bool { return slices.Contains(t.searchable, name) }) {
		return
	}
	concurrently := "CONCURRENTLY "
	if t.root().kind == partitionedTable {
		concurrently = ""
	}
	var fix []string
	for _, owner := range t.owners() {
		fix = append(fix, fmt.Sprintf("CREATE INDEX %sON %s (%s);", concurrently, owner.name, sqldb.SelectList(`"`, t.keyColumns())))
	}
	r.Warn("index", fmt.Sprintf("no index begins with %q, so each load reads the whole table", t.keyName()), strings.Join(fix, "\n"))
}
