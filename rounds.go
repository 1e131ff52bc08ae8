package doorlist

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/doorlist-go/doorlist/internal/core/wait"
	"golang.org/x/time/rate"
)

const (
	// patience is how long lookups wait for a round before they ask the database.
	patience = 500 * time.Millisecond
	// roundTimeout ends a round that hangs, so that the next gets a new connection.
	roundTimeout = 3 * time.Second
	// retryPause follows a round that failed.
	retryPause = 50 * time.Millisecond
)

var errSlowFeed = errors.New("the feed is more than " + patience.String() + " behind")

// rounds shares one query among all who wait for it. A caller always joins the
// next round, never the one in flight: that one may have read the database
// before the commit that the caller has to see.
type rounds struct {
	query   func(context.Context) error
	limiter *rate.Limiter
	idle    time.Duration // with no caller, a round still runs this often

	next    atomic.Pointer[round]
	wake    chan struct{}
	failure atomic.Pointer[error] // why the last round failed or the current one is late

	failures atomic.Uint64
	times    histogram
}

type round struct {
	wanted atomic.Bool

	decide  sync.Once
	decided chan struct{} // closed when the round ends or patience runs out
	inTime  bool          // it succeeded, within patience

	done chan struct{}
	err  error
}

func newRounds(query func(context.Context) error, limiter *rate.Limiter, idle time.Duration) *rounds {
	rs := &rounds{query: query, limiter: limiter, idle: idle, wake: make(chan struct{}, 1)}
	rs.advance()
	return rs
}

// join returns a round that has not begun, and makes sure that it will.
func (rs *rounds) join() *round {
	r := rs.next.Load()
	if !r.wanted.Load() && !r.wanted.Swap(true) {
		select {
		case rs.wake <- struct{}{}:
		default:
		}
	}
	return r
}

// wait runs a round to its end, however slow.
func (rs *rounds) wait(ctx context.Context) error {
	r := rs.join()
	if err := await(ctx, r.done); err != nil {
		return err
	}
	return r.err
}

// trouble returns why rounds are not succeeding in time, or nil.
func (rs *rounds) trouble() error {
	if err := rs.failure.Load(); err != nil {
		return *err
	}
	return nil
}

// advance closes the next round to new callers, and returns it.
func (rs *rounds) advance() *round {
	return rs.next.Swap(&round{decided: make(chan struct{}), done: make(chan struct{})})
}

// start runs rounds until ctx ends. Callers then get ErrClosed until the next start.
func (rs *rounds) start(ctx context.Context, running *sync.WaitGroup) {
	rs.failure.Store(nil)
	rs.advance()
	running.Go(func() {
		idle := time.NewTimer(rs.idle)
		defer idle.Stop()
		for rs.awaitTurn(ctx, idle) {
			if rs.run(ctx, rs.advance()) != nil {
				rs.join() // lookups skip a troubled barrier, so they will not ask for the retry
				_ = wait.Sleep(ctx, retryPause)
			}
			idle.Reset(rs.idle)
		}
		rs.next.Load().end(ErrClosed)
	})
}

func (rs *rounds) awaitTurn(ctx context.Context, idle *time.Timer) bool {
	for !rs.next.Load().wanted.Load() {
		select {
		case <-rs.wake:
		case <-idle.C:
			rs.join()
		case <-ctx.Done():
			return false
		}
	}
	return rs.limiter.Wait(ctx) == nil
}

func (rs *rounds) run(ctx context.Context, r *round) error {
	ctx, cancel := context.WithTimeout(ctx, roundTimeout)
	defer cancel()
	gaveUp := make(chan struct{})
	late := time.AfterFunc(patience, func() {
		defer close(gaveUp)
		rs.fail(errSlowFeed)
		r.giveUp()
	})

	began := time.Now()
	err := rs.query(ctx)
	rs.times.observe(time.Since(began))

	switch wasLate := !late.Stop(); {
	case wasLate:
		<-gaveUp
		rs.join() // only a quick round ends the trouble
		if err != nil {
			rs.failure.Store(new(err))
		}
	case err != nil:
		rs.fail(err)
	default:
		rs.failure.Store(nil)
	}
	r.end(err)
	return err
}

// fail records trouble, and frees the lookups that wait for the next round.
func (rs *rounds) fail(err error) {
	rs.failures.Add(1)
	rs.failure.Store(&err)
	rs.next.Load().giveUp()
}

func (r *round) giveUp() { r.decide.Do(func() { close(r.decided) }) }

func (r *round) end(err error) {
	r.err = err
	r.decide.Do(func() {
		r.inTime = err == nil
		close(r.decided)
	})
	close(r.done)
}
