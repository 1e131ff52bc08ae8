package main

import (
	"errors"
	"math"
	"math/rand/v2"
	"sync"

	classic "github.com/bits-and-blooms/bloom/v3"

	"github.com/doorlist-go/doorlist/bench/internal/report"
	"github.com/doorlist-go/doorlist/bloom"
)

// speed prints the rows of lookups and adds in filters of n keys.
func speed[K any](r *report.Report, n int, k keyType[K]) error {
	suffix := ", " + k.name + ", " + power(n)
	return errors.Join(lookupRows(r, n, k, suffix), addRows(r, n, k, suffix))
}

func lookupRows[K any](r *report.Report, n int, k keyType[K], suffix string) error {
	if !r.Wants("lookup absent"+suffix, "lookup present"+suffix, "batch lookup"+suffix) {
		return nil
	}
	ours, err := bloom.New(uint64(n), rate)
	if err != nil {
		return err
	}
	present, absent := k.keys(0, sample), k.keys(n, sample)
	theirs, split := newFilledClassic(n, n-sample), newParquet(n)
	k.classicAdd(theirs, present)
	for from := 0; from < n; from += sample {
		keys := k.keys(from, sample)
		k.addBatch(ours, keys)
		k.parquetAdd(split, keys)
	}

	single := func(name string, keys []K, want expectation) error {
		return race(r, name+suffix, lookups(ours, k.has, keys, want),
			peer{classicName, lookups(theirs, k.classicHas, keys, want), report.Faster(6)},
			peer{parquetName, lookups(split, k.parquetHas, keys, want), report.Faster(1)})
	}
	overParquet := 1.7
	if n > sample {
		overParquet = 4
	}
	return errors.Join(
		single("lookup absent", absent, fewFound),
		single("lookup present", present, allFound),
		race(r, "batch lookup"+suffix, batchLookups(ours, k.hasBatch, absent, fewFound),
			peer{classicName, lookups(theirs, k.classicHas, absent, fewFound), report.Faster(12)},
			peer{parquetName, lookups(split, k.parquetHas, absent, fewFound), report.Faster(overParquet)}))
}

// newFilledClassic returns a bits-and-blooms filter for n keys with as many
// random bits set as held keys would set, in a fraction of their time.
func newFilledClassic(n, held int) *classic.BloomFilter {
	f := classic.NewWithEstimates(uint(n), rate)
	// Each bit is set with probability share/256: a random word is ORed in for
	// each one of share's binary digits, and ANDed for each zero.
	share := uint8(-256 * math.Expm1(-float64(f.K())*float64(held)/float64(f.Cap())))
	random := rand.NewPCG(1, 2)
	words := f.BitSet().Words()
	for i := range words[:len(words)-1] {
		for digit := range 8 {
			if share>>digit&1 == 1 {
				words[i] |= random.Uint64()
			} else {
				words[i] &= random.Uint64()
			}
		}
	}
	return f
}

// addRows times a sample of adds to filters sized for n keys. No contender's
// add depends on what the filter already holds.
func addRows[K any](r *report.Report, n int, k keyType[K], suffix string) error {
	if !r.Wants("add"+suffix, "add from two threads"+suffix, "bulk build"+suffix) {
		return nil
	}
	var ours *bloom.Filter
	var theirs *classic.BloomFilter
	keys, others := k.keys(0, sample), k.keys(sample, sample)
	// Each trial gets a filter without the keys, whose pages are already mapped.
	ourTrial := func(clock func(int, func()) float64, add func()) report.Trial {
		return func() (ns float64, err error) {
			if ours, err = bloom.New(uint64(n), rate); err != nil {
				return 0, err
			}
			k.addBatch(ours, others)
			return clock(sample, add), allFound.check(k.has(ours, keys), sample)
		}
	}
	theirs = classic.NewWithEstimates(uint(n), rate)
	theirTrial := func(clock func(int, func()) float64, add func()) report.Trial {
		return func() (float64, error) {
			theirs.ClearAll()
			return clock(sample, add), allFound.check(k.classicHas(theirs, keys[:sample/16]), sample/16)
		}
	}
	inTwo := func(add func([]K)) func() {
		return func() {
			var threads sync.WaitGroup
			threads.Go(func() { add(keys[:sample/2]) })
			threads.Go(func() { add(keys[sample/2:]) })
			threads.Wait()
		}
	}

	bulk := func() (float64, error) {
		builder, err := bloom.Plan{Capacity: uint64(n), Rate: rate}.NewBuilder()
		if err != nil {
			return 0, err
		}
		k.build(builder, others)
		ns := cpuPerKey(sample, func() { k.build(builder, keys) })
		return ns, allFound.check(k.has(builder.Finish(), keys), sample)
	}

	var mu sync.Mutex
	theirAdd := theirTrial(cpuPerKey, func() { k.classicAdd(theirs, keys) })
	theirLockedAdd := theirTrial(wallPerKey, inTwo(func(half []K) { k.classicLockedAdd(theirs, &mu, half) }))
	return errors.Join(
		race(r, "add"+suffix, ourTrial(cpuPerKey, func() { k.add(ours, keys) }),
			peer{classicName, theirAdd, report.Faster(4.5)}),
		race(r, "add from two threads"+suffix, ourTrial(wallPerKey, inTwo(func(half []K) { k.add(ours, half) })),
			peer{classicName, theirLockedAdd, report.Faster(12)}),
		race(r, "bulk build"+suffix, bulk,
			peer{classicName, theirAdd, report.Faster(14)}))
}
