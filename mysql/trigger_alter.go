package mysql

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/doorlist-go/doorlist/internal/sql/sqldb"
)

// Some ALTERs replace a table's rows, fire no trigger and leave its definition
// and time of creation as they were: EXCHANGE PARTITION, IMPORT TABLESPACE, and
// any in the same second as the one before. The server counts ALTERs, but not by
// table, so this file works out whether a count could be of ours.

// createdResolution is the time for which ALTERs share a time of creation: a
// second, and the slack between the server's clock and its file system's.
const createdResolution = 1100 * time.Millisecond

var (
	errReplacedRows = errors.New("an ALTER has changed the table, or replaced its rows")
	errUnattributed = errors.New("a burst of DDL, or a restart, may have replaced the table's rows: with PROCESS the account could tell")
)

// checkAlters returns why p's rows may have been replaced since its tally.
func (p *polled) checkAlters(ctx context.Context, now tally, engine engineView) error {
	alters, restarted := now.alters-p.tally.alters, !now.continues(p.tally)
	switch {
	case alters == 0 && !restarted && !p.altering:
		return nil
	case alters != 0 && p.tally.at.Before(p.created.Add(createdResolution)):
		return errors.New("an ALTER ran within a second of the table's last, and cannot be told from it")
	}
	// An import takes two ALTERs. This fails between them, and queues behind the
	// first, so one that goes unseen has both counted since the last barrier.
	if _, err := firstRecord(ctx, p.server.control, "SELECT 1 FROM "+p.name.String()+" LIMIT 1"); err != nil {
		return fmt.Errorf("reading the table after an ALTER: %w", err)
	}
	if p.files == nil {
		// An exchange goes unseen if its partitioned table is dropped or altered next.
		if restarted || alters+now.drops-p.tally.drops > 1 {
			return errUnattributed
		}
		return p.server.checkUnpartitioned(ctx, p.server.control, p.table)
	}

	// In this order, an ALTER that was counted is either still running or has had its effect.
	altering, err := engine.alters(p.name)
	if err != nil || p.altering && !altering {
		return cmp.Or(err, errReplacedRows)
	}
	p.altering = altering
	if err := engine.files.verify(p.name, p.files); err != nil || alters < 2 && !restarted {
		return err
	}
	return engine.contents.verify(p.name, p.contents)
}

// checkUnpartitioned refuses a table that EXCHANGE PARTITION could fill. It is
// for an account that cannot see the table's files.
func (s *server) checkUnpartitioned(ctx context.Context, db sqldb.Querier, t *table) error {
	partitioned, err := sqldb.Collect(ctx, db, func(n *tableName) []any { return []any{&n.schema, &n.table} },
		`SELECT table_schema, table_name FROM information_schema.tables
		WHERE table_schema NOT IN ('information_schema', 'performance_schema', 'mysql', 'sys') AND create_options LIKE '%partitioned%'`)
	if err != nil {
		return fmt.Errorf("listing partitioned tables: %w", err)
	}
	for _, name := range partitioned {
		columns, err := readColumns(ctx, db, name)
		if err != nil {
			return fmt.Errorf("describing %s: %w", name, err)
		}
		if slices.EqualFunc(columns, t.columns, func(a, b column) bool { return strings.EqualFold(a.name, b.name) && a.dataType == b.dataType }) {
			return problem{"partitions", fmt.Sprintf("%s is partitioned, so EXCHANGE PARTITION can move rows into %s, unseen by triggers", name, t.name),
				s.grantProcess(ctx, db) + "\n-- Or use the binary log (--feed log)."}
		}
	}
	return nil
}

func (s *server) grantProcess(ctx context.Context, db sqldb.Querier) string {
	return "GRANT PROCESS ON *.* TO " + s.account(ctx, db) + ";"
}
