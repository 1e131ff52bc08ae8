package postgres

import (
	"context"
	"encoding/json"
	"strings"

	"github.com/doorlist-go/doorlist/internal/sql/sqldb"
)

// typesSQL lists the types, other than built-in ones, that the columns of the
// relation r are made of, however deeply.
const typesSQL = `WITH RECURSIVE used(oid) AS (
		SELECT atttypid FROM pg_attribute WHERE attrelid = r.oid AND attnum > 0 AND atttypid >= 16384
		UNION SELECT part FROM used, LATERAL (
			SELECT unnest(ARRAY[typbasetype, typelem] || ARRAY(SELECT atttypid FROM pg_attribute WHERE attrelid = typrelid)
				|| ARRAY(SELECT rngsubtype FROM pg_range WHERE rngtypid = used.oid OR rngmultitypid = used.oid))
			FROM pg_type WHERE oid = used.oid) parts(part) WHERE part >= 16384)
	SELECT oid, typtype, typrelid FROM pg_type WHERE oid = ANY (ARRAY(TABLE used))`

// shadowableSQL is true of a row of pg_class if a new table of its name, in an
// earlier schema of the search path, would take its place.
const shadowableSQL = `pg_table_is_visible(oid) AND relnamespace <> to_regnamespace(quote_ident(current_schema))`

// fingerprintSQL digests the definition of each relation in $1, whose deciding
// columns are named in $2. DDL is in neither feed, yet ATTACH PARTITION, a swap or
// ALTER ... USING adds keys, and ALTER TYPE changes values.
//
// It takes values where it can, so that grants, statistics and storage settings
// cause no scan. It takes a row's xmin, which every update changes, where DDL
// does harm even if it is undone: while the table or its key has another name,
// loads and feeds read the wrong one. Renaming a table updates its row type.
// A virtual column's new expression changes its values with no rewrite.
func (db *DB) fingerprintSQL() string {
	subscribed := `EXISTS (SELECT FROM pg_subscription_rel WHERE srrelid = r.oid OFFSET 0)`
	if db.options.soleWriter {
		subscribed = "false"
	}
	return `SELECT concat_ws(' ', r.oid, ` + subscribed + `,
			(SELECT concat_ws(' ', relfilenode, relpersistence, relispartition, relnamespace::regnamespace,
					(SELECT xmin FROM pg_type WHERE oid = reltype),
					CASE WHEN NOT relispartition THEN concat_ws(' ', pg_table_is_visible(oid), ` + shadowableSQL + `, row_security_active(oid),
						(SELECT bool_and(has_column_privilege(attrelid, attnum, 'SELECT')) FROM pg_attribute WHERE attrelid = r.oid AND r.deciding ? attname),
						(SELECT sum(hashtextextended(concat(types.oid,
								ARRAY(SELECT xmin::text FROM pg_enum WHERE enumtypid = types.oid ORDER BY enumsortorder),
								ARRAY(SELECT xmin::text FROM pg_attribute WHERE attrelid = typrelid ORDER BY attnum)), 0))
							FROM (` + typesSQL + `) types)) END)
				FROM pg_class WHERE oid = r.oid),
			(SELECT sum(hashtextextended(concat_ws(' ', attnum, attname, atttypid, atttypmod, attcollation, attgenerated,
					CASE WHEN r.deciding ? attname THEN xmin END,
					CASE WHEN attgenerated = 'v' THEN (SELECT xmin FROM pg_attrdef WHERE adrelid = attrelid AND adnum = attnum) END), 0))
				FROM pg_attribute WHERE attrelid = r.oid AND attnum > 0),
			(SELECT sum(DISTINCT hashtextextended(concat_ws('/', indkey, indclass, indcollation, indisprimary, indimmediate, indexprs, indpred), 0))
				FROM pg_index WHERE indrelid = r.oid AND indisunique AND indisvalid AND (indisprimary OR indexprs IS NOT NULL
					OR indkey::int2[] && ARRAY(SELECT attnum FROM pg_attribute WHERE attrelid = r.oid AND r.deciding ? attname))),
			(SELECT sum(xmin::text::int8) FROM pg_inherits WHERE inhparent = r.oid),
			(` + db.feed.fingerprint() + `))
		FROM unnest($1::oid[], $2::text[]::jsonb[]) WITH ORDINALITY r(oid, deciding, place) ORDER BY place`
}

// fingerprints returns one for each relation of each subscription, in order.
func (db *DB) fingerprints(ctx context.Context, subs ...*subscription) ([]string, error) {
	var oids []uint32
	var columns []string
	for _, s := range subs {
		for _, oid := range s.oids {
			oids, columns = append(oids, oid), append(columns, s.deciding)
		}
	}
	return sqldb.Collect(ctx, db.control, sqldb.One[string], db.fingerprintSQL(), oids, columns)
}

func jsonList(names []string) string {
	list, _ := json.Marshal(names) // strings always encode
	return string(list)
}

// A dependency is an object on which a table's fingerprint depends.
type dependency struct {
	kind string
	oid  uint32
}

// The kinds of dependency.
const (
	onRelation = "c" // one of its own, or that of a composite type
	onEnum     = "e"
	onFunction = "f" // a trigger's
	onPath     = "p" // the table itself, if another could shadow it
)

func (db *DB) dependencies(ctx context.Context, tree []uint32) ([]dependency, error) {
	return sqldb.Collect(ctx, db.control, func(d *dependency) []any { return []any{&d.kind, &d.oid} }, `
		SELECT d.* FROM (SELECT ($1::oid[])[1]) r(oid), LATERAL (`+strings.Join([]string{
		`SELECT typtype::text, CASE typtype WHEN 'c' THEN typrelid ELSE oid END FROM (` + typesSQL + `) types WHERE typtype IN ('c', 'e')`,
		`SELECT 'c', unnest($1)`,
		`SELECT DISTINCT 'f', tgfoid FROM ` + ourTriggersSQL + ` AND tgrelid = ANY ($1)`,
		`SELECT 'p', oid FROM pg_class WHERE oid = r.oid AND ` + shadowableSQL,
	}, " UNION ALL ")+`) d`, tree)
}
