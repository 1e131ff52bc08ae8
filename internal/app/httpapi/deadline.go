package httpapi

import (
	"context"
	"sync"
	"time"
)

// A lazyDeadline is [context.WithDeadline], made when it is first used. A row
// that is in memory never uses it, and its timer would be 6% of that request.
type lazyDeadline struct {
	parent context.Context
	at     time.Time

	once   sync.Once
	made   context.Context
	cancel context.CancelFunc
}

func (d *lazyDeadline) get() context.Context {
	d.once.Do(func() { d.made, d.cancel = context.WithDeadline(d.parent, d.at) })
	return d.made
}

func (d *lazyDeadline) Deadline() (time.Time, bool) { return d.get().Deadline() }
func (d *lazyDeadline) Done() <-chan struct{}       { return d.get().Done() }
func (d *lazyDeadline) Err() error                  { return d.get().Err() }
func (d *lazyDeadline) Value(key any) any           { return d.get().Value(key) }

// stop releases the timer, if there is one.
func (d *lazyDeadline) stop() {
	if d.once.Do(func() { d.made = d.parent }); d.cancel != nil {
		d.cancel()
	}
}
