package postgres

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/sql/rowfilter"
	"github.com/doorlist-go/doorlist/internal/sql/sqldb"
)

// A table is what the catalog says of a table and of one lookup in it.
type table struct {
	lookup doorlist.Lookup
	from   string // the lookup's table as SQL, which follows a swap
	// tree is the table and then its partitions or other descendants.
	tree    []relation
	columns []column
	schema  sqldb.Schema
	// searchable is what some index of any kind begins with.
	searchable []string

	key    []*keyPart
	types  sqldb.KeyTypes // of key
	filter rowfilter.Filter
	where  string // filter as SQL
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

func (r relation) isTable() bool { return r.kind == ordinaryTable || r.kind == partitionedTable }

func quote(name string) string { return sqldb.Quote(`"`, name) }

func (t *table) root() relation { return t.tree[0] }

// inherited reports whether other tables inherit from this one.
func (t *table) inherited() bool { return t.root().kind == ordinaryTable && len(t.tree) > 1 }

// owners returns the relations that are published, or given a trigger, in their own
// right. A partition has both through its root, and a child does not.
func (t *table) owners() []relation {
	if t.inherited() {
		return t.tree
	}
	return t.tree[:1]
}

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
	for _, from := range spellings {
		tree, err := sqldb.Collect(ctx, db.control, func(r *relation) []any {
			return []any{&r.oid, &r.name, &r.kind, &r.identity, &r.method, &r.partition, &r.logged, &r.rows}
		}, `
			WITH RECURSIVE tree(oid, depth) AS (
				SELECT to_regclass($1)::oid, 0
				UNION SELECT inhrelid, 1 FROM tree JOIN pg_inherits ON inhparent = tree.oid)
			SELECT c.oid, format('%I.%I', nspname, relname), relkind::text, relreplident::text,
				concat((SELECT amname FROM pg_am WHERE oid = relam)),
				relispartition, relpersistence = 'p', greatest(reltuples, 0)::int8
			FROM tree JOIN pg_class c USING (oid) JOIN pg_namespace n ON n.oid = relnamespace
			WHERE depth = 0 OR relpersistence <> 't' -- no query reads another session's child
			ORDER BY depth, c.oid`, from)
		if sqlState(err) == codeNoPrivilege {
			return nil, fmt.Errorf("looking up table %q: %w: GRANT USAGE on the schema to %s", name, err, quote(db.config.User))
		}
		if err != nil {
			return nil, fmt.Errorf("looking up table %q: %w", name, err)
		}
		if len(tree) > 0 {
			return &table{from: from, tree: tree}, nil
		}
	}
	return nil, fmt.Errorf("database %q has no table %q on the search path: "+
		"check its spelling and case, or write it as schema.table", db.server.Load().database, name)
}

// optional turns the absence of a row into false.
func optional(err error) (bool, error) {
	if errors.Is(err, sql.ErrNoRows) {
		return false, nil
	}
	return err == nil, err
}
