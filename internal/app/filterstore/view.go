package filterstore

import (
	"iter"
	"time"
)

// A View reads the store as of one moment. It holds writers off until End, so
// nothing slow belongs in between.
type View struct {
	store *Store
	now   int64 // read when first needed

	counted  bool
	unreaped int // the entries that have expired, once counted
}

// View begins to read.
func (s *Store) View() View {
	s.mu.RLock()
	return View{store: s}
}

// End ends the view.
func (v *View) End() { v.store.mu.RUnlock() }

// Now returns the view's moment, in Unix milliseconds.
func (v *View) Now() int64 {
	if v.now == 0 {
		v.now = time.Now().UnixMilli()
	}
	return v.now
}

func (v *View) expired(e entry) bool { return e.expires != 0 && e.expires <= v.Now() }

func (v *View) find(name string) entry {
	if e := v.store.names.entries[name]; !v.expired(e) {
		return e
	}
	return entry{}
}

// Filter returns the filter of that name, or nil.
func (v *View) Filter(name string) *Filter { return v.find(name).filter }

// Expiry returns when a filter expires, in Unix milliseconds, or 0 for never.
func (v *View) Expiry(name string) int64 { return v.find(name).expires }

// Names yields the names of all filters, in no order.
func (v *View) Names() iter.Seq[string] {
	return func(yield func(string) bool) {
		for name, e := range v.store.names.entries {
			if !v.expired(e) && !yield(name) {
				return
			}
		}
	}
}

// Len returns the number of filters.
func (v *View) Len() int { return len(v.store.names.entries) - v.countExpired() }

// Expiring returns the number of filters that have an expiry.
func (v *View) Expiring() int { return v.store.names.expiring - v.countExpired() }

// countExpired goes through the names at most once in a view.
func (v *View) countExpired() int {
	if !v.counted && v.store.names.soonest <= v.Now() {
		for _, e := range v.store.names.entries {
			v.tally(e, +1)
		}
	}
	v.counted = true
	return v.unreaped
}

func (v *View) tally(e entry, change int) {
	if v.expired(e) {
		v.unreaped += change
	}
}

// Status describes a store.
type Status struct {
	Memory, MaxMemory uint64
	SyncEverySecond   bool
	Failure           error // why writes are refused, or nil
}

// Status describes the store.
func (v *View) Status() Status {
	s := v.store
	return Status{s.names.memory, s.config.MaxMemory, s.config.SyncEverySecond, s.failure}
}
