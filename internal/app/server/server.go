// Package server assembles what "doorlist serve" runs: databases, a guard for
// each table, and the listeners in front of them.
package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"runtime/debug"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/doorlist-go/doorlist/internal/app/config"
	"github.com/doorlist-go/doorlist/internal/app/filterstore"
	"github.com/doorlist-go/doorlist/internal/app/httpapi"
	"github.com/doorlist-go/doorlist/internal/app/resp"
	"github.com/doorlist-go/doorlist/internal/app/tables"
)

// drainTimeout is how long requests in progress may delay a shutdown.
const drainTimeout = 10 * time.Second

// A Server is used in three steps: [Listen], [Server.Serve] and [Server.Close].
type Server struct {
	settings
	config config.Config
	log    *slog.Logger

	http, resp net.Listener   // nil if off
	guarding   bool           // Guard has succeeded
	closers    []func() error // in the order of opening
}

// Listen checks the settings and takes the ports, so that a mistake in either
// shows before any table is scanned.
func Listen(c config.Config, log *slog.Logger) (_ *Server, err error) {
	s := &Server{config: c, log: log}
	if s.settings, err = readSettings(c); err != nil {
		return nil, err
	}
	if s.http, err = s.listen("--http", s.httpAddr); err != nil {
		return nil, err
	}
	if s.resp, err = s.listen("--resp", s.respAddr); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// Tables returns the tables, which have guards once [Server.Guard] has started them.
func (s *Server) Tables() *tables.Registry { return s.tables }

// URL returns that of the HTTP listener, or "" if it is off.
func (s *Server) URL() string {
	switch {
	case s.http == nil:
		return ""
	case s.config.TLSCert != "":
		return "https://" + s.http.Addr().String()
	}
	return "http://" + s.http.Addr().String()
}

// RESPAddr returns the address of the Redis-protocol listener, or "" if it is off.
func (s *Server) RESPAddr() string {
	if s.resp == nil {
		return ""
	}
	return s.resp.Addr().String()
}

// A frontEnd speaks one protocol.
type frontEnd interface {
	Serve(net.Listener) error
	Shutdown(context.Context) error
}

// Serve answers requests until ctx ends, and then lets those in progress finish.
// It answers health checks at once, and meanwhile calls [Server.Guard] if the
// caller has not. demo may be nil.
func (s *Server) Serve(ctx context.Context, demo httpapi.Demo) error {
	group, ctx := errgroup.WithContext(ctx)
	run := func(front frontEnd, listener net.Listener) {
		group.Go(func() error {
			if err := front.Serve(listener); ctx.Err() == nil {
				return fmt.Errorf("serve on %s: %w", listener.Addr(), err)
			}
			return nil
		})
		group.Go(func() error {
			<-ctx.Done()
			drain, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainTimeout)
			defer cancel()
			if err := front.Shutdown(drain); !errors.Is(err, context.DeadlineExceeded) {
				return err
			}
			s.log.Warn("some requests were cut short", "address", listener.Addr().String())
			return nil
		})
	}
	web := httpapi.NewServer(s.log)
	if s.http != nil {
		run(web, s.http)
		s.log.Info("serving HTTP and the dashboard", "url", s.URL())
	}
	open := func() error {
		if s.resp != nil {
			front, err := resp.New(s.respConfig())
			if err != nil {
				return err
			}
			run(front, s.resp)
			s.log.Info("serving the Redis protocol", "address", s.RESPAddr())
		}
		web.Open(httpapi.Config{Tables: s.tables, Tokens: s.tokens, Limiter: s.limiter, Proxies: s.proxies, Demo: demo})
		return nil
	}
	group.Go(func() error {
		if err := s.guard(ctx, open); err != nil && ctx.Err() == nil {
			return err
		}
		<-ctx.Done()
		return nil
	})
	return group.Wait()
}

func (s *Server) respConfig() resp.Config {
	return resp.Config{
		Tables: s.tables, Tokens: s.tokens, Limiter: s.limiter, Version: Version(), Logger: s.log,
		Filters: filterstore.Config{
			Dir: s.config.Data, MaxMemory: uint64(s.config.DataMemory), SyncEverySecond: s.config.DataSync == config.EverySecond,
		},
	}
}

// Close releases everything, last opened first.
func (s *Server) Close() error {
	var errs []error
	for _, closer := range slices.Backward(s.closers) {
		if err := closer(); !errors.Is(err, net.ErrClosed) {
			errs = append(errs, err)
		}
	}
	s.closers = nil
	return errors.Join(errs...)
}

// Version is the one that the Go toolchain stamps from the module or its repository.
func Version() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		return info.Main.Version
	}
	return "(unknown)"
}
