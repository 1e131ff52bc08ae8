// Package clock tells the time for lookups, of which the system's clock would be
// a third of the cost: reading it makes the processor finish all it has begun.
//
// A time cached by a ticker would be wrong after a pause of the process, just
// when a guard must notice how much has passed. So the cached time counts only
// while the processor's cycle counter, which never pauses, shows it to be recent.
package clock

import (
	"sync/atomic"
	"time"
)

const (
	// Slack is how far ahead of the true time [Clock.Ceiling] may be.
	Slack = 100 * time.Microsecond
	// slackCycles pass in less than Slack on any counter of over 700 MHz, which New checks.
	slackCycles = 1 << 16
)

// A Clock is monotonic, and starts at zero. It is safe for concurrent use.
type Clock struct {
	start   time.Time
	counted bool // the cycle counter runs with it

	_      [64]byte      // keeps the writes below off the lines of neighbours
	cycles atomic.Uint64 // no later than cached was read
	cached atomic.Int64
	_      [48]byte
}

// New starts a clock.
func New() *Clock {
	c := &Clock{start: time.Now()}
	c.counted = counterIsSteady() && c.keepsStep()
	return c
}

// keepsStep measures what Ceiling relies on: that the clock runs with the counter,
// and by no more than Slack in slackCycles. An interruption spoils a try.
func (c *Clock) keepsStep() bool {
	for range 10 {
		began := c.Now()
		for first, now := cycles(), cycles(); now-first < slackCycles; {
			now = cycles()
		}
		if took := c.Now() - began; 0 < took && took <= Slack {
			return true
		}
	}
	return false
}

// Now returns the exact time.
func (c *Clock) Now() time.Duration { return time.Since(c.start) }

// Ceiling returns a time between now and [Slack] from now.
func (c *Clock) Ceiling() time.Duration {
	if !c.counted {
		return c.Now()
	}
	// A counter that went backwards wraps round, and so counts as far ahead.
	if now := cycles(); now-c.cycles.Load() >= slackCycles {
		return c.renew(now)
	}
	return time.Duration(c.cached.Load()) + Slack
}

func (c *Clock) renew(cycles uint64) time.Duration {
	now := c.Now()
	// The time only grows, or a slow goroutine could pair its own with newer cycles.
	for old := c.cached.Load(); old < int64(now) && !c.cached.CompareAndSwap(old, int64(now)); {
		old = c.cached.Load()
	}
	c.cycles.Store(cycles)
	return now
}
