package main

import (
	"errors"
	"fmt"
	"testing"

	classic "github.com/bits-and-blooms/bloom/v3"

	"github.com/doorlist-go/doorlist/bench/internal/report"
	"github.com/doorlist-go/doorlist/bloom"
)

// A kind makes an empty set.
type kind struct {
	name  string
	empty func() (bloom.TextSet, error)
}

var otherKinds = []kind{
	{name: "scalable, one stage", empty: func() (bloom.TextSet, error) { return bloom.NewScalable(sample, rate) }},
	{name: "scalable, grown 100x", empty: func() (bloom.TextSet, error) { return bloom.NewScalable(sample/100, rate) }},
	{name: "counting", empty: func() (bloom.TextSet, error) { return bloom.NewCounting(sample, rate) }},
	{name: "sharded", empty: func() (bloom.TextSet, error) { return bloom.NewSharded(sample, rate, 16) }},
	{name: "layered", empty: func() (bloom.TextSet, error) { return bloom.NewLayered(sample, rate) }},
}

// kinds prints the rows of each kind but the plain filter, on 1e6 integers.
func kinds(r *report.Report) error {
	present, absent := integers.keys(0, sample), integers.keys(sample, sample)
	theirs := classic.NewWithEstimates(sample, rate)
	integers.classicAdd(theirs, present)
	theirLookup := peer{name: classicName, target: report.Speedup(), trial: lookups(theirs, integers.classicHas, absent, fewFound)}
	theirAdd := peer{name: classicName, target: report.Speedup(), trial: func() (float64, error) {
		f := classic.NewWithEstimates(sample, rate)
		return cpuPerKey(sample, func() { integers.classicAdd(f, present) }), nil
	}}

	for _, k := range otherKinds {
		lookup, batch, add, space := k.name+": lookup absent", k.name+": batch lookup", k.name+": add", k.name+": space"
		if !r.Wants(lookup, batch, add, space) {
			continue
		}
		var set bloom.TextSet
		fill := func() (ns float64, err error) {
			if set, err = k.empty(); err != nil {
				return 0, err
			}
			ns = cpuPerKey(sample, func() {
				for _, key := range present {
					set.AddUint64(key)
				}
			})
			return ns, allFound.check(setHas(set, present), sample)
		}
		if _, err := fill(); err != nil {
			return err
		}
		if err := errors.Join(
			race(r, lookup, lookups(set, setHas, absent, fewFound), theirLookup),
			race(r, batch, batchLookups(set, bloom.TextSet.HasUint64s, absent, fewFound), theirLookup),
			race(r, add, fill, theirAdd),
		); err != nil {
			return err
		}
		spaceRows(r, space, set, sample, rate, report.Target{})
	}
	return nil
}

func setHas(set bloom.TextSet, keys []uint64) (found int) {
	for _, key := range keys {
		found += one(set.HasUint64(key))
	}
	return found
}

// space prints the plain filter's bits a key, measured rates and allocations.
func space(r *report.Report) error {
	for _, c := range []struct{ rate, bits float64 }{{0.01, 10.3}, {0.001, 16}} {
		if err := filledRows(r, fmt.Sprintf("space at %v%%", 100*c.rate), sample, c.rate, c.bits); err != nil {
			return err
		}
	}
	const name = "allocations in every form of add and lookup"
	if !r.Wants(name) {
		return nil
	}
	f, err := bloom.New(sample, rate)
	if err != nil {
		return err
	}
	const n = 1000
	ids, words, found := integers.keys(0, n), texts.keys(0, n), make([]bool, n)
	r.Bound(name, "", testing.AllocsPerRun(10, func() {
		everyForm(f, integers, ids, found)
		everyForm(f, texts, words, found)
	}), report.AtMost(0))
	return nil
}

func everyForm[K any](f *bloom.Filter, k keyType[K], keys []K, found []bool) {
	k.add(f, keys)
	k.addBatch(f, keys)
	k.has(f, keys)
	k.hasBatch(f, keys, found)
}

func billionKeys(r *report.Report) error { return filledRows(r, "space at 1%, 1e9", 1e9, rate, 10.3) }

// filledRows builds a filter of n keys, checks that it has them all, and prints its spaceRows.
func filledRows(r *report.Report, name string, n int, rate, bits float64) error {
	if !r.Wants(name) {
		return nil
	}
	builder, err := bloom.Plan{Capacity: uint64(n), Rate: rate}.NewBuilder()
	if err != nil {
		return err
	}
	for from := 0; from < n; from += sample {
		builder.AddUint64s(integers.keys(from, sample))
	}
	f := builder.Finish()
	if err := allFound.check(countFound(f, 0, n), n); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	spaceRows(r, name, f, n, rate, report.AtMost(bits))
	return nil
}

// spaceRows prints the size and the measured rate of a set of the first n keys.
func spaceRows(r *report.Report, name string, set bloom.Set, n int, rate float64, bits report.Target) {
	const lookups = 10 * sample
	r.Bound(name, "bits/key", 8*float64(set.Size())/float64(n), bits)
	r.Bound(name+", measured/asked rate", "", float64(countFound(set, n, lookups))/lookups/rate, report.AtMost(1.1))
}

func countFound(set bloom.Set, from, n int) (found int) {
	answers := make([]bool, sample)
	for done := 0; done < n; done += sample {
		set.HasUint64s(integers.keys(from+done, sample), answers)
		found += count(answers)
	}
	return found
}
