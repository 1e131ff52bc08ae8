package announce

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/core/wait"
)

// DefaultLease is the default of [Options.Lease].
const DefaultLease = 30 * time.Second

const (
	minLease = 100 * time.Millisecond

	// feedTimeout bounds a request to the feed that has no caller to bound it.
	feedTimeout = 3 * time.Second
	// readPause lets announcements gather, so that a busy feed is read in batches.
	readPause  = 2 * time.Millisecond
	retryPause = 100 * time.Millisecond
)

// ErrClosed is the error of a [Store] that has been closed.
var ErrClosed = errors.New("the store of announced writes is closed")

// Options configure a [Store]. The zero value serves one process.
type Options struct {
	// Feed carries announcements between the processes of a fleet.
	Feed Feed

	// Lease is how long a write stays pending with no second announcement: by
	// then it must have committed, or be unable to. A write's context ends at
	// half of it. It is also how long guards reject nothing after the feed has
	// lost its memory, or when the feed is new. Use the same lease in every
	// process. The default is 30 s.
	Lease time.Duration
}

// A Store is one database whose writes are announced. Its tables share a
// barrier and a budget. It is safe for concurrent use.
type Store struct {
	feed  Feed // nil for one process
	scope string
	lease time.Duration
	db    *doorlist.Database
	state *state

	reading *semaphore.Weighted // one reader at a time keeps the feed's order

	ctx    context.Context // ends at Close
	cancel context.CancelFunc
	listen func() // starts the listener, once
	done   sync.WaitGroup
}

// Open returns a store. It makes no request.
func Open(options Options) (*Store, error) {
	lease := cmp.Or(options.Lease, DefaultLease)
	if lease < minLease {
		return nil, fmt.Errorf("open a store: a lease of %v leaves a write no time: use %v or more", lease, minLease)
	}
	s := &Store{feed: options.Feed, lease: lease, state: newState(lease), reading: semaphore.NewWeighted(1)}
	s.db = doorlist.NewDatabase(barrier{s})
	s.ctx, s.cancel = context.WithCancel(context.Background())
	if s.feed == nil {
		s.scope, s.listen = rand.Text(), func() {}
		s.state.join(Snapshot{Position: Position{Era: s.scope}})
	} else {
		s.scope, s.listen = s.feed.Name(), sync.OnceFunc(func() { s.done.Go(s.keepReading) })
	}
	return s, nil
}

// Close stops the store. Close its guards first. It leaves the feed open.
func (s *Store) Close() error {
	s.cancel()
	s.state.close()
	s.listen() // so that no later call starts it
	s.done.Wait()
	return nil
}

// barrier is a Store as the guards' feed.
type barrier struct{ store *Store }

// CatchUp fails while a forgotten write may commit: nothing would report that
// commit, so guards must not trust their values.
func (b barrier) CatchUp(ctx context.Context) error {
	if err := b.store.catchUp(ctx); err != nil {
		return err
	}
	if b.store.state.anyWaiting() {
		return b.store.whyWaiting()
	}
	return nil
}

// Settle has nothing to wait for: a key is held until its commit has returned.
func (barrier) Settle(context.Context) error { return nil }

func (s *Store) whyWaiting() error {
	return fmt.Errorf("the feed is new or has lost its memory: waiting %v for any write that it forgot", s.lease)
}

func (s *Store) announce(ctx context.Context, announcements ...Announcement) error {
	if s.feed != nil {
		return s.feed.Announce(ctx, announcements...)
	}
	s.state.apply(announcements)
	return nil
}

// catchUp delivers every announcement made before the call.
func (s *Store) catchUp(ctx context.Context) error {
	if s.ctx.Err() != nil {
		return ErrClosed
	}
	if s.feed != nil {
		if err := s.read(ctx); err != nil {
			return fmt.Errorf("read the announcements: %w", err)
		}
	}
	s.expire(ctx)
	return nil
}

// expire gives up on the writes whose lease has run out.
func (s *Store) expire(ctx context.Context) {
	if overdue := s.state.overdue(); len(overdue) > 0 {
		_ = s.announce(ctx, overdue...) // if it fails they stay pending, and come up again
	}
}

func (s *Store) read(ctx context.Context) error {
	if err := s.reading.Acquire(ctx, 1); err != nil {
		return err
	}
	defer s.reading.Release(1)

	// What arrives after the first reply is not waited for, or busy writers
	// could hold the barrier for ever.
	var goal uint64
	for at := s.state.position(); at.Era != ""; at = s.state.position() {
		announcements, last, err := s.feed.Read(ctx, at)
		if errors.Is(err, ErrGap) {
			s.state.leave(err)
			break
		}
		if err != nil {
			return err
		}
		s.state.apply(announcements)
		if goal = cmp.Or(goal, last); at.Seq+uint64(len(announcements)) >= goal {
			return nil
		}
	}
	snapshot, err := s.feed.Snapshot(ctx)
	if err == nil {
		s.state.join(snapshot)
	}
	return err
}

// keepReading delivers announcements as they come, so that values are dropped
// at once. Its failures need no report: the barrier meets the same ones.
func (s *Store) keepReading() {
	for s.ctx.Err() == nil {
		ctx, cancel := context.WithTimeout(s.ctx, feedTimeout)
		pause := readPause
		if s.read(ctx) != nil || s.feed.Wait(ctx, s.state.position()) != nil {
			pause = retryPause
		}
		cancel()
		_ = wait.Sleep(s.ctx, pause) // the loop checks the context
	}
}
