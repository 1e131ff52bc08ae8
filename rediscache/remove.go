package rediscache

import (
	"context"
	"crypto/rand"
	"errors"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/doorlist-go/doorlist"
)

const (
	heartbeat      = 200 * time.Millisecond
	joinPoll       = 20 * time.Millisecond
	requestTimeout = time.Second // of the requests that no lookup waits for

	// maxOwed bounds the removals kept while Redis is away. Past it, the shard
	// starts a new generation instead.
	maxOwed     = 1 << 16
	removeBatch = 512
)

var errSlow = errors.New("it answers too slowly")

// A removal is the changes, up to a version, that a shard has yet to remove.
type removal struct {
	names   []string
	all     bool
	through doorlist.Version
}

func (s *shard) owe(r removal) {
	s.putBack(r)
	if r.all || len(r.names) > 0 {
		select {
		case s.wake <- struct{}{}:
		default:
		}
	}
}

func (s *shard) putBack(r removal) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.owed.through = max(s.owed.through, r.through)
	if s.owed.all = s.owed.all || r.all || len(s.owed.names)+len(r.names) > maxOwed; s.owed.all {
		s.owed.names = nil
	} else {
		s.owed.names = append(s.owed.names, r.names...)
	}
}

func (s *shard) takeOwed() removal {
	s.mu.Lock()
	defer s.mu.Unlock()
	r := s.owed
	s.owed = removal{through: r.through}
	return r
}

// progress is what Redis last acknowledged of a guard's removals.
type progress struct {
	// Each request that removes anything has a serial number, which its record
	// keeps. A record behind the last acknowledged one shows that Redis went back.
	sent, acknowledged uint64

	through   doorlist.Version // zero until it has a record
	admitted  bool
	newcomers []string // guards that wait to be admitted
}

// keepInStep removes changed keys as they come, and otherwise sends a heartbeat.
// catchUp makes the shard owe every change committed so far.
func (s *shard) keepInStep(ctx context.Context, catchUp func(context.Context) error) {
	done := &s.done
	for {
		// Newcomers were seen before this barrier, so it covers all that they missed.
		if len(done.newcomers) > 0 && catchUp(ctx) != nil {
			done.newcomers = nil
		}
		owed, wait, wake := s.takeOwed(), heartbeat, s.wake
		if !done.admitted && done.through > 0 && time.Since(s.created) > 2*joinWait {
			owed.all = true // whoever should admit it has no working feed
		}
		switch took, err := s.removeAll(ctx, owed); {
		case err != nil:
			s.putBack(owed)
			s.bypass(err)
			wake = nil
		case !done.admitted:
			wait = joinPoll
		case took > s.timeout:
			if s.standing() != serving {
				s.bypass(errSlow)
			}
		default:
			s.serve()
		}
		if len(done.newcomers) > 0 {
			wait = min(wait, joinPoll)
		}
		select {
		case <-wake:
		case <-time.After(wait):
		case <-ctx.Done():
			return
		}
	}
}

// removeAll pays what is owed, and returns how long the last request took.
func (s *shard) removeAll(ctx context.Context, owed removal) (time.Duration, error) {
	admit := s.done.newcomers
	s.done.newcomers = nil
	// Only the last request may say that the guard has come this far.
	for ; len(owed.names) > removeBatch; owed.names = owed.names[removeBatch:] {
		if _, err := s.remove(ctx, removal{names: owed.names[:removeBatch], through: s.done.through}, nil); err != nil {
			return 0, err
		}
	}
	began := time.Now()
	reply, err := s.remove(ctx, owed, admit)
	if err == nil && len(reply) > 0 {
		s.done.admitted, s.done.newcomers = reply[0] == "admitted", reply[1:]
	}
	return time.Since(began), err
}

func (s *shard) remove(ctx context.Context, r removal, admit []string) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	done, scope := &s.done, "some"
	if r.all {
		scope = "all"
	}
	if r.all || len(r.names) > 0 || r.through > done.through {
		done.sent++
	}
	args := []any{s.guard, done.acknowledged, done.sent, uint64(r.through), scope, rand.Text(), strings.Join(admit, " ")}
	for _, name := range r.names {
		args = append(args, s.slot(name))
	}
	reply, err := s.run(ctx, s.removeScript, r.names, args)
	if err == nil {
		done.acknowledged, done.through = done.sent, r.through
	}
	return reply, err
}

// leave pays what is still owed, and deletes the guard's record so that no
// newcomer waits for its word.
func (s *shard) leave(ctx context.Context) {
	if s.standing() == bypassed {
		return
	}
	s.done.newcomers = nil
	if _, err := s.removeAll(ctx, s.takeOwed()); err == nil {
		_ = s.client.Send(ctx, func(pipe redis.Pipeliner) { pipe.HDel(ctx, s.records, s.guard) }) // or it expires
	}
}
