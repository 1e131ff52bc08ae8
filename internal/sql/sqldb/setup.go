package sqldb

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"fmt"
	"slices"
	"strings"

	"github.com/doorlist-go/doorlist/setup"
)

// A Report collects the findings of a source's checks.
type Report []setup.Finding

// Pass records a check that found nothing wrong.
func (r *Report) Pass(check, detail string) { r.add(setup.OK, check, detail, "") }

// Warn records a cost or a limit.
func (r *Report) Warn(check, detail, fix string) { r.add(setup.Warning, check, detail, fix) }

// Refuse records a reason why the table cannot be guarded.
func (r *Report) Refuse(check, detail, fix string) { r.add(setup.Problem, check, detail, fix) }

// RefuseServer records a reason why no table of the database can be followed.
func (r *Report) RefuseServer(check, detail, fix string) {
	r.Refuse(check, detail, fix)
	(*r)[len(*r)-1].ServerWide = true
}

func (r *Report) add(severity setup.Severity, check, detail, fix string) {
	*r = append(*r, setup.Finding{Check: check, Severity: severity, Detail: detail, Fix: fix})
}

// ShellQuote makes text one word of a command that a fix gives.
func ShellQuote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

// SetupCommand is the fix that sets a table up with a feed, as the given kind of
// account. Its URL is left to a variable, since it holds a password.
func SetupCommand(feed, table, key, account string) string {
	return fmt.Sprintf("# Set ADMIN_URL to the URL of this database, with the account of %s. Add --dry-run to see the SQL.\n"+
		`doorlist setup --feed %s --table %s --db "$ADMIN_URL"`, account, feed, ShellQuote(table+":"+key))
}

// Digest stands for a name in that of a trigger, where there is no room for it.
// Installed databases hold its results.
func Digest(name string) string {
	sum := sha256.Sum256([]byte(name))
	return fmt.Sprintf("%x", sum[:6])
}

// Reconcile returns the installed objects that are not wanted, and the wanted
// ones that are not installed.
func Reconcile[T any](installed, wanted []T, same func(installed, wanted T) bool) (stale, missing []T) {
	stale = slices.DeleteFunc(slices.Clone(installed), func(i T) bool {
		return slices.ContainsFunc(wanted, func(w T) bool { return same(i, w) })
	})
	missing = slices.DeleteFunc(slices.Clone(wanted), func(w T) bool {
		return slices.ContainsFunc(installed, func(i T) bool { return same(i, w) })
	})
	return stale, missing
}

// An Execer is a connection or a transaction.
type Execer interface {
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
}

// Run runs statements in order, until one fails.
func Run(ctx context.Context, db Execer, statements []string) error {
	for _, statement := range statements {
		if _, err := db.ExecContext(ctx, statement); err != nil {
			firstLine, _, _ := strings.Cut(statement, "\n")
			return fmt.Errorf("running %s: %w", firstLine, err)
		}
	}
	return nil
}

// RunAtomically is [Run] in one transaction.
func RunAtomically(ctx context.Context, db *sql.DB, statements []string) error {
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return fmt.Errorf("starting a transaction: %w", err)
	}
	defer tx.Rollback() //nolint:errcheck // it does nothing after Commit
	if err := Run(ctx, tx, statements); err != nil {
		return err
	}
	return tx.Commit()
}
