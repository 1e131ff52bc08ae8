package cli

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/app/config"
	"github.com/doorlist-go/doorlist/internal/app/database"
	"github.com/doorlist-go/doorlist/setup"
)

func newSetupCommand() *cobra.Command {
	var ch change
	cmd := &cobra.Command{
		Use:   "setup --db URL --table NAME[:KEY]...",
		Short: "Install the triggers or the publication that a table's feed needs",
		Long: `Install the triggers or the publication that a table's feed needs.

This is the only command that changes a schema. It first prints what the change
costs the application, and its SQL. Run it as the table's owner; running it
again is harmless. MySQL's and MariaDB's binlog needs no set-up.`,
		Example: `  doorlist setup --db postgres://owner:secret@localhost/shop --table products --dry-run
  doorlist setup --db mysql://root:secret@localhost/shop --table products --feed triggers
  doorlist setup --db sqlite:shop.db --table items:tenant_id+sku --list orders:customer_id
  doorlist setup --db sqlite:shop.db --table products --remove`,
		Args: onlyFlags,
		RunE: func(cmd *cobra.Command, _ []string) error {
			c, err := loadTables(cmd)
			if err != nil {
				return err
			}
			ch.out = cmd.OutOrStdout()
			return ch.run(cmd.Context(), c)
		},
	}
	config.AddFlags(cmd.Flags(), "config", "db", "table", "list", "feed")
	cmd.Flags().BoolVar(&ch.dryRun, "dry-run", false, "print the SQL without running it")
	cmd.Flags().BoolVar(&ch.remove, "remove", false, "undo the set-up")
	return cmd
}

// loadTables returns the settings of a command that needs tables.
func loadTables(cmd *cobra.Command) (config.Config, error) {
	c, err := config.Load(cmd.Flags())
	if err != nil {
		return c, err
	}
	return c, c.RequireTables()
}

// A change is the set-up of tables, or its removal.
type change struct {
	out            io.Writer
	dryRun, remove bool
}

func (ch change) run(ctx context.Context, c config.Config) error {
	// A mistake in the last table must show before the first is changed.
	databases := c.Databases()
	opened := make([]*database.DB, len(databases))
	for i, d := range databases {
		db, err := c.Open(ctx, d.Target)
		if err != nil {
			return ch.failure(d.Shards[0], err)
		}
		defer db.Close()
		opened[i] = db
		for _, shard := range d.Shards {
			if _, err := ch.plan(ctx, db, shard.Lookup); err != nil {
				return ch.failure(shard, err)
			}
		}
	}
	for i, d := range databases {
		if len(databases) > 1 {
			fmt.Fprintf(ch.out, "-- Database %d of %d, %q. What follows, up to the next database, is for this one alone.\n", i+1, len(databases), opened[i].Name())
		}
		for _, shard := range d.Shards {
			if err := ch.apply(ctx, opened[i], shard); err != nil {
				return ch.failure(shard, err)
			}
		}
	}
	if ch.dryRun && ch.remove && slices.ContainsFunc(databases, func(d config.Database) bool { return len(d.Shards) > 1 }) {
		fmt.Fprintln(ch.out, "-- What the tables share goes with the last of them: after this script, a second dry run prints its removal.")
	}
	if ch.dryRun {
		fmt.Fprintln(ch.out, "-- This was a dry run: nothing was changed.")
	}
	return nil
}

func (ch change) plan(ctx context.Context, db *database.DB, lookup doorlist.Lookup) (setup.Plan, error) {
	if ch.remove {
		return db.PlanRemoval(ctx, lookup.Table, lookup.Key)
	}
	return db.PlanLookupSetup(ctx, lookup)
}

func (ch change) apply(ctx context.Context, db *database.DB, shard config.Shard) error {
	plan, err := ch.plan(ctx, db, shard.Lookup) // again: tables share objects
	if err != nil {
		return err
	}
	printPlan(ch.out, db, titleOf(shard), plan)
	if ch.dryRun || len(plan.Statements) == 0 {
		return nil
	}
	if err := db.Apply(ctx, plan); err != nil {
		return err
	}
	fmt.Fprintln(ch.out, "-- Done.")
	return nil
}

func (ch change) failure(shard config.Shard, err error) error {
	if ch.remove {
		return fmt.Errorf("cannot remove the set-up of %s: %w", shard, err)
	}
	return fmt.Errorf("cannot set up %s: %w", shard, err)
}

// printPlan prints a script that the database's own client can run.
func printPlan(out io.Writer, db *database.DB, title string, plan setup.Plan) {
	fmt.Fprintln(out, "--", title)
	for _, note := range plan.Notes {
		fmt.Fprintln(out, prefixLines("-- ", note))
	}
	for _, statement := range plan.Statements {
		fmt.Fprintln(out, db.Terminate(statement))
	}
	if len(plan.Statements) == 0 {
		fmt.Fprintln(out, "-- Nothing to do.")
	}
}

func prefixLines(prefix, text string) string {
	return prefix + strings.NewReplacer("\n", "\n"+prefix, "\r", " ").Replace(text)
}
