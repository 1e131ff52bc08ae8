package cli

import (
	"encoding/json"
	"fmt"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/doorlist-go/doorlist/bloom/guava"
)

type filterInfo struct {
	Kind  string  `json:"kind"`
	Bytes uint64  `json:"bytes"`
	Keys  uint64  `json:"keys"`
	Fill  float64 `json:"fill"`
	Rate  float64 `json:"rate"`
}

func newFilterInfoCommand() *cobra.Command {
	var (
		format formatFlags
		asJSON bool
	)
	cmd := &cobra.Command{
		Use:   "info FILE",
		Short: "Verify a filter file, and print its kind, size, key count and rate",
		Args:  cobra.MatchAll(needsFilterFile, cobra.MaximumNArgs(1)),
		RunE: func(cmd *cobra.Command, args []string) error {
			info, err := inspectFilter(args[0], format)
			if err != nil {
				return err
			}
			if asJSON {
				return json.NewEncoder(cmd.OutOrStdout()).Encode(info)
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "kind  %s\nsize  %s\nkeys  about %s\nfill  %s of its bits\nrate  %s false positives\n",
				info.Kind, humanize.IBytes(info.Bytes), commas(info.Keys), percent(info.Fill), percent(info.Rate))
			return err
		},
	}
	format.addFormat(cmd)
	format.addFunnel(cmd)
	cmd.Flags().Lookup("funnel").Hidden = true // not needed here, but habitual beside --format
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func inspectFilter(path string, format formatFlags) (filterInfo, error) {
	describe := func(kind string, f filterFile) filterInfo {
		return filterInfo{kind, f.Size(), f.Count(), f.Fill(), f.Rate()}
	}
	isGuava, err := format.isGuava()
	if err != nil {
		return filterInfo{}, err
	}
	if isGuava {
		f, err := guava.ReadFile(path, guava.String)
		if err != nil {
			return filterInfo{}, err
		}
		return describe("guava", f), nil
	}
	set, err := readFilterFile(path)
	if err != nil {
		return filterInfo{}, err
	}
	return describe(set.Kind().String(), set), nil
}
