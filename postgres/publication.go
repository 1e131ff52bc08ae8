package postgres

import (
	"context"
	"fmt"

	"github.com/doorlist-go/doorlist/setup"
)

const (
	publication = "doorlist"
	// identityRecord publishes nothing. It lists the tables whose replica identity
	// setup changed, in a form that follows renames and survives a dump.
	identityRecord = "doorlist_full_identity"

	useTriggers        = "use --feed triggers"
	orTriggersAfterSQL = "\n-- Or " + useTriggers + "."
)

func (s *server) publicationOptions() string {
	options := "publish = 'insert, update, delete', publish_via_partition_root = true"
	if s.version >= 18_00_00 { // or adding such a column would break updates under REPLICA IDENTITY FULL
		options += ", publish_generated_columns = stored"
	}
	return "(" + options + ")"
}

// publishedSQL changes with the publication's options and with its entry for r.oid.
const publishedSQL = `SELECT concat_ws('/', p.xmin, m.oid, m.xmin) FROM pg_publication_rel m JOIN pg_publication p ON p.oid = prpubid
	WHERE prrelid = r.oid AND pubname = '` + publication + `'`

func (f *logFeed) setUpRelations() string {
	return `SELECT prrelid FROM pg_publication_rel JOIN pg_publication p ON p.oid = prpubid WHERE pubname = '` + publication + `'`
}

// fingerprint adds the replica identity. One that was changed and changed back
// shows in the stream, except on a partition. There it shows in the row of pg_class
// under FULL, and otherwise takes an index of the partition's own.
func (f *logFeed) fingerprint() string {
	return `SELECT concat_ws(' ', relreplident, CASE WHEN relispartition AND relreplident = 'f' THEN c.xmin END,
			(SELECT indkey FROM pg_index WHERE indrelid = r.oid AND indisreplident AND indisvalid LIMIT 1),
			(SELECT sum(i.xmin::text::int8) FROM pg_index i WHERE c.relispartition AND indrelid = r.oid AND indisunique
				AND NOT (SELECT relispartition FROM pg_class WHERE oid = indexrelid)),
			(` + publishedSQL + `))
		FROM pg_class c WHERE oid = r.oid`
}

func (f *logFeed) checkSetup(ctx context.Context, t *table, r *review) error {
	for _, part := range t.key {
		if part.generated != "" {
			r.reject("key column", fmt.Sprintf("%q is generated, and so left out of the stream", part.name), useTriggers)
		}
	}
	if t.root().kind == partitionedTable && f.db.server.Load().version < 15_00_00 {
		r.reject("table", t.root().name+" is partitioned, and a stream of PostgreSQL 14 can ignore a newly attached partition",
			"upgrade the server, or "+useTriggers)
	}
	for _, leaf := range t.leaves() {
		if !leaf.logged {
			r.Refuse("table", leaf.name+" is unlogged", "ALTER TABLE "+leaf.name+" SET LOGGED;"+orTriggersAfterSQL)
		}
		if leaf.method != "heap" {
			r.reject("table", leaf.name+" uses the access method "+leaf.method+", whose changes may not reach the stream", useTriggers)
		}
	}
	if r.unfit {
		return nil
	}
	// In this order: a table that is published with no identity cannot be updated.
	if err := f.checkIdentity(ctx, t, r); err != nil || r.unfit {
		return err
	}
	for _, owner := range t.owners() {
		if err := f.checkPublication(ctx, t, owner, r); err != nil {
			return err
		}
	}
	return nil
}

func (f *logFeed) checkPublication(ctx context.Context, t *table, owner relation, r *review) error {
	const check = "publication"
	first, options := owner == t.root(), f.db.server.Load().publicationOptions()
	var everything, complete, member, partial bool
	exists, err := optional(f.db.control.QueryRowContext(ctx, `
		SELECT puballtables, pubinsert AND pubupdate AND pubdelete AND (pubviaroot OR NOT $3), m.oid IS NOT NULL,
			coalesce(to_jsonb(m) ->> 'prqual', to_jsonb(m) ->> 'prattrs') IS NOT NULL
		FROM pg_publication p LEFT JOIN pg_publication_rel m ON prpubid = p.oid AND prrelid = $2
		WHERE pubname = $1`, publication, owner.oid, owner.kind == partitionedTable,
	).Scan(&everything, &complete, &member, &partial))
	if err != nil {
		return err
	}
	mend := func(detail, note string, statements ...string) {
		// Not the statements: run without those of checkIdentity, they could break updates.
		r.install(check, detail, t.setupCommand("log"), note, statements...)
	}
	if first && exists && !complete {
		mend("the publication leaves out some changes", "", "ALTER PUBLICATION "+publication+" SET "+options)
	}
	switch {
	case everything && !first:
	case everything:
		r.RefuseServer(check, `the publication "doorlist" is FOR ALL TABLES, and must list them`,
			"-- Only if nothing else subscribes to it, run this and then doorlist setup:\n-- DROP PUBLICATION doorlist;"+orTriggersAfterSQL)
	case !member:
		mend(owner.name+" is not published",
			"While "+owner.name+" is published it must keep a replica identity: if you drop its primary key, add the new one in the same transaction.",
			publish(publication, options, owner.name)...)
	case partial:
		mend("the publication has a row filter or a column list for "+owner.name, "",
			alterPublication(publication, "DROP", owner.name), alterPublication(publication, "ADD", owner.name))
	case complete:
		r.Pass(check, "it holds every change to "+owner.name)
	}
	return nil
}

// publish does not depend on whether the publication exists or has the table, so that
// the plans for several lookups can be made before any is applied.
func publish(name, options, table string) []string {
	return []string{
		ignoring("duplicate_object", "CREATE PUBLICATION "+name+" WITH "+options),
		ignoring("duplicate_object", alterPublication(name, "ADD", table)),
	}
}

// ignoring makes a statement do nothing where it would fail with the given condition.
func ignoring(condition, statement string) string {
	return "DO " + dollarQuote(" BEGIN "+statement+"; EXCEPTION WHEN "+condition+" THEN END ")
}

func alterPublication(name, verb, table string) string {
	return fmt.Sprintf("ALTER PUBLICATION %s %s TABLE ONLY %s", name, verb, table)
}

func (f *logFeed) published(ctx context.Context, name, table string) (listed bool, err error) {
	err = f.db.control.QueryRowContext(ctx, `
		SELECT EXISTS (SELECT FROM pg_publication_rel JOIN pg_publication p ON p.oid = prpubid JOIN pg_class c ON c.oid = prrelid
			WHERE pubname = $1 AND format('%s.%I', relnamespace::regnamespace, relname) = $2)`, name, table).Scan(&listed)
	return listed, err
}

func (f *logFeed) planRemoval(ctx context.Context, t *table) (setup.Plan, error) {
	var plan setup.Plan
	var shared bool
	err := f.db.control.QueryRowContext(ctx, `
		SELECT EXISTS (SELECT FROM pg_publication_tables WHERE pubname NOT IN ($2, $3) AND EXISTS (
			SELECT FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
			WHERE c.oid = ANY ($1) AND nspname = schemaname AND relname = tablename))`,
		t.oids(), publication, identityRecord).Scan(&shared)
	if err != nil {
		return plan, err
	}
	for _, name := range []string{publication, identityRecord} {
		before := len(plan.Statements)
		for _, r := range t.tree {
			listed, err := f.published(ctx, name, r.name)
			if err != nil {
				return setup.Plan{}, err
			}
			if !listed {
				continue
			}
			plan.Statements = append(plan.Statements, ignoring("undefined_object", alterPublication(name, "DROP", r.name)))
			switch {
			case name != identityRecord || r.identity != "f":
			case shared:
				plan.Notes = append(plan.Notes, r.name+" keeps REPLICA IDENTITY FULL, on which another publication may depend.")
			default:
				plan.Statements = append(plan.Statements, "ALTER TABLE "+r.name+" REPLICA IDENTITY DEFAULT")
			}
		}
		if len(plan.Statements) > before {
			plan.Statements = append(plan.Statements, fmt.Sprintf("DO $$ BEGIN IF NOT EXISTS "+
				"(SELECT FROM pg_publication_tables WHERE pubname = '%s') THEN DROP PUBLICATION IF EXISTS %[1]s; END IF; END $$", name))
		}
	}
	return plan, nil
}
