// Package metric has the counters that lookups add to, none of which takes a lock.
package metric

import (
	"sync/atomic"
	"time"
	"unsafe"
)

// Counters are up to 16 counts that every lookup adds to. One shared word would
// cost more than the rest of a warm read, so they are striped, two cache lines a stripe.
type Counters [64][16]atomic.Uint64

// Add adds n to a count.
func (c *Counters) Add(which int, n uint64) {
	// The address of the stack tells goroutines apart at no cost.
	var onStack byte
	stripe := uint64(uintptr(unsafe.Pointer(&onStack))>>11) * 0x9e3779b97f4a7c15 >> 58
	c[stripe][which].Add(n)
}

// Sum returns a count.
func (c *Counters) Sum(which int) (n uint64) {
	for i := range c {
		n += c[i][which].Load()
	}
	return n
}

// A Histogram has buckets that double from 50 µs to 6.5 s, and one for the rest.
type Histogram struct {
	buckets [19]atomic.Uint64
	sum     atomic.Int64
}

const firstBucket = 50 * time.Microsecond

// Observe counts one duration.
func (h *Histogram) Observe(d time.Duration) {
	i := 0
	for i < len(h.buckets)-1 && d > firstBucket<<i {
		i++
	}
	h.buckets[i].Add(1)
	h.sum.Add(int64(d))
}

// Read passes bucket each bound, in rising order, with the count of durations up
// to it. It returns the totals.
func (h *Histogram) Read(bucket func(upTo time.Duration, count uint64)) (count uint64, sum time.Duration) {
	for i := range h.buckets {
		if count += h.buckets[i].Load(); i < len(h.buckets)-1 {
			bucket(firstBucket<<i, count)
		}
	}
	return count, time.Duration(h.sum.Load())
}
