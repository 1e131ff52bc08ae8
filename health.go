package doorlist

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
)

const (
	// doubtAfter is how many failures in a row suggest an outage. Tracing a bad key
	// through a full batch takes nine.
	doubtAfter = 16
	// outageHold is how long an outage is assumed to last before it is tested again.
	outageHold = time.Second
)

// A loadHealth tells a Load that fails on some keys from one that fails on all.
// Batches are split to spare the other keys of the first, and must not be for
// the second: an outage would multiply queries.
type loadHealth[K Key] struct {
	mu      sync.Mutex
	streak  int // failures since the last success
	lastErr error
	good    K // a key that loaded, if hasGood
	hasGood bool

	testing      *semaphore.Weighted // others wait for a test's outcome, rather than assume the worst
	tests        int                 // since the last that passed
	failedTestAt time.Time
}

func (h *loadHealth[K]) succeeded(key K) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.streak, h.good, h.hasGood = 0, key, true
}

func (h *loadHealth[K]) failed(err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.streak, h.lastErr = h.streak+1, err
}

// failures returns how many loads in a row have failed, and the last error.
func (h *loadHealth[K]) failures() (int, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.streak, h.lastErr
}

// othersLoad reports whether some keys still load. In doubt it tries one: the
// last that did, or else fallback.
func (h *loadHealth[K]) othersLoad(ctx context.Context, fallback K, try func(K) error) bool {
	if h.testing.Acquire(ctx, 1) != nil {
		return false
	}
	defer h.testing.Release(1)
	h.mu.Lock()
	doubt, good, hasGood := h.streak >= doubtAfter, h.good, h.hasGood
	h.mu.Unlock()
	if !doubt || time.Since(h.failedTestAt) < outageHold {
		return !doubt
	}
	// Tests take turns with the two keys, since the good one's row may have gone bad.
	if h.tests++; hasGood && h.tests%2 == 1 {
		fallback = good
	}
	if try(fallback) != nil {
		h.failedTestAt = time.Now()
		return false
	}
	h.tests = 0
	return true
}
