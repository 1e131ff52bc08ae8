package server

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"

	"github.com/doorlist-go/doorlist/fleet"
	"github.com/doorlist-go/doorlist/internal/app/config"
	"github.com/doorlist-go/doorlist/internal/app/database"
	"github.com/doorlist-go/doorlist/internal/app/tables"
	"github.com/doorlist-go/doorlist/internal/redis/redisurl"
	"github.com/doorlist-go/doorlist/rediscache"
	"github.com/doorlist-go/doorlist/redisfilter"
	"github.com/doorlist-go/doorlist/setup"
)

// slowStart is how long a step of the start may take before it is logged.
const slowStart = 2 * time.Second

// Guard opens the database and starts a guard for each table, side by side. A
// table that can be read but not followed is served open. The filters are built
// in the background. A second call does nothing.
func (s *Server) Guard(ctx context.Context) error {
	if s.guarding || len(s.config.Tables) == 0 {
		return nil
	}
	connecting := time.AfterFunc(slowStart, func() { s.log.Warn("still connecting to the database") })
	db, err := s.config.OpenDB(ctx)
	if connecting.Stop(); err != nil {
		return err
	}
	s.closers = append(s.closers, db.Close)
	var shared redis.UniversalClient
	if s.config.Redis != "" {
		if shared, err = s.openRedis(ctx); err != nil {
			return err
		}
	}

	if s.config.Fleet {
		f, err := fleet.New(shared, fleet.Options{Prefix: s.config.RedisPrefix, Logger: s.log})
		if err != nil {
			return err
		}
		s.closers, db = append(s.closers, f.Close), db.InFleet(f)
	}

	s.closers = append(s.closers, s.closeGuards)
	group, starting := errgroup.WithContext(ctx)
	meter := tables.NewMeter()
	started := make([]atomic.Bool, len(s.config.Tables))
	defer time.AfterFunc(slowStart, func() { s.logUnstarted(started) }).Stop()
	for i, t := range s.config.Tables {
		group.Go(func() error {
			defer started[i].Store(true)
			if err := s.start(starting, db, shared, meter, t, s.tables.All()[i]); err != nil {
				return fmt.Errorf("cannot guard %q: %w", t.Name, err)
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	if err := s.allRefused(); err != nil {
		return err
	}
	s.guarding = true
	// The checks read keys and the log, which a member leaves to its readers.
	if s.tables.All()[0].Guard.Stats().Fleet.Role != "member" {
		s.logWarnings(db)
	}
	return nil
}

func (s *Server) start(ctx context.Context, db *database.DB, shared redis.UniversalClient, meter *tables.Meter, t config.TableSettings, served *tables.Served) error {
	guard, err := s.config.Guard(t)
	if err != nil {
		return err
	}
	guard.Logger = s.log
	if t.ServeAs != "" { // the guard logs the SQL name, which two guards may share
		guard.Logger = s.log.With("served_as", t.ServeAs)
	}
	if shared != nil {
		guard.Cache = rediscache.New(shared, rediscache.Options[tables.Row]{Prefix: s.config.RedisPrefix, Logger: guard.Logger})
	}
	if err := served.Start(ctx, db.Table(t.Name, t.Key), guard, meter); err != nil {
		return err
	}
	if len(t.Columns) == 0 {
		s.log.Info("serving the key alone: --columns name,price or --columns '*' serves more", "table", served.Name)
	} else {
		s.log.Info("serving the key and columns", "table", served.Name, "columns", strings.Join(t.Columns, ","))
	}
	return nil
}

func (s *Server) logUnstarted(started []atomic.Bool) {
	var names []string
	for i, t := range s.tables.All() {
		if !started[i].Load() {
			names = append(names, t.Name)
		}
	}
	if len(names) > 0 {
		s.log.Warn("still waiting for the database to describe tables: it is busy, or they are locked", "tables", len(names), "first", names[0])
	}
}

// allRefused returns the reasons if no table can be followed until an operator acts.
func (s *Server) allRefused() error {
	var reasons []error
	for i, t := range s.tables.All() {
		stats := t.Guard.Stats()
		if !stats.Refused {
			return nil
		}
		reasons = append(reasons, fmt.Errorf("cannot guard %q: %s", s.config.Tables[i].Name, stats.Reason))
	}
	return errors.Join(reasons...)
}

func (s *Server) closeGuards() error {
	var closing errgroup.Group
	for _, t := range s.tables.All() {
		if t.Guard != nil {
			closing.Go(t.Guard.Close)
		}
	}
	return closing.Wait()
}

// logWarnings runs the checks of "doorlist doctor" in the background, one table
// at a time. A table's problems are left to its guard, which logs its reason.
func (s *Server) logWarnings(db *database.DB) {
	ctx, cancel := context.WithCancel(context.Background())
	var checking errgroup.Group
	s.closers = append(s.closers, func() error { cancel(); return checking.Wait() })
	checking.Go(func() error {
		for _, f := range SuggestFleet(ctx, s.config, db) {
			s.log.Warn(f.Detail, "check", f.Check, "fix", f.Fix)
		}
		logged := make(map[setup.Finding]bool) // those about the server come with every table
		for _, t := range s.config.Tables {
			findings, err := db.Check(ctx, t.Name, t.Key)
			if ctx.Err() != nil {
				break
			} else if err != nil {
				s.log.Warn("cannot check the table: run doorlist doctor", "table", t.ServedName(), "error", err)
			}
			for _, f := range findings {
				if f.Severity == setup.Warning && !logged[f] {
					logged[f] = true
					s.log.Warn(f.Detail, "table", t.ServedName(), "check", f.Check, "fix", f.Fix)
				}
			}
		}
		return nil
	})
}

// openRedis refuses a wrong password, but not a Redis that is down or unfit:
// the guards do without it until it answers.
func (s *Server) openRedis(ctx context.Context) (redis.UniversalClient, error) {
	client, err := redisurl.Open(s.config.Redis)
	if err != nil {
		return nil, err
	}
	s.closers = append(s.closers, client.Close)
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	if err := client.Ping(ctx).Err(); redis.IsAuthError(err) {
		return nil, fmt.Errorf("log in to %s: %w; check the user and password in --redis", redisurl.Redact(s.config.Redis), err)
	} else if err != nil {
		s.log.Warn("starting without Redis, which does not answer", "redis", redisurl.Redact(s.config.Redis), "error", err)
		return client, nil
	}
	for _, f := range redisfilter.Check(ctx, client) {
		if f.Severity == setup.Problem {
			s.log.Warn(f.Detail, "check", f.Check, "fix", f.Fix)
		}
	}
	return client, nil
}
