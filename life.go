package doorlist

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/doorlist-go/doorlist/setup"
)

// A life is how far an epoch has come: building, built, and at last lost.
type life struct {
	db       *Database
	previous error // why the epoch before was lost

	built        atomic.Bool
	buildFailure atomic.Pointer[error]

	ctx    context.Context // ends when the epoch is lost
	cancel context.CancelFunc
	loss   atomic.Pointer[error]
	lostAt atomic.Int64 // a time.Duration, by the database's clock

	unreadable atomic.Pointer[error] // why a lost epoch must not even load
}

// lose ends the epoch, unless it has ended.
func (l *life) lose(reason error) {
	l.lostAt.CompareAndSwap(0, int64(l.db.now()))
	if l.loss.CompareAndSwap(nil, &reason) {
		l.cancel()
	}
}

// lost returns why the epoch is over, or nil.
func (l *life) lost() error {
	if reason := l.loss.Load(); reason != nil {
		return *reason
	}
	return nil
}

// refused reports whether no epoch can follow this one until an operator acts.
func (l *life) refused() bool {
	_, refused := errors.AsType[*setup.RefusalError](l.lost())
	return refused
}

// lag is how far behind the table the epoch may be. Barriers go on passing for
// the database's other tables, and deliver nothing to one that is lost.
func (l *life) lag(now time.Duration) time.Duration {
	lag := l.db.lag(now)
	if l.lost() != nil {
		return max(lag, now-time.Duration(l.lostAt.Load()))
	}
	return lag
}

func (l *life) state() (State, string) {
	if err := l.lost(); err != nil {
		return Open, err.Error()
	}
	if err := l.db.barriers.Trouble(); err != nil {
		return Open, err.Error()
	}
	switch failure := l.buildFailure.Load(); {
	case l.built.Load():
		return Live, "following the table"
	case failure != nil:
		return Open, (*failure).Error()
	case l.previous != nil:
		return Building, "scanning the keys again: " + l.previous.Error()
	}
	return Building, "scanning the keys"
}
