package mysql

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	wire "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/doorlist-go/doorlist/internal/sql/sqldb"
)

// A parent is a table whose changes reach a followed one through foreign keys,
// directly or not. InnoDB neither logs such changes nor fires triggers for them.
type parent struct {
	name     tableName
	onDelete bool
	onUpdate []column // the referenced columns, if changing them cascades
}

// A foreignKey is a constraint as SHOW CREATE TABLE prints it. MariaDB's
// information_schema hides constraints from an account that has only SELECT.
type foreignKey struct {
	name                string
	columns, referenced []string
	parent              tableName
	onDelete, onUpdate  string // "CASCADE", "SET NULL", or empty if no row changes
}

const quotedName = "`(?:[^`]|``)+`"

var (
	quotedNames    = regexp.MustCompile(quotedName)
	foreignKeyLine = regexp.MustCompile(strings.ReplaceAll(
		`(?m)^  CONSTRAINT (@) FOREIGN KEY \(((?:@|, ?)+)\) REFERENCES (@(?:\.@)?) \(((?:@|, ?)+)\)(.*)$`, "@", quotedName))
	foreignKeyAction = regexp.MustCompile(`ON (DELETE|UPDATE) (CASCADE|SET NULL|SET DEFAULT)`)
)

func unquoteAll(list string) []string {
	names := quotedNames.FindAllString(list, -1)
	for i, name := range names {
		names[i] = strings.ReplaceAll(name[1:len(name)-1], "``", "`")
	}
	return names
}

func parseForeignKeys(schema, definition string) []foreignKey {
	var keys []foreignKey
	for _, m := range foreignKeyLine.FindAllStringSubmatch(definition, -1) {
		key := foreignKey{name: m[1], columns: unquoteAll(m[2]), referenced: unquoteAll(m[4])}
		path := append([]string{schema}, unquoteAll(m[3])...)
		key.parent = tableName{path[len(path)-2], path[len(path)-1]}
		for _, action := range foreignKeyAction.FindAllStringSubmatch(m[5], -1) {
			if action[1] == "DELETE" {
				key.onDelete = action[2]
			} else {
				key.onUpdate = action[2]
			}
		}
		if key.onDelete != "" || key.onUpdate != "" {
			keys = append(keys, key)
		}
	}
	return keys
}

// writes reports whether the constraint can give column a new value other than NULL.
func (k foreignKey) writes(c column) bool {
	involved := containsFold(k.columns, c.name) || strings.Contains(c.extra, "STORED")
	return involved && (k.onUpdate == "CASCADE" || k.onUpdate == "SET DEFAULT" || k.onDelete == "SET DEFAULT")
}

func containsFold(names []string, name string) bool {
	return slices.ContainsFunc(names, func(n string) bool { return strings.EqualFold(n, name) })
}

// readParents returns t's parents, one for each cascading constraint on the way.
func (s *server) readParents(ctx context.Context, db sqldb.Querier, t *table) ([]parent, error) {
	queue := parseForeignKeys(t.name.schema, t.definition)
	for _, key := range queue {
		if key.writes(t.key) {
			return nil, problem{"foreign keys",
				fmt.Sprintf("the constraint %s can change the key %s, and no feed sees a cascade", key.name, quote(t.key.name)),
				fmt.Sprintf("-- Drop the constraint, and add it again with ON UPDATE RESTRICT. This shows its definition:\nSHOW CREATE TABLE %s;", t.name)}
		}
	}
	var parents []parent
	seen := map[tableName]bool{t.name: true}
	for ; len(queue) > 0; queue = queue[1:] {
		key := queue[0]
		definition, err := showCreate(ctx, db, key.parent)
		if denied(err) {
			return nil, problem{"foreign keys",
				fmt.Sprintf("changes to %s cascade to %s, and the account may not read its definition", key.parent, t.name),
				fmt.Sprintf("GRANT SELECT ON %s TO %s;", key.parent, s.account(ctx, db))}
		}
		// A parent that is missing is still watched, for the DDL that brings it back.
		if err != nil && !hasCode(err, wire.ER_NO_SUCH_TABLE) {
			return nil, fmt.Errorf("describing %s: %w", key.parent, err)
		}
		p := parent{name: key.parent, onDelete: key.onDelete != ""}
		if key.onUpdate != "" {
			columns, err := readColumns(ctx, db, key.parent)
			if err != nil {
				return nil, fmt.Errorf("describing %s: %w", key.parent, err)
			}
			p.onUpdate = slices.DeleteFunc(columns, func(c column) bool { return !containsFold(key.referenced, c.name) })
		}
		parents = append(parents, p)
		if !seen[key.parent] {
			seen[key.parent] = true
			queue = append(queue, parseForeignKeys(key.parent.schema, definition)...)
		}
	}
	return parents, nil
}
