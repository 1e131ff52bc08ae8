package rediscache

import (
	"math/rand/v2"
	"sync"
	"time"

	"github.com/doorlist-go/doorlist"
)

const (
	// maxBacklog bounds the removals kept while Redis is away. Past it, the shard
	// starts a new generation instead.
	maxBacklog = 1 << 16

	// A member of a fleet leaves a change to others for between patience and twice
	// that, so that one member loses patience before the rest do.
	patience = 500 * time.Millisecond
	// memberPause is the least time between the requests of a member that is waiting.
	memberPause = 50 * time.Millisecond
)

// A removal is the changes, up to a version, that a shard has yet to remove.
type removal struct {
	names   []string
	all     bool
	through doorlist.Version

	// In a fleet, it takes a stream's changes as far as count. It leaves out those up
	// to reliesOn, since Redis has said that another guard has removed them.
	stream, count, reliesOn uint64
}

func (r *removal) add(next removal) {
	r.through, r.stream = max(r.through, next.through), max(r.stream, next.stream) // a guard has one stream, or none
	r.count, r.reliesOn = max(r.count, next.count), max(r.reliesOn, next.reliesOn)
	if r.all = r.all || next.all || len(r.names)+len(next.names) > maxBacklog; r.all {
		r.names = nil
	} else {
		r.names = append(r.names, next.names...)
	}
}

// A relayedRemoval is one that another guard of the fleet may make first.
type relayedRemoval struct {
	removal
	deadline time.Time
}

// A backlog is what a shard has yet to remove, or to see removed.
//
// The guards in a reader's process remove its changes at once, and members wait for
// them. If none does, because it has another cache or variant or is stuck, a member
// takes over until it sees another guard at that work.
type backlog struct {
	wake chan struct{}

	mu       sync.Mutex
	due      removal
	waiting  []relayedRemoval // all later than due
	removed  uint64           // the count of the stream, as Redis last had it
	local    bool             // the reader is in this process
	tookOver bool
}

// push adds the changes of one Take. Only the guard itself will remove those in own.
func (b *backlog) push(changes doorlist.Changes, own, relayed []string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.local = b.local || changes.At.Local
	b.due.add(removal{names: own, all: changes.All, stream: changes.At.Stream})
	rest := removal{names: relayed, through: changes.Through, count: changes.At.Count}
	if len(relayed) == 0 && b.patient() {
		rest.count = 0 // a count that moves would tell the guard that has taken over to stop
	}
	if len(relayed) == 0 && len(b.waiting) == 0 {
		b.due.add(rest)
	} else {
		b.waiting = append(b.waiting, relayedRemoval{rest, time.Now().Add(patience + rand.N(patience))})
	}
	if changes.All || len(own)+len(relayed) > 0 {
		b.signal()
	}
}

func (b *backlog) signal() {
	select {
	case b.wake <- struct{}{}:
	default:
	}
}

// add makes r due, with no hurry.
func (b *backlog) add(r removal) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.due.add(r)
}

// pop returns what the next request should do: with everything, it leaves nothing to others.
func (b *backlog) pop(everything bool) removal {
	b.mu.Lock()
	defer b.mu.Unlock()
	for ; len(b.waiting) > 0; b.waiting = b.waiting[1:] {
		next := b.waiting[0]
		switch {
		case len(next.names) == 0:
		case next.count <= b.removed:
			next.names, next.reliesOn = nil, next.count
		case time.Now().After(next.deadline):
			b.tookOver = true
		case b.patient() && !everything && !b.due.all:
			return b.popDue()
		}
		b.due.add(next.removal)
	}
	b.waiting = nil
	return b.popDue()
}

func (b *backlog) popDue() removal {
	r := b.due
	b.due = removal{through: r.through, stream: r.stream, count: r.count}
	return r
}

// observe notes the stream's count as a request found it, and as it left it.
func (b *backlog) observe(found, left uint64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.tookOver = b.tookOver && found <= b.removed
	b.removed = left
}

// isWaiting reports whether any change is being left to others.
func (b *backlog) isWaiting() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.waiting) > 0 && b.patient()
}

// leavesToOthers reports whether the next relayed change would be.
func (b *backlog) leavesToOthers() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.patient()
}

func (b *backlog) patient() bool { return b.due.stream != 0 && !b.local && !b.tookOver }
