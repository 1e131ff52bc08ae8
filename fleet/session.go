package fleet

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/doorlist-go/doorlist/setup"
)

// A request is sent again after pauses that double from the first to the last.
const firstResend, lastResend = 50 * time.Millisecond, 400 * time.Millisecond

var (
	errGap      = errors.New("a message from the fleet's reader was lost")
	errFailover = errors.New("this process now reads another server than when it joined its reader")
	errLeft     = errors.New("the fleet's reader has left")
)

// A session is one unbroken run of one reader's stream, as a member receives it.
type session struct {
	reader string
	local  bool // the reader is in this process
	send   func(message)
	ctx    context.Context // ends after all subscriptions have been told of their loss
	cancel context.CancelCauseFunc
	server atomic.Pointer[string] // where this process read rows when the first guard joined
	copied atomic.Bool            // a filter has come

	mu            sync.Mutex
	next          uint64    // the number that is due, or 0 before the first frame
	heard         time.Time // when the last frame came
	calls         map[uint64]*call
	subscriptions map[uint64][]*subscription // by the reader's ref
}

// A call is a request that waits for its reply.
type call struct {
	reply chan message
	// joins begins at the answer, so that it gets every change that follows.
	joins *subscription
}

func newSession(reader string) *session {
	s := &session{reader: reader, heard: time.Now(), calls: map[uint64]*call{}, subscriptions: map[uint64][]*subscription{}}
	s.ctx, s.cancel = context.WithCancelCause(context.Background())
	return s
}

// receive takes a frame of the stream.
func (s *session) receive(b []byte) {
	f, err := decode(b)
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case err != nil:
		s.endLocked(err)
	case f.from != s.reader, f.number < s.next: // not this stream's, or a repeat
	case f.number > s.next && s.next != 0:
		s.endLocked(errGap)
	default:
		s.next, s.heard = f.number+1, time.Now()
		for _, m := range f.messages {
			s.apply(m)
		}
	}
}

// receiveChunk takes the one message that may come outside the stream.
func (s *session) receiveChunk(_ string, m message) {
	if m.kind == chunk {
		s.deliver(m)
	}
}

func (s *session) deliver(m message) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.apply(m)
}

func (s *session) apply(m message) {
	if s.ctx.Err() != nil {
		return
	}
	switch m.kind {
	case answer, failure, refusal, chunk:
		s.resolve(m)
	case leaving:
		s.endLocked(errLeft)
	default:
		for _, sub := range s.subscriptions[m.ref] {
			sub.apply(m)
		}
		if m.kind == lost || m.kind == unlogged {
			delete(s.subscriptions, m.ref)
		}
	}
}

func (s *session) resolve(m message) {
	c := s.calls[m.nonce]
	if c == nil { // another member's, or a repeat
		return
	}
	delete(s.calls, m.nonce)
	if sub := c.joins; sub != nil && m.kind == answer {
		sub.ref = m.ref
		sub.sink.SetSeed(m.n)
		s.subscriptions[m.ref] = append(s.subscriptions[m.ref], sub)
	}
	c.reply <- m
}

// ask sends a request under a fresh nonce until there is a reply. Any reply will
// do, since the reader made it after the call began.
func (s *session) ask(ctx context.Context, m message, joins *subscription) (message, error) {
	m.nonce = rand.Uint64()
	c := &call{reply: make(chan message, 1), joins: joins}
	s.mu.Lock()
	s.calls[m.nonce] = c
	s.mu.Unlock()
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.calls, m.nonce)
	}()

	for pause := firstResend; ; pause = min(2*pause, lastResend) {
		s.send(m)
		select {
		case reply := <-c.reply:
			return reply, reply.err()
		case <-time.After(pause):
		case <-s.ctx.Done():
			return message{}, context.Cause(s.ctx)
		case <-ctx.Done():
			return message{}, fmt.Errorf("the fleet's reader has not answered: %w", ctx.Err())
		}
	}
}

// err returns the error that a reply stands for.
func (m message) err() error {
	switch m.kind {
	case failure:
		return fmt.Errorf("on the fleet's reader: %s", m.data)
	case refusal:
		problems, _ := fromJSON[[]setup.Finding](m.data)
		for i := range problems {
			problems[i].ServerWide = false // another reader may do better, so the member starts
		}
		return fmt.Errorf("on the fleet's reader: %w", &setup.RefusalError{Problems: problems})
	default:
		return nil
	}
}

func (s *session) remove(sub *subscription) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.subscriptions[sub.ref] = slices.DeleteFunc(s.subscriptions[sub.ref], func(other *subscription) bool { return other == sub })
	if len(s.subscriptions[sub.ref]) == 0 {
		delete(s.subscriptions, sub.ref)
	}
}

// idle reports that no guard relies on the session: any that did has been told of its loss.
func (s *session) idle() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.subscriptions) == 0
}

// keepTo ends the session if this process has moved to another server, since the
// reader may still follow the old one.
func (s *session) keepTo(server string) {
	if s.server.CompareAndSwap(nil, &server); *s.server.Load() != server {
		s.end(errFailover)
	}
}

func (s *session) silentFor() time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	return time.Since(s.heard)
}

func (s *session) end(reason error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.endLocked(reason)
}

func (s *session) endLocked(reason error) {
	for _, subs := range s.subscriptions {
		for _, sub := range subs {
			sub.sink.Lost(reason)
		}
	}
	clear(s.subscriptions)
	s.cancel(reason)
}
