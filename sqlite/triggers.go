package sqlite

import (
	"fmt"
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
func (r recorder) triggers() []object {
	var triggers []object
	add := func(suffix, event string, body ...string) {
		if name := triggerPrefix(r.label()) + suffix; len(body) > 0 {
			triggers = append(triggers, object{"trigger", name, r.Table, fmt.Sprintf(
				"CREATE TRIGGER %s %s ON %s BEGIN\n  %s;\nEND", name, event, quote(r.Table), strings.Join(body, ";\n  "))})
		}
	}
	oldKey, newKey := packValues("OLD", r.columns), packValues("NEW", r.columns)
	add("insert", "AFTER INSERT", r.record(changetable.Written, newKey))
	// Not UPDATE OF the key, which would miss values and "SET rowid".
	add("update", "AFTER UPDATE",
		r.record(changetable.Deleted, oldKey)+" WHERE "+r.differ("OLD", "NEW"), r.record(changetable.Written, newKey))
	add("delete", "AFTER DELETE", r.record(changetable.Deleted, oldKey))
	add("insert_over", "BEFORE INSERT", r.recordDisplaced("")...)
	add("update_over", "BEFORE UPDATE", r.recordDisplaced(" AND "+r.differ(quote(r.Table), "OLD"))...)
	return triggers
}

func (r recorder) record(op changetable.Op, key string) string {
	return fmt.Sprintf("%sSELECT %s, '%s', %s", record, sqldb.Quote("'", r.label()), op, key)
}

// differ returns the condition that two rows differ in a recorded column.
func (r recorder) differ(a, b string) string {
	terms := make([]string, len(r.columns))
	for i, c := range r.columns {
		terms[i] = fmt.Sprintf("%s.%s IS NOT %s.%[2]s", a, quote(c.name), b)
	}
	if len(terms) == 1 {
		return terms[0]
	}
	return "(" + strings.Join(terms, " OR ") + ")"
}

// recordDisplaced returns the statements that record the rows with other keys
// which a write collides with. REPLACE deletes those, and fires no trigger.
// They count as written, since a write that is not a REPLACE leaves them be.
func (r recorder) recordDisplaced(otherRows string) []string {
	var statements []string
	for _, index := range r.rivals() {
		conditions, ok := r.collision(index)
		if !ok {
			return []string{r.record(changetable.DropValues, "NULL")}
		}
		statements = append(statements, r.record(changetable.Written, packValues(quote(r.Table), r.columns))+
			" FROM "+quote(r.Table)+" WHERE "+strings.Join(conditions, " AND ")+otherRows)
		for _, part := range index.parts {
			if r.column(part.column).notNull { // REPLACE turns a NULL into the column's default, later
				statements = append(statements, r.record(changetable.DropValues, "NULL")+" WHERE NEW."+quote(part.column)+" IS NULL")
			}
		}
	}
	return statements
}

// rivals returns the constraints on which rows with different keys can collide.
func (r recorder) rivals() []index {
	return slices.DeleteFunc(slices.Clone(r.indexes), func(i index) bool {
		mayDiffer := func(c keyColumn) bool {
			return !slices.ContainsFunc(i.parts, func(p indexPart) bool {
				return p.column == c.name && (p.collation == binary || c.searchedBy(p))
			})
		}
		return !i.unique || !slices.ContainsFunc(r.columns, mayDiffer)
	})
}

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
		predicate, ok := index.predicate()
		return append(conditions, "("+predicate+")"), ok
	}
	return conditions, true
}
