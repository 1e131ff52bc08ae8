// Package barrier shares one query among all who wait for it, at a pace that
// spares the database under a flood and holds up no loop.
package barrier

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/doorlist-go/doorlist/internal/core/metric"
	"github.com/doorlist-go/doorlist/internal/core/wait"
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

// Rounds shares one query among all who wait for it. A caller always joins the
// next round, never the one in flight: that one may have read the database
// before the commit that the caller has to see.
type Rounds struct {
	// Failures counts the rounds that failed or were too slow, and Times all rounds.
	Failures atomic.Uint64
	Times    metric.Histogram

	query func(context.Context) error
	pace  *pacer
	idle  time.Duration

	next    atomic.Pointer[Round]
	wake    chan struct{}
	failure atomic.Pointer[error] // why the last round failed or the current one is late
}

// A Round is one run of the query.
type Round struct {
	wanted atomic.Bool
	joined atomic.Int64
	urgent atomic.Bool // it begins with no pause

	decide  sync.Once
	decided chan struct{} // closed when the round ends or patience runs out
	inTime  bool          // it succeeded, within patience

	done chan struct{}
	err  error
}

// New returns rounds of query. With no caller, one still runs every idle.
func New(query func(context.Context) error, pace Pace, idle time.Duration) *Rounds {
	rs := &Rounds{query: query, pace: newPacer(pace), idle: idle, wake: make(chan struct{}, 1)}
	rs.advance()
	return rs
}

// Request makes sure that a round will begin, for a caller who does not wait for it.
func (rs *Rounds) Request() { rs.want(rs.next.Load()) }

// Join returns a round that has not begun, and makes sure that it will.
func (rs *Rounds) Join() *Round {
	r := rs.next.Load()
	if r.joined.Add(1) == rs.pace.loopers.Load() {
		rs.nudge()
	}
	rs.want(r)
	return r
}

func (rs *Rounds) want(r *Round) {
	if !r.wanted.Load() && !r.wanted.Swap(true) {
		rs.nudge()
	}
}

func (rs *Rounds) nudge() {
	select {
	case rs.wake <- struct{}{}:
	default:
	}
}

// Wait runs a round to its end, however slow.
func (rs *Rounds) Wait(ctx context.Context) error { return rs.Join().wait(ctx) }

// Hurry is Wait for a caller that has made its own pause. Only the ceiling holds it up.
func (rs *Rounds) Hurry(ctx context.Context) error {
	rs.next.Load().urgent.Store(true) // first, since joining may begin the pause
	return rs.Join().wait(ctx)
}

func (r *Round) wait(ctx context.Context) error {
	if err := wait.Closed(ctx, r.done); err != nil {
		return err
	}
	return r.err
}

// Pass reports whether a round succeeded in time. It gives up on a slow one, and
// later calls do not wait until a round has been quick again.
func (rs *Rounds) Pass(ctx context.Context) bool {
	if rs.Trouble() != nil {
		return false
	}
	r := rs.Join()
	return wait.Closed(ctx, r.decided) == nil && r.inTime
}

// Looping reports whether the callers are in a tight loop.
func (rs *Rounds) Looping() bool { return rs.pace.loopers.Load() > 0 }

// Trouble returns why rounds are not succeeding in time, or nil.
func (rs *Rounds) Trouble() error {
	if err := rs.failure.Load(); err != nil {
		return *err
	}
	return nil
}

// advance closes the next round to new callers, and returns it.
func (rs *Rounds) advance() *Round {
	return rs.next.Swap(&Round{decided: make(chan struct{}), done: make(chan struct{})})
}

// Start runs rounds until ctx ends. Callers then get its cause until the next Start.
func (rs *Rounds) Start(ctx context.Context, running *sync.WaitGroup) {
	rs.failure.Store(nil)
	rs.advance()
	running.Go(func() {
		idle := time.NewTimer(rs.idle)
		defer idle.Stop()
		for rs.awaitCaller(ctx, idle) && rs.pace.await(ctx, rs.next.Load(), rs.wake) == nil {
			if rs.run(ctx, rs.advance()) != nil {
				rs.Request() // lookups skip a troubled barrier, so they will not ask for the retry
				_ = wait.Sleep(ctx, retryPause)
			}
			idle.Reset(rs.idle)
		}
		rs.next.Load().end(context.Cause(ctx))
	})
}

func (rs *Rounds) awaitCaller(ctx context.Context, idle *time.Timer) bool {
	for ctx.Err() == nil && !rs.next.Load().wanted.Load() {
		select {
		case <-rs.wake:
		case <-idle.C:
			rs.Request()
		case <-ctx.Done():
		}
	}
	return ctx.Err() == nil
}

func (rs *Rounds) run(ctx context.Context, r *Round) error {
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
	rs.Times.Observe(time.Since(began))

	switch wasLate := !late.Stop(); {
	case wasLate:
		<-gaveUp
		rs.Request() // only a quick round ends the trouble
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
func (rs *Rounds) fail(err error) {
	rs.Failures.Add(1)
	rs.failure.Store(&err)
	rs.next.Load().giveUp()
}

// Done is closed when the round has ended.
func (r *Round) Done() <-chan struct{} { return r.done }

// Err returns the error of a round that has ended.
func (r *Round) Err() error { return r.err }

func (r *Round) giveUp() { r.decide.Do(func() { close(r.decided) }) }

func (r *Round) end(err error) {
	r.err = err
	r.decide.Do(func() {
		r.inTime = err == nil
		close(r.decided)
	})
	close(r.done)
}
