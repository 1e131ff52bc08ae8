package resp

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/doorlist-go/doorlist/internal/app/access"
	"github.com/doorlist-go/doorlist/internal/app/resp/wire"
)

func TestProtocolErrorIsExplained(t *testing.T) {
	c := start(t, testConfig{}).dial()
	c.send("PING\r\n" + fmt.Sprintf("*2\r\n$4\r\nECHO\r\n$%d\r\nFLUSHALL\r\n", wire.MaxArg+1))
	if got, want := c.expectClosed(), "+PONG\r\n-ERR Protocol error: an argument has 1048577 bytes, and the limit is 1048576\r\n"; got != want {
		t.Fatalf("got %q", got)
	}
}

func TestHTTPRequestIsDropped(t *testing.T) {
	s := start(t, testConfig{})
	c, browser := s.dial(), s.dial()
	c.script("BF.ADD k a => :1")
	browser.send("POST / HTTP/1.1\r\nHost: localhost\r\nContent-Length: 10\r\n\r\nFLUSHALL\r\n")
	if got := browser.expectClosed(); got != "" {
		t.Fatalf("got %q", got)
	}
	c.script("EXISTS k => :1")
}

func TestSilentConnectionsMakeWay(t *testing.T) {
	s := start(t, testConfig{limit: func(l *limits) { l.connections = 2 }})
	first := s.dial()
	first.script("PING => +PONG")
	silent := s.dial()
	silent.send("*1\r\n")
	s.dial().script("PING => +PONG")
	silent.expectClosed()

	if got := s.dial().expectClosed(); got != "-UNAVAILABLE max number of clients reached\r\n" {
		t.Fatalf("got %q", got)
	}
	first.script("PING => +PONG")
}

func TestStalledClientsTimeOut(t *testing.T) {
	impatient := func(l *limits) { l.timeout, l.unread = 50*time.Millisecond, 1<<20 }
	start(t, testConfig{limit: impatient, Config: Config{Tokens: access.NewTokens("t", "")}}).dial().expectClosed()

	s := start(t, testConfig{limit: impatient})
	idle, half, deaf := s.dial(), s.dial(), s.dial()
	idle.script("PING => +PONG")
	half.send("*2\r\n$4\r\nECHO\r\n")
	half.expectClosed()

	_, _ = io.WriteString(deaf, strings.Repeat("INFO\r\n", 100_000)) // it may be cut off meanwhile
	eventually(t, "the client that never reads is cut off", func() bool { return s.connections() == 1 })
	idle.script("PING => +PONG")
}

// flood asks for far more than the sockets hold, and reads none of it.
func flood(c *testClient, bytes int) {
	const each = 64 << 10
	_, _ = io.WriteString(c, strings.Repeat(encode("ECHO", strings.Repeat("x", each)), bytes/each)) // it may be cut off meanwhile
}

func TestClientPastItsUnreadLimitIsCutOffAtOnce(t *testing.T) {
	s := start(t, testConfig{limit: func(l *limits) { l.unread, l.grace, l.timeout = 1<<20, time.Millisecond, time.Hour }})
	flood(s.dial(), 32<<20)
	eventually(t, "the client is cut off", func() bool { return s.connections() == 0 })
}

func TestClientsThatDoNotReadStarveNobody(t *testing.T) {
	const unreadByAll = 48 << 20
	s := start(t, testConfig{limit: func(l *limits) { l.unreadByAll, l.timeout = unreadByAll, time.Hour }})
	deaf, c := s.dial(), s.dial()
	flood(deaf, 44<<20)
	eventually(t, "commands have all their allowance", func() bool { return s.buffers.left.Load() == int64(s.limits.buffers) })
	if s.connections() != 2 {
		t.Fatal("a client within its limits was cut off")
	}

	var pinging sync.WaitGroup
	defer pinging.Wait()
	defer deaf.Close()
	pinging.Go(func() { // a trickle of commands is no sign of life
		for range time.Tick(10 * time.Millisecond) {
			if _, err := io.WriteString(deaf, "PING\r\n"); err != nil {
				return
			}
		}
	})
	flood(c, 32<<20) // it needs room that the other holds
	for range 32 << 20 / (64 << 10) {
		c.read()
	}
	eventually(t, "the client that does not read is cut off", func() bool { return s.connections() == 1 })
}

func TestClientThatReadsMayAskForMoreThanTheUnreadLimit(t *testing.T) {
	c := start(t, testConfig{limit: func(l *limits) { l.unread, l.grace = smallBuffer, patience }}).dial()
	c.send(strings.Repeat("COMMAND\r\n", 3000))
	for range 3000 {
		c.read()
	}
}

// The replies are far more than the sockets hold.
func TestPipelineWrittenBeforeAnyRead(t *testing.T) {
	const n = 3000
	c, text := start(t, testConfig{}).dial(), strings.Repeat("x", 8000)
	for i := range n {
		c.send(encode("ECHO", fmt.Sprint(text, i)))
	}
	for i := range n {
		if got := c.read(); !strings.HasSuffix(got, fmt.Sprint("x", i, "\r\n")) {
			t.Fatalf("reply %d ends in %q", i, got[len(got)-10:])
		}
	}
}

func TestSpentAllowanceRefusesOnlyLargeCommands(t *testing.T) {
	const allowance = 512<<10 - smallBuffer
	s := start(t, testConfig{limit: func(l *limits) { l.buffers = allowance }})
	hog, large, small := s.dial(), s.dial(), s.dial()
	command := encode("ECHO", strings.Repeat("x", 400<<10))
	hog.send(command[:len(command)-1])
	eventually(t, "the hog holds all", func() bool { return s.buffers.left.Load() == 0 })

	large.send(command[:smallBuffer])
	large.expect("a large command", "-OOM the server's buffers are full...")
	small.script("MULTI => +OK", "BF.ADD k a => +QUEUED", "EXEC => *1 :1")

	hog.send("\n")
	hog.expect("the hog's command", "$409600 ...")
	eventually(t, "the idle hog gives all back", func() bool { return s.buffers.left.Load() == allowance })
	hog.send(encode(strings.Fields("BF.MEXISTS k" + strings.Repeat(" a", 2*freeArgs))...))
	hog.expect("many arguments", "-OOM...")
	hog.script("PING => +PONG")
}

func TestTransactionLimits(t *testing.T) {
	start(t, testConfig{limit: func(l *limits) { l.queued, l.queuedBytes, l.unread = 2, 30_000, 500 }}).dial().script(
		"MULTI => +OK", "BF.ADD k a => +QUEUED", "PING => +QUEUED", "PING => -ERR the transaction is over the limit...",
		"EXEC => -EXECABORT...",
		"MULTI => +OK", "ECHO "+strings.Repeat("x", 20_000)+" => +QUEUED", "ECHO "+strings.Repeat("x", 20_000)+" => -ERR the transaction is over...",
		"DISCARD => +OK", "EXISTS k => :0",
		"MULTI => +OK", "COMMAND => +QUEUED", "COMMAND => +QUEUED", "EXEC => *2 ...-ERR the transaction's replies are too large...",
	)
}

func TestTransactionsRepliesDrawOnTheAllowance(t *testing.T) {
	const commands = 1000 // their replies are megabytes
	c := start(t, testConfig{limit: func(l *limits) { l.buffers = 1 << 20 }}).dial()
	c.script(slices.Concat([]string{"MULTI => +OK"}, slices.Repeat([]string{"COMMAND => +QUEUED"}, commands), []string{"BF.ADD k a => +QUEUED"})...)
	c.send("EXEC\r\n")
	if got := c.read(); len(got) > 2*roundBytes+1<<20 || !strings.HasSuffix(got, "-"+errBuffers+"\r\n:1\r\n") {
		t.Fatalf("the replies have %d bytes and end in %q", len(got), got[len(got)-80:])
	}
}

// The round is run by hand, to see what it does with the store locked.
func TestListingsHoldNobodyUp(t *testing.T) {
	s := start(t, testConfig{})
	writer := s.dial()
	writer.script("BF.ADD old x => :1")
	near, far := net.Pipe()
	defer far.Close()
	c := newConn(s.Server, near, 0)
	defer c.close()
	c.in.makeRoom(true)
	must(t, c.in.fill(strings.NewReader("KEYS *\r\nSCAN 0 MATCH n*\r\n")))

	full := c.runCommands()
	c.unlock()
	if !full || !c.in.partial() || len(c.reply.Bytes) > 0 {
		t.Fatalf("under one lock it went on to the next listing, or matched names: %q", c.reply.Bytes)
	}
	writer.script("BF.ADD new x => :1")
	c.settle()
	c.runRounds()
	reader := &testClient{far, t, bufio.NewReader(far)}
	reader.expect("KEYS", "*1 $3 old")
	reader.expect("SCAN", "*2 $1 0 *1 $3 new")
}

func TestListingsDrawOnTheAllowance(t *testing.T) {
	const names, listings = 100, 1000
	c := start(t, testConfig{limit: func(l *limits) { l.buffers = 1 << 20 }}).dial()
	var script []string
	for i := range names {
		script = append(script, fmt.Sprintf("BF.ADD %d x => :1", i))
	}
	c.script(slices.Concat(script, []string{"MULTI => +OK"}, slices.Repeat([]string{"KEYS 7 => +QUEUED"}, listings))...)
	c.script("EXEC => *1000 *1 $1 7 ...-OOM...")
}

func TestLongPatternsAreRefused(t *testing.T) {
	const refused = " => -ERR the pattern is over the limit..."
	half := strings.Repeat("x", 513)
	start(t, testConfig{}).dial().script(
		"KEYS "+half+half+refused, "CONFIG GET "+half+" => *0", "CONFIG GET "+half+" "+half+refused,
	)
}
