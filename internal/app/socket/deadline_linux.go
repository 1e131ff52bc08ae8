package socket

import (
	"errors"
	"os"
	"sync"
	"time"
)

// A deadline moves its timer only when that would otherwise fire too late. A
// server moves a deadline on with each request, so the timer is left to fire
// early, and the call that it ends is made again.
type deadline struct {
	wanted, armed time.Time // zero is never
	busy          bool      // a call is in progress
	setTimer      func(time.Time) error
}

func (d *deadline) set(mu *sync.Mutex, t time.Time) error {
	mu.Lock()
	defer mu.Unlock()
	if d.wanted = t; d.busy && d.tooLate() {
		return d.arm()
	}
	return nil
}

func (d *deadline) tooLate() bool {
	return !d.wanted.IsZero() && (d.armed.IsZero() || d.wanted.Before(d.armed))
}

func (d *deadline) arm() error {
	d.armed = d.wanted
	return d.setTimer(d.armed)
}

// within runs call, which the timer can end, until it returns for another
// reason or the deadline has truly passed.
func (d *deadline) within(mu *sync.Mutex, call func() error) error {
	mu.Lock()
	defer mu.Unlock()
	if d.tooLate() {
		if time.Until(d.wanted) <= 0 {
			return os.ErrDeadlineExceeded
		}
		_ = d.arm() // if it fails, so does the call
	}
	for {
		d.busy = true
		mu.Unlock()
		err := call()
		mu.Lock()
		d.busy = false
		if err == nil || !errors.Is(err, os.ErrDeadlineExceeded) || d.armed.Equal(d.wanted) {
			return err
		}
		_ = d.arm()
	}
}
