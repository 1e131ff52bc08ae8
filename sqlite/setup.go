package sqlite

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/sql/changetable"
	"github.com/doorlist-go/doorlist/internal/sql/sqldb"
	"github.com/doorlist-go/doorlist/setup"
)

// PlanSetup is [DB.PlanLookupSetup] for a unique key, whose columns are joined by "+".
func (db *DB) PlanSetup(ctx context.Context, table, key string) (setup.Plan, error) {
	return db.PlanLookupSetup(ctx, doorlist.Lookup{Table: table, Key: key})
}

// PlanLookupSetup returns the statements that install the change table and make the
// table's triggers record the lookup's key, or bring them up to date.
func (db *DB) PlanLookupSetup(ctx context.Context, lookup doorlist.Lookup) (setup.Plan, error) {
	return inSnapshot(ctx, db.own, func(tx *sql.Tx) (plan setup.Plan, err error) {
		l, err := describe(ctx, tx, lookup, 0)
		if err != nil {
			return plan, err
		}
		c, err := readCatalog(ctx, tx)
		if err != nil {
			return plan, err
		}
		var r recorder
		if r, plan.Statements, err = l.installation(ctx, tx, c); len(plan.Statements) == 0 {
			return plan, err
		}
		plan.Notes = []string{
			fmt.Sprintf("Each row written to %q adds a row to %s in the same transaction. "+
				"That table prunes itself to about %d rows, whether or not doorlist is running.", l.Table, changes, changetable.Keep),
			"SQLite counts those rows in total_changes(), though not in changes(). A driver that reports the former, as JDBC's " +
				"Statement.executeUpdate does, will count 2 or more for each row written.",
		}
		for _, note := range r.blindIndexNotes() {
			plan.Notes = append(plan.Notes, "Warning: "+note+".")
		}
		return plan, nil
	})
}

// installation returns the lookup's recorder, and the statements that are still to be run.
func (l *lookup) installation(ctx context.Context, tx *sql.Tx, c catalog) (r recorder, statements []string, _ error) {
	shared := changeTable()
	if c.hasAll(shared) {
		var empty bool
		if err := tx.QueryRowContext(ctx, "SELECT max(seq) IS NULL FROM "+changes).Scan(&empty); err != nil {
			return r, nil, err
		}
		if empty {
			statements = append(statements, firstEntry)
		}
	} else {
		if len(c.of(changes)) > 0 { // otherwise it would be that of an earlier plan, whose triggers need it
			statements = append(statements, "DROP TABLE IF EXISTS "+changes)
		}
		statements = append(statements, shared[0].createIfMissing(), shared[1].createIfMissing(), firstEntry)
	}

	r, installed, err := l.findRecorder(ctx, tx, c)
	if err == nil && !installed {
		statements = append(statements, replaceTriggers(c.ourTriggers(l.Table), r.triggers())...)
	}
	return r, statements, err
}

// replaceTriggers allows for the plan of another lookup, made at the same time, having run first.
func replaceTriggers(installed, wanted []object) (statements []string) {
	stale, missing := sqldb.Reconcile(installed, wanted, func(a, b object) bool { return a == b })
	for _, o := range stale {
		statements = append(statements, "DROP TRIGGER IF EXISTS "+o.name)
	}
	for _, o := range missing {
		statements = append(statements, o.createIfMissing())
	}
	return statements
}

func (o object) createIfMissing() string {
	kind := strings.ToUpper(o.kind)
	return strings.Replace(o.sql, kind, kind+" IF NOT EXISTS", 1)
}

// PlanRemoval returns the statements that stop a table's triggers from recording one
// key, or drop them if key is empty, and drop the change table once no trigger fills
// it. The table need not be fit to guard, or even exist. The plan includes the
// table's other removals since the last [DB.Apply], so that they can be run in order.
func (db *DB) PlanRemoval(ctx context.Context, table, key string) (setup.Plan, error) {
	plan, err := inSnapshot(ctx, db.own, func(tx *sql.Tx) (plan setup.Plan, _ error) {
		c, err := readCatalog(ctx, tx)
		if err != nil {
			return plan, err
		}
		installed := c.where(func(o object) bool { return isOurTrigger(o) && strings.EqualFold(o.table, table) })
		var wanted []object
		plan.Statements, wanted, err = db.removals.add(table, key, installed, func(removed []string) ([]object, error) {
			return triggersWithout(ctx, tx, installed, removed)
		})
		if err != nil {
			return plan, err
		}
		if len(wanted) == 0 && len(installed) == len(c.where(isOurTrigger)) && len(c.of(changes)) > 0 {
			plan.Statements = append(plan.Statements, "DROP TABLE IF EXISTS "+changes)
		}
		return plan, nil
	})
	if err != nil {
		return plan, fmt.Errorf("reading the schema: %w", err)
	}
	return plan, nil
}

// triggersWithout returns the triggers that record all that a table's installed ones do, but for some keys.
func triggersWithout(ctx context.Context, tx *sql.Tx, installed []object, removed []string) ([]object, error) {
	plain := func(key string) []string { return slices.Sorted(strings.SplitSeq(strings.ToLower(key), "+")) }
	isRemoved := func(columns []string) bool {
		return slices.ContainsFunc(removed, func(key string) bool { return slices.Equal(plain(strings.Join(columns, "+")), plain(key)) })
	}
	var keys [][]string
	for _, o := range installed {
		keys = append(keys, recordedBy(o)...)
	}
	if !slices.ContainsFunc(keys, isRemoved) {
		return installed, nil
	}
	t, err := readTable(ctx, tx, installed[0].table)
	if err != nil {
		return nil, err
	}
	r, err := t.newRecorder(ctx, tx, slices.DeleteFunc(keys, isRemoved))
	if err != nil || len(r.keys) == 0 {
		return nil, err
	}
	return r.triggers(), nil
}

// Apply runs a plan in one transaction.
func (db *DB) Apply(ctx context.Context, plan setup.Plan) error {
	defer db.removals.forget()
	if err := sqldb.RunAtomically(ctx, db.own, plan.Statements); err != nil {
		return fmt.Errorf("%w; nothing was changed", err)
	}
	return nil
}
