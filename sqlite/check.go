package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/sql/sqldb"
	"github.com/doorlist-go/doorlist/setup"
)

// Check is [DB.CheckLookup] for a unique key, whose columns are joined by "+".
func (db *DB) Check(ctx context.Context, table, key string) ([]setup.Finding, error) {
	return db.CheckLookup(ctx, doorlist.Lookup{Table: table, Key: key})
}

// CheckLookup reports whether a lookup can be guarded, and what to do if not. It
// changes nothing. A guard makes the same checks each time that it starts.
func (db *DB) CheckLookup(ctx context.Context, lookup doorlist.Lookup) ([]setup.Finding, error) {
	found, err := inSnapshot(ctx, db.own, func(tx *sql.Tx) (*inspection, error) { return inspect(ctx, tx, lookup, 0, catalog{}) })
	if err != nil {
		return nil, fmt.Errorf("checking table %q: %w", lookup.Table, err)
	}
	return found.Report, nil
}

type inspection struct {
	sqldb.Report
	lookup   *lookup // nil if it is unfit
	recorder recorder
	catalog  catalog
}

// Unwrap returns the reason as a [setup.RefusalError], and its cause if it has one.
func (e *unfitError) Unwrap() error { return errors.Join(setup.Refusal(e.report()), e.cause) }

func (e *unfitError) report() (r sqldb.Report) {
	r.Refuse("table and key", e.detail, e.fix)
	return r
}

// inspect reads the catalog only if it is no longer the known one, which may be empty.
func inspect(ctx context.Context, tx *sql.Tx, asked doorlist.Lookup, uuids doorlist.PartSet, known catalog) (*inspection, error) {
	in := &inspection{catalog: known}
	l, err := describe(ctx, tx, asked, uuids)
	if unfit, ok := errors.AsType[*unfitError](err); ok {
		return &inspection{Report: unfit.report()}, nil
	} else if err != nil {
		return nil, err
	}
	in.lookup = l
	in.checkKey()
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
	for _, o := range in.catalog.interrupters(l.Table) {
		in.Refuse("other triggers",
			fmt.Sprintf("the %s %q uses RAISE(IGNORE) or FAIL after a row of %q has changed, which would leave the change unrecorded", o.kind, o.name, l.Table),
			"use ABORT in place of FAIL, and a WHEN clause or a BEFORE trigger in place of RAISE(IGNORE)")
	}
	for _, note := range in.recorder.blindIndexNotes() {
		in.Warn("unique indexes", note, "index plain columns instead, with COLLATE NOCASE in place of lower()")
	}
	return in, in.checkJournal(ctx, tx)
}

func (in *inspection) checkKey() {
	l := in.lookup
	var types []string
	for _, c := range l.key {
		types = append(types, fmt.Sprintf("%s affinity and the collation %s", c.affinity, c.collation))
	}
	names, role := columnNames(l.key), "is unique"
	if l.asked.Many {
		role = "is the key of a list"
	}
	key := strings.Join(names, "+")
	in.Pass("table and key", fmt.Sprintf("%s.%s %s, with %s", l.Table, key, role, strings.Join(types, ", then ")))
	if !l.indexed() {
		in.Warn("index", fmt.Sprintf("no index of table %q begins with a column of %s in that column's collation, so each load reads the whole table", l.Table, key),
			fmt.Sprintf("CREATE INDEX %s ON %s (%s);", name(l.Table+"_"+strings.Join(names, "_")+"_lookup"), name(l.Table), sqldb.SelectList("`", names)))
	}
}

func (r recorder) blindIndexNotes() (notes []string) {
	for _, index := range r.rivals() {
		if _, ok := r.collision(index); !ok {
			notes = append(notes, fmt.Sprintf("a trigger cannot tell which row a REPLACE displaces through the unique index %q, "+
				"so every insert and update drops all of the table's cached values", index.name))
		}
	}
	return notes
}

func (in *inspection) checkTriggers(ctx context.Context, tx *sql.Tx) error {
	r, statements, err := in.lookup.installation(ctx, tx, in.catalog)
	if err != nil {
		return err
	}
	if in.recorder = r; len(statements) == 0 {
		in.Pass("triggers", "the triggers and the change table are in place")
		return nil
	}
	flag := "--table"
	if in.lookup.asked.Many || in.lookup.asked.Where != "" { // the triggers are the same, and a list need not be unique
		flag = "--list"
	}
	var path string
	err = tx.QueryRowContext(ctx, "SELECT file FROM pragma_database_list WHERE name = 'main'").Scan(&path)
	in.Refuse("triggers",
		fmt.Sprintf("the triggers that record changes to table %q, or their change table, are missing or out of date", r.Table),
		"doorlist setup "+flag+" "+sqldb.ShellQuote(r.Table+":"+strings.Join(columnNames(in.lookup.key), "+"))+" --db "+sqldb.ShellQuote("sqlite:"+path))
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
