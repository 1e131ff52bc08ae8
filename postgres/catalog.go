package postgres

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/sql/sqldb"
)

// A table is what the catalog says of a table and its key.
type table struct {
	name   string // as the user gave it
	lookup string // the same as SQL, which follows a swap
	// tree is the table and then its partitions or other descendants.
	tree   []relation
	schema sqldb.Schema
	key    column
	keys   *keyType
}

// A relation is a row of pg_class.
type relation struct {
	oid       uint32
	name      string // as SQL, with the schema
	kind      string
	identity  string // relreplident
	method    string // the table access method
	partition bool
	logged    bool
	rows      int64
}

const (
	ordinaryTable    = "r"
	partitionedTable = "p"
)

type column struct {
	name       string
	number     int
	generated  bool
	primary    bool // it is part of the primary key
	unique     bool // an index that can serve scans and loads keeps it unique
	typeName   string
	typeSchema string // as SQL
	// typeVisible is false if the type's operators are off the search path.
	typeVisible   bool
	deterministic bool
}

func quote(name string) string { return sqldb.Quote(`"`, name) }

func (t *table) root() relation { return t.tree[0] }

func (t *table) oids() []uint32 {
	oids := make([]uint32, len(t.tree))
	for i, r := range t.tree {
		oids[i] = r.oid
	}
	return oids
}

// rows estimates the number of rows.
func (t *table) rows() (n int64) {
	for _, leaf := range t.leaves() {
		n += leaf.rows
	}
	return n
}

// leaves returns the relations that hold rows.
func (t *table) leaves() []relation {
	return slices.DeleteFunc(slices.Clone(t.tree), func(r relation) bool { return r.kind != ordinaryTable })
}

// findTable looks a name up on the search path, and then as schema.table.
// It reads the catalog alone, so it waits for no lock.
func (db *DB) findTable(ctx context.Context, name string) (*table, error) {
	spellings := []string{quote(name)}
	if schema, rest, ok := strings.Cut(name, "."); ok {
		spellings = append(spellings, quote(schema)+"."+quote(rest))
	}
	for _, lookup := range spellings {
		tree, err := sqldb.Collect(ctx, db.control, func(r *relation) []any {
			return []any{&r.oid, &r.name, &r.kind, &r.identity, &r.method, &r.partition, &r.logged, &r.rows}
		}, `
			WITH RECURSIVE tree(oid, depth) AS (
				SELECT to_regclass($1)::oid, 0
				UNION ALL SELECT inhrelid, depth + 1 FROM tree JOIN pg_inherits ON inhparent = tree.oid)
			SELECT c.oid, format('%I.%I', nspname, relname), relkind::text, relreplident::text,
				concat((SELECT amname FROM pg_am WHERE oid = relam)),
				relispartition, relpersistence = 'p', greatest(reltuples, 0)::int8
			FROM tree JOIN pg_class c USING (oid) JOIN pg_namespace n ON n.oid = relnamespace
			ORDER BY depth, c.oid`, lookup)
		if sqlState(err) == codeNoPrivilege {
			return nil, fmt.Errorf("looking up table %q: %w: GRANT USAGE on the schema to %s", name, err, quote(db.config.User))
		}
		if err != nil {
			return nil, fmt.Errorf("looking up table %q: %w", name, err)
		}
		if len(tree) > 0 {
			return &table{name: name, lookup: lookup, tree: tree}, nil
		}
	}
	return nil, fmt.Errorf("database %q has no table %q on the search path: "+
		"check its spelling and case, or write it as schema.table", db.server.Load().database, name)
}

// describe finds a table, its key, and how the server compares keys.
func (db *DB) describe(ctx context.Context, lookup doorlist.Lookup) (t *table, err error) {
	name := lookup.Table
	err = db.control.ask(ctx, func(ctx context.Context) error {
		if t, err = db.findTable(ctx, name); err != nil {
			return err
		}
		if kind := t.root().kind; kind != ordinaryTable && kind != partitionedTable {
			return fmt.Errorf("%q is a view or another relation whose changes cannot be followed: guard the table behind it", name)
		}
		if err := db.findKey(ctx, t, lookup); err != nil {
			return err
		}
		t.keys, err = db.keyTypeOf(ctx, t)
		return err
	})
	return t, err
}

func (db *DB) findKey(ctx context.Context, t *table, lookup doorlist.Lookup) error {
	columns, err := sqldb.Collect(ctx, db.control, func(c *column) []any {
		return []any{&c.name, &c.number, &c.generated, &c.primary, &c.unique,
			&c.typeName, &c.typeSchema, &c.typeVisible, &c.deterministic}
	}, `
		SELECT attname, attnum, attgenerated <> '',
			EXISTS (SELECT FROM pg_index WHERE indrelid = attrelid AND indisprimary AND attnum = ANY (indkey[0:indnkeyatts - 1])),
			EXISTS (SELECT FROM pg_index JOIN pg_opclass o ON o.oid = indclass[0]
				WHERE indrelid = attrelid AND indisunique AND indisvalid AND indnkeyatts = 1 AND indkey[0] = attnum
					AND indpred IS NULL AND indcollation[0] = attcollation AND opcdefault),
			typname, typnamespace::regnamespace::text, pg_type_is_visible(base.oid),
			coalesce((SELECT collisdeterministic FROM pg_collation WHERE oid = attcollation), true)
		FROM pg_attribute, LATERAL (
			WITH RECURSIVE types AS (
				SELECT oid, typname, typnamespace, typbasetype FROM pg_type WHERE oid = atttypid
				UNION ALL SELECT t.oid, t.typname, t.typnamespace, t.typbasetype FROM types JOIN pg_type t ON t.oid = types.typbasetype)
			SELECT * FROM types WHERE typbasetype = 0) base
		WHERE attrelid = $1 AND attnum > 0 AND NOT attisdropped ORDER BY attnum`, t.root().oid)
	if err != nil {
		return fmt.Errorf("reading the columns of %q: %w", t.name, err)
	}
	t.schema = sqldb.Schema{Table: t.name}
	for _, c := range columns {
		t.schema.Columns = append(t.schema.Columns, c.name)
		if c.primary {
			t.schema.Primary = append(t.schema.Primary, c.name)
		}
		if c.unique {
			t.schema.Indexes = append(t.schema.Indexes, sqldb.Index{Columns: []string{c.name}, Unique: true})
		}
	}
	names, err := t.schema.Key(lookup)
	if err != nil {
		return err
	}
	t.key = columns[slices.Index(t.schema.Columns, names[0])]
	return nil
}

// optional turns the absence of a row into false.
func optional(err error) (bool, error) {
	if errors.Is(err, sql.ErrNoRows) {
		return false, nil
	}
	return err == nil, err
}
