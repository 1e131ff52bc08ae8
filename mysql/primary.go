package mysql

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"net"
	"sync"
	"syscall"
)

var (
	errFailover   = errors.New("another server has become the primary")
	errNotPrimary = errors.New("the server is read-only or a replica, so it may lack rows that exist: point the URL at the primary")
)

// roleSQL is an expression for the server's identity, or for the empty string
// if the server is read-only.
func (s *server) roleSQL() string {
	identity := "@@server_uuid"
	if s.mariadb {
		identity = "LEFT(SHA2(CONCAT_WS(' ', @@global.server_id, @@hostname, @@port, @@datadir), 256), 32)"
	}
	// Newer MariaDB makes read_only an enumeration.
	return "IF(CONCAT(@@read_only) IN ('0', 'OFF') AND CONCAT(@@innodb_read_only) IN ('0', 'OFF'), " + identity + ", '')"
}

// A primary keeps every connection on one writable server, though a failover
// or a proxy may put another behind the same address.
type primary struct {
	mu      sync.Mutex
	conns   map[*trackedConn]struct{}
	current *term
	demoted bool // the last server seen was read-only
	// replica stands until a check finds otherwise, as each Follow runs one.
	replica bool
}

// A term is the time for which one server is the primary.
type term struct {
	identity string
	over     context.Context
	end      context.CancelCauseFunc
}

// verify judges a connection by the value of [server.roleSQL] on it. News of a
// demotion or a failover closes all the others, so that no load trusts them.
func (p *primary) verify(role string) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if role == "" && !p.demoted {
		p.disconnectLocked()
	}
	if p.demoted = role == ""; p.demoted || p.replica {
		return errNotPrimary
	}
	previous := p.current
	serving := previous != nil && previous.over.Err() == nil
	if serving && previous.identity == role {
		return nil
	}
	p.current = &term{identity: role}
	p.current.over, p.current.end = context.WithCancelCause(context.Background())
	if !serving {
		return nil
	}
	previous.end(errFailover)
	p.disconnectLocked()
	return fmt.Errorf("%w: %w", errFailover, driver.ErrBadConn) // on which a pool tries again
}

func (p *primary) setReplica(replica bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if replica && !p.replica && p.current != nil {
		p.current.end(errNotPrimary) // what it copies need not reach its own log
		p.disconnectLocked()
	}
	p.replica = replica
}

// term returns the present one, or nil until a connection has been verified.
func (p *primary) term() *term {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.current
}

// serves reports whether t is the present term, of a server that is still a primary.
func (p *primary) serves(t *term) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return t != nil && t == p.current && !p.demoted && !p.replica
}

// disconnect closes every connection, busy or idle. The pools make new ones.
func (p *primary) disconnect() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.disconnectLocked()
}

func (p *primary) disconnectLocked() {
	for conn := range p.conns {
		conn.socket.Close()
	}
	clear(p.conns)
}

func (p *primary) dial(ctx context.Context, network, addr string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, network, addr)
	if err != nil {
		return nil, err
	}
	tracked := &trackedConn{conn.(socket), p}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.conns == nil {
		p.conns = map[*trackedConn]struct{}{}
	}
	p.conns[tracked] = struct{}{}
	return tracked, nil
}

// A socket has the SyscallConn by which the driver notices that an idle
// connection has closed.
type socket interface {
	net.Conn
	syscall.Conn
}

type trackedConn struct {
	socket
	owner *primary
}

func (c *trackedConn) Close() error {
	c.owner.mu.Lock()
	defer c.owner.mu.Unlock()
	delete(c.owner.conns, c)
	return c.socket.Close()
}
