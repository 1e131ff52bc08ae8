// Command filter measures package bloom and `doorlist filter build` against
// bits-and-blooms and parquet-go.
package main

import (
	"flag"

	"github.com/doorlist-go/doorlist/bench/internal/report"
)

// rate is the false-positive rate at which every contender runs.
const rate = 0.01

func main() {
	billion := flag.Bool("billion", false, "only build a filter of 1e9 keys (1.3 GB) and measure its rate")
	report.Main("filter", func(r *report.Report) error {
		if *billion {
			return billionKeys(r)
		}
		sizes := []int{1e6, 1e8}
		if r.Quick {
			sizes = sizes[:1]
		}
		for _, n := range sizes {
			if err := speed(r, n, integers); err != nil {
				return err
			}
			if err := speed(r, n, texts); err != nil {
				return err
			}
			if err := batches(r, n); err != nil {
				return err
			}
			if err := bitmap(r, n); err != nil {
				return err
			}
		}
		for _, rows := range []func(*report.Report) error{uuids, space, kinds, build} {
			if err := rows(r); err != nil {
				return err
			}
		}
		return nil
	})
}
