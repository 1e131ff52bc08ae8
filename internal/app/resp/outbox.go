package resp

import (
	"net"
	"slices"
	"sync"
	"time"

	"github.com/doorlist-go/doorlist/internal/app/socket"
)

// checkEvery is how often a client that has replies to read is checked on.
const checkEvery = 50 * time.Millisecond

// An outbox sends a connection's replies without making it wait for the client.
// Many clients write a whole pipeline before they read any of its replies, so a
// server that stopped reading while it wrote would deadlock with them.
type outbox struct {
	server *Server
	conn   net.Conn

	mu       sync.Mutex
	held     bool
	progress sync.Cond
	backlog  [][]byte      // a goroutine is writing it if it is not empty and not held
	unread   int           // its bytes
	moved    time.Time     // when it last began, shrank, or grew by a round's worth, or the client took as much
	grown    int           // since then
	taken    uint64        // the rounds' worth that the client had taken at the last check
	patience time.Duration // how long it may stand still, while send waits for room
	watch    *time.Timer   // runs check while the backlog is being written
	err      error
}

func newOutbox(s *Server, conn net.Conn) *outbox {
	o := &outbox{server: s, conn: conn}
	o.progress.L = &o.mu
	return o
}

// hold makes send keep whatever the socket does not take at once, and never
// wait, until release. The backlog must be empty.
func (o *outbox) hold() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.held = true
}

func (o *outbox) release() {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.held = false; len(o.backlog) > 0 {
		o.startDraining()
	}
}

// send does not keep p. It waits only if the backlog would pass maxUnread bytes,
// or those of all clients their limit.
func (o *outbox) send(p []byte, maxUnread int) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	for o.err == nil && len(p) > 0 {
		if len(o.backlog) == 0 {
			p = p[socket.WriteNow(o.conn, p):]
		}
		part := p[:min(len(p), roundBytes)]
		switch {
		case len(part) == 0:
		case len(o.backlog) == 0 || o.held: // no reading by the client could make room
			o.server.unread.overdraw(len(part))
			o.enqueue(part)
		case o.unread+len(part) > maxUnread:
			o.awaitRoom(o.server.limits.grace)
			continue
		case o.server.unread.take(len(part)):
			o.enqueue(part)
		default:
			o.server.crowded.Add(1)
			o.awaitRoom(3 * o.server.limits.grace) // those who hold the room are cut off first
			o.server.crowded.Add(-1)
			continue
		}
		p = p[len(part):]
	}
	return o.err
}

func (o *outbox) awaitRoom(patience time.Duration) {
	o.patience = patience
	o.progress.Wait()
	o.patience = 0
}

// enqueue joins small replies, which would otherwise cost more to list than to
// hold. The first chunk is left alone: it is being written.
func (o *outbox) enqueue(p []byte) {
	if o.grown += len(p); o.unread == 0 || o.grown >= roundBytes { // a client may still be writing its pipeline
		o.moved, o.grown = time.Now(), 0
	}
	o.unread += len(p)
	if last := len(o.backlog) - 1; last > 0 && len(o.backlog[last]) < smallBuffer {
		o.backlog[last] = append(o.backlog[last], p...)
	} else if o.backlog = append(o.backlog, slices.Clone(p)); last < 0 && !o.held {
		o.startDraining()
	}
}

func (o *outbox) startDraining() {
	if o.watch == nil {
		o.watch = time.AfterFunc(checkEvery, o.check)
	} else {
		o.watch.Reset(checkEvery)
	}
	o.server.serving.Go(o.drain)
}

func (o *outbox) drain() {
	o.mu.Lock()
	defer o.mu.Unlock()
	defer o.watch.Stop()
	for len(o.backlog) > 0 {
		chunk := o.backlog[0]
		if o.err == nil {
			o.mu.Unlock()
			_, err := o.conn.Write(chunk)
			if err != nil {
				socket.Cut(o.conn) // ends the read too
			}
			o.mu.Lock()
			o.err = err
		}
		o.backlog[0], o.backlog = nil, o.backlog[1:]
		o.unread, o.moved, o.grown = o.unread-len(chunk), time.Now(), 0
		o.server.unread.give(len(chunk))
		o.progress.Broadcast()
	}
}

// check cuts off a client that has stopped reading: soon if it is at a limit or
// holds room that another waits for, and otherwise after the usual time-out.
func (o *outbox) check() {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.backlog) == 0 || o.held {
		return
	}
	if taken := socket.Delivered(o.conn) / roundBytes; taken > o.taken {
		o.taken, o.moved, o.grown = taken, time.Now(), 0
	}
	patience := o.server.limits.timeout
	if o.patience > 0 {
		patience = o.patience
	} else if o.unread > roundBytes && o.server.crowded.Load() > 0 {
		patience = o.server.limits.grace
	}
	if time.Since(o.moved) > patience {
		o.server.config.Logger.Warn("closed a Redis-protocol connection that does not read its replies", "client", o.conn.RemoteAddr(), "unread_bytes", o.unread)
		socket.Cut(o.conn)
		return
	}
	o.progress.Broadcast() // other clients may have made room
	o.watch.Reset(checkEvery)
}

func (o *outbox) empty() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return len(o.backlog) == 0
}

// wait returns once the backlog is sent or dropped.
func (o *outbox) wait() {
	o.mu.Lock()
	defer o.mu.Unlock()
	for len(o.backlog) > 0 {
		o.progress.Wait()
	}
}
