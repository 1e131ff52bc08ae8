package httpapi

import (
	"context"
	"sync"
	"time"
)

// A lazyTimeout is [context.WithTimeout], but starts when it is first waited
// on. Most lookups never wait, and a timer would cost more than they do.
type lazyTimeout struct {
	context.Context // the parent

	once   sync.Once
	timed  context.Context
	cancel context.CancelFunc
}

func (l *lazyTimeout) start() context.Context {
	l.once.Do(func() { l.timed, l.cancel = context.WithTimeout(l.Context, lookupTimeout) })
	return l.timed
}

func (l *lazyTimeout) Deadline() (time.Time, bool) { return l.start().Deadline() }
func (l *lazyTimeout) Done() <-chan struct{}       { return l.start().Done() }
func (l *lazyTimeout) Err() error                  { return l.start().Err() }

// stop releases the timer, if there is one.
func (l *lazyTimeout) stop() {
	l.once.Do(func() { l.timed = l.Context })
	if l.cancel != nil {
		l.cancel()
	}
}
