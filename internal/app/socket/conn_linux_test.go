package socket

import (
	"bytes"
	"crypto/tls"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"runtime"
	"syscall"
	"testing"
	"time"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func pair(t *testing.T) (*Conn, net.Conn) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	client, err := net.Dial("tcp", listener.Addr().String())
	must(t, err)
	must(t, client.SetDeadline(time.Now().Add(time.Minute)))
	server, err := Listener(listener).Accept()
	must(t, err)
	t.Cleanup(func() { server.Close(); client.Close() })
	return server.(*Conn), client
}

// beginRead returns once a read of one byte is in progress or over.
func beginRead(c *Conn) <-chan error {
	result := make(chan error, 1)
	go func() {
		_, err := c.Read(make([]byte, 1))
		result <- err
	}()
	for busy := false; !busy && len(result) == 0; runtime.Gosched() {
		c.mu.Lock()
		busy = c.in.busy
		c.mu.Unlock()
	}
	return result
}

func expectTimeout(t *testing.T, err error) {
	t.Helper()
	if timeout, ok := errors.AsType[*net.OpError](err); !ok || !timeout.Timeout() || !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("got %v, want a time-out", err)
	}
}

func TestCarriesMoreThanTheSocketHolds(t *testing.T) {
	c, client := pair(t)
	sent := make([]byte, 16<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(sent)
	go func() {
		_, _ = c.Write(sent[WriteNow(c, sent):])
		_ = c.CloseWrite()
	}()
	go func() {
		_, _ = io.Copy(client, client)
		client.Close()
	}()
	if got, err := io.ReadAll(c); err != nil || !bytes.Equal(got, sent) {
		t.Fatalf("%d bytes came back: %v", len(got), err)
	}
}

func TestDeadlines(t *testing.T) {
	c, client := pair(t)
	must(t, c.SetReadDeadline(time.Unix(1, 0)))
	expectTimeout(t, <-beginRead(c))

	must(t, c.SetReadDeadline(time.Now().Add(time.Hour)))
	read := beginRead(c)
	must(t, c.SetReadDeadline(time.Now().Add(time.Millisecond)))
	expectTimeout(t, <-read)

	// The timer has fired, but the deadline has moved on.
	for _, later := range []time.Time{time.Now().Add(time.Hour), {}} {
		must(t, c.SetReadDeadline(later))
		read = beginRead(c)
		_, err := client.Write([]byte{1})
		must(t, errors.Join(err, <-read))

		must(t, c.SetReadDeadline(time.Now().Add(time.Millisecond)))
		expectTimeout(t, <-beginRead(c))
	}

	must(t, c.SetDeadline(time.Now().Add(10*time.Millisecond)))
	_, err := c.Write(make([]byte, 64<<20))
	expectTimeout(t, err)
}

func TestDetach(t *testing.T) {
	c, client := pair(t)
	for range 2 {
		_, err := c.Detach()
		must(t, err)
		if _, err := c.Read(make([]byte, 1)); !errors.Is(err, syscall.EAGAIN) || WriteNow(c, []byte("a")) != 1 {
			t.Fatalf("detached: %v", err)
		}
		must(t, c.SetReadDeadline(time.Now().Add(time.Millisecond)))
		c.Reattach()
		expectTimeout(t, <-beginRead(c))
	}

	_, err := c.Detach()
	must(t, errors.Join(err, c.Close()))
	c.Reattach()
	if got, err := io.ReadAll(client); string(got) != "aa" || err != nil {
		t.Fatalf("got %q, %v", got, err)
	}
	if _, err := c.Detach(); err == nil {
		t.Fatal("a closed connection was detached")
	}
}

func TestCloseEndsARead(t *testing.T) {
	c, _ := pair(t)
	read := beginRead(c)
	Cut(c)
	if err := <-read; !errors.Is(err, net.ErrClosed) {
		t.Fatalf("got %v", err)
	}
}

// The client's answer carries its acknowledgement.
func TestDelivered(t *testing.T) {
	c, client := pair(t)
	_, err := c.Write(make([]byte, 100))
	must(t, err)
	_, err = io.CopyN(client, client, 100)
	must(t, errors.Join(err, <-beginRead(c)))
	for _, conn := range []net.Conn{c, tls.Server(c.file.(net.Conn), nil)} {
		if got := Delivered(conn); got != 100 {
			t.Errorf("%T: got %d", conn, got)
		}
	}
}
