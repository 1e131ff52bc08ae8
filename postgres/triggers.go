package postgres

import (
	"context"
	_ "embed" // for changesSQL
	"fmt"
	"slices"
	"strings"

	"github.com/doorlist-go/doorlist/internal/sql/sqldb"
	"github.com/doorlist-go/doorlist/setup"
)

// changesSQL creates what all triggers share. USAGE on the schema is the one
// right that admits a reader. Its tables are unlogged, which keeps them out of
// other publications; the crash that empties them also ends every subscription.
//
//go:embed changes.sql
var changesSQL string

const changesFormat = "doorlist change table, format 1"

// indexSQL lets a poll read all relations' changes at once. A change table works
// without it, so it is no part of the format. It is on an expression so that the
// planner can take neither index for the other.
const indexSQL = "CREATE INDEX IF NOT EXISTS changes_by_time ON doorlist_feed.changes ((xid::text::int8))"

const indexedSQL = `EXISTS (SELECT FROM pg_class WHERE relname = 'changes_by_time' AND relnamespace = to_regnamespace('doorlist_feed'))`

// ourTriggersSQL is the FROM and WHERE of a query for the triggers that setup made.
const ourTriggersSQL = `pg_trigger t JOIN pg_proc p ON p.oid = tgfoid
	WHERE pronamespace = to_regnamespace('doorlist_feed')`

func (f *triggerFeed) setUpRelations() string { return "SELECT tgrelid FROM " + ourTriggersSQL }

func (f *triggerFeed) fingerprint() string {
	return `SELECT concat_ws('/', sum(t.xmin::text::int8), sum(p.xmin::text::int8),
			(SELECT sum(relfilenode::int8) FROM pg_class -- which TRUNCATE and RESTART change
				WHERE relname IN ('changes', 'lease', 'lapsed') AND relnamespace = to_regnamespace('doorlist_feed')),
			(SELECT ` + indexedSQL + `))
		FROM ` + ourTriggersSQL + ` AND tgrelid = r.oid`
}

func (f *triggerFeed) checkAccess(ctx context.Context, _ *table, r *review) error {
	var admitted bool
	var readOnly string
	err := f.db.control.QueryRowContext(ctx, `
		SELECT has_schema_privilege(to_regnamespace('doorlist_feed'), 'USAGE') IS NOT FALSE,
			current_setting('default_transaction_read_only')`).Scan(&admitted, &readOnly)
	switch {
	case err != nil:
		return err
	case !admitted:
		r.RefuseServer("change table rights", "the role may not read the change table", "GRANT USAGE ON SCHEMA doorlist_feed TO "+r.role+";")
	case readOnly == "on":
		r.RefuseServer("change table rights", "the role's transactions are read-only, so it cannot prune the change table",
			"point the URL at the writable primary, with a role of doorlist's own that is not read-only")
	}
	return nil
}

func (f *triggerFeed) checkSetup(ctx context.Context, t *table, r *review) error {
	var format string
	var schema, indexed bool
	err := f.db.control.QueryRowContext(ctx, `
		SELECT n IS NOT NULL, concat(obj_description(n, 'pg_namespace')), `+indexedSQL+`
		FROM to_regnamespace('doorlist_feed') n`).Scan(&schema, &format, &indexed)
	switch {
	case err != nil:
		return err
	case !schema:
		r.install("change table", "there is none", t.setupCommand("triggers"),
			"A role other than this one needs GRANT USAGE ON SCHEMA doorlist_feed to follow the table.",
			append(strings.Split(strings.TrimSuffix(changesSQL, ";\n"), ";\n\n"), indexSQL)...)
	case format != changesFormat:
		r.RefuseServer("change table", fmt.Sprintf("the schema doorlist_feed is marked %q, not %q", format, changesFormat),
			"-- Use the doorlist that made it. Or, only if none uses it any more, run this and then doorlist setup for each table:\n"+
				"-- DROP SCHEMA doorlist_feed CASCADE;")
	case !indexed:
		r.Warn("change table", "it lacks an index, so a barrier costs more with each table and partition", t.setupCommand("triggers"))
		r.plan.Notes = append(r.plan.Notes, "Writers wait while the change table, which holds about a minute of changes, is indexed.")
		r.plan.Statements = append(r.plan.Statements, indexSQL)
	default:
		r.Pass("change table", "doorlist_feed.changes")
	}
	f.indexed.Store(indexed)
	return f.checkTriggers(ctx, t, r)
}

func (f *triggerFeed) checkTriggers(ctx context.Context, t *table, r *review) error {
	triggers, err := sqldb.Collect(ctx, f.db.control, func(tr *trigger) []any { return []any{&tr.relation, &tr.argument, &tr.body} }, `
		SELECT tgrelid, concat(`+argumentSQL+`), prosrc FROM `+ourTriggersSQL+` AND tgrelid = ANY ($1)
			AND tgenabled = 'A' AND tgqual IS NULL AND tgattr = ''
			AND tgtype = 29 /* AFTER INSERT OR UPDATE OR DELETE, FOR EACH ROW */`, t.oids())
	if err != nil {
		return err
	}
	covered, outdated := map[uint32]bool{}, false
	for _, tr := range triggers {
		covered[tr.relation] = covered[tr.relation] || tr.records(t)
		outdated = outdated || tr.relation == t.root().oid && t.schema.Has(tr.columns()) != nil
	}
	lacking := slices.DeleteFunc(slices.Clone(t.tree), func(r relation) bool { return covered[r.oid] })
	switch name := t.root().name; {
	case len(lacking) > 0:
		r.install("triggers", fmt.Sprintf("the trigger on %s is missing, altered, not set to fire always, or does not record %q", lacking[0].name, t.keyName()),
			t.setupCommand("triggers"),
			"Each row written to "+name+" will also run one trigger, for all its lookups, that inserts their keys into an unlogged table. "+
				"That adds little to a single-row commit, but makes bulk writes several times slower. Writers never wait for each other.",
			t.installTriggers(lacking)...)
	case outdated:
		r.Warn("triggers", "the trigger on "+name+" looks for a column that is gone, which slows writes", t.setupCommand("triggers"))
		r.plan.Statements = append(r.plan.Statements, t.installTriggers(t.tree)...)
	default:
		r.Pass("triggers", "they record every change to "+name)
	}
	return nil
}

// installTriggers returns the SQL that makes relations of the table record its key.
func (t *table) installTriggers(relations []relation) (statements []string) {
	owners := relations
	if !t.inherited() {
		owners, relations = t.owners(), t.tree
	}
	for _, owner := range owners {
		statements = append(statements, extendTrigger(owner.name, t.keyColumns()))
	}
	for _, r := range relations { // ALWAYS: also for a subscriber's and a restore's writes
		statements = append(statements, "ALTER TABLE "+r.name+" ENABLE ALWAYS TRIGGER "+keysTrigger)
	}
	return statements
}

func (f *triggerFeed) planRemoval(ctx context.Context, t *table) (setup.Plan, error) {
	statements, err := sqldb.Collect(ctx, f.db.control, sqldb.One[string], `
		SELECT format('DROP TRIGGER IF EXISTS %I ON %s', tgname, (SELECT format('%s.%I', relnamespace::regnamespace, relname) FROM pg_class WHERE oid = tgrelid))
		FROM `+ourTriggersSQL+` AND tgrelid = ANY ($1) AND tgparentid = 0`, t.oids())
	if err != nil || len(statements) == 0 {
		return setup.Plan{}, err
	}
	return setup.Plan{Statements: append(statements,
		"DO $$ BEGIN IF NOT EXISTS (SELECT FROM "+ourTriggersSQL+")\n\tTHEN DROP SCHEMA IF EXISTS doorlist_feed CASCADE; END IF; END $$")}, nil
}
