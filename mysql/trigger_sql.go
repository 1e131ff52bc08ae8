package mysql

import (
	"fmt"
	"strings"

	wire "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/doorlist-go/doorlist/internal/sql/changetable"
	"github.com/doorlist-go/doorlist/internal/sql/sqldb"
)

// The triggers read no table and touch no row but their own, so no writer waits
// for another. They rest on two things that the server keeps outside transactions:
//
//   - UUID_SHORT() counts its calls, and serves as a clock. An entry's id is a
//     tick that is still to come, and the trigger checks that it still is once the
//     entry is in. So a reader that takes a tick and then reads, uncommitted rows
//     too, has seen all that will ever matter below that tick.
//   - A reader holds a user-level lock, the lease, and prunes. With no lease the
//     triggers record nothing. They insert and delete a row of the skipped table
//     instead, whose lock makes a new reader wait for their transaction.
//
// Installed databases hold these names and this SQL. A change to what an entry
// means needs a new version in all of the names.
const (
	triggerPrefix = "doorlist_v2_"
	changeTable   = "doorlist_changes_v2"
	skippedTable  = "doorlist_skipped_v2"
	// procedure does the triggers' work on MariaDB. There a write under LOCK TABLES
	// fails, with error 1442, if two triggers name a table that has been read.
	procedure = "doorlist_record_v2"

	// tickSQL leaves out the byte that holds the server's id.
	tickSQL = "(UUID_SHORT() & 72057594037927935)"
	// An id is a tick times idsPerTick, plus the attempt, which keeps it unique.
	idsPerTick = 16
	// The first attempt is firstLead ticks ahead, and each other four times as far.
	firstLead   = 64
	lastAttempt = 8
	maxLead     = firstLead << (2 * lastAttempt)

	// leaseSlots is how many readers can hold the lease at once. Others rely on them.
	leaseSlots = 4
)

// The objects of version 1, which set-up removes.
const (
	triggerPrefixV1 = "doorlist_v1_"
	changeTableV1   = "doorlist_changes_v1"
	turnTableV1     = "doorlist_turn_v1"
)

func (s *server) qualify(table string) tableName { return tableName{s.schema, table} }

func (s *server) createTables() []string {
	return []string{
		fmt.Sprintf("CREATE TABLE IF NOT EXISTS %s (id BIGINT PRIMARY KEY, writer BIGINT UNSIGNED NOT NULL, "+
			"source VARBINARY(32) NOT NULL, op BINARY(1) NOT NULL, k MEDIUMBLOB) ENGINE = InnoDB", s.qualify(changeTable)),
		fmt.Sprintf("CREATE TABLE IF NOT EXISTS %s (id BIGINT PRIMARY KEY) ENGINE = InnoDB", s.qualify(skippedTable)),
	}
}

// onLeaseSlots fills format with the name of each slot's lock, and joins the results.
func (s *server) onLeaseSlots(format, separator string) string {
	database := "DATABASE()" // in a trigger, the trigger's own
	if s.foldCase {
		database = "LOWER(DATABASE())"
	}
	slots := make([]string, leaseSlots)
	for i := range slots {
		slots[i] = fmt.Sprintf(format, fmt.Sprintf("CONCAT('%s%d_', LEFT(SHA2(%s, 256), 32))", triggerPrefix, i, database))
	}
	return strings.Join(slots, separator)
}

// holdersSQL lists the connection that holds each slot of the lease, or NULL.
func (s *server) holdersSQL() string { return s.onLeaseSlots("IS_USED_LOCK(%s)", ", ") }

func (s *server) tableDigest(table string) string {
	if s.foldCase {
		table = strings.ToLower(table)
	}
	return sqldb.Digest(table)
}

// A trigger runs for each row that its event changes.
type trigger struct {
	name  string
	on    tableName
	event string // such as "AFTER INSERT"
	body  string
}

func (g trigger) fullName() string { return tableName{g.on.schema, g.name}.String() }

func (g trigger) drop() string { return "DROP TRIGGER IF EXISTS " + g.fullName() }

func (g trigger) create() string {
	return fmt.Sprintf("CREATE TRIGGER %s %s ON %s FOR EACH ROW\n%s", g.fullName(), g.event, g.on, g.body)
}

// triggersFor returns the triggers that report the changes to some keys of t. They name
// no database, so that a copy under another name writes to its own change table.
func (s *server) triggersFor(t *table, keys keySet) []trigger {
	source := s.tableDigest(t.name.table)
	declarations := variablesSQL
	record := func(op changetable.Op, values string) string {
		return s.recordSQL(literal(source), literal(string(op)), values)
	}
	if s.mariadb {
		// A dump leaves out procedures by default, and its database must still take writes.
		declarations = fmt.Sprintf("\n  DECLARE CONTINUE HANDLER FOR %d BEGIN END;", wire.ER_SP_DOES_NOT_EXIST)
		record = func(op changetable.Op, values string) string {
			return fmt.Sprintf("\n  CALL %s('%s', '%s', %s);", procedure, source, op, values)
		}
	}
	var all []trigger
	add := func(prefix string, on tableName, event, statements string) {
		name := triggerPrefix + source + prefix + "_" + strings.ToLower(strings.ReplaceAll(event, " ", "_"))
		all = append(all, trigger{name, on, event, "BEGIN" + declarations + statements + "\nEND"})
	}

	format := keys.format(t)
	add("", t.name, "AFTER INSERT", keys.sql()+record(changetable.Written, format.sql("NEW")))
	add("", t.name, "AFTER UPDATE", keys.sql()+record(opUpdated, format.sql("OLD", "NEW")))
	add("", t.name, "AFTER DELETE", keys.sql()+record(changetable.Deleted, format.sql("OLD")))
	// MySQL 9.6 keeps a cascade though IGNORE then skips the parent's row, and its AFTER triggers.
	for _, p := range t.parents {
		prefix, onUpdate := "_"+s.tableDigest(p.name.table), ""
		if p.onDelete != noEffect {
			add(prefix, p.name, "BEFORE DELETE", record(opCascaded, literal(s.causeOf(p.name, ""))))
		}
		for _, c := range p.onUpdate {
			onUpdate += ifChanged(c.column, record(opCascaded, literal(s.causeOf(p.name, c.name))))
		}
		if onUpdate != "" {
			add(prefix, p.name, "AFTER UPDATE", onUpdate) // another trigger may change the column
		}
		if onUpdate != "" && !s.mariadb {
			add(prefix, p.name, "BEFORE UPDATE", onUpdate)
		}
	}
	return all
}

func (s *server) createProcedure() string {
	return fmt.Sprintf("CREATE PROCEDURE IF NOT EXISTS %s(of_source VARBINARY(32), operation BINARY(1), changed_key MEDIUMBLOB) SQL SECURITY INVOKER\n"+
		"BEGIN%s%s\nEND", s.qualify(procedure), variablesSQL, s.recordSQL("of_source", "operation", "changed_key"))
}

const variablesSQL = "\n  DECLARE holder, tick, attempt BIGINT;"

// recordSQL adds an entry if a reader holds the lease, and again if the clock
// passed the entry on its way in. The look at the lease that decides against it
// comes after the row of the skipped table, which a later reader must find.
//
// The holder is a variable because MySQL 8.4 works out IS_USED_LOCK(...) IS NULL
// once for each connection.
//
// It uses REPLACE because MariaDB locks the whole table for an INSERT into an
// empty one when unique_checks is off, as in a restore.
func (s *server) recordSQL(source, op, key string) string {
	return fmt.Sprintf(`
  SET holder = COALESCE(%[1]s), attempt = -1;
  IF holder IS NULL THEN
    SET tick = %[2]s;
    REPLACE INTO %[3]s VALUES (tick);
    DELETE FROM %[3]s WHERE id = tick;
    SET holder = COALESCE(%[1]s);
  END IF;
  IF holder IS NOT NULL THEN
    REPEAT
      SET attempt = LEAST(attempt + 1, %[4]d), tick = %[2]s + (%[5]d << 2 * attempt);
      REPLACE INTO %[6]s VALUES (tick * %[7]d + attempt, CONNECTION_ID(), %[8]s, %[9]s, %[10]s);
    UNTIL %[2]s < tick END REPEAT;
  END IF;`, s.holdersSQL(), tickSQL, skippedTable, lastAttempt, firstLead, changeTable, idsPerTick, source, op, key)
}

func ifChanged(c column, statements string) string {
	return fmt.Sprintf("\n  IF NOT (%s <=> %s) THEN%s\n  END IF;", valueSQL("OLD", c), valueSQL("NEW", c), strings.ReplaceAll(statements, "\n  ", "\n    "))
}
