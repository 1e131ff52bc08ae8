package cli

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/doorlist-go/doorlist/internal/app/config"
	"github.com/doorlist-go/doorlist/internal/app/database"
	"github.com/doorlist-go/doorlist/setup"
)

func newSetupCommand() *cobra.Command {
	var dryRun, remove bool
	cmd := &cobra.Command{
		Use:   "setup --db URL --table NAME[:KEY]...",
		Short: "Install the triggers or the publication that a table's feed needs",
		Long: `Install the triggers or the publication that a table's feed needs.

This is the only command that changes a schema. It first prints what the change
costs the application, and its SQL. Run it as the table's owner; running it
again is harmless. MySQL's and MariaDB's binlog needs no set-up.`,
		Example: `  doorlist setup --db postgres://owner:secret@localhost/shop --table products --dry-run
  doorlist setup --db mysql://root:secret@localhost/shop --table products --feed triggers
  doorlist setup --db sqlite:shop.db --table products --remove`,
		Args: onlyFlags,
		RunE: func(cmd *cobra.Command, _ []string) error { return setUp(cmd, dryRun, remove) },
	}
	config.AddFlags(cmd.Flags(), "config", "db", "table", "feed")
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "print the SQL without running it")
	cmd.Flags().BoolVar(&remove, "remove", false, "undo the set-up")
	return cmd
}

// openTables opens the database of a command that needs one, and tables.
func openTables(cmd *cobra.Command) (config.Config, *database.DB, error) {
	c, err := config.Load(cmd.Flags())
	if err != nil {
		return c, nil, err
	}
	if err := c.RequireTables(); err != nil {
		return c, nil, err
	}
	db, err := c.OpenDB(cmd.Context())
	return c, db, err
}

func setUp(cmd *cobra.Command, dryRun, remove bool) error {
	ctx, out := cmd.Context(), cmd.OutOrStdout()
	c, db, err := openTables(cmd)
	if err != nil {
		return err
	}
	defer db.Close()
	planFor, doing := db.PlanSetup, "set up"
	if remove {
		planFor, doing = db.PlanRemoval, "remove the set-up of"
	}
	failure := func(t config.TableSettings, err error) error {
		return fmt.Errorf("cannot %s %q: %w", doing, t.Name, err)
	}

	// A mistake in the last table must show before the first is changed.
	for _, t := range c.Tables {
		if _, err := planFor(ctx, t.Name, t.Key); err != nil {
			return failure(t, err)
		}
	}
	for _, t := range c.Tables {
		plan, err := planFor(ctx, t.Name, t.Key) // again: tables share objects
		if err != nil {
			return failure(t, err)
		}
		printPlan(out, db, t.Name, plan)
		if dryRun || len(plan.Statements) == 0 {
			continue
		}
		if err := db.Apply(ctx, plan); err != nil {
			return failure(t, err)
		}
		fmt.Fprintln(out, "-- Done.")
	}
	if dryRun {
		fmt.Fprintln(out, "-- This was a dry run: nothing was changed.")
	}
	return nil
}

// printPlan prints a script that the database's own client can run.
func printPlan(out io.Writer, db *database.DB, table string, plan setup.Plan) {
	fmt.Fprintf(out, "-- Table %q\n", table)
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
