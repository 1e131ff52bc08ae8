package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/doorlist-go/doorlist/internal/sql/sqldb"
	"github.com/doorlist-go/doorlist/setup"
)

// Check reports whether a table can be guarded, and what to do if not. It
// changes nothing. A guard makes the same checks each time that it starts.
func (db *DB) Check(ctx context.Context, table, key string) ([]setup.Finding, error) {
	found, err := inSnapshot(ctx, db.own, func(tx *sql.Tx) (*inspection, error) { return inspect(ctx, tx, table, key, catalog{}) })
	if err != nil {
		return nil, fmt.Errorf("checking table %q: %w", table, err)
	}
	return found.Report, nil
}

type inspection struct {
	sqldb.Report
	table   *table // nil if it is unfit
	catalog catalog
}

// Unwrap returns the reason as a [setup.RefusalError].
func (e *unfitError) Unwrap() error { return setup.Refusal(e.report()) }

func (e *unfitError) report() (r sqldb.Report) {
	r.Refuse("table and key", e.detail, e.fix)
	return r
}

// inspect reads the catalog only if it is no longer the known one, which may be empty.
func inspect(ctx context.Context, tx *sql.Tx, tableName, key string, known catalog) (*inspection, error) {
	in := &inspection{catalog: known}
	t, err := describe(ctx, tx, tableName, key)
	if unfit, ok := errors.AsType[*unfitError](err); ok {
		return &inspection{Report: unfit.report()}, nil
	} else if err != nil {
		return nil, err
	}
	in.table = t
	in.Pass("table and key", fmt.Sprintf("%s.%s is unique, with %s affinity and the collation %s",
		t.Table, t.key.name, t.keyType.affinity, t.keyType.collation))
	version, err := schemaVersion(ctx, tx)
	if err == nil && (known.objects == nil || version != known.version) {
		in.catalog, err = readCatalog(ctx, tx)
	}
	if err != nil {
		return nil, err
	}
	if err := in.checkTriggers(ctx, tx); err != nil {
		return nil, err
	}
	for _, o := range in.catalog.interrupters(t.Table) {
		in.Refuse("other triggers",
			fmt.Sprintf("the %s %q uses RAISE(IGNORE) or FAIL after a row of %q has changed, which would leave the change unrecorded", o.kind, o.name, t.Table),
			"use ABORT in place of FAIL, and a WHEN clause or a BEFORE trigger in place of RAISE(IGNORE)")
	}
	for _, note := range t.blindIndexNotes() {
		in.Warn("unique indexes", note, "index plain columns instead, with COLLATE NOCASE in place of lower()")
	}
	return in, in.checkJournal(ctx, tx)
}

func (t *table) blindIndexNotes() (notes []string) {
	for _, index := range t.rivals() {
		if _, ok := t.collision(index); !ok {
			notes = append(notes, fmt.Sprintf("a trigger cannot tell which row a REPLACE displaces through the unique index %q, "+
				"so every insert and update drops all of the table's cached values", index.name))
		}
	}
	return notes
}

func (in *inspection) checkTriggers(ctx context.Context, tx *sql.Tx) error {
	statements, err := in.table.installation(ctx, tx, in.catalog)
	if err != nil {
		return err
	}
	if len(statements) == 0 {
		in.Pass("triggers", "the triggers and the change table are in place")
		return nil
	}
	var path string
	err = tx.QueryRowContext(ctx, "SELECT file FROM pragma_database_list WHERE name = 'main'").Scan(&path)
	in.Refuse("triggers",
		fmt.Sprintf("the triggers that record changes to table %q, or their change table, are missing or out of date", in.table.Table),
		"doorlist setup --table "+sqldb.ShellQuote(in.table.Table+":"+in.table.key.name)+" --db "+sqldb.ShellQuote("sqlite:"+path))
	return err
}

func (in *inspection) checkJournal(ctx context.Context, tx *sql.Tx) error {
	var mode string
	err := tx.QueryRowContext(ctx, "PRAGMA journal_mode").Scan(&mode)
	if mode == "wal" {
		in.Pass("journal mode", "WAL: reads never block writers")
	} else {
		in.Warn("journal mode", "outside WAL mode each read briefly locks writers out, so they need a busy timeout",
			"PRAGMA journal_mode = WAL;")
	}
	return err
}
