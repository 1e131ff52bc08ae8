package rediscache

import (
	"context"
	"crypto/rand"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/doorlist-go/doorlist"
)

const (
	heartbeat      = 200 * time.Millisecond
	joinPoll       = 20 * time.Millisecond
	requestTimeout = time.Second // of the requests that no lookup waits for
	removeBatch    = 512
)

var errSlow = errors.New("it answers too slowly")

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
// catchUp puts every change committed so far in the backlog.
func (s *shard) keepInStep(ctx context.Context, catchUp func(context.Context) error) {
	done := &s.done
	for {
		// Newcomers were seen before this barrier, so it covers all that they missed.
		if len(done.newcomers) > 0 && catchUp(ctx) != nil {
			done.newcomers = nil
		}
		due, pause, wake := s.backlog.pop(len(done.newcomers) > 0 || !done.admitted), heartbeat, s.backlog.wake
		if !done.admitted && done.through > 0 && time.Since(s.created) > 2*joinWait {
			due.all = true // whoever should admit it has no working feed
		}
		switch took, err := s.removeAll(ctx, due); {
		case err != nil:
			s.backlog.add(due)
			s.bypass(err)
			wake = nil
		case !done.admitted:
			pause = joinPoll
		case took > s.timeout:
			if s.standing() != serving {
				s.bypass(errSlow)
			}
		default:
			s.serve()
		}
		if len(done.newcomers) > 0 {
			pause = min(pause, joinPoll)
		} else if wake != nil && s.backlog.isWaiting() {
			pause, wake = memberPause, nil
		}
		select {
		case <-wake:
		case <-time.After(pause):
		case <-ctx.Done():
			return
		}
	}
}

// removeAll makes a removal, and returns how long the last request took.
func (s *shard) removeAll(ctx context.Context, due removal) (time.Duration, error) {
	admit := s.done.newcomers
	s.done.newcomers = nil
	// Only the last request may say that the guard has come this far.
	for ; len(due.names) > removeBatch; due.names = due.names[removeBatch:] {
		if _, err := s.remove(ctx, removal{names: due.names[:removeBatch], through: s.done.through}, nil); err != nil {
			return 0, err
		}
	}
	began := time.Now()
	reply, err := s.remove(ctx, due, admit)
	if err == nil {
		if s.done.admitted = len(reply) > 1 && reply[0] == "admitted"; s.done.admitted {
			found, _ := strconv.ParseUint(reply[1], 10, 64) // a bad one is 0, which nothing relies on
			s.backlog.observe(found, max(found, due.count))
			s.done.newcomers = reply[2:]
		}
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
	args := []any{s.guard, done.acknowledged, done.sent, uint64(r.through), scope, rand.Text(), strings.Join(admit, " "),
		r.stream, r.count, r.reliesOn}
	for _, name := range r.names {
		args = append(args, s.slot(name))
	}
	reply, err := s.run(ctx, s.removeScript, r.names, args)
	if err == nil {
		done.acknowledged, done.through = done.sent, r.through
	}
	return reply, err
}

// leave removes what is left, and deletes the guard's record so that no
// newcomer waits for its word.
func (s *shard) leave(ctx context.Context) {
	if s.standing() == bypassed {
		return
	}
	s.done.newcomers = nil
	if _, err := s.removeAll(ctx, s.backlog.pop(true)); err == nil {
		_ = s.client.Send(ctx, func(pipe redis.Pipeliner) { pipe.HDel(ctx, s.records, s.guard) }) // or it expires
	}
}
