package httpapi

import (
	"bufio"
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func openServer(t *testing.T) *Server {
	server := NewServer(slog.New(slog.DiscardHandler))
	server.Open(newFixture(t, Config{}).config)
	return server
}

// dial serves on loopback until the test ends, and connects.
func dial(t *testing.T, server *Server) net.Conn {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	served := make(chan error)
	go func() { served <- server.Serve(listener) }()
	conn, err := net.Dial("tcp", listener.Addr().String())
	must(t, err)
	must(t, conn.SetDeadline(time.Now().Add(time.Minute)))
	t.Cleanup(func() {
		must(t, server.Shutdown(context.Background()))
		if err := <-served; !errors.Is(err, http.ErrServerClosed) {
			t.Error(err)
		}
		conn.Close()
	})
	return conn
}

const askForRow = "GET /v1/tables/products/rows/1 HTTP/1.1\r\nHost: localhost\r\n\r\n"

func TestConnectionIsKeptUntilItIdles(t *testing.T) {
	const requests = 20
	server := openServer(t)
	server.IdleTimeout = 100 * time.Millisecond
	conn := dial(t, server)
	_, err := io.WriteString(conn, strings.Repeat(askForRow, requests))
	must(t, err)
	answers := bufio.NewReader(conn)
	for range requests {
		response, err := http.ReadResponse(answers, nil)
		must(t, err)
		if must(t, response.Body.Close()); response.StatusCode != http.StatusOK {
			t.Fatal(response.Status)
		}
	}
	if _, err := answers.ReadByte(); !errors.Is(err, io.EOF) {
		t.Fatalf("got %v, want the end of the connection", err)
	}
}

func TestHalfARequestTimesOut(t *testing.T) {
	server := openServer(t)
	server.ReadTimeout = 50 * time.Millisecond
	conn := dial(t, server)
	_, _ = io.WriteString(conn, askForRow+askForRow[:len(askForRow)-2]) // it may be closed already
	if _, err := io.ReadAll(conn); errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatal("the connection stayed open")
	}
}

func TestRequestEndsWhenItsClientLeaves(t *testing.T) {
	server := openServer(t)
	began, ended := make(chan struct{}), make(chan struct{})
	server.Handler = http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		close(began)
		<-r.Context().Done()
		close(ended)
	})
	conn := dial(t, server)
	_, err := io.WriteString(conn, askForRow)
	must(t, err)
	<-began
	conn.Close()
	<-ended
}
