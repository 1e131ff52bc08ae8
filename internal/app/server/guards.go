package server

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/app/config"
	"github.com/doorlist-go/doorlist/internal/app/database"
	"github.com/doorlist-go/doorlist/internal/app/tables"
	"github.com/doorlist-go/doorlist/internal/redis/redisurl"
	"github.com/doorlist-go/doorlist/rediscache"
	"github.com/doorlist-go/doorlist/redisfilter"
	"github.com/doorlist-go/doorlist/setup"
)

// Guard opens the database and starts a guard for each table. It refuses a
// table that fails the checks of "doorlist doctor". The filters are built in
// the background.
func (s *Server) Guard(ctx context.Context) error {
	served := make([]*tables.Table, len(s.config.Tables))
	for i, t := range s.config.Tables {
		served[i] = &tables.Table{Name: t.ServedName(), Aliases: t.Aliases, Shared: s.config.Redis != ""}
	}
	registry, err := tables.NewRegistry(served...)
	if err != nil {
		return fmt.Errorf("%w; to serve a table by a second key, give it a serve_as in the configuration file", err)
	}
	db, err := database.Open(ctx, s.config.DB, database.Feed(s.config.Feed))
	if err != nil {
		return err
	}
	s.closers = append(s.closers, db.Close)
	var shared redis.UniversalClient
	if s.config.Redis != "" {
		if shared, err = s.openRedis(ctx); err != nil {
			return err
		}
	}

	// Every table is checked before any is scanned.
	configs := make([]tables.Config, len(served))
	for i, t := range s.config.Tables {
		if configs[i], err = s.prepare(ctx, db, t); err != nil {
			return fmt.Errorf("cannot guard %q: %w", t.Name, err)
		}
		if shared != nil {
			configs[i].Cache = rediscache.New(shared, rediscache.Options[json.RawMessage]{
				Prefix: s.config.RedisPrefix, Variant: fmt.Sprintf("%q", slices.Sorted(slices.Values(t.Columns))), Logger: configs[i].Logger,
			})
		}
	}
	for i, t := range s.config.Tables {
		if served[i].Guard, err = doorlist.New(ctx, configs[i]); err != nil {
			return fmt.Errorf("cannot guard %q: %w", t.Name, err)
		}
		s.closers = append(s.closers, served[i].Guard.Close)
		if len(t.Columns) == 0 {
			s.log.Info("serving the key alone: --columns name,price or --columns '*' serves more", "table", t.ServedName())
		} else {
			s.log.Info("serving the key and columns", "table", t.ServedName(), "columns", strings.Join(t.Columns, ","))
		}
	}
	s.tables = registry
	return nil
}

// prepare checks a table and returns the configuration of its guard.
func (s *Server) prepare(ctx context.Context, db *database.DB, t config.Table) (tables.Config, error) {
	guard, err := s.config.Guard(t)
	if err != nil {
		return guard, err
	}
	findings, err := db.Check(ctx, t.Name, t.Key)
	if err != nil {
		return guard, err
	}
	if err := setup.Refusal(findings); err != nil {
		return guard, err
	}
	if guard.Load, err = db.JSONLoader(ctx, t.Name, t.Key, t.Columns); err != nil {
		return guard, err
	}
	for _, f := range findings {
		if f.Severity == setup.Warning {
			s.log.Warn(f.Detail, "table", t.ServedName(), "check", f.Check, "fix", f.Fix)
		}
	}
	guard.Source, guard.Logger = db.Table(t.Name, t.Key), s.log
	if t.ServeAs != "" { // the guard logs the SQL name, which two guards may share
		guard.Logger = s.log.With("served_as", t.ServeAs)
	}
	return guard, nil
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
