package torture

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"testing"
	"time"
)

// A moment is the time since a run began.
type moment = time.Duration

const never = moment(math.MaxInt64)

// A value is a row's column v. Each write uses a new one.
type value int64

const (
	absent  value = 0
	initial value = 1
)

// A state is what a key may have held from one moment until another: from when
// its write was sent, until a later write was acknowledged.
type state struct {
	value       value
	from, until moment
}

// A history records every write. Each key has one writer at a time.
type history struct {
	rows int // the keys below it start with the initial value

	mu      sync.RWMutex
	states  map[int][]state
	written []int // in order, with repeats
}

func newHistory(rows int) *history { return &history{rows: rows, states: map[int][]state{}} }

func (h *history) statesOf(key int) []state {
	if states, ok := h.states[key]; ok {
		return states
	}
	if key < h.rows {
		return []state{{initial, 0, never}}
	}
	return []state{{absent, 0, never}}
}

// send records a write that may take effect from now on. If it is never
// acknowledged, the key may hold either value until the next write that is.
func (h *history) send(key int, v value, now moment) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.states[key] = append(h.statesOf(key), state{v, now, never})
	h.written = append(h.written, key)
}

// acknowledge records that the key's last write has committed.
func (h *history) acknowledge(key int, now moment) {
	h.mu.Lock()
	defer h.mu.Unlock()
	states := h.states[key]
	for i := len(states) - 2; i >= 0 && states[i].until == never; i-- {
		states[i].until = now
	}
}

// observe records a linearizable read that ended at now. Whatever came before the
// first state that it can have seen is over, even if no commit has returned since.
func (h *history) observe(key int, answer value, began, now moment) {
	h.mu.Lock()
	defer h.mu.Unlock()
	states := h.states[key]
	seen := slices.IndexFunc(states, func(s state) bool { return s.value == answer && s.until >= began })
	for i := seen - 1; i >= 0 && states[i].until > now; i-- {
		states[i].until = now
	}
}

// current returns the key's value, or false if a write's outcome is unknown.
func (h *history) current(key int) (value, bool) {
	h.mu.RLock()
	defer h.mu.RUnlock()
	states := h.statesOf(key)
	last := len(states) - 1
	return states[last].value, last == 0 || states[last-1].until != never
}

// writtenSince returns the keys of the writes after the first n, and the new n.
func (h *history) writtenSince(n int) ([]int, int) {
	h.mu.RLock()
	defer h.mu.RUnlock()
	return slices.Compact(slices.Sorted(slices.Values(h.written[n:]))), len(h.written)
}

var (
	errHidden = errors.New("a row was hidden")
	errStale  = errors.New("a value was left stale")
)

// judge returns an error unless the key held the answer at some moment between
// oldest and newest.
func (h *history) judge(key int, answer value, oldest, newest moment) error {
	return h.judgeWhere(key, answer, oldest, newest, func(value) bool { return true })
}

// judgeWhere is judge for a lookup to which a row is absent unless it finds its value.
func (h *history) judgeWhere(key int, answer value, oldest, newest moment, finds func(value) bool) error {
	h.mu.RLock()
	defer h.mu.RUnlock()
	states := h.statesOf(key)
	for _, s := range slices.Backward(states) {
		if !finds(s.value) {
			s.value = absent
		}
		if s.value == answer && s.from <= newest && s.until >= oldest {
			return nil
		}
	}
	verdict := errStale
	if answer == absent {
		verdict = errHidden
	}
	return fmt.Errorf("%w: key %d did not hold %d between %v and %v; its last states are %v",
		verdict, key, answer, oldest, newest, states[max(0, len(states)-4):])
}

func TestHistory(t *testing.T) {
	h := newHistory(1)
	h.send(1, 5, 10)
	h.acknowledge(1, 20)
	h.send(1, absent, 30) // its outcome is unknown
	if _, sure := h.current(1); sure {
		t.Error("an unacknowledged write left the value certain")
	}
	h.send(1, 6, 50)
	h.acknowledge(1, 60)

	h.send(2, 8, 10)
	h.observe(2, 8, 15, 20)

	for _, c := range []struct {
		key            int
		answer         value
		oldest, newest moment
		want           error
	}{
		{0, absent, 0, 99, errHidden},
		{0, initial, 0, 99, nil},
		{1, 5, 0, 9, errStale},
		{1, absent, 19, 25, nil},
		{1, absent, 21, 25, errHidden},
		{1, absent, 45, 46, nil},
		{1, 5, 45, 46, nil},
		{1, 5, 61, 99, errStale},
		{1, absent, 61, 99, errHidden},
		{1, 7, 0, 99, errStale},
		{2, absent, 19, 25, nil},
		{2, absent, 21, 25, errHidden},
	} {
		if err := h.judge(c.key, c.answer, c.oldest, c.newest); !errors.Is(err, c.want) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}
