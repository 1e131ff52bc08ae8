package mysql

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	wire "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/sql/sqldb"
)

// A tableName is a table's full name.
type tableName struct{ schema, table string }

func (n tableName) String() string { return quote(n.schema) + "." + quote(n.table) }

// same reports whether two names are one table's.
func (s *server) same(a, b tableName) bool {
	return a == b || s.foldCase && strings.EqualFold(a.table, b.table) && strings.EqualFold(a.schema, b.schema)
}

// A table is what the catalog says of a table and its key column.
type table struct {
	name       tableName
	lookup     doorlist.Lookup
	definition string // from SHOW CREATE TABLE
	readAt     time.Time
	kind       string // such as "BASE TABLE"
	engine     string
	rows       int64
	columns    []column
	schema     sqldb.Schema
	key        column

	// These are set by describeGuardable.
	codec   keyCodec
	parents []parent
}

type column struct {
	name               string
	index              int    // in a row event
	dataType, fullType string // such as "int" and "int(10) unsigned"
	charset, collation string
	length, octets     int // the most characters and bytes
	extra              string
}

// describe reads what it takes to load a table's rows by key.
func (s *server) describe(ctx context.Context, db sqldb.Querier, lookup doorlist.Lookup) (*table, error) {
	t := &table{name: tableName{s.schema, lookup.Table}, lookup: lookup}
	// This comes first since it waits for DDL that is logged but not yet
	// committed, which MySQL's information_schema would read past.
	definition, err := showCreate(ctx, db, t.name)
	if err == nil {
		if known := s.catalog.recent(lookup, definition); known != nil {
			return new(*known), nil
		}
		t.definition, t.readAt = definition, time.Now()
		err = t.read(ctx, db)
	}
	if err != nil {
		if hasCode(err, wire.ER_NO_SUCH_TABLE, wire.ER_WRONG_TABLE_NAME) || denied(err) {
			return nil, problem{"table", fmt.Sprintf("%s does not exist, is a view, or has columns that the account may not read", t.name),
				fmt.Sprintf("-- Check the name and its case. If they are right:\nGRANT SELECT ON %s TO %s;", t.name, s.account(ctx, db))}
		}
		return nil, fmt.Errorf("describing %s: %w", t.name, err)
	}
	keyNames, err := t.schema.Key(lookup)
	if err != nil {
		return nil, problem{"key column", err.Error(), t.keyAdvice(lookup.Key)}
	}
	t.key = t.columns[slices.Index(t.schema.Columns, keyNames[0])]
	if err := t.checkKeyType(); err != nil {
		return nil, err
	}
	s.catalog.note(lookup, *t)
	return t, nil
}

func (t *table) read(ctx context.Context, db sqldb.Querier) (err error) {
	err = db.QueryRowContext(ctx, `SELECT table_type, COALESCE(engine, ''), COALESCE(table_rows, 0)
		FROM information_schema.tables WHERE table_schema = ? AND table_name = ?`, t.name.schema, t.name.table).
		Scan(&t.kind, &t.engine, &t.rows)
	if err != nil {
		return err
	}
	if t.columns, err = readColumns(ctx, db, t.name); err != nil {
		return err
	}
	t.schema = sqldb.Schema{Table: t.name.table, FoldCase: true}
	for _, c := range t.columns {
		t.schema.Columns = append(t.schema.Columns, c.name)
	}
	return t.readIndexes(ctx, db)
}

func showCreate(ctx context.Context, db sqldb.Querier, name tableName) (string, error) {
	record, err := firstRecord(ctx, db, "SHOW CREATE TABLE "+name.String())
	return record["Create Table"], err
}

func readColumns(ctx context.Context, db sqldb.Querier, name tableName) ([]column, error) {
	return sqldb.Collect(ctx, db, func(c *column) []any {
		return []any{&c.name, &c.index, &c.dataType, &c.fullType, &c.charset, &c.collation, &c.length, &c.octets, &c.extra}
	}, `SELECT column_name, ordinal_position - 1, data_type, column_type, COALESCE(character_set_name, ''),
			COALESCE(collation_name, ''), COALESCE(character_maximum_length, 0), COALESCE(character_octet_length, 0), COALESCE(extra, '')
		FROM information_schema.columns WHERE table_schema = ? AND table_name = ? ORDER BY ordinal_position`,
		name.schema, name.table)
}

func (t *table) readIndexes(ctx context.Context, db sqldb.Querier) error {
	type part struct {
		index, column string
		ordered       bool // a prefix or a hash cannot order the key scan
	}
	parts, err := sqldb.Collect(ctx, db, func(p *part) []any { return []any{&p.index, &p.column, &p.ordered} },
		`SELECT index_name, COALESCE(column_name, ''), sub_part IS NULL AND index_type = 'BTREE'
		FROM information_schema.statistics WHERE table_schema = ? AND table_name = ? AND non_unique = 0
		ORDER BY seq_in_index`, t.name.schema, t.name.table)
	width := map[string]int{}
	for _, p := range parts {
		width[p.index]++
	}
	for _, p := range parts {
		usable := p.ordered && slices.Contains(t.schema.Columns, p.column)
		if p.index == "PRIMARY" && (usable || width[p.index] > 1) {
			t.schema.Primary = append(t.schema.Primary, p.column)
		}
		if usable && width[p.index] == 1 {
			t.schema.Indexes = append(t.schema.Indexes, sqldb.Index{Columns: []string{p.column}, Unique: true})
		}
	}
	return err
}

// describeGuardable is describe for a table that a feed is to follow. It
// returns a [problem] if neither feed could.
func (s *server) describeGuardable(ctx context.Context, db sqldb.Querier, lookup doorlist.Lookup) (*table, error) {
	t, err := s.describe(ctx, db, lookup)
	if err != nil {
		return nil, err
	}
	switch {
	case t.kind != "BASE TABLE":
		return nil, problem{"table", fmt.Sprintf("%s is of type %s, whose rows change unseen", t.name, t.kind), "guard an ordinary table"}
	case t.engine != "InnoDB":
		return nil, problem{"table", fmt.Sprintf("%s uses the engine %s, whose writes are not commits", t.name, t.engine),
			fmt.Sprintf("ALTER TABLE %s ENGINE = InnoDB;", t.name)}
	case strings.Contains(t.key.extra, "VIRTUAL"):
		return nil, problem{"key column", quote(t.key.name) + " is virtual, so a change may not carry it", "make it a STORED column"}
	}
	if t.codec, err = s.newCodec(ctx, db, t); err != nil {
		return nil, err
	}
	if t.parents, err = s.readParents(ctx, db, t); err != nil {
		return nil, err
	}
	return t, nil
}

// account returns the user as GRANT spells it.
func (s *server) account(ctx context.Context, db sqldb.Querier) string {
	var account string
	if db.QueryRowContext(ctx, "SELECT CURRENT_USER()").Scan(&account) != nil {
		return quote(s.config.User)
	}
	at := strings.LastIndex(account, "@")
	return quote(account[:at]) + "@" + quote(account[at+1:])
}

// A followed table is the part of a subscription that both feeds share.
type followed struct {
	*table
	server *server
	term   *term
}

func (f followed) Table() doorlist.Table { return f.public(f.term.identity) }

// keyAdvice is the fix for a key that the table's schema has refused.
func (t *table) keyAdvice(key string) string {
	if key == "" || key == "*" || t.schema.Has([]string{key}) != nil {
		return "name a unique column of the table as the key, as in --table users:email"
	}
	return fmt.Sprintf("-- Choose another key. Or, if no two rows may ever share this one:\nALTER TABLE %s ADD UNIQUE (%s);", t.name, quote(key))
}
