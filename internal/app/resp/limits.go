package resp

import (
	"sync/atomic"
	"time"
)

// limits bound what clients can make the server hold. Package wire bounds a
// single command.
type limits struct {
	connections int
	queued      int // commands in a transaction
	queuedBytes int
	unread      int // bytes of replies that a client has yet to take
	unreadByAll int
	unreadWide  int // how much of unreadByAll may be in use for a wide row to add to it
	buffers     int // bytes that all connections together hold beyond smallBuffer

	// timeout is how long a client may take to authenticate, to finish a command
	// that it has begun, or to take the next part of its replies.
	timeout time.Duration

	// grace takes its place for a client whose unread replies are at a limit. It
	// tells one that does not read from one that is only slower than the server.
	grace time.Duration
}

func defaultLimits() limits {
	return limits{
		connections: 10_000,
		queued:      100_000,
		queuedBytes: 64 << 20,
		unread:      64 << 20,
		unreadByAll: 256 << 20,
		unreadWide:  32 << 20,
		grace:       time.Second,
		buffers:     512 << 20,
		timeout:     30 * time.Second,
	}
}

const (
	// smallBuffer is what a connection may use without drawing on the allowance,
	// so that ordinary commands work however much others hold.
	smallBuffer = 16 << 10

	// firstBuffer is the input that a connection has room for until a read fills
	// it. Most never send more at once.
	firstBuffer = 2 << 10

	// roundBytes is about the most that is read for one round, or gathered for one write.
	roundBytes = 256 << 10

	// argCost is the memory, apart from its text, that an argument can take on
	// its way through a lookup. Commands of up to freeArgs are not charged for it.
	argCost  = 128
	freeArgs = 4096

	// tidyAfter is how long an idle connection keeps large buffers.
	tidyAfter = time.Second

	maxAuthFailures = 10
)

const errBuffers = "OOM the server's buffers are full: retry, or send smaller commands"

// An allowance is a number of bytes that connections share.
type allowance struct{ left atomic.Int64 }

func (a *allowance) take(n int) bool { return a.takeLeaving(n, 0) }

// takeLeaving takes n bytes only if spare more are there.
func (a *allowance) takeLeaving(n, spare int) bool {
	for {
		left := a.left.Load()
		if left < int64(n+spare) {
			return false
		}
		if a.left.CompareAndSwap(left, left-int64(n)) {
			return true
		}
	}
}

// overdraw takes n bytes even if they are not there.
func (a *allowance) overdraw(n int) { a.left.Add(-int64(n)) }

func (a *allowance) give(n int) { a.left.Add(int64(n)) }
