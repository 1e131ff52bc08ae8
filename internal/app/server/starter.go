package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"

	"github.com/doorlist-go/doorlist/fleet"
	"github.com/doorlist-go/doorlist/internal/app/config"
	"github.com/doorlist-go/doorlist/internal/app/database"
	"github.com/doorlist-go/doorlist/internal/app/tables"
	"github.com/doorlist-go/doorlist/internal/core/wait"
	"github.com/doorlist-go/doorlist/rediscache"
	"github.com/doorlist-go/doorlist/setup"
)

const (
	// startRetry is the pause before a database or a shard is tried again.
	startRetry = time.Second
	// connectTimeout bounds one attempt to reach a database.
	connectTimeout = 30 * time.Second
)

// A starter opens one database and starts the guards of the shards in it.
type starter struct {
	*Server
	database config.Database
	shared   redis.UniversalClient // or nil
	outcomes chan<- outcome        // takes one for each shard
}

// run keeps trying whatever has not started. Once ctx ends, it closes it all.
func (s starter) run(ctx context.Context) (err error) {
	db, reported := s.open(ctx)
	if db == nil {
		return nil
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	if s.config.Fleet {
		options := fleet.Options{Prefix: fleetPrefix(s.config, s.database), Logger: s.log}
		if s.database.URL != s.config.DB {
			options.Logger = s.log.With("database_of", s.database.Shards[0].String())
		}
		f, failure := fleet.New(s.shared, options)
		if failure != nil {
			s.failAll(outcome{err: failure}, reported)
			return nil
		}
		defer func() { err = errors.Join(err, f.Close()) }()
		db = db.InFleet(f)
	}

	var guards errgroup.Group
	var starting sync.WaitGroup
	for _, shard := range s.database.Shards {
		starting.Add(1)
		guards.Go(func() error {
			s.keepStarting(ctx, db, shard, reported)
			starting.Done()
			<-ctx.Done()
			return s.served(shard).Close()
		})
	}
	// The checks read keys and the log, which a member leaves to its readers.
	if starting.Wait(); s.served(s.database.Shards[0]).Stats().Fleet.Role != "member" {
		s.logWarnings(ctx, db)
	}
	return guards.Wait()
}

func (s starter) served(shard config.Shard) *tables.Shard {
	return s.tables.Find(shard.Table.ServedName()).Shard(shard.Name)
}

// open returns nil if ctx ends first. reported says that the shards have had their outcomes.
func (s starter) open(ctx context.Context) (db *database.DB, reported bool) {
	for ; ; reported = true {
		attempt, cancel := context.WithTimeout(ctx, connectTimeout)
		db, err := s.config.Open(attempt, s.database.Target)
		if cancel(); err == nil {
			return db, reported
		}
		if ctx.Err() == nil {
			s.failAll(outcome{err, true}, reported)
		}
		if wait.Sleep(ctx, startRetry) != nil {
			return nil, reported
		}
	}
}

func (s starter) failAll(o outcome, reported bool) {
	for _, shard := range s.database.Shards {
		s.fail(shard, o, reported)
	}
}

// fail records why a shard has not started. The first reason is its outcome, and each new one is logged.
func (s starter) fail(shard config.Shard, o outcome, reported bool) {
	if s.served(shard).Fail(o.err) {
		s.logger(shard).Error("cannot start the table", "table", shard.Lookup.Table, "reason", o.err)
	}
	if !reported {
		s.outcomes <- outcome{fmt.Errorf("cannot guard %s: %w", shard, o.err), o.down}
	}
}

func (s starter) keepStarting(ctx context.Context, db *database.DB, shard config.Shard, reported bool) {
	for ; ctx.Err() == nil; reported = true {
		err := s.start(ctx, db, shard)
		if err == nil && !reported {
			s.outcomes <- outcome{}
		}
		if err == nil || ctx.Err() != nil {
			return
		}
		s.fail(shard, outcome{err, isDown(ctx, db, err)}, reported)
		_ = wait.Sleep(ctx, startRetry) // the loop sees that ctx has ended
	}
}

// isDown reports whether err would keep any table of db from starting.
func isDown(ctx context.Context, db *database.DB, err error) bool {
	if refusal, refused := errors.AsType[*setup.RefusalError](err); refused {
		return refusal.ServerWide()
	}
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	return db.SQL().PingContext(ctx) != nil
}

// logger adds to the SQL name that a guard logs, which several may share.
func (s starter) logger(shard config.Shard) *slog.Logger {
	log := s.log
	if name := shard.Table.ServedName(); name != shard.Lookup.Table {
		log = log.With("served_as", name)
	}
	if shard.Name != "" {
		log = log.With("shard", shard.Name)
	}
	return log
}

func (s starter) start(ctx context.Context, db *database.DB, shard config.Shard) error {
	t := shard.Table
	guard, err := s.config.Guard(t)
	if err != nil {
		return err
	}
	if guard.Logger = s.logger(shard); s.shared != nil {
		guard.Cache = rediscache.New(s.shared, rediscache.Options[tables.Row]{Prefix: s.config.RedisPrefix, Logger: guard.Logger})
	}
	if err := s.served(shard).Start(ctx, db.Source(shard.Lookup), guard); err != nil {
		return err
	}
	log := s.log.With("table", t.ServedName())
	if shard.Name != "" {
		log = log.With("shard", shard.Name)
	}
	if len(t.Columns) == 0 {
		log.Info("serving the key alone: --columns name,price or --columns '*' serves more")
	} else {
		log.Info("serving the key and columns", "columns", strings.Join(t.Columns, ","))
	}
	return nil
}

// logWarnings runs the checks of "doorlist doctor", one table at a time. A
// table's problems are left to its guard, which logs its reason.
func (s starter) logWarnings(ctx context.Context, db *database.DB) {
	for _, f := range SuggestFleet(ctx, s.config, s.database.Feed, db) {
		s.log.Warn(f.Detail, "check", f.Check, "fix", f.Fix)
	}
	logged := make(map[setup.Finding]bool) // those about the server come with every table
	for _, shard := range s.database.Shards {
		log := s.logger(shard).With("table", shard.Lookup.Table)
		findings, err := db.CheckLookup(ctx, shard.Lookup)
		if ctx.Err() != nil {
			return
		} else if err != nil {
			log.Warn("cannot check the table: run doorlist doctor", "error", err)
		}
		for _, f := range findings {
			if f.Severity == setup.Warning && !logged[f] {
				logged[f] = true
				log.Warn(f.Detail, "check", f.Check, "fix", f.Fix)
			}
		}
	}
}
