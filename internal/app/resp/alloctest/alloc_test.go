package alloctest

import (
	"bytes"
	"context"
	"io"
	"log/slog"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/doorlist-go/doorlist/internal/app/filterstore"
	"github.com/doorlist-go/doorlist/internal/app/resp"
	"github.com/doorlist-go/doorlist/internal/app/resp/wire"
	"github.com/doorlist-go/doorlist/internal/app/tables"
	"github.com/doorlist-go/doorlist/internal/testing/faketable"
	"github.com/doorlist-go/doorlist/internal/testing/race"
	"github.com/doorlist-go/doorlist/internal/testing/tablestest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// connect serves the table "products" on loopback until the test ends.
func connect(t *testing.T) net.Conn {
	fake := faketable.Integers(0)
	fake.Put("1", "a")
	products := tablestest.Serve(t, "products", fake, tables.NewMeter())
	must(t, products.Guard.Ready(t.Context()))
	registry, err := tables.NewRegistry(products)
	must(t, err)
	server, err := resp.New(resp.Config{Tables: registry, Filters: filterstore.Config{Dir: t.TempDir()}, Logger: slog.New(slog.DiscardHandler)})
	must(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	served := make(chan error)
	go func() { served <- server.Serve(listener) }()
	conn, err := net.Dial("tcp", listener.Addr().String())
	must(t, err)
	must(t, conn.SetDeadline(time.Now().Add(time.Minute)))
	t.Cleanup(func() {
		must(t, conn.Close())
		must(t, server.Shutdown(context.Background()))
		must(t, <-served)
	})
	return conn
}

// pipeline returns a function that sends a command depth times, and checks the replies.
func pipeline(t *testing.T, conn net.Conn, depth int, command, reply string) func() {
	var request wire.Replies
	request.Texts(strings.Fields(command)...)
	requests, want := bytes.Repeat(request.Bytes, depth), bytes.Repeat([]byte(reply), depth)
	got := make([]byte, len(want))
	return func() {
		_, err := conn.Write(requests)
		must(t, err)
		_, err = io.ReadFull(conn, got)
		if must(t, err); !bytes.Equal(got, want) {
			t.Fatalf("%s: got %q", command, got)
		}
	}
}

func TestPipelinedReadsDoNotAllocate(t *testing.T) {
	race.Skip(t)
	const depth = 64
	conn := connect(t)
	pipeline(t, conn, 1, "BF.INSERT own CAPACITY 1000 ITEMS a", "*1\r\n:1\r\n")()
	for command, reply := range map[string]string{
		"BF.EXISTS own a":      ":1\r\n",
		"BF.MEXISTS own a b":   "*2\r\n:1\r\n:0\r\n",
		"BF.EXISTS products 1": ":1\r\n",
		"GET products:1":       "$9\r\n{\"v\":\"a\"}\r\n",
	} {
		// The guards' background work counts too.
		if allocs := testing.AllocsPerRun(100, pipeline(t, conn, depth, command, reply)); allocs >= depth/4 {
			t.Errorf("%s: %v allocations for %d commands", command, allocs, depth)
		}
	}
}
