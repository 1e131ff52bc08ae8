package clock_test

import (
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/doorlist-go/doorlist/internal/core/clock"
)

// The bounds hold however the goroutines are scheduled, so this is no timed test.
func TestTheCeilingIsNeverBehindAndNeverFarAhead(t *testing.T) {
	c := clock.New()
	var readers sync.WaitGroup
	for range 4 {
		readers.Go(func() {
			for i := range 200_000 {
				before := c.Now()
				if i%20_000 == 0 {
					time.Sleep(time.Millisecond) // a pause, in which nothing renews the cached time
					before += time.Millisecond
				}
				if got, after := c.Ceiling(), c.Now(); got < before || got > after+clock.Slack {
					t.Errorf("between %v and %v the ceiling was %v", before, after, got)
					return
				}
			}
		})
	}
	readers.Wait()
}

func TestTheCeilingFollowsSimulatedTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := clock.New()
		for passed := time.Duration(0); passed < 100*time.Hour; passed += time.Hour {
			if got := c.Ceiling(); got != passed {
				t.Fatalf("after %v the ceiling is %v", passed, got)
			}
			time.Sleep(time.Hour)
		}
	})
}

func BenchmarkClock(b *testing.B) {
	c := clock.New()
	for name, read := range map[string]func() time.Duration{"Now": c.Now, "Ceiling": c.Ceiling} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				read()
			}
		})
	}
}
