package sqldb

import (
	"context"
	"sync"
	"time"

	"github.com/doorlist-go/doorlist/internal/core/wait"
)

// AbandonAfter is how long a feed keeps its stream, slot or lease with no table to
// follow. It outlasts a guard's pause between two attempts to follow.
const AbandonAfter = 5 * time.Second

// A Demand knows whether anything is trying to follow a table of a database. The
// zero value is ready, and all methods are safe for concurrent use.
type Demand struct {
	mu       sync.Mutex
	attempts int       // under way
	last     time.Time // when the feed was last known to be needed
}

// Attempt counts an attempt to follow, until done is called.
func (d *Demand) Attempt() (done func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.attempts++
	return func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.attempts--
		d.last = time.Now()
	}
}

// Check calls abandon if there has been no attempt and no subscription for
// [AbandonAfter]. No attempt begins until abandon returns, so none joins a stream
// that is being given up. A feed calls it about once a second.
func (d *Demand) Check(subscribed func() bool, abandon func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.attempts > 0 || subscribed() {
		d.last = time.Now()
	} else if time.Since(d.last) >= AbandonAfter {
		abandon()
	}
}

// Watch calls Check until ctx ends.
func (d *Demand) Watch(ctx context.Context, subscribed func() bool, abandon func()) {
	for wait.Sleep(ctx, time.Second) == nil {
		d.Check(subscribed, abandon)
	}
}
