package cli

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/doorlist-go/doorlist/internal/app/config"
	"github.com/doorlist-go/doorlist/internal/app/demo"
	"github.com/doorlist-go/doorlist/internal/app/server"
)

func newDemoCommand() *cobra.Command {
	var once bool
	var rows int64
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Watch a flood being stopped, on a temporary SQLite table",
		Long: `Watch a flood being stopped, on a temporary SQLite table.

It sends the same traffic, real keys among absent ones, to the usual defences
and to doorlist, while another connection inserts rows. It reports what each
cost the database and how many rows each hid, and then serves the table.`,
		Example: `  doorlist demo
  doorlist demo --once
  doorlist demo --http 127.0.0.1:9000 --resp off`,
		Args: onlyFlags,
		RunE: func(cmd *cobra.Command, _ []string) error { return runDemo(cmd, rows, once) },
	}
	cmd.Flags().BoolVar(&once, "once", false, "exit after the report")
	cmd.Flags().Int64Var(&rows, "rows", 1_000_000, "`number` of products")
	config.AddFlags(cmd.Flags(), "http", "resp")
	return cmd
}

func runDemo(cmd *cobra.Command, rows int64, once bool) (err error) {
	ctx, out := cmd.Context(), cmd.OutOrStdout()
	if rows < 1000 || rows > 100_000_000 {
		return fmt.Errorf("--rows is %d: it must be between 1000 and 100000000", rows)
	}
	c, err := config.Load(cmd.Flags())
	if err != nil {
		return err
	}
	if once {
		c.HTTP, c.RESP = config.Off, config.Off
	}
	shop, err := demo.NewShop(ctx, rows)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, shop.Close()) }()
	shop.Configure(&c)
	warnings := slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: slog.LevelWarn})
	s, err := server.Listen(c, slog.New(warnings))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.Close()) }()

	progress := demoProgress(cmd.ErrOrStderr())
	if err := shop.Fill(ctx, progress("making "+humanize.Comma(rows)+" products", int(rows))); err != nil {
		return err
	}
	results, err := shop.RunPeers(ctx, progress)
	if err != nil {
		return err
	}
	if err := s.Guard(ctx); err != nil {
		return err
	}
	ours, err := shop.RunGuard(ctx, s.Tables(), progress)
	if err != nil {
		return err
	}
	printDemoReport(out, rows, append(results, ours))
	if once {
		return nil
	}

	printThingsToTry(out, s, shop)
	buttons := shop.NewButtons()
	defer buttons.Close()
	return s.Serve(ctx, buttons)
}

// demoProgress draws a bar for each step on a terminal, and otherwise names the step.
func demoProgress(w io.Writer) demo.Progress {
	file, isFile := w.(*os.File)
	return func(step string, size int) func(int) {
		if !isFile || !term.IsTerminal(int(file.Fd())) {
			fmt.Fprintf(w, "%s ...\n", step)
			return func(int) {}
		}
		bar := progressbar.NewOptions(size,
			progressbar.OptionSetWriter(w),
			progressbar.OptionSetDescription(fmt.Sprintf("%-30s", step)),
			progressbar.OptionSetWidth(30),
			progressbar.OptionSetPredictTime(false),
			progressbar.OptionThrottle(50*time.Millisecond),
			progressbar.OptionOnCompletion(func() { fmt.Fprintln(w) }))
		return func(part int) { _ = bar.Add(part) } // a bar that cannot be drawn is no reason to stop
	}
}

func printDemoReport(out io.Writer, rows int64, results []demo.Result) {
	ours := results[len(results)-1]
	fmt.Fprintf(out, "\nThe same traffic each time, on %s products: 4 keys in 5 are absent, and\n", humanize.Comma(rows))
	fmt.Fprintf(out, "another connection inserts %d rows, each looked up right after its commit.\n\n", ours.Inserted)
	const line = "  %-30s %10s %18s %21s\n"
	fmt.Fprintf(out, line, "", "requests", "database queries", "rows wrongly hidden")
	for _, r := range results {
		fmt.Fprintf(out, line, r.Name, commas(r.Requests), commas(r.Queries), commas(r.Hidden))
	}
	fmt.Fprintf(out, "\nOf doorlist's queries, %s were barriers: the shared check that makes \"not found\" true.\n", commas(ours.Barriers))
}

func commas(n uint64) string { return humanize.Comma(int64(n)) }

func printThingsToTry(out io.Writer, s *server.Server, shop *demo.Shop) {
	fmt.Fprint(out, "\nNow serving. Try:\n\n")
	try := func(why, format string, args ...any) {
		fmt.Fprintf(out, "  # %s\n  %s\n", why, fmt.Sprintf(format, args...))
	}
	if url := s.URL(); url != "" {
		try("the dashboard, with buttons that start a flood and insert a row", "%s/", url)
		try("a row; the header Doorlist-Tier says who answered", "curl -i %s/v1/tables/products/rows/42", url)
		try("no such row, and no query for it", "curl -i %s/v1/tables/products/rows/123456789", url)
		try("insert it behind doorlist's back, and ask again",
			`sqlite3 %s "INSERT INTO products VALUES (123456789, 'Mine', 9.99)"`, shop.Path())
		try("a flood from outside", "%s drill penetration --table products --url %s", os.Args[0], url)
	}
	if host, port, err := net.SplitHostPort(s.RESPAddr()); err == nil {
		try("the same row over the Redis protocol", "redis-cli -h %s -p %s GET products:42", host, port)
	}
	fmt.Fprintln(out, "\nCtrl-C stops the demo and deletes its database.")
}
