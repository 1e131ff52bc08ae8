package mysql

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	wire "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/doorlist-go/doorlist/internal/sql/changetable"
	"github.com/doorlist-go/doorlist/internal/sql/sqldb"
	"github.com/doorlist-go/doorlist/setup"
)

// installedTriggers returns ours, on the tables for which the account has the
// TRIGGER right.
func (s *server) installedTriggers(ctx context.Context, db sqldb.Querier) ([]trigger, error) {
	all, err := sqldb.Collect(ctx, db, func(g *trigger) []any { return []any{&g.name, &g.on.schema, &g.on.table, &g.event, &g.body} },
		`SELECT trigger_name, event_object_schema, event_object_table, event_manipulation, action_statement
		FROM information_schema.triggers WHERE event_object_schema = ? AND LOCATE(?, trigger_name) = 1
		ORDER BY trigger_name`, s.schema, triggerPrefix)
	if err != nil {
		return nil, fmt.Errorf("listing triggers: %w", err)
	}
	return all, nil
}

// isInstalledAs reports whether the server's trigger is the wanted one.
func (s *server) isInstalledAs(installed, wanted trigger) bool {
	// MySQL's information_schema garbles a name that has a backtick in it.
	sameBody := wanted.body == installed.body || strings.Contains(wanted.body, "``")
	return wanted.name == installed.name && s.same(wanted.on, installed.on) && wanted.event == installed.event && sameBody
}

// installation returns the statements that give t its triggers.
func (s *server) installation(ctx context.Context, db sqldb.Querier, t *table) ([]string, error) {
	installed, err := s.installedTriggers(ctx, db)
	if err != nil {
		return nil, err
	}
	var statements []string
	var ready bool
	err = db.QueryRowContext(ctx, fmt.Sprintf("SELECT EXISTS (SELECT 1 FROM %s), EXISTS (SELECT 1 FROM %s)", s.turnTable(), s.changeTable())).
		Scan(new(bool), &ready)
	if err != nil && !hasCode(err, wire.ER_NO_SUCH_TABLE) && !denied(err) {
		return nil, fmt.Errorf("reading the change table: %w", err)
	}
	if !ready {
		statements = s.createTables()
	}

	// After a swap of tables, the stale triggers are on the old one.
	ours := slices.DeleteFunc(installed, func(g trigger) bool { return !strings.HasPrefix(g.name, triggerPrefix+s.sourceOf(t)) })
	stale, missing := sqldb.Reconcile(ours, s.triggersFor(t), s.isInstalledAs)
	for _, g := range stale {
		statements = append(statements, g.drop())
	}
	for _, g := range missing {
		statements = append(statements, g.create())
	}
	return statements, nil
}

func (f *triggers) planSetup(ctx context.Context, t *table) (setup.Plan, error) {
	s := f.server
	settings, err := s.readSettings(ctx, s.admin)
	if err != nil {
		return setup.Plan{}, err
	}
	var report sqldb.Report
	files, err := s.newEngineView(ctx, s.admin).files.of(t.name)
	err = errors.Join(err, f.checkServer(ctx, settings, &report))
	if err = errors.Join(err, setup.Refusal(report), s.checkTriggerable(ctx, s.admin, t, files)); err != nil {
		return setup.Plan{}, err
	}
	statements, err := s.installation(ctx, s.admin, t)
	if len(statements) == 0 {
		return setup.Plan{}, err
	}
	return setup.Plan{Statements: statements, Notes: []string{
		"Transactions that write to any guarded table of this database will take turns, from their first such write until " +
			"they commit. Expect writes to be several times slower, and deadlocks where transactions lock rows in different orders.",
		fmt.Sprintf("Each changed row adds an entry to %s, which keeps the last %d.", s.changeTable(), changetable.Keep),
		fmt.Sprintf("Writes to %s will fail if %s is renamed or dropped, or the account that runs this set-up is. "+
			"Remove the triggers first.", t.name, quote(t.key.name)),
		fmt.Sprintf("The account that follows the table needs SELECT and TRIGGER on %s.*, to read the changes and see the triggers. "+
			"With PROCESS it can also tell which table an ALTER has changed.", quote(s.schema)),
	}}, nil
}

// PlanRemoval returns the statements that undo [DB.PlanSetup] under
// [WithTriggers], whichever feed db has. The change table goes with the last
// table's triggers.
func (db *DB) PlanRemoval(ctx context.Context, table, key string) (setup.Plan, error) {
	s := db.server
	// If the table or its key is gone, so is the use of all its triggers.
	prefix := triggerPrefix + s.tableDigest(table)
	t, described := s.describe(ctx, s.admin, table, key)
	if described == nil {
		prefix = triggerPrefix + s.sourceOf(t)
	} else if _, ok := errors.AsType[problem](described); !ok {
		return setup.Plan{}, described
	}
	installed, err := s.installedTriggers(ctx, s.admin)
	if err != nil {
		return setup.Plan{}, err
	}
	var plan setup.Plan
	for _, g := range installed {
		if strings.HasPrefix(g.name, prefix) {
			plan.Statements = append(plan.Statements, g.drop())
		}
	}
	if len(plan.Statements) == 0 && described != nil {
		return plan, described
	}
	// An account that sees none of the triggers may just lack the right to.
	if len(installed) > 0 && len(plan.Statements) == len(installed) {
		plan.Statements = append(plan.Statements, fmt.Sprintf("DROP TABLE IF EXISTS %s, %s", s.changeTable(), s.turnTable()))
	}
	return plan, nil
}
