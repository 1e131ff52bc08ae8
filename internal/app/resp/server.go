// Package resp serves guarded tables, and Bloom filters of the user's own, over
// the Redis protocol.
//
// Each connection has one goroutine, which works in rounds. It reads what has
// arrived and runs every whole command in it. Nothing waits in that step: a
// lookup in a table leaves a gap in the replies, and a write leaves a reply that
// is not yet true. Then the round is settled: the lookups run as batches, the
// writes wait for the disk, and the replies go out in order, in one write.
package resp

import (
	"cmp"
	"container/list"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/doorlist-go/doorlist/internal/adapter/ratelimit"
	"github.com/doorlist-go/doorlist/internal/app/access"
	"github.com/doorlist-go/doorlist/internal/app/filterstore"
	"github.com/doorlist-go/doorlist/internal/app/tables"
)

// Config describes a server. All of it is optional.
type Config struct {
	Tables  *tables.Registry
	Tokens  access.Tokens
	Limiter *ratelimit.Limiter

	// Filters says where and how the user's own filters are kept.
	Filters filterstore.Config

	// Version is doorlist's, for INFO.
	Version string

	Logger *slog.Logger
}

// A Server answers Redis clients.
type Server struct {
	config   Config
	limits   limits
	store    *filterstore.Store
	commands commandTable
	started  time.Time

	noFilters error // why the data folder is not in use; it may hold any filter

	buffers allowance    // for commands, and replies that are being made
	unread  allowance    // for replies that clients have yet to take
	crowded atomic.Int32 // connections that wait for some of unread

	ctx      context.Context // ends when Shutdown runs out of patience
	abort    context.CancelFunc
	closing  atomic.Bool
	serving  sync.WaitGroup
	warnHTTP sync.Once

	mu        sync.Mutex
	listeners []net.Listener
	conns     map[*conn]struct{}
	silent    list.List // of the conns that have run no command yet, oldest first
	lastID    int64
}

// New returns a server that has locked its data folder and loaded its filters.
// Call [Server.Shutdown] to release them.
func New(config Config) (*Server, error) { return newServer(config, defaultLimits()) }

func newServer(config Config, limits limits) (*Server, error) {
	config.Logger = cmp.Or(config.Logger, slog.Default())
	config.Filters.Logger = cmp.Or(config.Filters.Logger, config.Logger)
	config.Tables = cmp.Or(config.Tables, new(tables.Registry))
	store, err := filterstore.Open(config.Filters)
	if err != nil {
		if config.Filters.Dir != "" || len(config.Tables.All()) == 0 {
			return nil, err
		}
		// Tables need no data folder, so a second server or a read-only disk must
		// not stop them. Beside tables a missing filter is an error, never a "no".
		config.Logger.Warn("serving tables, but no filters of your own", "reason", err)
		err = fmt.Errorf("filters of your own are unavailable: %w", err)
		store = filterstore.Closed(err)
	}
	s := &Server{
		config: config, limits: limits, store: store, noFilters: err, commands: newCommandTable(),
		started: time.Now(), conns: make(map[*conn]struct{}),
	}
	s.buffers.give(limits.buffers)
	s.unread.give(limits.unreadByAll)
	s.ctx, s.abort = context.WithCancel(context.Background())
	return s, nil
}

// Serve answers the listener's connections. It returns nil after Shutdown,
// which closes the listener.
func (s *Server) Serve(listener net.Listener) error {
	s.mu.Lock()
	s.listeners = append(s.listeners, listener)
	s.mu.Unlock()
	defer listener.Close()

	for !s.closing.Load() {
		accepted, err := listener.Accept()
		switch {
		case err == nil:
			s.admit(accepted)
		case s.closing.Load():
		case errors.Is(err, net.ErrClosed):
			return err
		default: // such as a lack of file descriptors, which passes
			s.config.Logger.Warn("cannot accept a Redis-protocol connection", "error", err)
			time.Sleep(100 * time.Millisecond)
		}
	}
	return nil
}

// admit starts serving a socket. At the limit it takes the place of the oldest
// that has run no command, so that silent connections cannot keep real clients out.
func (s *Server) admit(accepted net.Conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if oldest := s.silent.Front(); oldest != nil && len(s.conns) >= s.limits.connections {
		evicted := s.silent.Remove(oldest).(*conn)
		delete(s.conns, evicted)
		cut(evicted.socket)
	}
	if s.closing.Load() || len(s.conns) >= s.limits.connections {
		if _, secure := accepted.(*tls.Conn); !secure { // which would wait for a handshake
			_, _ = io.WriteString(accepted, "-"+unavailable+"max number of clients reached\r\n")
		}
		cut(accepted)
		return
	}
	s.lastID++
	c := newConn(s, accepted, s.lastID)
	s.conns[c], c.silent = struct{}{}, s.silent.PushBack(c)
	s.serving.Go(func() {
		c.serve()
		s.markActive(c)
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.conns, c)
	})
}

// markActive takes c off the list of silent connections.
func (s *Server) markActive(c *conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if c.silent != nil {
		s.silent.Remove(c.silent)
		c.silent = nil
	}
}

// Shutdown stops accepting, lets each connection answer the commands that it has
// read, and closes the filters. When ctx ends, it cuts the connections that are left.
func (s *Server) Shutdown(ctx context.Context) error {
	s.mu.Lock()
	s.closing.Store(true)
	for _, listener := range s.listeners {
		listener.Close()
	}
	for c := range s.conns {
		_ = c.socket.SetReadDeadline(time.Now()) // wakes its goroutine, unless that is ending already
	}
	s.mu.Unlock()

	defer s.abort()
	defer context.AfterFunc(ctx, s.cutAll)()
	s.serving.Wait()
	return s.store.Close()
}

func (s *Server) cutAll() {
	s.abort()
	s.mu.Lock()
	defer s.mu.Unlock()
	for c := range s.conns {
		cut(c.socket)
	}
}

func (s *Server) connections() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.conns)
}

func (s *Server) guardsTables() bool { return len(s.config.Tables.All()) > 0 }
