// Package cli is the command line of the doorlist binary: one file a command.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"strings"
	"syscall"

	"github.com/redis/go-redis/v9/logging"
	"github.com/spf13/cobra"

	"github.com/doorlist-go/doorlist/internal/app/server"
)

// Main runs the command in [os.Args] and returns the exit status. The first
// interrupt ends the command's context; a second one kills the process.
func Main() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop)

	// go-redis would print each failed dial; the cache logs an outage once.
	logging.Disable()

	cmd, err := newRootCommand().ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	if errors.Is(err, errNoMatch) {
		return 1
	}
	if ctx.Err() != nil && errors.Is(err, context.Canceled) {
		err = errors.New("interrupted")
	}
	fmt.Fprintln(os.Stderr, "doorlist:", err)
	if _, ok := cmd.Annotations[exitsAsGrep]; ok {
		return 2
	}
	return 1
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "doorlist",
		Short: "Shield a SQL table from floods of absent keys, without hiding a row",
		Long: `doorlist stands between an application and its SQL table. It knows which keys
the table holds, so lookups of absent keys never reach the database, and it
caches the rows that exist. It never says "not found" for a row that exists.`,
		Example: `  doorlist demo
  doorlist doctor --db mysql://app:secret@localhost/shop --table products
  doorlist serve  --db mysql://app:secret@localhost/shop --table products --columns name,price`,
		Version:       fmt.Sprintf("%s %s %s/%s", server.Version(), runtime.Version(), runtime.GOOS, runtime.GOARCH),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		// An unknown flag such as -db=URL is quoted whole, password and all.
		message, _, _ := strings.Cut(err.Error(), "=")
		return fmt.Errorf("%s (see %s --help)", message, cmd.CommandPath())
	})
	root.AddCommand(
		newDemoCommand(),
		newServeCommand(),
		newSetupCommand(),
		newDoctorCommand(),
		newDrillCommand(),
		newPlanCommand(),
		newFilterCommand(),
	)
	return root
}

// onlyFlags refuses arguments without quoting them: one may be a URL with a password.
func onlyFlags(cmd *cobra.Command, args []string) error {
	if len(args) > 0 {
		return fmt.Errorf("%s takes only flags: name each value, as in --db URL --table NAME, and quote '*' (see %s --help)", cmd.Name(), cmd.CommandPath())
	}
	return nil
}
