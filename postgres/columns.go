package postgres

import (
	"context"
	"fmt"
	"slices"

	"github.com/doorlist-go/doorlist/internal/sql/sqldb"
)

// A column is a row of pg_attribute. Its type is the one behind any domain.
type column struct {
	name      string
	printed   string // its name as the server prints it in SQL
	number    int
	generated string // attgenerated

	typeName   string
	typeSchema string // as SQL
	typmod     int
	enum       bool
	// typeVisible is false if the type's operators are off the search path.
	typeVisible bool
	// typeUsable is false if the role may not name the type.
	typeUsable bool

	collationID   uint32
	collation     string // as SQL
	deterministic bool
}

const virtualColumn = "v"

func (c column) is(builtIn ...string) bool {
	return c.typeSchema == "pg_catalog" && slices.Contains(builtIn, c.typeName)
}

// temporal reports whether the text of its values depends on DateStyle.
func (c column) temporal() bool { return c.is("date", "timestamp", "timestamptz") }

// typeSQL is its type, with no length.
func (c column) typeSQL() string { return c.typeSchema + "." + quote(c.typeName) }

// operand is the column in a comparison. prefix is empty, or its table and a dot.
func (c column) operand(prefix string) string {
	if c.enum { // a domain over one has no operators
		return prefix + quote(c.name) + "::" + c.typeSQL()
	}
	return prefix + quote(c.name)
}

// text is SQL for its value, in a form that its type reads back under any settings.
func (c column) text() string {
	if c.temporal() {
		return "to_json(" + quote(c.name) + ") #>> '{}'"
	}
	return quote(c.name) + "::text"
}

// lowered is the name in a key of the column's lower case.
func (c column) lowered() string { return "lower(" + c.name + ")" }

func (t *table) column(name string) (column, bool) {
	if i := slices.Index(t.schema.Columns, name); i >= 0 {
		return t.columns[i], true
	}
	return column{}, false
}

func (db *DB) readColumns(ctx context.Context, t *table) (err error) {
	t.columns, err = sqldb.Collect(ctx, db.control, func(c *column) []any {
		return []any{&c.name, &c.printed, &c.number, &c.generated, &c.typeName, &c.typeSchema, &c.typmod, &c.enum, &c.typeVisible, &c.typeUsable,
			&c.collationID, &c.collation, &c.deterministic}
	}, `
		SELECT attname, quote_ident(attname), attnum, attgenerated::text,
			typname, typnamespace::regnamespace::text, typmod, typtype = 'e', pg_type_is_visible(base.oid), has_schema_privilege(typnamespace, 'USAGE'),
			attcollation, attcollation::regcollation::text,
			coalesce((SELECT collisdeterministic FROM pg_collation WHERE oid = attcollation), true)
		FROM pg_attribute, LATERAL (
			WITH RECURSIVE types AS (
				SELECT oid, typname, typnamespace, typtype, typbasetype, greatest(atttypmod, typtypmod) AS typmod FROM pg_type WHERE oid = atttypid
				UNION ALL SELECT t.oid, t.typname, t.typnamespace, t.typtype, t.typbasetype, greatest(typmod, t.typtypmod)
				FROM types JOIN pg_type t ON t.oid = types.typbasetype)
			SELECT * FROM types WHERE typbasetype = 0) base
		WHERE attrelid = $1 AND attnum > 0 AND NOT attisdropped ORDER BY attnum`, t.root().oid)
	if err != nil {
		return fmt.Errorf("reading the columns of %q: %w", t.lookup.Table, err)
	}
	t.schema = sqldb.Schema{Table: t.lookup.Table}
	for _, c := range t.columns {
		t.schema.Columns = append(t.schema.Columns, c.name)
	}
	return nil
}
