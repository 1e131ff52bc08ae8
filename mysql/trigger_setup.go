package mysql

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	wire "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/sql/sqldb"
	"github.com/doorlist-go/doorlist/setup"
)

// installedTriggers returns ours of any version, on the tables for which the
// account has the TRIGGER right. Naming a table spares the server opening the others.
func (s *server) installedTriggers(ctx context.Context, db sqldb.Querier, onlyTable string) ([]trigger, error) {
	query := `SELECT trigger_name, event_object_schema, event_object_table, CONCAT(action_timing, ' ', event_manipulation), action_statement
		FROM information_schema.triggers WHERE event_object_schema = ? AND LEFT(trigger_name, ?) IN (?, ?)`
	args := []any{s.schema, len(triggerPrefix), triggerPrefix, triggerPrefixV1}
	if onlyTable != "" {
		query, args = query+" AND event_object_table = ?", append(args, onlyTable)
	}
	all, err := sqldb.Collect(ctx, db, func(g *trigger) []any { return []any{&g.name, &g.on.schema, &g.on.table, &g.event, &g.body} },
		query+" ORDER BY trigger_name", args...)
	if err != nil {
		return nil, fmt.Errorf("listing triggers: %w", err)
	}
	return all, nil
}

// records reports whether one of our triggers is for a source that starts with prefix.
func (g trigger) records(prefix string) bool {
	return strings.HasPrefix(g.name[len(triggerPrefix):], prefix)
}

func (g trigger) isVersion1() bool { return strings.HasPrefix(g.name, triggerPrefixV1) }

// isVersion1Of reports whether g is what version 1 installed for t's key.
func (s *server) isVersion1Of(t *table, g trigger) bool {
	return g.isVersion1() && g.records(s.tableDigest(t.name.table)+"_"+keyDigest(t.key)+"_")
}

// isInstalledAs reports whether the server's trigger is the wanted one.
func (s *server) isInstalledAs(installed, wanted trigger) bool {
	// MySQL's information_schema garbles a name that has a backtick in it.
	sameBody := wanted.body == installed.body ||
		strings.Contains(wanted.body, "``") && slices.Equal(listedKeys(wanted), listedKeys(installed))
	return wanted.name == installed.name && s.same(wanted.on, installed.on) && wanted.event == installed.event && sameBody
}

// hasTables reports whether the tables that the triggers write to exist, and can be read.
func (s *server) hasTables(ctx context.Context, db sqldb.Querier) (bool, error) {
	_, err := firstRecord(ctx, db, fmt.Sprintf("SELECT 1 FROM %s, %s LIMIT 0", s.qualify(changeTable), s.qualify(skippedTable)))
	if err != nil && !hasCode(err, wire.ER_NO_SUCH_TABLE) && !denied(err) {
		return false, fmt.Errorf("reading the change table: %w", err)
	}
	return err == nil, nil
}

// procedureSQL selects when the triggers' procedure was made, if the account may run it.
func (s *server) procedureSQL() string {
	return "SELECT UNIX_TIMESTAMP(created) AS Created FROM information_schema.routines WHERE routine_schema = " +
		literal(s.schema) + " AND routine_name = " + literal(procedure)
}

// lacksProcedure reports whether the triggers need a procedure that the account does not see.
func (s *server) lacksProcedure(ctx context.Context, db sqldb.Querier) (bool, error) {
	if !s.mariadb {
		return false, nil
	}
	found, err := firstRecord(ctx, db, s.procedureSQL())
	if err != nil {
		return false, fmt.Errorf("looking for the triggers' procedure: %w", err)
	}
	return found == nil, nil
}

// installation returns the statements that give t its triggers.
func (s *server) installation(ctx context.Context, db sqldb.Querier, t *table) ([]string, error) {
	installed, err := s.installedTriggers(ctx, db, "")
	if err != nil {
		return nil, err
	}
	var statements []string
	if ready, err := s.hasTables(ctx, db); err != nil {
		return nil, err
	} else if !ready {
		statements = s.createTables()
	}

	// After a swap of tables, the stale triggers are on the old one.
	ours := s.triggersOf(t, installed)
	if lacks, err := s.lacksProcedure(ctx, db); err != nil {
		return nil, err
	} else if lacks {
		// Triggers that had none have left writes unrecorded. Dropping them waits for
		// those to end, and has each table refused until its own set-up has run.
		for _, g := range installed {
			if !g.isVersion1() {
				statements = append(statements, g.drop())
			}
		}
		statements = append(statements, s.createProcedure())
		ours = slices.DeleteFunc(ours, func(g trigger) bool { return !g.isVersion1() })
	}
	wanted := s.triggersFor(t, s.recordedKeys(t, installed, s.unapplied.add(t)...))
	return slices.Concat(statements, s.replace(ours, wanted), s.dropUnused(installed, ours, true)), nil
}

// triggersOf returns those that are for t, and those of version 1 that are for its key.
func (s *server) triggersOf(t *table, installed []trigger) []trigger {
	return slices.DeleteFunc(slices.Clone(installed), func(g trigger) bool {
		return !g.records(s.tableDigest(t.name.table)) || g.isVersion1() && !s.isVersion1Of(t, g)
	})
}

// replace returns the statements that turn some triggers into the wanted ones. They go
// one at a time, so that after a failure the others still tell which keys were set up.
// Those of version 1 go last, so a program that reads them misses nothing before it notices.
func (s *server) replace(installed, wanted []trigger) (statements []string) {
	stale, missing := sqldb.Reconcile(installed, wanted, s.isInstalledAs)
	for _, g := range missing {
		stale = slices.DeleteFunc(stale, func(old trigger) bool { return old.name == g.name })
		statements = append(statements, g.drop(), g.create()) // an earlier plan may have made it
	}
	for _, g := range stale {
		statements = append(statements, g.drop())
	}
	return statements
}

// dropUnused drops the other objects of one version if the last of its triggers are
// going. An account that sees none of them may just lack the right to.
func (s *server) dropUnused(installed, going []trigger, version1 bool) []string {
	ofVersion := func(g trigger) bool { return g.isVersion1() == version1 }
	stays := func(g trigger) bool { return ofVersion(g) && !slices.Contains(going, g) }
	if !slices.ContainsFunc(going, ofVersion) || slices.ContainsFunc(installed, stays) {
		return nil
	}
	const dropTables = "DROP TABLE IF EXISTS %s, %s"
	if version1 {
		return []string{fmt.Sprintf(dropTables, s.qualify(changeTableV1), s.qualify(turnTableV1))}
	}
	statements := []string{fmt.Sprintf(dropTables, s.qualify(changeTable), s.qualify(skippedTable))}
	if s.mariadb {
		statements = append(statements, "DROP PROCEDURE IF EXISTS "+s.qualify(procedure).String())
	}
	return statements
}

func (f *triggers) planSetup(ctx context.Context, t *table) (setup.Plan, error) {
	s := f.server
	files, err := s.newEngineView(ctx, s.admin).files.of(t.name)
	if err = errors.Join(err, s.checkTriggerable(ctx, s.admin, t, files)); err != nil {
		return setup.Plan{}, err
	}
	statements, err := s.installation(ctx, s.admin, t)
	if len(statements) == 0 {
		return setup.Plan{}, err
	}
	return setup.Plan{Statements: statements, Notes: []string{
		fmt.Sprintf("Each changed row adds an entry to %s, which doorlist deletes after about %.0f seconds. "+
			"While no doorlist runs, nothing is kept. No writer waits for another.", s.qualify(changeTable), retention.Seconds()),
		fmt.Sprintf("Writes to %s will fail if %s is renamed or dropped, or the account that runs this set-up is. "+
			"Remove the triggers first.", t.name, t.keySQL()),
		"The keys of one table share its triggers. Adding one replaces them, so running guards of the table scan it again.",
		"The account that follows the table must see the triggers, and read and prune the changes:\n" + s.grantFollowing("doorlist") +
			"\nWith PROCESS it can also tell which table some DDL has changed.",
	}}, nil
}

// PlanRemoval returns the statements that undo [DB.PlanSetup] under
// [WithTriggers], whichever feed db has. A table's triggers go with its last key,
// and the change table with the last triggers. A plan includes the removals from
// its table that db has planned since [DB.Apply] last ran.
func (db *DB) PlanRemoval(ctx context.Context, table, key string) (setup.Plan, error) {
	s := db.server
	t, described := s.describe(ctx, s.admin, doorlist.Lookup{Table: table, Key: key, Many: true})
	if _, ok := errors.AsType[problem](described); described != nil && !ok {
		return setup.Plan{}, described
	}
	installed, err := s.installedTriggers(ctx, s.admin, "")
	if err != nil {
		return setup.Plan{}, err
	}
	// If the table or its key is gone, so is the use of all its triggers.
	going := slices.DeleteFunc(slices.Clone(installed), func(g trigger) bool { return !g.records(s.tableDigest(table)) })
	if len(going) == 0 {
		return setup.Plan{}, described
	}
	var wanted []trigger
	if described == nil {
		going = s.triggersOf(t, installed)
		if others := s.recordedKeys(t, installed).without(s.unapplied.remove(t)); len(others) > 0 {
			if t.parents, err = s.readParents(ctx, s.admin, t); err != nil {
				return setup.Plan{}, err
			}
			wanted = s.triggersFor(t, others)
		}
	}
	statements := slices.Concat(s.replace(going, wanted), s.dropUnused(installed, going, true))
	if wanted == nil {
		statements = append(statements, s.dropUnused(installed, going, false)...)
	}
	return setup.Plan{Statements: statements}, nil
}
