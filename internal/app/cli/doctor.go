package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/app/config"
	"github.com/doorlist-go/doorlist/internal/app/database"
	"github.com/doorlist-go/doorlist/internal/app/server"
	"github.com/doorlist-go/doorlist/internal/redis/redisurl"
	"github.com/doorlist-go/doorlist/internal/sql/sqldb"
	"github.com/doorlist-go/doorlist/redisfilter"
	"github.com/doorlist-go/doorlist/setup"
)

func newDoctorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor --db URL --table NAME[:KEY]...",
		Short: "Check that tables can be guarded, and print the fix for each problem",
		Long: `Check that tables can be guarded, and print the fix for each problem.

It changes nothing. It checks the server's settings, the account's rights and
each table's key. It takes the flags of serve, and checks them as serve does. The
exit status is 1 if there is a problem, and 0 if there are only warnings.`,
		Example: `  doorlist doctor --db mysql://app:secret@localhost/shop --table products
  doorlist doctor --db postgres://app:secret@localhost/shop --table users:email --feed triggers
  doorlist doctor --db sqlite:shop.db --table items:tenant_id+sku --list orders:customer_id
  doorlist doctor --config doorlist.yaml --redis redis://localhost`,
		Args: onlyFlags,
		RunE: func(cmd *cobra.Command, _ []string) error { return doctor(cmd) },
	}
	config.AddFlags(cmd.Flags())
	return cmd
}

func doctor(cmd *cobra.Command) error {
	ctx, out := cmd.Context(), cmd.OutOrStdout()
	c, err := loadTables(cmd)
	if err != nil {
		return err
	}
	problems := 0
	if err := cmp.Or(c.RequireService(), server.Check(c)); err != nil {
		problems += printFindings(out, "Settings", []setup.Finding{{Check: "serve would not start", Severity: setup.Problem, Detail: err.Error()}})
	}
	databases, checker := c.Databases(), server.ShardChecker{}
	for _, d := range databases {
		n, err := checkDatabase(ctx, out, c, checker, d)
		if problems += n; err == nil {
			continue
		} else if len(databases) == 1 {
			return err
		}
		for _, shard := range d.Shards {
			problems += printFindings(out, titleOf(shard), []setup.Finding{{Check: "database", Severity: setup.Problem, Detail: err.Error()}})
		}
	}
	if c.Redis != "" {
		client, err := redisurl.Open(c.Redis)
		if err != nil {
			return err
		}
		defer client.Close()
		problems += printFindings(out, redisurl.Redact(c.Redis), redisfilter.Check(ctx, client))
	}
	if path, _ := cmd.Flags().GetString("config"); path != "" && problems > 1 && len(databases) == 1 {
		fmt.Fprintf(out, "Where the fixes run doorlist setup, this does it for every table; add --db if it takes another account:\n"+
			"  doorlist setup --config %s\n\n", sqldb.ShellQuote(path))
	}
	switch problems {
	case 0:
		fmt.Fprintln(out, "No problems: doorlist serve can guard these tables.")
		return nil
	case 1:
		return fmt.Errorf("found %d problem", problems)
	}
	return fmt.Errorf("found %d problems", problems)
}

// checkDatabase prints the findings for each shard in d, unless it cannot open it.
// What several have in common is printed once.
func checkDatabase(ctx context.Context, out io.Writer, c config.Config, checker server.ShardChecker, d config.Database) (problems int, err error) {
	db, err := c.Open(ctx, d.Target)
	if err != nil {
		return 0, err
	}
	defer db.Close()
	var printed []setup.Finding
	for _, shard := range d.Shards {
		all := checkShard(ctx, c, checker, db, shard)
		findings := slices.DeleteFunc(slices.Clone(all), func(f setup.Finding) bool {
			return slices.Contains(printed, f) && (f.ServerWide || f.Severity != setup.OK)
		})
		if slices.ContainsFunc(all, func(f setup.Finding) bool { return isProblem(f) && slices.Contains(printed, f) }) {
			findings = append(findings, setup.Finding{Check: "as above", Severity: setup.Warning, Detail: "a problem of an earlier table holds for this one too"})
		}
		problems += printFindings(out, titleOf(shard), findings)
		printed = append(printed, findings...)
	}
	if findings := server.SuggestFleet(ctx, c, d.Feed, db); len(findings) > 0 {
		printFindings(out, "Other processes on "+db.Name(), findings)
	}
	return problems, nil
}

// titleOf describes a shard's lookup, on one line.
func titleOf(shard config.Shard) string {
	t := shard.Table
	title := fmt.Sprintf("Table %q", t.Name)
	if shard.Name != "" {
		title += fmt.Sprintf(", shard %q", shard.Name)
	}
	if t.Many {
		title += fmt.Sprintf(", listed by %q", t.Key)
	} else if t.Key != "" {
		title += fmt.Sprintf(", by %q", t.Key)
	}
	if t.Where != "" {
		title += fmt.Sprintf(", where %q", t.Where)
	}
	if t.ServedName() != t.Name {
		title += fmt.Sprintf(", served as %q", t.ServedName())
	}
	return title
}

// checkShard turns an error into a finding, so that the other tables are still checked.
func checkShard(ctx context.Context, c config.Config, checker server.ShardChecker, db *database.DB, shard config.Shard) []setup.Finding {
	findings, err := db.CheckLookup(ctx, shard.Lookup)
	if err != nil {
		return append(findings, setup.Finding{Check: "table", Severity: setup.Problem, Detail: err.Error()})
	}
	if c.Fleet {
		excuseMember(findings)
	}
	err = checker.Check(ctx, c, db, shard)
	if _, wrongColumn := errors.AsType[*doorlist.ColumnError](err); wrongColumn {
		return append(findings, setup.Finding{Check: "columns", Severity: setup.Problem, Detail: err.Error()})
	}
	switch {
	case err == nil:
		return append(findings, setup.Finding{Check: "columns and rules", Detail: "they fit the table"})
	case slices.ContainsFunc(findings, isProblem): // most likely the same one
		return findings
	}
	return append(findings, setup.Finding{Check: "settings", Severity: setup.Problem, Detail: err.Error()})
}

// excuseMember makes warnings of the problems that only keep a process from
// being one of its fleet's readers.
func excuseMember(findings []setup.Finding) {
	readersOnly := []string{"rights", "replication rights", "change table rights", "free slots", "connection"}
	for i, f := range findings {
		if isProblem(f) && slices.Contains(readersOnly, f.Check) {
			findings[i].Severity = setup.Warning
			findings[i].Detail += "; this process can be a member, but two others must be able to read"
		}
	}
}

func isProblem(f setup.Finding) bool { return f.Severity == setup.Problem }

func printFindings(out io.Writer, title string, findings []setup.Finding) (problems int) {
	labels := map[setup.Severity]string{setup.OK: "ok", setup.Warning: "warning", setup.Problem: "PROBLEM"}
	fmt.Fprintln(out, title)
	for _, f := range findings {
		fmt.Fprintf(out, "  %-8s %s: %s\n", labels[f.Severity], f.Check, strings.ReplaceAll(f.Detail, "\n", "\n           "))
		if f.Severity != setup.OK && f.Fix != "" {
			fmt.Fprintf(out, "           fix:\n%s\n", prefixLines("             ", f.Fix))
		}
		if isProblem(f) {
			problems++
		}
	}
	fmt.Fprintln(out)
	return problems
}
