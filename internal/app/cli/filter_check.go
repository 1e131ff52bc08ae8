package cli

import (
	"bufio"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/doorlist-go/doorlist/bloom"
	"github.com/doorlist-go/doorlist/bloom/guava"
)

// A command annotated with exitsAsGrep exits with 1, silently, for errNoMatch,
// and with 2 for any other error.
const exitsAsGrep = "exits as grep"

var errNoMatch = errors.New("no key matched")

type checkOptions struct {
	format   formatFlags
	keys     keyFlags
	integers bool
	invert   bool
}

func newFilterCheckCommand() *cobra.Command {
	var o checkOptions
	cmd := &cobra.Command{
		Use:   "check FILE [KEY...]",
		Short: "Print the keys that may be in a filter file",
		Long: `Print the keys that may be in a filter file. A key that is not printed is
certainly absent. With no KEY, keys are read from standard input.

As with grep, the exit status is 0 if a key was printed, 1 if none was, and 2
after an error.`,
		Example: `  doorlist filter check users.filter alice bob
  doorlist filter check users.filter --invert-match < signups.txt
  doorlist filter check ids.bin --format guava --funnel long -- 42 -7`,
		Annotations: map[string]string{exitsAsGrep: ""},
		Args:        needsFilterFile,
		RunE:        func(cmd *cobra.Command, args []string) error { return o.run(cmd, args[0], args[1:]) },
	}
	o.format.addFormat(cmd)
	o.format.addFunnel(cmd)
	o.keys.add(cmd)
	cmd.Flags().BoolVar(&o.integers, "integers", false, "look keys up as integers, for a file that a Go program filled with AddUint64")
	cmd.Flags().BoolVarP(&o.invert, "invert-match", "v", false, "print the keys that are certainly absent instead")
	return cmd
}

func (o *checkOptions) run(cmd *cobra.Command, path string, args []string) error {
	format, err := o.keys.resolve(cmd)
	if err != nil {
		return err
	}
	has, validate, err := o.open(path)
	if err != nil {
		return err
	}
	format.Validate = validate

	out, result := bufio.NewWriter(cmd.OutOrStdout()), errNoMatch
	check := func(_ int, keys [][]byte) error {
		for _, key := range keys {
			if has(key) != o.invert {
				result = nil
				_, _ = out.Write(key) // Flush returns any error
				_ = out.WriteByte('\n')
			}
		}
		return out.Flush()
	}

	if len(args) == 0 {
		stdin := interruptible(cmd.Context(), cmd.InOrStdin())
		defer stdin.Close()
		if err := format.Read(stdin, 1, check); err != nil {
			return fmt.Errorf("checking standard input: %w", err)
		}
		return result
	}
	keys := make([][]byte, len(args))
	for i, arg := range args {
		if keys[i], err = format.Key([]byte(arg)); err != nil {
			return err
		}
	}
	if err := check(0, keys); err != nil {
		return err
	}
	return result
}

// open reads a filter, and returns its lookup for the keys that validate, if not nil, allows.
func (o *checkOptions) open(path string) (has func([]byte) bool, validate func([]byte) error, err error) {
	funnel, err := o.format.resolve()
	if err != nil {
		return nil, nil, err
	}
	if funnel.hash != nil {
		if o.integers {
			return nil, nil, errors.New("--integers is not for Guava's files: pass --funnel long or int")
		}
		f, err := guava.ReadFile(path, funnel.hash)
		return f.Has, funnel.validate, err
	}
	set, err := readFilterFile(path)
	if err != nil {
		return nil, nil, err
	}
	if text, ok := set.(bloom.TextSet); ok && !o.integers {
		return text.Has, nil, nil
	}
	return func(key []byte) bool { return set.HasUint64(uint64(integerKey(key))) }, validateInteger, nil
}
