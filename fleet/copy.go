package fleet

import (
	"bufio"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/doorlist-go/doorlist/internal/core/wait"
)

const (
	// copyPatience is how long a reader waits for a member to ask for the next chunk.
	copyPatience = 5 * time.Second
	// buildPoll is how often a copy looks whether the first scan has ended.
	buildPoll = 10 * time.Millisecond
)

var errCopyEnded = errors.New("the copy of the filter was cut short")

// CopyFilter implements [doorlist.RelayedSubscription].
func (s *subscription) CopyFilter(ctx context.Context, ticket uint64) (io.Reader, error) {
	if ticket != 0 {
		offer(s.source.fleet.hints, message{kind: rebuild, n: ticket, data: toJSON(s.topic)})
	}
	reply, err := s.session.ask(ctx, message{kind: askCopy, ref: s.ref, n: ticket}, nil)
	return &download{ctx: ctx, sub: s, ref: reply.ref}, err
}

// A download asks for one chunk at a time, so a slow member fills no buffer in
// Redis. It has no end: a filter knows its own length.
type download struct {
	ctx       context.Context
	sub       *subscription
	ref, next uint64
	rest      []byte
}

func (d *download) Read(p []byte) (int, error) {
	if len(d.rest) == 0 {
		reply, err := d.sub.session.ask(d.ctx, message{kind: askChunk, ref: d.ref, n: d.next}, nil)
		if err != nil {
			return 0, err
		}
		d.rest, d.next = reply.data, d.next+1
		d.sub.noteCopy(reply.n)
	}
	n := copy(p, d.rest)
	d.rest = d.rest[n:]
	return n, nil
}

// An upload writes a reader's filter to one member, as it asks.
type upload struct {
	ctx   context.Context
	nonce uint64 // of the request that began it
	asks  chan request
	// rescanned is closed after the scan that the member has asked for, if any.
	rescanned <-chan struct{}

	build uint64
	next  uint64
	last  []byte // chunk next-1
}

// beginCopy answers an askCopy.
func (r *reader) beginCopy(q request) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for ref, u := range r.uploads {
		if u.nonce == q.nonce {
			q.reply(message{kind: answer, ref: ref})
			return
		}
	}
	for _, rel := range r.relays {
		if t := rel.tee.Load(); t != nil && t.ref == q.ref {
			ref, u := rand.Uint64(), &upload{ctx: t.ctx, nonce: q.nonce, asks: make(chan request, 8)}
			r.uploads[ref] = u
			if q.n != 0 {
				u.rescanned = r.rescan(rel, q.n)
			}
			r.workers.Go(func() {
				_ = u.run(t) // the member's next request fails, and it starts again
				r.mu.Lock()
				defer r.mu.Unlock()
				delete(r.uploads, ref)
			})
			q.reply(message{kind: answer, ref: ref})
			return
		}
	}
	q.fail(errCopyEnded)
}

// continueCopy passes on an askChunk.
func (r *reader) continueCopy(q request) {
	r.mu.Lock()
	defer r.mu.Unlock()
	u := r.uploads[q.ref]
	if u == nil {
		q.fail(errCopyEnded)
		return
	}
	offer(u.asks, q)
}

// awaitBuild waits for the reader's first scan or a new one, while the member
// keeps asking and the scans do not fail.
func (u *upload) awaitBuild(t *tee) error {
	for asked := time.Now(); time.Since(asked) < copyPatience; {
		select {
		case <-u.rescanned:
			u.rescanned = nil
		default:
		}
		p := t.sink.Progress()
		if u.build = p.Builds; u.rescanned == nil && u.build > 0 {
			return nil
		}
		for len(u.asks) > 1 || len(u.asks) > 0 && p.Failure != "" { // the last is kept for its chunk
			if q := <-u.asks; p.Failure != "" {
				q.fail(errors.New(p.Failure))
				return errCopyEnded
			}
			asked = time.Now()
		}
		if err := wait.Sleep(u.ctx, buildPoll); err != nil {
			return err
		}
	}
	return errCopyEnded
}

func (u *upload) run(t *tee) error {
	if err := u.awaitBuild(t); err != nil {
		return err
	}
	w := bufio.NewWriterSize(u, frameSize)
	if err := t.sink.WriteFilter(w); err != nil {
		return err
	}
	if err := w.Flush(); err != nil {
		return err
	}
	return u.send(nil) // nobody asks for this one, but the last may have to be sent again
}

func (u *upload) Write(p []byte) (int, error) {
	for part := range slices.Chunk(p, frameSize) {
		if err := u.send(slices.Clone(part)); err != nil {
			return 0, err
		}
	}
	return len(p), nil
}

// send waits until the member asks for the next chunk.
func (u *upload) send(data []byte) error {
	for {
		select {
		case q := <-u.asks:
			fresh := q.n == u.next
			if fresh {
				u.last, u.next = data, u.next+1
			}
			if q.n == u.next-1 {
				q.reply(message{kind: chunk, n: u.build, data: u.last})
			}
			if fresh {
				return nil
			}
		case <-time.After(copyPatience):
			return errCopyEnded
		case <-u.ctx.Done():
			return u.ctx.Err()
		}
	}
}
