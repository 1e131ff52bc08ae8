package resp

import (
	"context"
	"fmt"
	"net"
	"strings"
	"sync"
	"testing"

	"github.com/doorlist-go/doorlist/internal/app/filterstore"
)

func (s *testServer) guests() int {
	s.writeLoop.mu.Lock()
	defer s.writeLoop.mu.Unlock()
	return len(s.writeLoop.guests)
}

// enterLoop adds to the filter k until the write loop has the connection.
func (s *testServer) enterLoop(c *testClient) {
	s.t.Helper()
	eventually(s.t, "the connection is in the write loop", func() bool {
		c.script("BF.ADD k a => :...")
		return s.guests() > 0
	})
}

func TestGuestLeavesTheLoopForAnythingElse(t *testing.T) {
	s := start(t, testConfig{Config: Config{Tables: openShop(t).tables}})
	c := s.dial()
	c.script("BF.RESERVE k 1e-9 100 => +OK")
	for _, script := range [][]string{
		{"BF.ADD k b => :1", `GET products:1 => $8 {"id":1}`, "BF.ADD k c => :1", "BF.MEXISTS k b c d => *3 :1 :1 :0"},
		{"BF.ADD products 1 => :0"},
		{"BF.ADD k => -ERR wrong number...", "NOPE => -ERR unknown..."},
		{"MULTI => +OK", "BF.ADD k e => +QUEUED", "EXEC => *1 :1"},
		{"CLIENT INFO => ...addr=" + c.LocalAddr().String() + " laddr=" + s.addr + "..."},
	} {
		s.enterLoop(c)
		c.script(script...)
		eventually(t, "the connection has left", func() bool { return s.guests() == 0 })
	}

	s.enterLoop(c)
	c.send(encode("BF.ADD", "k", strings.Repeat("x", 1<<20)))
	c.expect("a command that takes many reads", ":1")

	s.enterLoop(c)
	c.send("BF.ADD k f\r\n*x\r\n")
	if got := c.expectClosed(); got != ":1\r\n-ERR Protocol error: invalid multibulk length\r\n" {
		t.Fatalf("got %q", got)
	}
}

func TestGuestsLookupHoldsNobodyUp(t *testing.T) {
	shop := openShop(t)
	s := start(t, testConfig{Config: Config{Tables: shop.tables}})
	reader, writer := s.dial(), s.dial()
	reader.script("BF.RESERVE k 1e-9 100 => +OK")
	s.enterLoop(reader)
	shop.loading.Lock()
	defer shop.loading.Unlock()
	reader.send("GET products:1\r\n")
	for range 3 * writerRounds {
		writer.script("BF.ADD k a => :0")
	}
}

func TestGuestThatClosesIsNoticed(t *testing.T) {
	s := start(t, testConfig{})
	c := s.dial()
	s.enterLoop(c)
	c.send("BF.ADD k last\r\n")
	must(t, c.Conn.(*net.TCPConn).CloseWrite())
	if got := c.expectClosed(); got != ":1\r\n" {
		t.Fatalf("got %q", got)
	}

	c = s.dial()
	s.enterLoop(c)
	must(t, c.Conn.(*net.TCPConn).SetLinger(0)) // it resets
	c.Close()
	eventually(t, "both connections are gone", func() bool { return s.connections() == 0 })
}

func TestIdleGuestEndsTheLoop(t *testing.T) {
	s := start(t, testConfig{})
	c := s.dial()
	s.enterLoop(c)
	eventually(t, "the idle connection has left", func() bool { return s.guests() == 0 })
	s.enterLoop(c)
	must(t, s.Shutdown(context.Background()))
	c.expectClosed()
}

// Each command is whole in its read, so only its unread replies make the guest leave.
func TestGuestThatDoesNotReadHoldsNobodyUp(t *testing.T) {
	const items = 1000
	s := start(t, testConfig{
		Config: Config{Filters: filterstore.Config{SyncEverySecond: true}},
		limit:  func(l *limits) { l.unread, l.grace = smallBuffer, patience },
	})
	deaf, other := s.dial(), s.dial()
	s.enterLoop(deaf)
	unread := func() int { return s.limits.unreadByAll - int(s.unread.left.Load()) }
	sent := 0
	for afterwards := 20; afterwards > 0; sent++ {
		if unread() > 0 {
			afterwards--
		}
		deaf.send("BF.MADD k" + strings.Repeat(" a", items) + "\r\n")
		other.script("BF.ADD k a => :0")
	}
	if other.script("BF.ADD k b => :1"); unread() > s.limits.unread {
		t.Errorf("%d bytes are unread", unread())
	}
	for range sent {
		if got := deaf.read(); got != fmt.Sprintf("*%d\r\n%s", items, strings.Repeat(":0\r\n", items)) {
			t.Fatalf("got %.50q", got)
		}
	}
	deaf.script("PING => +PONG")
}

func TestWritersComeAndGo(t *testing.T) {
	s := start(t, testConfig{Config: Config{Filters: filterstore.Config{SyncEverySecond: true}}})
	s.dial().script("BF.RESERVE k 1e-12 10000 => +OK")
	var writers sync.WaitGroup
	for w := range 8 {
		c := s.dial()
		writers.Go(func() {
			for i := range 300 {
				if c.script(fmt.Sprintf("BF.ADD k %d.%d => :1", w, i)); i%(writerRounds+1+w) == 0 {
					c.script(fmt.Sprintf("BF.EXISTS k %d.%d => :1", w, i))
				}
			}
		})
	}
	writers.Wait()
	s.dial().script("BF.CARD k => :2400")
}
