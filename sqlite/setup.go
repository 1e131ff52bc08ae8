package sqlite

import (
	"context"
	"database/sql"
	"fmt"
	"regexp"
	"strings"

	"github.com/doorlist-go/doorlist/internal/sql/changetable"
	"github.com/doorlist-go/doorlist/internal/sql/sqldb"
	"github.com/doorlist-go/doorlist/setup"
)

// PlanSetup returns the statements that install a table's triggers and the
// change table, or bring them up to date.
func (db *DB) PlanSetup(ctx context.Context, table, key string) (setup.Plan, error) {
	return inSnapshot(ctx, db.own, func(tx *sql.Tx) (plan setup.Plan, err error) {
		t, err := describe(ctx, tx, table, key)
		if err != nil {
			return plan, err
		}
		c, err := readCatalog(ctx, tx)
		if err != nil {
			return plan, err
		}
		if plan.Statements, err = t.installation(ctx, tx, c); len(plan.Statements) == 0 {
			return plan, err
		}
		plan.Notes = []string{
			fmt.Sprintf("Each row written to %q adds a row to %s in the same transaction. "+
				"That table prunes itself to about %d rows, whether or not doorlist is running.", t.Table, changes, changetable.Keep),
			"SQLite counts those rows in total_changes(), though not in changes(). A driver that reports the former, as JDBC's " +
				"Statement.executeUpdate does, will count 2 or more for each row written.",
		}
		for _, note := range t.blindIndexNotes() {
			plan.Notes = append(plan.Notes, "Warning: "+note+".")
		}
		return plan, nil
	})
}

// installation returns the statements that are still to be run.
func (t *table) installation(ctx context.Context, tx *sql.Tx, c catalog) ([]string, error) {
	var statements []string
	shared := changeTable()
	if c.hasAll(shared) {
		var empty bool
		if err := tx.QueryRowContext(ctx, "SELECT max(seq) IS NULL FROM "+changes).Scan(&empty); err != nil {
			return nil, err
		}
		if empty {
			statements = append(statements, firstEntry)
		}
	} else {
		statements = append(statements, "DROP TABLE IF EXISTS "+changes, shared[0].sql, shared[1].sql, firstEntry)
	}

	prefix := triggerPrefix(t.source())
	installed := c.where(func(o object) bool { return strings.HasPrefix(o.name, prefix) && isOurTrigger(o) })
	stale, missing := sqldb.Reconcile(installed, t.triggers(), func(a, b object) bool { return a == b })
	for _, o := range stale {
		statements = append(statements, "DROP TRIGGER "+o.name)
	}
	for _, o := range missing {
		statements = append(statements, o.sql)
	}
	return statements, nil
}

var ourTriggerName = regexp.MustCompile(`^doorlist_[0-9a-f]{12}_[a-z_]+$`)

func isOurTrigger(o object) bool { return o.kind == "trigger" && ourTriggerName.MatchString(o.name) }

// PlanRemoval returns the statements that drop the triggers for one key of a
// table, or for all its keys if key is empty, and the change table once no
// trigger fills it. The table need not be fit to guard, or even exist.
func (db *DB) PlanRemoval(ctx context.Context, table, key string) (setup.Plan, error) {
	c, err := inSnapshot(ctx, db.own, func(tx *sql.Tx) (catalog, error) { return readCatalog(ctx, tx) })
	if err != nil {
		return setup.Plan{}, fmt.Errorf("reading the schema: %w", err)
	}
	ours := c.where(isOurTrigger)
	var plan setup.Plan
	for _, o := range ours {
		if strings.EqualFold(o.table, table) && (key == "" || records(o, key)) {
			plan.Statements = append(plan.Statements, "DROP TRIGGER "+o.name)
		}
	}
	if len(plan.Statements) == len(ours) && len(c.of(changes)) > 0 {
		plan.Statements = append(plan.Statements, "DROP TABLE "+changes)
	}
	return plan, nil
}

// Apply runs a plan in one transaction.
func (db *DB) Apply(ctx context.Context, plan setup.Plan) error {
	if err := sqldb.RunAtomically(ctx, db.own, plan.Statements); err != nil {
		return fmt.Errorf("%w; nothing was changed", err)
	}
	return nil
}

// records reports whether one of our triggers records the given key column.
func records(trigger object, key string) bool {
	end := strings.ReplaceAll("."+name(key), "'", "''") + "', "
	return strings.Contains(strings.ToLower(trigger.sql), strings.ToLower(end))
}
