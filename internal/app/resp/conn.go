package resp

import (
	"container/list"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/netip"
	"os"
	"time"

	"github.com/doorlist-go/doorlist/internal/app/access"
	"github.com/doorlist-go/doorlist/internal/app/resp/wire"
)

// A conn is one client's connection. Only its own goroutine uses it.
type conn struct {
	server *Server
	socket net.Conn
	client netip.Addr
	id     int64
	opened time.Time
	silent *list.Element // in server.silent

	in           inbox
	out          *outbox
	partialSince time.Time // when the command that is arriving began to

	role         access.Role
	authBy       time.Time // the connection ends then, if it has no role
	authFailures int
	name         string
	transaction  transaction
	last         *command // pipelines repeat one command
	quitting     bool
	broken       bool // a reply could not be finished, so nothing more is sent

	round
}

func newConn(s *Server, socket net.Conn, id int64) *conn {
	c := &conn{
		server: s, socket: socket, id: id, opened: time.Now(), role: s.config.Tokens.Role(""),
		in: inbox{allowance: &s.buffers}, out: newOutbox(s, socket),
	}
	c.authBy = c.opened.Add(s.limits.timeout)
	if addr, ok := socket.RemoteAddr().(*net.TCPAddr); ok {
		c.client = addr.AddrPort().Addr()
	}
	return c
}

func (c *conn) serve() {
	defer c.close()
	if c.handshake() != nil {
		return
	}
	for !c.quitting && c.receive() == nil {
		c.runRounds()
	}
}

// runRounds runs and answers all the whole commands that have arrived.
func (c *conn) runRounds() {
	for more := true; more; c.settle() {
		more = c.runCommands()
	}
}

func (c *conn) handshake() error {
	secure, ok := c.socket.(*tls.Conn)
	if !ok {
		return nil
	}
	ctx, cancel := context.WithTimeout(c.server.ctx, c.server.limits.timeout)
	defer cancel()
	return secure.HandshakeContext(ctx)
}

func (c *conn) refuseInput(err error) {
	if !errors.Is(err, wire.ErrHTTP) {
		c.quit("ERR Protocol error: " + err.Error())
		return
	}
	c.quitting = true
	c.server.warnHTTP.Do(func() {
		c.server.config.Logger.Warn("dropped an HTTP request on the Redis-protocol port; later ones are not logged", "client", c.client)
	})
}

// quit ends the connection after an error reply.
func (c *conn) quit(reason string) {
	c.reply.Error(reason)
	c.quitting = true
}

// receive waits for more input.
func (c *conn) receive() error {
	for {
		if trusted := c.role != access.Nobody; !c.in.makeRoom(trusted) {
			if trusted {
				c.quit(errBuffers)
			} else {
				c.quit(errNoAuth)
			}
			return nil
		}
		deadline, fatal := c.nextDeadline()
		_ = c.socket.SetReadDeadline(deadline) // if it fails, so does the read
		// Shutdown sets closing before its own deadline, so one of them is seen.
		if c.server.closing.Load() {
			return net.ErrClosed
		}
		err := c.in.fill(c.socket)
		if err == nil || fatal || !errors.Is(err, os.ErrDeadlineExceeded) {
			return err
		}
		c.in.resize(smallBuffer)
		c.round = round{reply: wire.Replies{RESP3: c.reply.RESP3}}
	}
}

// nextDeadline returns how long to wait for input, and whether the connection
// ends then or only gives up its buffers. An idle client may stay for ever.
func (c *conn) nextDeadline() (deadline time.Time, fatal bool) {
	timeout := c.server.limits.timeout
	switch {
	case c.role == access.Nobody:
		return c.authBy, true
	case c.in.partial():
		if c.partialSince.IsZero() {
			c.partialSince = time.Now()
		}
		return c.partialSince.Add(timeout), true
	case c.transaction.charged > 0:
		return time.Now().Add(timeout), true
	case len(c.in.buf) > smallBuffer || c.bulky():
		return time.Now().Add(tidyAfter), false
	}
	return time.Time{}, false
}

func (c *conn) close() {
	c.in.resize(0) // gives its buffer back
	c.endTransaction()
	c.out.wait()
	// Closing with input unread resets the connection, and the client may then
	// lose the reply that says why. So let it finish sending.
	if socket, ok := c.socket.(interface{ CloseWrite() error }); ok && c.quitting && socket.CloseWrite() == nil {
		_ = c.socket.SetReadDeadline(time.Now().Add(time.Second))
		_, _ = io.Copy(io.Discard, c.socket)
	}
	c.socket.Close()
}

// cut closes a connection at once. Closing one with TLS would first write to it.
func cut(socket net.Conn) { withoutTLS(socket).Close() }

func withoutTLS(socket net.Conn) net.Conn {
	if secure, ok := socket.(*tls.Conn); ok {
		return secure.NetConn()
	}
	return socket
}
