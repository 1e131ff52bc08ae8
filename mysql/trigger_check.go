package mysql

import (
	"context"
	"fmt"
	"slices"
	"strings"

	wire "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/doorlist-go/doorlist/internal/sql/sqldb"
)

func (f *triggers) checkServer(_ context.Context, settings map[string]string, r *sqldb.Report) error {
	if settings["log_bin"] == "ON" && settings["binlog_format"] == "STATEMENT" {
		r.Warn("binlog format", "it is STATEMENT, under which the server notes each write that fires the triggers as unsafe to replicate, "+
			"though only doorlist's own tables can differ on a replica", "SET GLOBAL binlog_format = 'MIXED';")
	}
	return nil
}

func (f *triggers) checkTable(ctx context.Context, t *table, r *sqldb.Report) error {
	s := f.server
	engine := s.newEngineView(ctx, s.admin)
	files, err := engine.files.of(t.name)
	if err != nil {
		return err
	}
	running, err := engine.running()
	if err != nil {
		return err
	}
	if files == nil {
		r.Warn("ALTER TABLE", "the account cannot see the table's own tablespace, so a burst of DDL on any table causes a rescan, "+
			"and an EXCHANGE PARTITION with a table that is hidden from the account would be missed", s.grantProcess(ctx, s.admin))
	}
	if !running.complete {
		r.Warn("barriers", "the account cannot see when DDL ends, so each barrier reads every table's definition "+
			"until one finds the server idle", s.grantProcess(ctx, s.admin))
	}
	// This comes last, so that an administrator gets the set-up and every grant at once.
	if _, err := s.checkTriggers(ctx, s.admin, t, files); err != nil {
		return err
	}
	r.Pass("triggers", "they are installed")
	return nil
}

// checkTriggers returns the format of the entries that t's triggers write.
func (s *server) checkTriggers(ctx context.Context, db sqldb.Querier, t *table, files []engineID) (entryFormat, error) {
	if err := s.checkTriggerable(ctx, db, t, files); err != nil {
		return entryFormat{}, err
	}
	names := []string{t.name.table}
	for _, p := range t.parents {
		if !s.same(p.name, t.name) {
			names = append(names, p.name.table)
		}
	}
	var installed []trigger
	for _, name := range names {
		found, err := s.installedTriggers(ctx, db, name)
		if err != nil {
			return entryFormat{}, err
		}
		installed = append(installed, found...)
	}
	keys := s.recordedKeys(t, installed, keyDigest(t.key))
	_, missing := sqldb.Reconcile(installed, s.triggersFor(t, keys), s.isInstalledAs)
	return keys.format(t), s.checkInstalled(ctx, db, t, installed, missing)
}

// checkInstalled says what must be done about missing triggers, and all that they need.
func (s *server) checkInstalled(ctx context.Context, db sqldb.Querier, t *table, installed, missing []trigger) error {
	ready, err := s.hasTables(ctx, db)
	if err != nil {
		return err
	}
	lacks, err := s.lacksProcedure(ctx, db)
	if err != nil {
		return err
	}
	if ready && len(missing) == 0 {
		// An account that may not prune has not been granted the procedure either.
		if err := s.checkPruning(ctx, db); err != nil || !lacks {
			return err
		}
	}
	grants := s.grantFollowing(s.account(ctx, db))
	if len(missing) > 0 && !slices.ContainsFunc(missing, func(g trigger) bool { return !s.hides(ctx, db, g) }) {
		return problem{"rights", fmt.Sprintf("the triggers of %s are installed, but the account may not see them", t.name), grants}
	}
	detail := fmt.Sprintf("those of %s are missing, out of date or not for this key, or the account may not see what they call", t.name)
	if slices.ContainsFunc(installed, func(g trigger) bool { return s.isVersion1Of(t, g) }) {
		detail = fmt.Sprintf("those of %s are of version 1, which makes writers wait for each other; set-up upgrades them in place", t.name)
	}
	install := problem{"triggers", detail, t.setupCommand()}
	if ready && !lacks && s.checkPruning(ctx, db) == nil {
		return install
	}
	return problems{install, {"change table rights", "after the set-up, the account must see the triggers, and read and prune the changes", grants}}
}

func (t *table) setupCommand() string {
	command := sqldb.SetupCommand("triggers", t.name.table, strings.Join(t.keyNames(), "+"), "an administrator")
	if t.lookup.Many {
		return strings.Replace(command, " --table ", " --list ", 1)
	}
	return command
}

// hides reports whether a trigger exists that the account may not see.
func (s *server) hides(ctx context.Context, db sqldb.Querier, g trigger) bool {
	_, err := firstRecord(ctx, db, "SHOW CREATE TRIGGER "+s.qualify(g.name).String())
	return hasCode(err, wire.ER_SPECIFIC_ACCESS_DENIED_ERROR)
}

// checkPruning refuses an account that would make the triggers record, but could not prune.
func (s *server) checkPruning(ctx context.Context, db sqldb.Querier) error {
	for _, statement := range []string{s.insertAnchorSQL(0), s.deleteSQL(0)} {
		if _, err := firstRecord(ctx, db, "EXPLAIN "+statement); denied(err) {
			return problem{"rights", fmt.Sprintf("the account may not prune %s", s.qualify(changeTable)), s.grantFollowing(s.account(ctx, db))}
		} else if err != nil {
			return fmt.Errorf("checking the right to prune the change table: %w", err)
		}
	}
	return nil
}

// grantFollowing gives an account all that the trigger feed needs.
func (s *server) grantFollowing(account string) string {
	grants := fmt.Sprintf("GRANT SELECT, TRIGGER ON %[1]s.* TO %[2]s;\nGRANT INSERT, DELETE ON %[3]s TO %[2]s;",
		quote(s.schema), account, s.qualify(changeTable))
	if s.mariadb {
		grants += fmt.Sprintf("\nGRANT EXECUTE ON PROCEDURE %s TO %s;", s.qualify(procedure), account)
	}
	return grants
}

// checkTriggerable refuses a table whose changes the trigger feed could miss.
func (s *server) checkTriggerable(ctx context.Context, db sqldb.Querier, t *table, files []engineID) error {
	for _, p := range t.parents {
		if !s.same(tableName{schema: p.name.schema}, tableName{schema: s.schema}) {
			return problem{"foreign keys", fmt.Sprintf("changes to %s, in another database, cascade to %s", p.name, t.name),
				"use the binary log (--feed log)"}
		}
	}
	if files == nil {
		return s.checkUnpartitioned(ctx, db, t)
	}
	return nil
}
