package resp

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"io"
	"log/slog"
	"net"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/doorlist-go/doorlist/internal/app/resp/wire"
)

// patience ends a test that hangs. Nothing is meant to take this long.
const patience = time.Minute

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type testServer struct {
	*Server
	t    testing.TB
	addr string
}

type testConfig struct {
	Config
	limit      func(*limits)
	tls        *tls.Config
	defaultDir bool
}

// start serves on loopback until the test ends, and then checks that every
// buffer was given back.
func start(t testing.TB, config testConfig) *testServer {
	t.Helper()
	limits := defaultLimits()
	if config.limit != nil {
		config.limit(&limits)
	}
	if !config.defaultDir {
		config.Filters.Dir = cmp.Or(config.Filters.Dir, t.TempDir())
	}
	config.Logger = slog.New(slog.DiscardHandler)
	s, err := newServer(config.Config, limits)
	must(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	if config.tls != nil {
		listener = tls.NewListener(listener, config.tls)
	}
	served := make(chan error)
	go func() { served <- s.Serve(listener) }()
	t.Cleanup(func() {
		ended, cancel := context.WithCancel(context.Background())
		cancel()
		must(t, s.Shutdown(ended))
		must(t, <-served)
		if left := s.unread.left.Load(); left != int64(limits.unreadByAll) {
			t.Errorf("%d of %d bytes for unread replies came back", left, limits.unreadByAll)
		}
		if left := s.buffers.left.Load(); left != int64(limits.buffers) {
			t.Errorf("%d of %d buffer bytes came back", left, limits.buffers)
		}
	})
	return &testServer{s, t, listener.Addr().String()}
}

// A testClient sees replies as raw bytes.
type testClient struct {
	net.Conn
	t testing.TB
	r *bufio.Reader
}

func (s *testServer) dial() *testClient {
	s.t.Helper()
	socket, err := net.Dial("tcp", s.addr)
	must(s.t, err)
	must(s.t, socket.SetDeadline(time.Now().Add(patience)))
	s.t.Cleanup(func() { socket.Close() })
	return &testClient{socket, s.t, bufio.NewReader(socket)}
}

func encode(args ...string) string {
	var r wire.Replies
	r.Texts(args...)
	return string(r.Bytes)
}

func (c *testClient) send(raw string) {
	c.t.Helper()
	_, err := io.WriteString(c, raw)
	must(c.t, err)
}

func (c *testClient) read() string {
	c.t.Helper()
	line, err := c.r.ReadString('\n')
	must(c.t, err)
	n, _ := strconv.Atoi(strings.TrimSpace(line[1:]))
	switch {
	case (line[0] == '$' || line[0] == '=') && n >= 0:
		body := make([]byte, n+2)
		_, err := io.ReadFull(c.r, body)
		must(c.t, err)
		return line + string(body)
	case line[0] == '%':
		n *= 2
	case line[0] != '*' && line[0] != '~':
		n = 0
	}
	parts := []string{line}
	for range n {
		parts = append(parts, c.read())
	}
	return strings.Join(parts, "")
}

// script sends the lines "command => reply" as one pipeline, and checks the
// replies. A space stands for CRLF, and "..." for any text.
func (c *testClient) script(lines ...string) {
	c.t.Helper()
	var pipeline strings.Builder
	for _, line := range lines {
		command, _, _ := strings.Cut(line, " => ")
		pipeline.WriteString(command + "\r\n")
	}
	c.send(pipeline.String())
	for _, line := range lines {
		command, want, _ := strings.Cut(line, " => ")
		c.expect(command, want)
	}
}

func (c *testClient) expect(command, want string) {
	c.t.Helper()
	got := strings.TrimSpace(strings.ReplaceAll(c.read(), "\r\n", " "))
	if !matchGlob(strings.NewReplacer("...", "*", "*", `\*`, "[", `\[`).Replace(want), got) {
		c.t.Fatalf("%.80s: got %.300q, want %q", command, got, want)
	}
}

// expectClosed returns what the server sent before it closed the connection.
func (c *testClient) expectClosed() string {
	c.t.Helper()
	rest, err := io.ReadAll(c.r)
	if timeout, ok := err.(net.Error); ok && timeout.Timeout() { //nolint:errorlint // a socket's error is not wrapped
		c.t.Fatal("the connection stayed open")
	}
	return string(rest)
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting until " + what)
		}
	}
}
