package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"text/tabwriter"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/doorlist-go/doorlist/bloom"
	"github.com/doorlist-go/doorlist/internal/app/config"
)

func newPlanCommand() *cobra.Command {
	var (
		keys   keyCount
		rate   = defaultRate
		memory config.Size
		asJSON bool
	)
	cmd := &cobra.Command{
		Use:   "plan --keys N --rate P",
		Short: "Size a Bloom filter, and see what outgrowing it costs",
		Long: `Size a Bloom filter, and see what outgrowing it costs.

Give two of --keys, --rate and --memory to learn the third. A guard sizes its own
filter; this is for filters that you make yourself.`,
		Example: `  doorlist plan --keys 1M --rate 1%
  doorlist plan --keys 1e9 --memory 2GiB
  doorlist plan --rate 0.001 --memory 64MiB --json`,
		Args: onlyFlags,
		RunE: func(cmd *cobra.Command, _ []string) error {
			plan := bloom.Plan{Capacity: uint64(keys), Rate: float64(rate)}
			var err error
			switch hasMemory := cmd.Flags().Changed("memory"); {
			case hasMemory && keys != 0 && cmd.Flags().Changed("rate"):
				err = errors.New("--keys, --rate and --memory cannot all be chosen: give two to learn the third")
			case hasMemory:
				plan, err = fitPlan(plan, uint64(memory))
			case keys == 0:
				err = errors.New("say how many keys, as in --keys 1M, or how much memory, as in --memory 64MiB")
			}
			if err != nil {
				return err
			}
			sizing, err := sizeKinds(plan)
			if err != nil {
				return err
			}
			if asJSON {
				return json.NewEncoder(cmd.OutOrStdout()).Encode(sizing)
			}
			return sizing.print(cmd.OutOrStdout())
		},
	}
	cmd.Flags().Var(&keys, "keys", "number of keys: 1000000, 1e6, 1M or 1,000,000")
	cmd.Flags().Var(&rate, "rate", "false-positive rate: 0.01 or 1%")
	cmd.Flags().Var(&memory, "memory", "memory to spend: 64MiB, 2GB")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

// fitPlan returns the most that fits in memory: the lowest rate for the plan's
// capacity or, if it has none, the highest capacity for its rate.
func fitPlan(plan bloom.Plan, memory uint64) (bloom.Plan, error) {
	// demand runs from the smallest plan, at 0, to the largest, at 1.
	at := func(demand float64) bloom.Plan {
		if plan.Capacity == 0 {
			return bloom.Plan{Capacity: uint64(math.Pow(bloom.MaxCapacity, demand)), Rate: plan.Rate}
		}
		rate := bloom.MaxRate * math.Pow(bloom.MinRate/bloom.MaxRate, demand)
		return bloom.Plan{Capacity: plan.Capacity, Rate: max(rate, bloom.MinRate)}
	}
	size := func(demand float64) uint64 {
		bytes, _ := at(demand).Size() // every plan from at is valid
		return bytes
	}
	if least := at(0); size(0) > memory {
		return plan, fmt.Errorf("%s keys at %s need %s, more than --memory: allow more, or plan for fewer keys",
			commas(least.Capacity), percent(least.Rate), humanize.IBytes(size(0)))
	}
	fits, exceeds := 0.0, 1.0
	for range 60 {
		if middle := (fits + exceeds) / 2; size(middle) <= memory {
			fits = middle
		} else {
			exceeds = middle
		}
	}
	return at(fits), nil
}

type sizing struct {
	Keys  uint64       `json:"keys"`
	Rate  float64      `json:"rate"`
	M     uint64       `json:"m"`
	K     int          `json:"k"`
	Bytes uint64       `json:"bytes"` // of a bloom.Filter
	Kinds []kindSizing `json:"kinds"`
}

type kindSizing struct {
	Kind    string `json:"kind"`
	Planned load   `json:"planned"`
	Twice   load   `json:"at_2x"`
	Tenfold load   `json:"at_10x"`
	use     string
}

// A load is a filter when it holds some number of keys.
type load struct {
	Bytes uint64  `json:"bytes"`
	Rate  float64 `json:"rate"`
}

func sizeKinds(plan bloom.Plan) (sizing, error) {
	m, k, err := plan.Classic()
	if err != nil {
		return sizing{}, err
	}
	n := plan.Capacity
	row := func(kind, use string, at func(keys uint64) load) kindSizing {
		return kindSizing{kind, at(n), at(2 * n), at(10 * n), use}
	}
	ours := func(kind bloom.Kind, use string) kindSizing {
		return row(kind.String(), use, func(keys uint64) load {
			forecast, failure := plan.Forecast(kind, keys)
			err = errors.Join(err, failure)
			return load{forecast.Size, forecast.Rate}
		})
	}
	kinds := []kindSizing{
		ours(bloom.KindFilter, "the fastest"),
		ours(bloom.KindScalable, "grows and keeps its rate"),
		ours(bloom.KindCounting, "removes keys"),
		ours(bloom.KindSharded, "rebuilt a shard at a time"),
		ours(bloom.KindLayered, "a second filter checks the first"),
		row("bitmap", "if the keys are consecutive integers", func(keys uint64) load { return load{Bytes: keys/8 + 1} }),
		row("classic", "the textbook's, and Guava's", func(keys uint64) load {
			return load{(m + 7) / 8, math.Pow(-math.Expm1(-float64(k)*float64(keys)/float64(m)), float64(k))}
		}),
	}
	return sizing{Keys: n, Rate: plan.Rate, M: m, K: k, Bytes: kinds[0].Planned.Bytes, Kinds: kinds}, err
}

func (s sizing) print(out io.Writer) error {
	fmt.Fprintf(out, "%s keys at %s take %s.\nThe classic filter has m = %s bits and k = %d hashes.\n\n",
		commas(s.Keys), percent(s.Rate), humanize.IBytes(s.Bytes), commas(s.M), s.K)
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "KIND\tSIZE\tBITS/KEY\tRATE\tAT 2x KEYS\tAT 10x KEYS\tUSE")
	for _, kind := range s.Kinds {
		outgrown := func(l load) string {
			if l.Bytes == kind.Planned.Bytes {
				return percent(l.Rate)
			}
			return percent(l.Rate) + " in " + humanize.IBytes(l.Bytes)
		}
		fmt.Fprintf(table, "%s\t%s\t%.1f\t%s\t%s\t%s\t%s\n", kind.Kind, humanize.IBytes(kind.Planned.Bytes),
			8*float64(kind.Planned.Bytes)/float64(s.Keys), percent(kind.Planned.Rate), outgrown(kind.Twice), outgrown(kind.Tenfold), kind.use)
	}
	return table.Flush()
}
