package cli

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/doorlist-go/doorlist/bloom"
	"github.com/doorlist-go/doorlist/internal/app/config"
)

type buildOptions struct {
	output   string
	rate     errorRate
	capacity keyCount
	seed     uint64
	format   formatFlags
	keys     keyFlags
}

func newFilterBuildCommand() *cobra.Command {
	o := buildOptions{rate: defaultRate}
	cmd := &cobra.Command{
		Use:   "build -o FILE [KEYFILE | --db URL --table NAME[:KEY]]",
		Short: "Build a filter file from a list of keys, a CSV column or a table",
		Long: `Build a filter file from a list of keys, a CSV column or a table.

KEYFILE has a key on each line, or is CSV if --column is given. Without it, keys
are read from standard input. Keys are added as text, byte for byte: a Go program
finds the line 42 with HasString("42").

The file is a snapshot. It reports a key that is created later as absent.`,
		Example: `  doorlist filter build -o users.filter users.txt
  doorlist filter build -o emails.filter --rate 0.1% --column email users.csv
  doorlist filter build -o products.filter --db sqlite:shop.db --table products
  seq 1000000 | doorlist filter build -o ids.bin --format guava --funnel long`,
		Args: func(_ *cobra.Command, args []string) error {
			// Arguments are not quoted: one may be a URL with a password.
			if len(args) > 1 || len(args) == 1 && strings.Contains(args[0], "://") {
				return errors.New("build takes one KEYFILE: pipe several in with cat, and give a database's URL with --db")
			}
			return nil
		},
		RunE: o.run,
	}
	flags := cmd.Flags()
	flags.StringVarP(&o.output, "output", "o", "", "the `file` to write, or to replace atomically")
	flags.Var(&o.rate, "rate", "false-positive rate: 0.01 or 1%")
	flags.Var(&o.capacity, "capacity", "keys to make room for (default: as many as are read)")
	flags.Uint64Var(&o.seed, "seed", 0, "hash `seed`, to build the same file every time (default: random)")
	o.format.addFormat(cmd)
	o.format.addFunnel(cmd)
	o.keys.add(cmd)
	config.AddFlags(flags, "db", "table", "feed")
	return cmd
}

func (o *buildOptions) run(cmd *cobra.Command, args []string) error {
	funnel, err := o.format.resolve()
	if err != nil {
		return err
	}
	if funnel.hash != nil && o.seed != 0 {
		return errors.New("--seed is not for Guava's files, which have none")
	}
	if err := o.checkOutput(args); err != nil {
		return err
	}
	source, err := o.openSource(cmd, args, funnel.validate)
	if err != nil {
		return err
	}
	defer source.close()

	plan, expected := bloom.Plan{Capacity: uint64(o.capacity), Rate: float64(o.rate), Seed: o.seed}, int64(-1)
	if plan.Capacity == 0 {
		if plan.Capacity, err = source.pass(cmd, "Counting keys", -1, func(int, [][]byte) {}); err != nil {
			return err
		}
		if expected = int64(plan.Capacity); expected == 0 {
			return fmt.Errorf("%s has no keys; pass --capacity if an empty filter is what you want", source.name)
		}
	}
	sink, err := newKeySink(plan, funnel)
	if err != nil {
		return err
	}
	added, err := source.pass(cmd, "Adding keys", expected, sink.add)
	switch {
	case err != nil:
		return err
	case expected >= 0 && added != plan.Capacity:
		return fmt.Errorf("%s changed while it was read, from %s keys to %s: build again", source.name, commas(plan.Capacity), commas(added))
	case added > plan.Capacity:
		return fmt.Errorf("%s has %s keys, more than --capacity: raise it, or leave it out", source.name, commas(added))
	}
	filter, err := sink.finish()
	if err != nil {
		return err
	}
	if err := bloom.WriteFile(o.output, filter); err != nil {
		return err
	}
	rate := plan.Rate
	if funnel.hash != nil { // a small Guava filter's rate depends much on its keys
		rate = filter.Rate()
	}
	fmt.Fprintf(cmd.OutOrStdout(), "Wrote %s: %s keys in %s, for a false-positive rate of %s.\n",
		o.output, commas(added), humanize.IBytes(filter.Size()), percent(rate))
	return nil
}

// checkOutput finds now what would fail, or destroy the keys, after a long build.
func (o *buildOptions) checkOutput(args []string) error {
	if o.output == "" || o.output == "-" {
		return errors.New("name the file to write, as in -o users.filter")
	}
	if _, err := os.Stat(filepath.Dir(o.output)); err != nil {
		return fmt.Errorf("cannot write %s: %w", o.output, err)
	}
	output, _ := os.Stat(o.output) // a file that is not there is the same as no other
	input, _ := os.Stdin.Stat()
	if len(args) > 0 && args[0] != "-" {
		input, _ = os.Stat(args[0])
	}
	if os.SameFile(input, output) {
		return fmt.Errorf("-o %s would overwrite the keys: name another file", o.output)
	}
	return nil
}

func (o *buildOptions) openSource(cmd *cobra.Command, args []string, validate func([]byte) error) (keySource, error) {
	if cmd.Flags().Changed("db") || cmd.Flags().Changed("table") {
		if len(args) > 0 || o.keys.format.Column != "" || o.keys.format.Trim || o.keys.decimalMark != "" {
			return keySource{}, errors.New("KEYFILE, --column, --trim and --decimal-mark do not go with a table: name its column as in --table users:email")
		}
		return openKeyTable(cmd, validate)
	}
	format, err := o.keys.resolve(cmd)
	if err != nil {
		return keySource{}, err
	}
	format.Validate = validate
	path := "-"
	if len(args) > 0 {
		path = args[0]
	} else if isTerminal(cmd.InOrStdin()) {
		return keySource{}, errors.New("no keys were given: name a KEYFILE, pipe them in, or pass --db and --table")
	}
	return openKeyFile(cmd, path, format, o.capacity != 0)
}

func buildWorkers() int { return runtime.NumCPU() }
