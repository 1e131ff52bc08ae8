package mysql

import (
	"fmt"
	"strings"

	"github.com/doorlist-go/doorlist/internal/sql/changetable"
	"github.com/doorlist-go/doorlist/internal/sql/sqldb"
)

// Installed databases hold these names and this SQL. A change to what an entry
// means needs a new version in all of the names.
const (
	triggerPrefix = "doorlist_v1_"
	// turnTable has one row, whose lock makes writers number their entries in
	// the order of their commits. AUTO_INCREMENT numbers them in the order of
	// their writes, and a reader would skip one that commits late.
	turnTable = "doorlist_turn_v1"
	// stampSQL tells an entry from one with the same number after a restore.
	stampSQL = "UNIX_TIMESTAMP(NOW(6)) * 1000000"
)

func (s *server) changeTable() tableName { return tableName{s.schema, changetable.Name} }
func (s *server) turnTable() tableName   { return tableName{s.schema, turnTable} }

func (s *server) createTables() []string {
	return []string{
		fmt.Sprintf("CREATE TABLE IF NOT EXISTS %s (id TINYINT PRIMARY KEY) ENGINE = InnoDB", s.turnTable()),
		fmt.Sprintf("CREATE TABLE IF NOT EXISTS %s (seq BIGINT PRIMARY KEY, stamp BIGINT NOT NULL, "+
			"source VARBINARY(32) NOT NULL, op BINARY(1) NOT NULL, k BLOB) ENGINE = InnoDB", s.changeTable()),
		fmt.Sprintf("INSERT IGNORE INTO %s VALUES (1)", s.turnTable()),
		fmt.Sprintf("INSERT IGNORE INTO %s VALUES (1, %s, '', '%s', NULL)", s.changeTable(), stampSQL, changetable.DropValues),
	}
}

func (s *server) tableDigest(table string) string {
	if s.foldCase {
		table = strings.ToLower(table)
	}
	return sqldb.Digest(table)
}

// sourceOf labels t's entries in the change table, and its triggers.
func (s *server) sourceOf(t *table) string {
	return s.tableDigest(t.name.table) + "_" + sqldb.Digest(strings.ToLower(t.key.name))
}

// A trigger runs after each row that its event changes.
type trigger struct {
	name  string
	on    tableName
	event string
	body  string
}

func (g trigger) fullName() string { return tableName{g.on.schema, g.name}.String() }

func (g trigger) drop() string { return "DROP TRIGGER IF EXISTS " + g.fullName() }

func (g trigger) create() string {
	return fmt.Sprintf("CREATE TRIGGER %s AFTER %s ON %s FOR EACH ROW\n%s", g.fullName(), g.event, g.on, g.body)
}

// triggersFor returns the triggers that report t's changes. They name no
// database, so that a copy under another name writes to its own change table.
func (s *server) triggersFor(t *table) []trigger {
	source := s.sourceOf(t)
	// A key is entered as text, in the column's own character set.
	value := func(row string, c column) string {
		return fmt.Sprintf("CAST(CONCAT(%s.%s) AS BINARY)", row, quote(c.name))
	}
	enter := func(op changetable.Op, key string) string {
		return fmt.Sprintf(`
  INSERT INTO %[1]s VALUES (1) ON DUPLICATE KEY UPDATE id = 1;
  SELECT seq INTO last_seq FROM %[2]s ORDER BY seq DESC LIMIT 1 FOR UPDATE;
  INSERT INTO %[2]s VALUES (last_seq + 1, %[3]s, '%[4]s', '%[5]s', %[6]s);
  DELETE FROM %[2]s WHERE seq = last_seq - %[7]d;`, turnTable, changetable.Name, stampSQL, source, op, key, changetable.Keep)
	}
	ifChanged := func(columns []column, then string) string {
		var same []string
		for _, c := range columns {
			same = append(same, value("OLD", c)+" <=> "+value("NEW", c))
		}
		return fmt.Sprintf("\n  IF NOT (%s) THEN%s\n  END IF;", strings.Join(same, " AND "), strings.ReplaceAll(then, "\n  ", "\n    "))
	}
	var all []trigger
	add := func(suffix string, on tableName, event, statements string) {
		all = append(all, trigger{triggerPrefix + source + "_" + suffix, on, event,
			"BEGIN\n  DECLARE last_seq BIGINT DEFAULT 0;" + statements + "\nEND"})
	}

	written, deleted := enter(changetable.Written, value("NEW", t.key)), enter(changetable.Deleted, value("OLD", t.key))
	add("insert", t.name, "INSERT", written)
	add("update", t.name, "UPDATE", ifChanged([]column{t.key}, deleted)+written)
	add("delete", t.name, "DELETE", deleted)
	cascaded := enter(changetable.DropValues, "NULL")
	for i, p := range t.parents {
		if p.onDelete {
			add(fmt.Sprintf("parent%d_delete", i), p.name, "DELETE", cascaded)
		}
		if len(p.onUpdate) > 0 {
			add(fmt.Sprintf("parent%d_update", i), p.name, "UPDATE", ifChanged(p.onUpdate, cascaded))
		}
	}
	return all
}
