package rediscache

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"
)

const (
	// joinWait is how long a new guard's lookups wait for it to be admitted,
	// rather than go to the database.
	joinWait = time.Second

	// calm is how long every shard must work before an outage is reported over.
	calm = 30 * time.Second
)

// A standing says what a shard is good for.
type standing int32

const (
	joining  standing = iota // nothing yet, but soon
	serving                  // lookups
	bypassed                 // nothing: only the heartbeat tries Redis, so no lookup waits for it
)

func (s *shard) standing() standing {
	state := standing(s.state.Load())
	if state == joining && time.Since(s.created) > joinWait {
		return bypassed
	}
	return state
}

func (s *shard) bypass(reason error) {
	if !errors.Is(reason, context.Canceled) {
		s.state.Store(int32(bypassed))
		s.outages.failed(reason)
	}
}

func (s *shard) serve() {
	s.state.Store(int32(serving))
	s.outages.worked()
}

// An outageLog reports a run of failures in a table's shards as one outage. On a
// starved machine, Redis is bypassed and back in use several times a second.
type outageLog struct {
	log *slog.Logger

	mu          sync.Mutex
	first, last time.Time // failure of the outage
	failures    int       // zero between outages
}

func (l *outageLog) failed(reason error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.last = time.Now()
	if l.failures++; l.failures == 1 {
		l.first = l.last
		l.log.Warn("Redis is bypassed until it answers in time", "reason", reason)
	}
}

func (l *outageLog) worked() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.failures > 0 && time.Since(l.last) >= calm {
		l.log.Info("Redis is steady again", "failures", l.failures, "lasted", l.last.Sub(l.first).Round(time.Millisecond))
		l.failures = 0
	}
}
