package resp

import (
	"crypto/tls"
	"net"
	"slices"
	"sync"
	"time"
)

const (
	// checkEvery is how often a client that has replies to read is checked on.
	checkEvery = 50 * time.Millisecond

	// directWait is how long a connection's own goroutine waits for one write,
	// before it leaves the rest to the backlog and goes on reading.
	directWait = 20 * time.Millisecond
)

// An outbox sends a connection's replies without making it wait for the client.
// Many clients write a whole pipeline before they read any of its replies, so a
// server that stopped reading while it wrote would deadlock with them.
type outbox struct {
	server *Server
	conn   net.Conn

	mu       sync.Mutex
	progress sync.Cond
	backlog  [][]byte      // a goroutine is writing it if it is not empty
	unread   int           // its bytes
	moved    time.Time     // when it last began, shrank, or grew by a round's worth
	grown    int           // since then
	patience time.Duration // how long it may stand still, while send waits for room
	watch    *time.Timer   // runs check while the backlog is being written
	err      error
}

func newOutbox(s *Server, conn net.Conn) *outbox {
	// The kernel wakes a write only once a third of its buffer is free. With one of
	// megabytes, a client that reads slowly would seem not to read at all.
	if tcp, ok := withoutTLS(conn).(*net.TCPConn); ok {
		_ = tcp.SetWriteBuffer(roundBytes) // the default works too
	}
	o := &outbox{server: s, conn: conn}
	o.progress.L = &o.mu
	return o
}

// send does not keep p. It waits only if the backlog would pass maxUnread bytes,
// or those of all clients come within spare bytes of their limit.
func (o *outbox) send(p []byte, maxUnread, spare int) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	for o.err == nil && len(p) > 0 {
		part := p[:min(len(p), roundBytes)]
		if len(o.backlog) == 0 {
			n := o.writeDirectly(part)
			p, part = p[n:], part[n:]
		}
		switch {
		case len(part) == 0:
		case len(o.backlog) == 0: // no reading by the client could make room
			o.server.unread.overdraw(len(part))
			o.enqueue(part)
		case o.unread+len(part) > maxUnread:
			o.awaitRoom(o.server.limits.grace)
			continue
		case o.server.unread.takeLeaving(len(part), spare):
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

// writeDirectly returns how much of p the client took within directWait. Any
// other error comes again when the rest is written.
func (o *outbox) writeDirectly(p []byte) int {
	if _, secure := o.conn.(*tls.Conn); secure { // a write that times out breaks TLS
		return 0
	}
	_ = o.conn.SetWriteDeadline(time.Now().Add(directWait))
	n, _ := o.conn.Write(p)
	return n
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
	} else if o.backlog = append(o.backlog, slices.Clone(p)); last < 0 {
		o.startDraining()
	}
}

func (o *outbox) startDraining() {
	_ = o.conn.SetWriteDeadline(time.Time{}) // if it fails, so does the write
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
				cut(o.conn) // ends the read too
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
	if len(o.backlog) == 0 {
		return
	}
	patience := o.server.limits.timeout
	if o.patience > 0 {
		patience = o.patience
	} else if o.unread > roundBytes && o.server.crowded.Load() > 0 {
		patience = o.server.limits.grace
	}
	if time.Since(o.moved) > patience {
		o.server.config.Logger.Warn("closed a Redis-protocol connection that does not read its replies", "client", o.conn.RemoteAddr(), "unread_bytes", o.unread)
		cut(o.conn)
		return
	}
	o.progress.Broadcast() // other clients may have made room
	o.watch.Reset(checkEvery)
}

// wait returns once the backlog is sent or dropped.
func (o *outbox) wait() {
	o.mu.Lock()
	defer o.mu.Unlock()
	for len(o.backlog) > 0 {
		o.progress.Wait()
	}
}
