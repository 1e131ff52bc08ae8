package main

import (
	"github.com/doorlist-go/doorlist/bench/internal/report"
	"github.com/doorlist-go/doorlist/bloom"
)

// batches prints the rows of batch lookups against single ones in the same filter of n keys.
func batches(r *report.Report, n int) error {
	target := report.Faster(1)
	if n > sample {
		target = report.Faster(2)
	}
	for _, k := range []kind{
		{"scalable, grown 100x", func() (bloom.TextSet, error) { return bloom.NewScalable(uint64(n/100), rate) }},
		{"counting", func() (bloom.TextSet, error) { return bloom.NewCounting(uint64(n), rate) }},
		{"sharded", func() (bloom.TextSet, error) { return bloom.NewSharded(uint64(n), rate, 16) }},
	} {
		name := k.name + ": batch against single lookups, " + power(n)
		if !r.Wants(name) {
			continue
		}
		set, err := k.empty()
		if err != nil {
			return err
		}
		for from := 0; from < n; from += sample {
			set.AddUint64s(integers.keys(from, sample))
		}
		absent := integers.keys(n, sample)
		if err := race(r, name, batchLookups(set, bloom.TextSet.HasUint64s, absent, fewFound),
			peer{"single lookups", lookups(set, setHas, absent, fewFound), target}); err != nil {
			return err
		}
	}
	return nil
}
