package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/doorlist-go/doorlist/internal/app/keyfile"
)

func newFilterCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "filter",
		Short: "Build, query and inspect Bloom filter files",
		Example: `  doorlist filter build -o users.filter users.txt
  doorlist filter check users.filter alice bob
  doorlist filter info users.filter`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(
		newFilterBuildCommand(),
		newFilterCheckCommand(),
		newFilterInfoCommand(),
		newFilterPushCommand(),
		newFilterCopyCommand(),
	)
	return cmd
}

func needsFilterFile(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return fmt.Errorf("name the filter file, as in %s users.filter", cmd.CommandPath())
	}
	return nil
}

// keyFlags are the flags that say how to read keys from text.
type keyFlags struct {
	format      keyfile.Format
	delimiter   string
	decimalMark string
}

func (k *keyFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&k.format.Column, "column", "", "read CSV, and take the column of this `name` or number (from 1)")
	flags.StringVar(&k.delimiter, "delimiter", "", "the `character` between CSV fields, or tab (default: found from the header)")
	flags.StringVar(&k.decimalMark, "decimal-mark", "", "read 1001.0 and 12,003 as 1001 and 12003, given the file's decimal `mark`: point or comma")
	flags.BoolVar(&k.format.Trim, "trim", false, "remove white space around keys")
	flags.BoolVar(&k.format.Exact, "exact", false, "take keys as they are, with any spaces, quotes, commas or odd bytes")
}

func (k *keyFlags) resolve(cmd *cobra.Command) (keyfile.Format, error) {
	format := k.format
	format.DecimalMark = map[string]byte{"point": '.', ".": '.', "comma": ',', ",": ','}[k.decimalMark]
	switch {
	case format.DecimalMark == 0 && k.decimalMark != "":
		return format, fmt.Errorf("--decimal-mark %q is unknown: use point or comma", k.decimalMark)
	case format.Exact && (format.Trim || format.DecimalMark != 0):
		return format, errors.New("--exact contradicts --trim and --decimal-mark: pass it or them")
	case k.delimiter == "":
	case format.Column == "":
		return format, errors.New("--delimiter is for CSV: pass --column too")
	case k.delimiter == "tab" || k.delimiter == `\t`:
		format.Delimiter = '\t'
	case utf8.RuneCountInString(k.delimiter) == 1:
		format.Delimiter, _ = utf8.DecodeRuneInString(k.delimiter)
	default:
		return format, fmt.Errorf("--delimiter %q is not one character: write it as in ';' or tab", k.delimiter)
	}
	var told string // a build reads its file twice
	format.Notice = func(message string) {
		if message != told {
			told = message
			fmt.Fprintln(cmd.ErrOrStderr(), "doorlist:", message)
		}
	}
	return format, nil
}

// interruptible returns a reader of r that fails once ctx ends, even while r
// blocks. A goroutine blocked in r stays until r yields or the process exits.
func interruptible(ctx context.Context, r io.Reader) io.ReadCloser {
	out, in := io.Pipe()
	stop := context.AfterFunc(ctx, func() { in.CloseWithError(context.Cause(ctx)) })
	go func() {
		defer stop()
		_, err := io.Copy(in, r)
		in.CloseWithError(err)
	}()
	return out
}
