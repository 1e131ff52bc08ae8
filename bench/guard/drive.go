package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync/atomic"
	"time"

	"github.com/doorlist-go/doorlist"
	"golang.org/x/sync/errgroup"
)

// drive calls op with the numbers below n, each at most once, from several
// callers, until they run out or limit passes. It returns calls a second.
func drive(callers, n int, limit time.Duration, op func(i int) error) (float64, error) {
	runtime.GC()
	var next, done atomic.Int64
	var stop atomic.Bool
	var group errgroup.Group
	step := min(max(n/callers/16, 1), 1024)
	began := time.Now()
	defer time.AfterFunc(limit, func() { stop.Store(true) }).Stop()
	for range callers {
		group.Go(func() error {
			count := 0
			defer func() { done.Add(int64(count)) }()
			for {
				first := int(next.Add(int64(step))) - step
				for i := first; i < first+step; i++ {
					if i >= n || stop.Load() {
						return nil
					}
					if err := op(i); err != nil {
						stop.Store(true)
						return err
					}
					count++
				}
			}
		})
	}
	err := group.Wait()
	return float64(done.Load()) / time.Since(began).Seconds(), err
}

// lightFlood is arrivals a second.
const lightFlood = 1000

// arrive calls op for d at random times, each on a goroutine of its own: unlike
// callers in a loop, these do not wait for their answers.
func arrive(perSecond int, d time.Duration, op func(i int) error) error {
	var group errgroup.Group
	began := time.Now()
	for i, due := 0, time.Duration(0); due < d; i++ {
		time.Sleep(time.Until(began.Add(due)))
		group.Go(func() error { return op(i) })
		due += time.Duration(rand.ExpFloat64() * float64(time.Second) / float64(perSecond))
	}
	return group.Wait()
}

// untimed is the limit of a drive that must use all its keys.
const untimed = time.Hour

func found[K key](ctx context.Context, get getter[K], k K) error {
	if p, err := get(ctx, k); err != nil || p.Name == "" {
		return fmt.Errorf("stored key %v: got %v, %w", k, p, err)
	}
	return nil
}

func notFound[K key](ctx context.Context, get getter[K], k K) error {
	if p, err := get(ctx, k); err != doorlist.ErrNotFound && !errors.Is(err, doorlist.ErrNotFound) { //nolint:errorlint // errors.Is alone would be a tenth of the time measured
		return fmt.Errorf("absent key %v: got %v, %w", k, p, err)
	}
	return nil
}

// readAll reads each key once, with 1,000 callers.
func readAll[K key](ctx context.Context, get getter[K], keys []K) (float64, error) {
	return drive(1000, len(keys), untimed, func(i int) error { return found(ctx, get, keys[i]) })
}

// zipf returns a trial that reads keys with the skew of real traffic, a caller a core.
func zipf[K key](ctx context.Context, get getter[K], keys []K, limit time.Duration) func() (float64, error) {
	return zipfWith(ctx, get, keys, limit, runtime.GOMAXPROCS(0))
}

func zipfWith[K key](ctx context.Context, get getter[K], keys []K, limit time.Duration, callers int) func() (float64, error) {
	ranks := rand.NewZipf(rand.New(rand.NewPCG(1, 2)), 1.01, 1, uint64(len(keys)-1))
	order := make([]K, 1<<21)
	for i := range order {
		order[i] = keys[ranks.Uint64()]
	}
	return func() (float64, error) {
		start := rand.IntN(len(order))
		return drive(callers, 1<<40, limit, func(i int) error { return found(ctx, get, order[(start+i)&(len(order)-1)]) })
	}
}

// flood returns a trial of 1,000 callers who ask for new absent keys.
func (t *table[K]) flood(ctx context.Context, get getter[K], limit time.Duration) func() (float64, error) {
	const most = 32 << 20
	return func() (float64, error) {
		absent := t.absent(most)
		return drive(1000, most, limit, func(i int) error { return notFound(ctx, get, absent(i)) })
	}
}

func percentile(latencies []time.Duration, p float64) float64 {
	slices.Sort(latencies)
	return float64(latencies[int(p*float64(len(latencies)-1))]) / float64(time.Microsecond)
}
