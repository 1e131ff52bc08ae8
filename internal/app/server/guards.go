package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"

	"github.com/doorlist-go/doorlist/internal/app/tables"
)

const (
	// slowStart is how long the tables that have started wait for the others.
	slowStart = 2 * time.Second
	// startPatience is how long a table that is still starting can stop the server
	// with a mistake, and keeps it from being ready.
	startPatience = 10 * time.Second
)

var errSlowStart = errors.New("the database has not answered: it is unreachable or busy, or the table is locked")

// An outcome is how a shard's first attempt to start ended.
type outcome struct {
	err error
	// down says that the error is the whole database's, and no mistake about the table.
	down bool
}

// Guard opens the databases and starts a guard for each shard of each table, side
// by side. It fails on a mistake, or if nothing starts. Shards that are slow, or
// whose database is down, go on starting in the background. A second call does nothing.
func (s *Server) Guard(ctx context.Context) error { return s.guard(ctx, func() error { return nil }) }

// guard calls open, once, as soon as there is something to serve.
func (s *Server) guard(ctx context.Context, open func() error) (err error) {
	if s.guarding || len(s.config.Tables) == 0 {
		return open()
	}
	var shared redis.UniversalClient
	if s.config.Redis != "" {
		if shared, err = s.openRedis(ctx); err != nil {
			return err
		}
	}
	outcomes := make(chan outcome, len(s.shards()))
	running, stop := context.WithCancel(context.WithoutCancel(ctx))
	var databases errgroup.Group
	s.closers = append(s.closers, func() error { stop(); return databases.Wait() })
	for _, d := range s.config.Databases() {
		databases.Go(func() error { return starter{s, d, shared, outcomes}.run(running) })
	}
	err = s.awaitStart(ctx, outcomes, open)
	s.guarding = err == nil
	return err
}

func (s *Server) awaitStart(ctx context.Context, outcomes <-chan outcome, open func() error) error {
	slow, patience := time.After(slowStart), time.After(startPatience)
	var outage error
	var started, opened bool
	for left := cap(outcomes); left > 0 && (patience != nil || !opened); {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case o := <-outcomes:
			if o.err != nil && !o.down {
				return o.err
			}
			left, started, outage = left-1, started || o.err == nil, cmp.Or(outage, o.err)
		case <-slow:
			slow = nil
			s.logUnstarted()
		case <-patience:
			patience = nil
			for _, shard := range s.shards() {
				shard.FailIfWaiting(errSlowStart)
			}
		}
		if !opened && started && slow == nil && left > 0 {
			if err := open(); err != nil {
				return err
			}
			opened = true
		}
	}
	if !started {
		return outage
	}
	if err := s.allRefused(); err != nil || opened {
		return err
	}
	return open()
}

func (s *Server) shards() (all []*tables.Shard) {
	for _, t := range s.tables.All() {
		all = append(all, t.Shards...)
	}
	return all
}

func (s *Server) logUnstarted() {
	var names []string
	for _, t := range s.tables.All() {
		if slices.ContainsFunc(t.Shards, func(shard *tables.Shard) bool { return !shard.Started() }) {
			names = append(names, t.Name)
		}
	}
	if len(names) > 0 {
		s.log.Warn("still waiting for the database: it is unreachable or busy, or tables are locked", "tables", len(names), "first", names[0])
	}
}

// allRefused returns the reasons if no table can be followed until an operator acts.
func (s *Server) allRefused() error {
	var reasons []error
	for i, t := range s.config.Tables {
		for j, shard := range s.config.Shards(t) {
			stats := s.tables.All()[i].Shards[j].Stats()
			if !stats.Refused {
				return nil
			}
			reasons = append(reasons, fmt.Errorf("cannot guard %s: %s", shard, stats.Reason))
		}
	}
	return errors.Join(reasons...)
}
