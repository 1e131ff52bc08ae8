package sqldb

import (
	"slices"
	"sync"
)

// Subscriptions is the set of subscriptions on one feed. The zero value is
// empty, and all methods are safe for concurrent use.
type Subscriptions[S comparable] struct {
	mu  sync.Mutex
	all []S // replaced, never changed, so that All need not copy it
}

// Add adds s.
func (set *Subscriptions[S]) Add(s S) {
	set.mu.Lock()
	defer set.mu.Unlock()
	set.all = append(slices.Clip(set.all), s)
}

// Remove removes s and reports whether it was there, so that of several
// callers that find a subscription lost, one tells its sink.
func (set *Subscriptions[S]) Remove(s S) bool {
	set.mu.Lock()
	defer set.mu.Unlock()
	i := slices.Index(set.all, s)
	if i >= 0 {
		set.all = slices.Concat(set.all[:i], set.all[i+1:])
	}
	return i >= 0
}

// All returns the present members. The caller must not change the slice.
func (set *Subscriptions[S]) All() []S {
	set.mu.Lock()
	defer set.mu.Unlock()
	return set.all
}
