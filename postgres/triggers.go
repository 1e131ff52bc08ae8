package postgres

import (
	"context"
	_ "embed" // for changesSQL
	"fmt"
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

// triggerBody records a change to the key %[1]s, named %[2]s, and must never
// fail or wait. While no doorlist renews the lease it only notes which lease
// lapsed, so the change table stops growing with no pruning by writers. It
// avoids nextval, which would change the application's lastval().
const triggerBody = `
DECLARE
    lease int8 := (SELECT last_value FROM doorlist_feed.lease);
    keys text[];
BEGIN
    IF date_part('epoch', clock_timestamp()) > lease THEN
        PERFORM setval('doorlist_feed.lapsed', lease) FROM doorlist_feed.lapsed WHERE last_value <> lease;
        RETURN NULL;
    END IF;
    BEGIN
        keys := ARRAY[CASE WHEN OLD.%[1]s IS NOT NULL THEN concat(OLD.%[1]s) END,
                      CASE WHEN NEW.%[1]s IS NOT NULL THEN concat(NEW.%[1]s) END];
    EXCEPTION
        WHEN undefined_column THEN -- renamed or dropped, which doorlist sees in the catalog
            RETURN NULL;
        WHEN datatype_mismatch THEN -- altered since this session planned the line above
            EXECUTE format('SELECT ARRAY[CASE WHEN ($1).%%1$I IS NOT NULL THEN concat(($1).%%1$I) END,
                CASE WHEN ($2).%%1$I IS NOT NULL THEN concat(($2).%%1$I) END]', %[2]s) INTO keys USING OLD, NEW;
    END;
    INSERT INTO doorlist_feed.changes (relation, key_column, old_key, new_key) VALUES (TG_RELID, %[2]s, keys[1], keys[2]);
    RETURN NULL;
END
`

// indexSQL lets a poll read all relations' changes at once. A change table works
// without it, so it is no part of the format. It is on an expression so that the
// planner can take neither index for the other.
const indexSQL = "CREATE INDEX IF NOT EXISTS changes_by_time ON doorlist_feed.changes ((xid::text::int8))"

const indexedSQL = `EXISTS (SELECT FROM pg_class WHERE relname = 'changes_by_time' AND relnamespace = to_regnamespace('doorlist_feed'))`

// ourTriggersSQL is the FROM and WHERE of a query for the triggers that setup made.
const ourTriggersSQL = `pg_trigger t JOIN pg_proc p ON p.oid = tgfoid
	WHERE pronamespace = to_regnamespace('doorlist_feed')`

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
	// Tables with keys of the same name share a function.
	digest := sqldb.Digest(t.key.name)
	function := "record_" + digest
	body := fmt.Sprintf(triggerBody, quote(t.key.name), "E"+literal(strings.ReplaceAll(t.key.name, `\`, `\\`)))

	var format string
	var schema, indexed, defined bool
	var covered int
	err := f.db.control.QueryRowContext(ctx, `
		SELECT n IS NOT NULL, concat(obj_description(n, 'pg_namespace')), `+indexedSQL+`,
			EXISTS (SELECT FROM pg_proc WHERE pronamespace = n AND proname = $2 AND prosrc = $3),
			(SELECT count(DISTINCT tgrelid) FROM `+ourTriggersSQL+` AND proname = $2 AND tgrelid = ANY ($1)
				AND tgenabled = 'A' AND tgqual IS NULL AND tgattr = ''
				AND tgtype = 29 /* AFTER INSERT OR UPDATE OR DELETE, FOR EACH ROW */)
		FROM to_regnamespace('doorlist_feed') n`, t.oids(), function, body).Scan(&schema, &format, &indexed, &defined, &covered)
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

	var statements []string
	function = "doorlist_feed." + function + "()"
	if !defined {
		statements = append(statements,
			"CREATE OR REPLACE FUNCTION "+function+" RETURNS trigger\n"+
				"LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET bytea_output = hex AS "+dollarQuote(body),
			"GRANT EXECUTE ON FUNCTION "+function+" TO PUBLIC") // whoever adds a partition needs it
	}
	if covered < len(t.tree) {
		trigger := "doorlist_" + digest
		statements = append(statements, fmt.Sprintf(
			"CREATE OR REPLACE TRIGGER %s AFTER INSERT OR UPDATE OR DELETE ON %s FOR EACH ROW EXECUTE FUNCTION %s",
			trigger, t.root().name, function))
		for _, relation := range t.tree { // ALWAYS: also for a subscriber's and a restore's writes
			statements = append(statements, fmt.Sprintf("ALTER TABLE %s ENABLE ALWAYS TRIGGER %s", relation.name, trigger))
		}
	}
	if len(statements) == 0 {
		r.Pass("triggers", "they record every change to "+t.root().name)
		return nil
	}
	r.install("triggers", "the trigger on "+t.root().name+" is missing, altered or not set to fire always", t.setupCommand("triggers"),
		"Each row written to "+t.root().name+" will also run a trigger that inserts its key into an unlogged table. "+
			"That adds little to a single-row commit, but makes bulk writes several times slower. Writers never wait for each other.",
		statements...)
	return nil
}

func literal(text string) string { return sqldb.Quote("'", text) }

func dollarQuote(text string) string {
	mark := "$body$"
	for strings.Contains(text, mark) {
		mark = "$_" + mark[1:]
	}
	return mark + text + mark
}

func (f *triggerFeed) planRemoval(ctx context.Context, t *table) (setup.Plan, error) {
	statements, err := sqldb.Collect(ctx, f.db.control, sqldb.One[string],
		`SELECT format('DROP TRIGGER %I ON %s', tgname, $2::text) FROM `+ourTriggersSQL+` AND tgrelid = $1 AND tgparentid = 0`,
		t.root().oid, t.root().name)
	if err != nil || len(statements) == 0 {
		return setup.Plan{}, err
	}
	return setup.Plan{Statements: append(statements,
		"DO $$ BEGIN IF NOT EXISTS (SELECT FROM "+ourTriggersSQL+")\n\tTHEN DROP SCHEMA doorlist_feed CASCADE; END IF; END $$")}, nil
}
