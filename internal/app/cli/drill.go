package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/doorlist-go/doorlist/internal/app/config"
	"github.com/doorlist-go/doorlist/internal/app/drill"
	"github.com/doorlist-go/doorlist/internal/app/keyfile"
)

type drillOptions struct {
	drill.Config
	keyRange, keyFile string
	asJSON            bool
}

func newDrillCommand() *cobra.Command {
	var o drillOptions
	cmd := &cobra.Command{
		Use:   "drill penetration|breakdown|avalanche --table NAME",
		Short: "Load your own server with the traffic of a cache failure, and report",
		Long: `Load your own doorlist server with the traffic of a cache failure, and report.

  penetration   random keys that do not exist
  breakdown     one hot key is dropped from the cache, and all callers ask for it at once
  avalanche     many keys are dropped together, and asked for again

The last two need the admin token, if the server has one, and make it read rows
from the real database. Requests go in waves of one a caller, up to --rate.`,
		Example: `  doorlist drill penetration --table products --rate 5000 --duration 30s
  doorlist drill penetration --table coupons --template 'SAVE-########' --json
  doorlist drill breakdown --table products --key 42
  doorlist drill avalanche --table products --range 1:10000`,
		ValidArgs: []string{string(drill.Penetration), string(drill.Breakdown), string(drill.Avalanche)},
		RunE: func(cmd *cobra.Command, args []string) error {
			o.Pattern = drill.Pattern(strings.Join(args, " "))
			return o.run(cmd)
		},
	}
	f := cmd.Flags()
	f.StringVar(&o.URL, "url", "http://"+config.Default().HTTP, "`URL` of the server")
	f.StringVar(&o.Table, "table", "", "`name` under which the table is served")
	f.DurationVar(&o.Duration, "duration", 10*time.Second, "how long to send for")
	f.IntVar(&o.Rate, "rate", 2000, "`requests` a second, at most")
	f.IntVar(&o.Callers, "callers", 200, "`number` of requests at a time")
	f.StringVar(&o.Template, "template", "9############", "`shape` of absent keys: # is a random digit, ? a random hex digit")
	f.StringArrayVar(&o.Keys, "key", nil, "a `key` that exists (repeatable)")
	f.StringVar(&o.keyRange, "range", "", "integer keys that exist, as `FIRST:LAST`")
	f.StringVar(&o.keyFile, "keys", "", "`file` of keys that exist, one a line")
	f.StringVar(&o.CAFile, "tls-ca", "", "PEM `file` with the authority of the server's certificate")
	f.BoolVar(&o.asJSON, "json", false, "print the report as JSON")
	config.AddFlags(f, "token-file", "admin-token-file")
	return cmd
}

func (o drillOptions) run(cmd *cobra.Command) error {
	c, err := config.Load(cmd.Flags())
	if err != nil {
		return err
	}
	read, admin, err := c.Tokens()
	if err != nil {
		return err
	}
	o.Token = cmp.Or(admin, read)
	if err := o.gatherKeys(); err != nil {
		return err
	}
	report, err := drill.Run(cmd.Context(), o.Config)
	if err != nil {
		return err
	}
	if o.asJSON {
		return json.NewEncoder(cmd.OutOrStdout()).Encode(report)
	}
	printDrillReport(cmd.OutOrStdout(), report)
	return nil
}

func (o *drillOptions) gatherKeys() error {
	if o.keyRange != "" {
		from, to, _ := strings.Cut(o.keyRange, ":")
		first, firstErr := strconv.ParseInt(from, 10, 64)
		last, lastErr := strconv.ParseInt(to, 10, 64)
		if firstErr != nil || lastErr != nil || last < first || uint64(last-first) >= drill.MaxKeys {
			return fmt.Errorf("--range is %q: write FIRST:LAST, such as 1:10000, for at most %d keys", o.keyRange, drill.MaxKeys)
		}
		for i := range last - first + 1 {
			o.Keys = append(o.Keys, strconv.FormatInt(first+i, 10))
		}
	}
	if o.keyFile == "" {
		return nil
	}
	file, err := os.Open(o.keyFile)
	if err != nil {
		return err
	}
	defer file.Close()
	err = keyfile.Format{Exact: true}.Read(file, 1, func(_ int, keys [][]byte) error {
		for _, key := range keys {
			o.Keys = append(o.Keys, string(key))
		}
		if len(o.Keys) > drill.MaxKeys {
			return fmt.Errorf("a drill takes at most %d keys", drill.MaxKeys)
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("read the keys in %s: %w", o.keyFile, err)
	}
	return nil
}

func printDrillReport(out io.Writer, r drill.Report) {
	fmt.Fprintf(out, "%s on %q: %s requests in %.1f s", r.Pattern, r.Table, commas(r.Requests), r.Seconds)
	if r.Expiries > 0 {
		fmt.Fprintf(out, "; times dropped from the cache: %s", commas(r.Expiries))
	}
	fmt.Fprintf(out, "\n\n%-18s p50 %.2f ms, p90 %.2f ms, p99 %.2f ms, max %.2f ms\n", "latency", r.Latency.P50, r.Latency.P90, r.Latency.P99, r.Latency.Max)
	shares := func(title string, counts map[string]uint64) {
		for _, name := range slices.Sorted(maps.Keys(counts)) {
			fmt.Fprintf(out, "%-18s %-24s %10s %6.1f%%\n", title, name, commas(counts[name]), 100*float64(counts[name])/float64(r.Requests))
			title = ""
		}
	}
	shares("status", r.Statuses)
	shares("answered by", r.Tiers)
	fmt.Fprintf(out, "%-18s %-24s %10s\n", "database queries", "loads", commas(r.Loads))
	fmt.Fprintf(out, "%-18s %-24s %10s\n", "", "feed checks", commas(r.FeedChecks))
	fmt.Fprintf(out, "%-18s %s\n", "state at the end", r.State)
	if r.EndedEarly != "" {
		fmt.Fprintf(out, "%-18s %s\n", "ended early", r.EndedEarly)
	}
	fmt.Fprintln(out, "\nDatabase queries are the server's count, so they include its other clients'.")
}
