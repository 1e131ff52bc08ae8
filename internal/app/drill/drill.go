// Package drill sends the traffic of a cache failure to a doorlist server, for
// a bounded time and at a bounded rate, and reports how the server coped.
package drill

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// A Pattern is a kind of traffic.
type Pattern string

// The patterns.
const (
	Penetration Pattern = "penetration" // random keys that do not exist
	Breakdown   Pattern = "breakdown"   // all callers ask for one key, just after it was dropped
	Avalanche   Pattern = "avalanche"   // many keys are dropped together, and asked for again
)

// The limits of a drill.
const (
	MaxKeys     = 1_000_000
	maxCallers  = 1000
	maxDuration = time.Hour
	maxRequests = 50_000_000 // a latency is kept for each
)

// Config describes a drill.
type Config struct {
	Pattern Pattern
	URL     string
	Table   string
	Token   string
	CAFile  string

	Duration time.Duration
	Rate     int // requests a second, at most
	Callers  int

	// Template makes the keys of a penetration: # is a random digit, and ? a random hex digit.
	Template string
	// Keys are real keys, for the other patterns.
	Keys []string
}

func (c Config) validate() error {
	switch {
	case c.Pattern != Penetration && c.Pattern != Breakdown && c.Pattern != Avalanche:
		return errors.New("the pattern must be penetration, breakdown or avalanche")
	case c.Table == "":
		return errors.New("no table is given: add --table NAME")
	case c.Duration <= 0 || c.Duration > maxDuration:
		return fmt.Errorf("--duration is %v: it must be above zero, and at most an hour", c.Duration)
	case c.Rate < 1 || float64(c.Rate)*c.Duration.Seconds() > maxRequests:
		return fmt.Errorf("--rate is %d: it must be at least 1, and come to at most %d requests in all", c.Rate, maxRequests)
	case c.Callers < 1 || c.Callers > maxCallers:
		return fmt.Errorf("--callers is %d: it must be between 1 and %d", c.Callers, maxCallers)
	case c.Pattern == Penetration && len(c.Keys) > 0:
		return errors.New("a penetration makes its own keys: shape them with --template")
	case c.Pattern == Penetration && !strings.ContainsAny(c.Template, "#?"):
		return errors.New("--template needs a # or a ?, for the keys to differ")
	case c.Pattern == Breakdown && len(c.Keys) != 1:
		return errors.New("a breakdown needs one key that exists: add --key KEY")
	case c.Pattern == Avalanche && len(c.Keys) == 0:
		return errors.New("an avalanche needs keys that exist: add --range FIRST:LAST or --keys FILE")
	}
	return nil
}

// Run runs a drill. If ctx ends first, it reports on the part that was run.
func Run(ctx context.Context, c Config) (Report, error) {
	if err := c.validate(); err != nil {
		return Report{}, err
	}
	c.Callers = min(c.Callers, c.Rate) // a wave is at most one second's requests
	server, err := newClient(c)
	if err != nil {
		return Report{}, err
	}
	defer server.http.CloseIdleConnections()
	before, err := server.status(ctx)
	if err != nil {
		return Report{}, err
	}

	d := &drill{Config: c, server: server, report: newReport(c)}
	start := time.Now()
	if err := d.run(ctx); err != nil {
		return Report{}, err
	}
	elapsed := time.Since(start)

	// A server that has died under the drill is a finding, not a reason to lose the report.
	after, err := server.status(context.WithoutCancel(ctx))
	if err != nil {
		after, after.State = before, "unreachable"
	}
	d.report.finish(elapsed, before, after)
	return d.report, nil
}

type drill struct {
	Config
	server *client

	mu     sync.Mutex
	report Report
}

// run sends waves of one request a caller, since a stampede needs them to come at once.
func (d *drill) run(ctx context.Context) error {
	keys := make(chan string)
	var callers sync.WaitGroup
	defer callers.Wait()
	defer close(keys)
	for range d.Callers {
		callers.Go(func() {
			for key := range keys {
				d.lookUp(ctx, key)
			}
		})
	}

	// A wave that has begun is sent whole, and the first always is.
	pace := rate.NewLimiter(rate.Limit(d.Rate), d.Callers)
	pace.AllowN(time.Now(), d.Callers)
	sending, cancel := context.WithTimeout(ctx, d.Duration)
	defer cancel()
	wavesARound := (len(d.Keys) + d.Callers - 1) / d.Callers
	for wave := 0; wave == 0 || pace.WaitN(sending, d.Callers) == nil; wave++ {
		if wavesARound > 0 && wave%wavesARound == 0 {
			if err := d.server.invalidate(ctx, d.Keys); err != nil {
				if wave == 0 {
					return err
				}
				d.report.EndedEarly = err.Error()
				return nil
			}
			d.report.Expiries++
		}
		for i := range d.Callers {
			keys <- d.key(wave, wavesARound, i)
		}
	}
	return nil
}

func (d *drill) key(wave, wavesARound, caller int) string {
	if d.Pattern != Penetration {
		return d.Keys[(wave%wavesARound*d.Callers+caller)%len(d.Keys)]
	}
	const digits = "0123456789abcdef"
	key := []byte(d.Template)
	for i, char := range key {
		switch char {
		case '#':
			key[i] = digits[rand.IntN(10)]
		case '?':
			key[i] = digits[rand.IntN(16)]
		}
	}
	return string(key)
}

func (d *drill) lookUp(ctx context.Context, key string) {
	start := time.Now()
	status, tier := d.server.lookUp(ctx, key)
	took := time.Since(start)
	if ctx.Err() != nil {
		return
	}
	outcome := "no answer"
	if status != 0 {
		outcome = fmt.Sprintf("%d %s", status, http.StatusText(status))
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.report.add(outcome, tier, took)
}
