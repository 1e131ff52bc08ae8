// Package budget bounds the loads of one database, shares them fairly among its
// tables, and merges those that wait into batches.
package budget

import (
	"slices"
	"sync"
)

// A Priority ranks the jobs of one table.
type Priority uint8

// The priorities.
const (
	Known   Priority = iota // keys that the filter holds
	Unknown                 // keys that it does not, or cannot judge
)

// A Budget runs a bounded number of jobs at a time. It does not bound those
// that wait: each queue has at most one job here, and is itself bounded.
type Budget struct {
	limit int

	mu      sync.Mutex
	running int
	waiting []job
}

type job struct {
	share    *Share
	priority Priority
	run      func()
}

// New returns a budget of limit places.
func New(limit int) *Budget { return &Budget{limit: limit} }

// Use returns how many places are taken, and how many there are.
func (b *Budget) Use() (running, limit int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.running, b.limit
}

// A Share is one table's use of a budget.
type Share struct {
	budget  *Budget
	running [2]int // by priority
}

// NewShare returns a share that has no place yet.
func (b *Budget) NewShare() *Share { return &Share{budget: b} }

// mayTake is the rule of fairness: a table holds no more places than it leaves
// free. One that is locked then stops at half, the next at half of the rest, and
// a healthy one still finds room. Unknown keys stop sooner, so that a flood on
// an open guard leaves room for real rows, but each priority gets a first place.
func (s *Share) mayTake(p Priority) bool {
	free, held := s.budget.limit-s.budget.running, s.running[Known]+s.running[Unknown]
	switch {
	case held == 0:
		return free > 0
	case s.running[p] == 0:
		return free > 1
	case p == Unknown:
		return held+2 < free
	}
	return held < free
}

// Submit runs a job in a goroutine, at once if there is room.
func (s *Share) Submit(p Priority, run func()) {
	b := s.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	b.waiting = append(b.waiting, job{s, p, run})
	b.startWaiting()
}

func (b *Budget) startWaiting() {
	b.waiting = slices.DeleteFunc(b.waiting, func(j job) bool {
		if !j.share.mayTake(j.priority) {
			return false
		}
		j.share.count(j.priority, +1)
		go func() {
			defer j.share.finish(j.priority)
			j.run()
		}()
		return true
	})
}

func (s *Share) count(p Priority, delta int) {
	s.running[p] += delta
	s.budget.running += delta
}

// enter takes a place for a job that the caller runs itself, if nothing else is
// running. The caller then calls finish.
func (s *Share) enter(p Priority) bool {
	s.budget.mu.Lock()
	defer s.budget.mu.Unlock()
	if s.budget.running > 0 {
		return false
	}
	s.count(p, +1)
	return true
}

func (s *Share) finish(p Priority) {
	s.budget.mu.Lock()
	defer s.budget.mu.Unlock()
	s.count(p, -1)
	s.budget.startWaiting()
}
