package mysql

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	wire "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/sql/rowfilter"
	"github.com/doorlist-go/doorlist/internal/sql/sqldb"
)

// A tableName is a table's full name.
type tableName struct{ schema, table string }

func (n tableName) String() string { return quote(n.schema) + "." + quote(n.table) }

// same reports whether two names are one table's.
func (s *server) same(a, b tableName) bool {
	return a == b || s.foldCase && strings.EqualFold(a.table, b.table) && strings.EqualFold(a.schema, b.schema)
}

// A table is what the catalog says of a table and one lookup of it.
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
	ordered    sqldb.Schema // has just the indexes that are in order of whole columns
	key        []column
	filter     rowfilter.Filter
	revealing  []column // see [server.revealingColumns]

	// These are set by describeGuardable.
	codecs  []keyCodec // of the key's columns
	parents []parent
}

type column struct {
	name               string
	index              int    // in a row event
	dataType, fullType string // such as "int" and "int(10) unsigned"
	charset, collation string
	length, octets     int // the most characters and bytes
	nullable           bool
	extra              string
	expression         string   // that generates it
	labels             []string // of an ENUM, by number
}

func (c column) sql() string { return quote(c.name) }

// columnsNamed takes names as the table spells them.
func (t *table) columnsNamed(names []string) []column {
	columns := make([]column, len(names))
	for i, name := range names {
		columns[i] = t.columns[slices.Index(t.schema.Columns, name)]
	}
	return columns
}

func (t *table) keyNames() []string { return namesOf(t.key) }

func namesOf(columns []column) []string {
	names := make([]string, len(columns))
	for i, c := range columns {
		names[i] = c.name
	}
	return names
}

// keySQL lists the key's columns.
func (t *table) keySQL() string { return sqldb.SelectList("`", t.keyNames()) }

// whereSQL returns the row filter, or "".
func (t *table) whereSQL() string {
	return t.filter.SQL(rowfilter.Dialect{Column: quote, Text: func(text string) string { return textLiteral("utf8mb4", text) }})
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
	if t.filter, err = t.schema.Filter(lookup); err != nil {
		return nil, problem{"row filter", err.Error(), "test the table's own columns against literals, as in deleted_at IS NULL"}
	}
	keyNames, err := t.schema.Key(lookup)
	if err != nil {
		return nil, t.keyProblem(err)
	}
	t.key = t.columnsNamed(keyNames)
	if err := t.checkKeyTypes(); err != nil {
		return nil, err
	}
	t.revealing = s.revealingColumns(t)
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
	t.schema = sqldb.Schema{Table: t.name.table, Columns: namesOf(t.columns), FoldCase: true}
	return t.readIndexes(ctx, db)
}

func showCreate(ctx context.Context, db sqldb.Querier, name tableName) (string, error) {
	record, err := firstRecord(ctx, db, "SHOW CREATE TABLE "+name.String())
	return record["Create Table"], err
}

func readColumns(ctx context.Context, db sqldb.Querier, name tableName) ([]column, error) {
	columns, err := sqldb.Collect(ctx, db, func(c *column) []any {
		return []any{&c.name, &c.index, &c.dataType, &c.fullType, &c.charset, &c.collation, &c.length, &c.octets, &c.nullable, &c.extra, &c.expression}
	}, `SELECT column_name, ordinal_position - 1, data_type, column_type, COALESCE(character_set_name, ''),
			COALESCE(collation_name, ''), COALESCE(character_maximum_length, 0), COALESCE(character_octet_length, 0),
			is_nullable = 'YES', COALESCE(extra, ''), COALESCE(generation_expression, '')
		FROM information_schema.columns WHERE table_schema = ? AND table_name = ? ORDER BY ordinal_position`,
		name.schema, name.table)
	for i, c := range columns {
		if c.dataType == "enum" {
			columns[i].labels = parseLabels(c.fullType)
		}
	}
	return columns, err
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
	}
	for _, c := range t.key {
		if strings.Contains(c.extra, "VIRTUAL") {
			return nil, problem{"key column", c.sql() + " is virtual, so a change may not carry it", "make it a STORED column"}
		}
	}
	if err := s.readCodecs(ctx, db, t); err != nil {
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

// keyProblem explains a key that the table's schema has refused.
func (t *table) keyProblem(refusal error) problem {
	detail, fix := refusal.Error(), "name the key's columns, as in --table users:email or --table items:tenant_id+sku"
	if repeated, ok := errors.AsType[*sqldb.NotUniqueError](refusal); ok {
		fix = fmt.Sprintf("-- Guard it as a list, or choose another key. Or, if no two rows may ever share this one:\nALTER TABLE %s ADD UNIQUE (%s);",
			t.name, sqldb.SelectList("`", repeated.Key))
	} else if unknown, ok := errors.AsType[*doorlist.ColumnError](refusal); ok && strings.Contains(unknown.Column, "(") {
		detail = fmt.Sprintf("%q is an expression, which can be a key only on PostgreSQL", unknown.Column)
		fix = "name the column itself, which already ignores case if its collation ends in _ci; " +
			"or add an indexed STORED generated column for the expression, name that, and look up the values that it holds"
	}
	return problem{"key column", detail, fix}
}
