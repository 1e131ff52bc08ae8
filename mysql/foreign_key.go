package mysql

import (
	"regexp"
	"strings"
)

// A foreignKey is a constraint as SHOW CREATE TABLE prints it. MariaDB's
// information_schema hides constraints from an account that has only SELECT.
type foreignKey struct {
	child, parent       tableName
	columns, referenced []string
	onDelete, onUpdate  string // "CASCADE", "SET NULL", "SET DEFAULT", or empty if no row changes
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

func parseForeignKeys(child tableName, definition string) []foreignKey {
	var keys []foreignKey
	for _, m := range foreignKeyLine.FindAllStringSubmatch(definition, -1) {
		key := foreignKey{child: child, columns: unquoteAll(m[2]), referenced: unquoteAll(m[4])}
		path := append([]string{child.schema}, unquoteAll(m[3])...)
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
