package fleet

import (
	"context"
	"sync"
	"time"
)

const (
	// frameSize is where a frame is cut, and the size of a filter's chunks.
	frameSize = 256 << 10
	// maxBacklog bounds what waits for a slow Redis. Past it, the stream has a gap.
	maxBacklog = 64 << 20
)

// A stream is all that a reader tells its members, in one order. Sending never waits.
type stream struct {
	reader string
	wake   chan struct{}

	cutting sync.Mutex // is held to take the backlog

	mu      sync.Mutex
	local   *session // the reader's own process, which needs no Redis
	backlog []frame
	bytes   int // in the backlog
	room    int // in its last frame
	number  uint64
}

// send takes m, and its slices.
func (s *stream) send(m message) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.local != nil {
		s.local.deliver(m)
	}
	if s.bytes > maxBacklog {
		s.backlog, s.bytes, s.room = nil, 0, 0 // their numbers are spent, so members will notice
	}
	if s.room <= 0 {
		s.beginFrame()
	}
	last, size := &s.backlog[len(s.backlog)-1], m.size()
	last.messages = append(last.messages, m)
	s.bytes, s.room = s.bytes+size, s.room-size
	offer(s.wake, struct{}{})
}

// together keeps what send sends from being published in parts. Each frame wakes every member.
func (s *stream) together(send func()) {
	s.cutting.Lock()
	defer s.cutting.Unlock()
	send()
}

func (s *stream) beginFrame() {
	s.number++
	s.backlog, s.room = append(s.backlog, frame{from: s.reader, number: s.number}), frameSize
}

// attach makes the stream deliver to the reader's own process.
func (s *stream) attach(local *session) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.local = local
}

// run publishes until ctx ends. An idle stream has empty frames, which show that
// the reader is alive and that its last frame arrived.
func (s *stream) run(ctx context.Context, t transport) {
	for idle := time.NewTimer(tick); ctx.Err() == nil; idle.Reset(tick) {
		select {
		case <-s.wake:
		case <-idle.C:
			s.mu.Lock()
			s.beginFrame()
			s.mu.Unlock()
		case <-ctx.Done():
		}
		s.flush(context.WithoutCancel(ctx), t)
	}
	s.flush(context.WithoutCancel(ctx), t) // with the word that the reader is leaving
}

func (s *stream) flush(ctx context.Context, t transport) {
	s.cutting.Lock()
	s.mu.Lock()
	frames := s.backlog
	s.backlog, s.bytes, s.room = nil, 0, 0
	s.mu.Unlock()
	s.cutting.Unlock()
	for _, f := range frames {
		if t.publish(ctx, streamOf+s.reader, f.encode()) != nil {
			return // a gap, which the rest would not mend
		}
	}
}
