package sqlite

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/doorlist-go/doorlist/internal/sql/changetable"
	"github.com/doorlist-go/doorlist/internal/sql/sqldb"
)

const (
	changes = changetable.Name
	record  = "INSERT INTO " + changes + " (source, op, k) "
	// firstEntry gives readers an entry to hold on to.
	firstEntry = record + "VALUES ('', 'x', NULL)"
)

// changeTable returns the objects that all guarded tables share. The column k
// has no type, so that it holds each key as its table does.
func changeTable() []object {
	return []object{
		{"table", changes, changes, "CREATE TABLE " + changes +
			" (seq INTEGER PRIMARY KEY, stamp INTEGER DEFAULT (random()), source TEXT, op TEXT, k)"},
		{"trigger", changes + "_prune", changes, fmt.Sprintf(
			"CREATE TRIGGER %[1]s_prune AFTER INSERT ON %[1]s WHEN NEW.seq %% 256 = 0 BEGIN\n"+
				"  DELETE FROM %[1]s WHERE seq <= NEW.seq - %[2]d;\nEND", changes, changetable.Keep)},
	}
}

// quote quotes a name as ALTER TABLE does when it rewrites a trigger, so that a
// trigger is still recognised after another column has been renamed.
func quote(s string) string { return sqldb.Quote(`"`, s) }

// triggerPrefix starts the name of each trigger that records a source.
func triggerPrefix(source string) string { return "doorlist_" + sqldb.Digest(source) + "_" }

// triggers returns the triggers that record the table's changes.
func (t *table) triggers() []object {
	var triggers []object
	add := func(suffix, event string, body ...string) {
		if name := triggerPrefix(t.source()) + suffix; len(body) > 0 {
			triggers = append(triggers, object{"trigger", name, t.Table, fmt.Sprintf(
				"CREATE TRIGGER %s %s ON %s BEGIN\n  %s;\nEND", name, event, quote(t.Table), strings.Join(body, ";\n  "))})
		}
	}
	oldKey, newKey := "OLD."+quote(t.key.name), "NEW."+quote(t.key.name)
	add("insert", "AFTER INSERT", t.record(changetable.Written, newKey))
	// Not UPDATE OF the key, which would miss values and "SET rowid".
	add("update", "AFTER UPDATE",
		t.record(changetable.Deleted, oldKey)+" WHERE "+oldKey+" IS NOT "+newKey, t.record(changetable.Written, newKey))
	add("delete", "AFTER DELETE", t.record(changetable.Deleted, oldKey))
	add("insert_over", "BEFORE INSERT", t.recordDisplaced("")...)
	add("update_over", "BEFORE UPDATE", t.recordDisplaced(" AND "+quote(t.Table)+"."+quote(t.key.name)+" IS NOT "+oldKey)...)
	return triggers
}

func (t *table) record(op changetable.Op, key string) string {
	return fmt.Sprintf("%sSELECT %s, '%s', %s", record, sqldb.Quote("'", t.source()), op, key)
}

// recordDisplaced returns the statements that record the rows with other keys
// which a write collides with. REPLACE deletes those, and fires no trigger.
// They count as written, since a write that is not a REPLACE leaves them be.
func (t *table) recordDisplaced(otherRows string) []string {
	var statements []string
	for _, index := range t.rivals() {
		conditions, ok := t.collision(index)
		if !ok {
			return []string{t.record(changetable.DropValues, "NULL")}
		}
		statements = append(statements, t.record(changetable.Written, quote(t.Table)+"."+quote(t.key.name))+
			" FROM "+quote(t.Table)+" WHERE "+strings.Join(conditions, " AND ")+otherRows)
		for _, part := range index.parts {
			if t.column(part.column).notNull { // REPLACE turns a NULL into the column's default, later
				statements = append(statements, t.record(changetable.DropValues, "NULL")+" WHERE NEW."+quote(part.column)+" IS NULL")
			}
		}
	}
	return statements
}

// rivals returns the constraints on which rows with different keys can collide.
func (t *table) rivals() []index {
	return slices.DeleteFunc(slices.Clone(t.unique), func(i index) bool {
		return slices.ContainsFunc(i.parts, func(p indexPart) bool {
			return p.column == t.key.name && (p.collation == "" || p.collation == binary || p.collation == t.keyType.collation)
		})
	})
}

var whereClause = regexp.MustCompile(`(?i)\)\s*WHERE\b`)

// collision returns the conditions that find, through the index, the row that
// NEW collides with. It returns false if there are none that are certain.
func (t *table) collision(index index) (conditions []string, ok bool) {
	for _, part := range index.parts {
		if part.column == "" || t.column(part.column).generated {
			return nil, false
		}
		condition := fmt.Sprintf("%s.%s = NEW.%[2]s", quote(t.Table), quote(part.column))
		if part.collation != "" {
			condition += " COLLATE " + quote(part.collation)
		}
		conditions = append(conditions, condition)
	}
	if index.partial {
		halves := whereClause.Split(index.sql, -1)
		if len(halves) != 2 || strings.Contains(index.sql, "--") || strings.Contains(index.sql, "/*") {
			return nil, false
		}
		conditions = append(conditions, "("+strings.TrimSpace(halves[1])+")")
	}
	return conditions, true
}
