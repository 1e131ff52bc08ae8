package testserver

import (
	"errors"
	"io"
	"net"
	"os"
	"testing"
	"time"
)

func echoProxy(t *testing.T) *Proxy {
	t.Helper()
	server, err := net.Listen("tcp", Addr(0))
	Require(t, err)
	t.Cleanup(func() { server.Close() })
	go func() {
		for {
			conn, err := server.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				_, _ = io.Copy(conn, conn)
			}()
		}
	}()
	proxy, err := NewProxy(server.Addr().String())
	Require(t, err)
	t.Cleanup(func() { proxy.Close() })
	return proxy
}

func echo(conn net.Conn, patience time.Duration) error {
	_, err := conn.Write([]byte{1})
	err = errors.Join(err, conn.SetReadDeadline(time.Now().Add(patience)))
	_, readErr := conn.Read([]byte{0})
	return errors.Join(err, readErr)
}

func TestProxyFaults(t *testing.T) {
	proxy := echoProxy(t)
	dial := func() net.Conn {
		conn, err := net.Dial("tcp", proxy.Addr())
		Require(t, err)
		t.Cleanup(func() { conn.Close() })
		Require(t, echo(conn, time.Minute))
		return conn
	}
	silent := func(conn net.Conn) bool { return errors.Is(echo(conn, 50*time.Millisecond), os.ErrDeadlineExceeded) }

	conn := dial()
	proxy.Stall()
	if !silent(conn) {
		t.Error("a stalled connection answered")
	}
	proxy.Heal()
	Require(t, echo(conn, time.Minute))

	conn = dial()
	proxy.BlackHole()
	proxy.Heal()
	if !silent(conn) {
		t.Error("a black-holed connection came back")
	}

	conn = dial()
	proxy.Cut()
	if err := echo(conn, time.Minute); err == nil || errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("a cut connection gave %v", err)
	}
}
