package doorlist

import (
	"sync"
	"time"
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
	mu       sync.Mutex
	streak   int // failures since the last success
	lastErr  error
	good     K // a key that loaded, if hasGood
	hasGood  bool
	testedAt time.Time
}

func (h *loadHealth[K]) succeeded(key K) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.streak, h.good, h.hasGood, h.testedAt = 0, key, true, time.Time{}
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
func (h *loadHealth[K]) othersLoad(fallback K, try func(K) error) bool {
	h.mu.Lock()
	if doubt := h.streak >= doubtAfter; !doubt || time.Since(h.testedAt) < outageHold {
		h.mu.Unlock()
		return !doubt
	}
	if h.hasGood {
		fallback = h.good
	}
	h.hasGood, h.testedAt = false, time.Now() // its row may have gone bad since
	h.mu.Unlock()
	return try(fallback) == nil
}
