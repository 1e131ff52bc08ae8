// Package httpapi serves tables over HTTP. docs/http.md describes its routes.
package httpapi

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/doorlist-go/doorlist/internal/adapter/ratelimit"
	"github.com/doorlist-go/doorlist/internal/app/access"
	"github.com/doorlist-go/doorlist/internal/app/tables"
)

// The limits on a request.
const (
	// MaxBatch is how many keys one request may hold.
	MaxBatch = 1000

	maxConnections = 10_000
	maxHeaderBytes = 256 << 10 // a full batch of 250-byte keys
	readTimeout    = 10 * time.Second
	lookupTimeout  = 30 * time.Second
	writeTimeout   = 2 * lookupTimeout
	idleTimeout    = 2 * time.Minute

	// A client must take stallBytes of a wide row in each stallTimeout.
	stallBytes   = 1 << 20
	stallTimeout = 5 * time.Second
)

// Config is what the routes serve. Tables is required.
type Config struct {
	Tables  *tables.Registry
	Tokens  access.Tokens
	Limiter *ratelimit.Limiter
	Proxies ratelimit.Proxies
	Demo    Demo
}

// A Demo is what the dashboard's extra buttons do under "doorlist demo".
type Demo interface {
	// Flood starts to look up absent keys for a while.
	Flood(table *tables.Served)
	// Insert adds a row by plain SQL, and returns its key.
	Insert(ctx context.Context, table *tables.Served) (string, error)
}

// A Server is an HTTP server with the routes and their limits.
type Server struct {
	*http.Server

	routes           http.Handler // set before opened is closed
	opened, stopping chan struct{}
}

// NewServer returns a server that can serve before its tables have started: see [Server.Open].
func NewServer(log *slog.Logger) *Server {
	s := &Server{opened: make(chan struct{}), stopping: make(chan struct{})}
	s.Server = &http.Server{
		Handler:        http.HandlerFunc(s.serveHTTP),
		MaxHeaderBytes: maxHeaderBytes,
		ReadTimeout:    readTimeout,
		WriteTimeout:   writeTimeout,
		ConnState:      limitConnections(maxConnections),
		IdleTimeout:    idleTimeout,
		ErrorLog:       slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}
	s.RegisterOnShutdown(sync.OnceFunc(func() { close(s.stopping) }))
	return s
}

// limitConnections closes new connections past limit, so that clients cannot
// take all the memory, or the file descriptors that the database needs.
func limitConnections(limit int64) func(net.Conn, http.ConnState) {
	var open atomic.Int64
	return func(conn net.Conn, state http.ConnState) {
		if state == http.StateNew && open.Add(1) > limit {
			conn.Close()
		} else if state == http.StateClosed {
			open.Add(-1)
		}
	}
}
