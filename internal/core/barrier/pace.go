package barrier

import (
	"context"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/doorlist-go/doorlist/internal/core/wait"
)

// A Pace bounds the rounds of any one second.
type Pace struct {
	// Flood is the bound while a pause would gather more callers.
	Flood int
	// Ceiling is the bound at all times. Zero is none.
	Ceiling int
}

const (
	// proofs is how many pauses in a row must look like a loop's.
	proofs = 8
	// A crowd can take most of a pause to come back. If about the same number
	// comes twice, the pause is made longer, to see whether they stop coming.
	crowd = 100
	// One caller in so many may be late, or away: a false positive goes to the database.
	// In a flood, a fifth or more come in the second half of a pause.
	stragglers = 64
	// recheckEvery is how often a loop takes a whole pause, to show that it still is one.
	recheckEvery = 40 * time.Millisecond
)

// A pacer pauses before a round only while that gathers more callers.
//
// A flood keeps arriving throughout a pause. Callers in a loop all come back at
// once, and then nobody does, since each waits for its answer. So when pauses
// keep gathering the same number, and only stragglers in their second half, a round
// begins as soon as that many have joined. Going by the number alone would let a
// steady flood through at ten times the rate.
type pacer struct {
	flood, ceiling *rate.Limiter
	pause          time.Duration

	loopers atomic.Int64 // how many callers loop, or 0
	checked time.Time

	gathered int64 // by the last pause
	alike    int   // pauses in a row that looked like a loop's
}

func newPacer(p Pace) *pacer {
	return &pacer{flood: limiter(p.Flood), ceiling: limiter(p.Ceiling), pause: time.Second / time.Duration(p.Flood)}
}

// limiter returns one whose rate and burst add up to perSecond.
func limiter(perSecond int) *rate.Limiter {
	if perSecond == 0 {
		return nil
	}
	burst := max(perSecond/50, 1)
	return rate.NewLimiter(rate.Limit(perSecond-burst), burst)
}

// await returns when r may begin. wake receives when as many have joined it as loop.
func (p *pacer) await(ctx context.Context, r *Round, wake <-chan struct{}) (err error) {
	switch joined := &r.joined; {
	case r.urgent.Load():
	case p.loopers.Load() == 0:
		pause := p.flood.Reserve().Delay()
		if p.alike > 0 && p.gathered >= crowd { // a late timer shortens the next pause, and the crowd would not fit in it
			pause = max(pause, p.pause)
		}
		err = p.watch(ctx, joined, pause)
	case time.Since(p.checked) >= recheckEvery:
		err = p.watch(ctx, joined, p.pause)
	default:
		p.awaitLoopers(joined, wake)
	}
	if err == nil && p.ceiling != nil {
		return p.ceiling.Wait(ctx)
	}
	return err
}

// watch pauses, and judges the callers by when they come.
func (p *pacer) watch(ctx context.Context, joined *atomic.Int64, pause time.Duration) error {
	if pause < p.pause/8 { // too short to tell by, and to gain much from
		return wait.Sleep(ctx, pause)
	}
	end := time.Now().Add(pause)
	_ = wait.Sleep(ctx, pause/2) // the second sleep reports the end of ctx
	early := joined.Load()
	// A timer can be late by half a pause, which must not leave a second half of nothing.
	err := wait.Sleep(ctx, max(time.Until(end), pause/4))
	all := joined.Load()
	if !about(all, early) && about(all, p.gathered) && all >= crowd {
		early, err = all, wait.Sleep(ctx, p.pause/2)
		all = joined.Load()
	}

	switch {
	case !about(all, early) || all == 0:
		p.alike = 0
	case about(all, p.gathered) || p.alike >= proofs: // a loop stays one as callers come and go
		p.alike++
	default:
		p.alike = 1
	}
	if p.gathered, p.checked = all, time.Now(); p.alike >= proofs {
		p.loopers.Store(all - all/stragglers)
	} else {
		p.loopers.Store(0)
	}
	return err
}

// about reports whether two counts of callers differ by no more than stragglers would.
func about(n, other int64) bool { return max(n-other, other-n) <= n/stragglers }

func (p *pacer) awaitLoopers(joined *atomic.Int64, wake <-chan struct{}) {
	if joined.Load() >= p.loopers.Load() {
		return
	}
	pause := time.NewTimer(p.pause)
	defer pause.Stop()
	for joined.Load() < p.loopers.Load() {
		select {
		case <-wake:
		case <-pause.C: // some have left, or are held up
			p.checked = time.Time{}
			return
		}
	}
}
