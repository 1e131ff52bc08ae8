package fleet

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/doorlist-go/doorlist"
)

// A memberSink is the part of a [doorlist.RelaySink] that takes a reader's messages.
type memberSink interface {
	doorlist.Sink
	SetSeed(seed uint64)
	Relayed(at doorlist.Position, deleted bool, ids ...doorlist.ID)
	Invalidated(ids ...doorlist.ID)
	Contradicted()
}

// A subscription is a member's, to one of its reader's.
type subscription struct {
	source   *table
	session  *session
	topic    topic
	sink     memberSink
	ref      uint64 // the reader's name for its own
	table    doorlist.Table
	outdated chan struct{}

	mu     sync.Mutex
	copied uint64 // the reader's build that was copied last
	swept  time.Time
}

// join subscribes, and returns the fingerprint of the reader's table.
func (s *subscription) join(ctx context.Context) (_ string, err error) {
	ctx, cancel := context.WithTimeout(ctx, followWait)
	defer cancel()
	if s.session, err = s.source.fleet.awaitSession(ctx); err != nil {
		return "", err
	}
	reply, err := s.session.ask(ctx, message{kind: askFollow, data: toJSON(s.topic)}, s)
	if err != nil {
		s.Close() // the answer may have come as ctx ended
	}
	return string(reply.data), err
}

func (s *subscription) apply(m message) {
	switch m.kind {
	case written, deleted:
		s.sink.Relayed(doorlist.Position{Stream: m.ref, Count: m.n, Local: s.session.local}, m.kind == deleted, m.ids...)
	case invalidated:
		s.sink.Invalidated(m.ids...)
	case dropValues:
		s.sink.DropValues()
	case progress:
		s.note(m.data)
	case unlogged:
		s.sink.Contradicted()
	case lost:
		s.sink.Lost(fmt.Errorf("on the fleet's reader: %s", m.data))
	default:
		s.sink.Lost(errMalformed)
	}
}

func (s *subscription) note(data []byte) {
	p, _ := fromJSON[doorlist.Progress](data)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.swept = time.Now().Add(-p.SweepAge)
	if s.copied != 0 && p.Builds > s.copied {
		offer(s.outdated, struct{}{})
	}
}

// noteCopy records which build is being copied.
func (s *subscription) noteCopy(build uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.copied = build
	s.session.copied.Store(true)
	select {
	case <-s.outdated: // if that still holds, the next progress says so
	default:
	}
}

func (s *subscription) Table() doorlist.Table { return s.table }

func (s *subscription) Outdated() <-chan struct{} { return s.outdated }

func (s *subscription) SweepAge() time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	return time.Since(s.swept)
}

func (*subscription) Scan(context.Context, func([]doorlist.ID) error) error {
	return errors.New("a member of a fleet does not scan")
}

func (s *subscription) Close() { s.session.remove(s) }

var errUnlogged = errors.New("the fleet's reader has stopped following the table")

// A plainSink wants a table's changes alone, as for [doorlist.Config.DependsOn].
type plainSink struct{ doorlist.Sink }

func (plainSink) SetSeed(uint64) {}

func (s plainSink) Relayed(_ doorlist.Position, deleted bool, ids ...doorlist.ID) {
	if deleted {
		s.Deleted(ids...)
	} else {
		s.Written(ids...)
	}
}

func (s plainSink) Invalidated(ids ...doorlist.ID) { s.Written(ids...) }

func (s plainSink) Contradicted() { s.Lost(errUnlogged) }
