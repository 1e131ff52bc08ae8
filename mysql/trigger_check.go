package mysql

import (
	"context"
	"fmt"
	"strings"

	"github.com/doorlist-go/doorlist/internal/sql/sqldb"
)

func (f *triggers) checkServer(_ context.Context, settings map[string]string, r *sqldb.Report) error {
	if settings["innodb_snapshot_isolation"] == "ON" {
		r.Refuse("snapshot isolation", "it would fail a transaction whose triggers read an entry that is newer than its snapshot",
			"use the binary log (--feed log); or SET GLOBAL innodb_snapshot_isolation = OFF; then reconnect the application")
	}
	return nil
}

func (f *triggers) checkTable(ctx context.Context, t *table, r *sqldb.Report) error {
	s := f.server
	files, err := s.newEngineView(ctx, s.admin).files.of(t.name)
	if err != nil {
		return err
	}
	if err := s.checkTriggers(ctx, s.admin, t, files); err != nil {
		return err
	}
	r.Pass("triggers", "they are installed")
	if files == nil {
		r.Warn("ALTER TABLE", "the account cannot see the table's own tablespace, so a burst of DDL on any table causes a rescan, "+
			"and an EXCHANGE PARTITION with a table that is hidden from the account would be missed", s.grantProcess(ctx, s.admin))
	}
	return nil
}

func (s *server) checkTriggers(ctx context.Context, db sqldb.Querier, t *table, files []engineID) error {
	if err := s.checkTriggerable(ctx, db, t, files); err != nil {
		return err
	}
	missing, err := s.installation(ctx, db, t)
	if len(missing) == 0 {
		return err
	}
	return problem{"triggers", fmt.Sprintf("those of %s are missing or out of date, or the account may not see them", t.name),
		fmt.Sprintf("doorlist setup --feed triggers --table '%s'; then GRANT SELECT, TRIGGER ON %s.* TO %s;",
			strings.ReplaceAll(t.name.table+":"+t.key.name, "'", `'\''`), quote(s.schema), s.account(ctx, db))}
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
