package socket

import (
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A Conn is a tuned connection. It takes one reader and one writer at a time;
// Close and the deadlines are safe for concurrent use.
type Conn struct {
	local, remote net.Addr
	in, out       direction

	mu       sync.Mutex // also guards the deadlines
	file     file       // nil while detached
	raw      syscall.RawConn
	detached int // the descriptor, while file is nil
	closed   bool
}

// A file is a socket that the runtime's poller watches.
type file interface {
	syscall.Conn
	io.Closer
	SetReadDeadline(time.Time) error
	SetWriteDeadline(time.Time) error
}

// A direction is the state of reading, or of writing.
type direction struct {
	deadline
	trap, flags uintptr

	// The call in progress. Its closures are made once, so it allocates nothing.
	buf         []byte
	done        int
	errno       syscall.Errno
	await, once func(fd uintptr) (finished bool)
}

// Tune returns a connection to use in place of conn.
func Tune(conn net.Conn) net.Conn {
	tcp, ok := conn.(*net.TCPConn)
	if !ok {
		return conn
	}
	c := &Conn{local: tcp.LocalAddr(), remote: tcp.RemoteAddr()}
	c.in.init(unix.SYS_RECVFROM, 0, func(t time.Time) error { return c.file.SetReadDeadline(t) })
	c.out.init(unix.SYS_SENDTO, unix.MSG_NOSIGNAL, func(t time.Time) error { return c.file.SetWriteDeadline(t) })
	c.use(tcp)
	return c
}

func (c *Conn) use(f file) {
	c.file = f
	c.raw, _ = f.SyscallConn() // it fails only for a nil file
}

func (d *direction) init(trap, flags uintptr, arm func(time.Time) error) {
	d.trap, d.flags, d.setTimer = trap, flags, arm
	d.await = func(fd uintptr) bool { d.call(fd); return d.errno != syscall.EAGAIN }
	d.once = func(fd uintptr) bool { d.call(fd); return true }
}

// call need not tell the scheduler, since the socket never blocks. Unlike read
// and write, recvfrom and sendto skip the checks that a file needs.
func (d *direction) call(fd uintptr) {
	for d.errno = syscall.EINTR; d.errno == syscall.EINTR; {
		var n uintptr
		n, _, d.errno = syscall.RawSyscall6(d.trap, fd, uintptr(unsafe.Pointer(unsafe.SliceData(d.buf))), uintptr(len(d.buf)), d.flags, 0, 0)
		d.done = max(int(n), 0)
	}
}

// transfer makes one system call succeed, and waits with poll until it can.
func (c *Conn) transfer(d *direction, p []byte, poll func(syscall.RawConn, func(uintptr) bool) error) (n int, err error) {
	d.buf, d.done, d.errno = p, 0, 0
	if c.file == nil {
		d.call(uintptr(c.detached))
	} else {
		err = d.within(&c.mu, func() error { return poll(c.raw, d.await) })
	}
	if d.buf = nil; err == nil && d.errno != 0 {
		err = d.errno
	}
	return d.done, err
}

func (c *Conn) Read(p []byte) (int, error) {
	n, err := c.transfer(&c.in, p, syscall.RawConn.Read)
	if n == 0 && err == nil && len(p) > 0 {
		return 0, io.EOF
	}
	return n, c.failure("read", err)
}

func (c *Conn) Write(p []byte) (written int, err error) {
	for written < len(p) && err == nil {
		var n int
		n, err = c.transfer(&c.out, p[written:], syscall.RawConn.Write)
		written += n
	}
	return written, c.failure("write", err)
}

// failure gives err the form of package net's, which package http looks for.
func (c *Conn) failure(op string, err error) error {
	if err == nil {
		return nil
	}
	if wrapped, ok := errors.AsType[*net.OpError](err); ok {
		err = wrapped.Err
	}
	return &net.OpError{Op: op, Net: "tcp", Source: c.local, Addr: c.remote, Err: err}
}

// WriteNow writes as much as conn takes without waiting, which is nothing unless
// it is tuned. It leaves errors for an ordinary write to find.
func WriteNow(conn net.Conn, p []byte) int {
	c, ok := conn.(*Conn)
	if !ok {
		return 0
	}
	c.out.buf, c.out.done = p, 0
	if c.file == nil {
		c.out.call(uintptr(c.detached))
	} else {
		_ = c.raw.Write(c.out.once)
	}
	c.out.buf = nil
	return c.out.done
}

// Delivered returns how many bytes the client has acknowledged, or 0 if that is
// unknown. A blocked write shows no such progress until a third of the socket's
// buffer is free, which can be over a megabyte. conn must not be detached.
func Delivered(conn net.Conn) (bytes uint64) {
	var raw syscall.RawConn
	switch c := withoutTLS(conn).(type) {
	case *Conn:
		raw = c.raw
	case *net.TCPConn:
		raw, _ = c.SyscallConn() // it fails only for a nil connection
	default:
		return 0
	}
	_ = raw.Control(func(fd uintptr) { // it fails only once closed
		if info, err := unix.GetsockoptTCPInfo(int(fd), unix.IPPROTO_TCP, unix.TCP_INFO); err == nil {
			bytes = info.Bytes_acked
		}
	})
	return bytes
}

// Detach takes the socket from the runtime's poller, and returns a descriptor
// for the caller to poll. Until [Conn.Reattach], reads and writes fail rather
// than wait, and Close is put off. No read or write may be in progress.
func (c *Conn) Detach() (fd int, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	closed := c.raw.Control(func(watched uintptr) { fd, err = unix.FcntlInt(watched, unix.F_DUPFD_CLOEXEC, 0) })
	if closed != nil || err != nil {
		return 0, errors.Join(closed, err)
	}
	c.file.Close() // the one way to make the poller forget it
	c.file, c.detached = nil, fd
	c.in.armed, c.out.armed = time.Time{}, time.Time{}
	return fd, nil
}

// Reattach undoes [Conn.Detach].
func (c *Conn) Reattach() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.use(os.NewFile(uintptr(c.detached), "socket")) // net.FileConn could fail for lack of a second descriptor
	if c.closed {
		c.file.Close()
	}
}

// Close closes the connection, and ends any read or write in progress.
func (c *Conn) Close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed = true; c.file == nil {
		return nil
	}
	return c.file.Close()
}

// CloseWrite tells the client that nothing more will be sent.
func (c *Conn) CloseWrite() (err error) {
	closed := c.raw.Control(func(fd uintptr) { err = unix.Shutdown(int(fd), unix.SHUT_WR) })
	return errors.Join(closed, err)
}

// LocalAddr implements [net.Conn].
func (c *Conn) LocalAddr() net.Addr { return c.local }

// RemoteAddr implements [net.Conn].
func (c *Conn) RemoteAddr() net.Addr { return c.remote }

// SetDeadline implements [net.Conn].
func (c *Conn) SetDeadline(t time.Time) error {
	return errors.Join(c.SetReadDeadline(t), c.SetWriteDeadline(t))
}

// SetReadDeadline implements [net.Conn].
func (c *Conn) SetReadDeadline(t time.Time) error { return c.in.set(&c.mu, t) }

// SetWriteDeadline implements [net.Conn].
func (c *Conn) SetWriteDeadline(t time.Time) error { return c.out.set(&c.mu, t) }
