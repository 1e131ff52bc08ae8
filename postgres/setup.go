package postgres

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/core/wait"
	"github.com/doorlist-go/doorlist/internal/sql/sqldb"
	"github.com/doorlist-go/doorlist/setup"
)

// PlanSetup returns the SQL that lets the feed follow a table, for the table's
// owner to apply. It refuses a table that could not be guarded afterwards, or
// whose writes the change would break.
func (db *DB) PlanSetup(ctx context.Context, table, key string) (setup.Plan, error) {
	return db.PlanLookupSetup(ctx, doorlist.Lookup{Table: table, Key: key})
}

// PlanLookupSetup is [DB.PlanSetup] for any lookup.
func (db *DB) PlanLookupSetup(ctx context.Context, lookup doorlist.Lookup) (setup.Plan, error) {
	t, err := db.describe(ctx, lookup)
	if err != nil {
		return setup.Plan{}, err
	}
	r, err := db.review(ctx, t, checkTable, db.feed.checkSetup)
	if err == nil {
		err = setup.Refusal(slices.DeleteFunc(r.Report, func(f setup.Finding) bool { return slices.Contains(r.mendable, f) }))
	}
	if err != nil {
		return setup.Plan{}, err
	}
	return r.plan, nil
}

// PlanRemoval returns the SQL that undoes the set-up of a table, for all its
// keys. What the tables share goes with the last of them.
func (db *DB) PlanRemoval(ctx context.Context, table, _ string) (plan setup.Plan, err error) {
	err = db.control.ask(ctx, func(ctx context.Context) error {
		t, err := db.findTable(ctx, table)
		if err == nil {
			plan, err = db.feed.planRemoval(ctx, t)
		}
		return err
	})
	return plan, err
}

// Writers queue behind DDL that waits for a lock, so Apply waits briefly and often.
const (
	lockTimeout  = "100ms"
	lockPause    = 400 * time.Millisecond
	lockAttempts = 20
)

// Apply runs a plan in one transaction. It holds up the table's users for at
// most 0.1 s at a time, and gives up if the table stays locked for 10 s.
func (db *DB) Apply(ctx context.Context, plan setup.Plan) error {
	statements := append([]string{"SET LOCAL lock_timeout = '" + lockTimeout + "'"}, plan.Statements...)
	for attempts := 1; ; attempts++ {
		err := sqldb.RunAtomically(ctx, db.control.DB, statements)
		switch state := sqlState(err); {
		case state == codeNoPrivilege:
			return fmt.Errorf("%w\n  fix: run setup as the table's owner, with CREATE on the database, and as the same role each time", err)
		case state != codeLockNotAvailable:
			return err
		case attempts == lockAttempts:
			return fmt.Errorf("%w\n  fix: nothing was changed; try again when no long transaction is using the table", err)
		}
		if err := wait.Sleep(ctx, lockPause); err != nil {
			return fmt.Errorf("waiting for a lock on the table: %w", err)
		}
	}
}
