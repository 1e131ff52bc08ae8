package resp

import (
	"io"
	"net"
	"testing"
	"time"
)

// The client reads too little to wake a write that waits on a buffer of the default size.
func TestSlowReaderIsSeenToRead(t *testing.T) {
	s := start(t, testConfig{limit: func(l *limits) { l.timeout = time.Hour }})
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	client, err := net.Dial("tcp", listener.Addr().String())
	must(t, err)
	defer client.Close()
	must(t, client.(*net.TCPConn).SetReadBuffer(roundBytes/4))
	accepted, err := listener.Accept()
	must(t, err)
	defer accepted.Close()

	o := newOutbox(s.Server, accepted)
	must(t, o.send(make([]byte, 32<<20), s.limits.unread, 0))
	moved := func() time.Time {
		o.mu.Lock()
		defer o.mu.Unlock()
		return o.moved
	}
	eventually(t, "the sockets are full", func() bool { return time.Since(moved()) > 4*checkEvery })

	before := moved()
	_, err = io.CopyN(io.Discard, client, 3*roundBytes)
	must(t, err)
	eventually(t, "the reading is noticed", func() bool { return moved().After(before) })
}
