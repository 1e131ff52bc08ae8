package resp

import (
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/doorlist-go/doorlist/internal/app/socket"
)

// sweepEvery is how often the write loop looks for idle guests, and for a shutdown.
const sweepEvery = 50 * time.Millisecond

// A writeLoop runs the rounds of the connections that send nothing but writes,
// in one goroutine: it reads from all that are ready, saves one commit, and
// answers them all. Left to their own goroutines they would wake a thread for
// each request that arrives during an fsync, which costs more than the request.
//
// It waits for nothing but the disk. A guest that needs anything else goes back
// to its goroutine, with its input as it stands. The loop runs only while it has
// guests. The zero writeLoop is ready for use.
type writeLoop struct {
	mu     sync.Mutex
	epoll  int            // open while guests is not nil
	guests map[int]*guest // nil while the loop is not running
}

type guest struct {
	*conn
	fd     int
	active bool // since the last sweep
	left   chan struct{}
}

// host lends c to the loop, and returns when the loop is done with it. If c has
// no plain socket, or the system has no descriptor to spare, that is at once.
func (l *writeLoop) host(c *conn) {
	plain, ok := c.socket.(*socket.Conn)
	if !ok || !c.out.empty() {
		return
	}
	fd, err := plain.Detach() // or the runtime's poller would still wake for it
	if err != nil {
		return
	}
	c.out.hold()
	if g := (&guest{conn: c, fd: fd, active: true, left: make(chan struct{})}); l.admit(g) {
		<-g.left
	}
	plain.Reattach()
	c.out.release()
}

func (l *writeLoop) admit(g *guest) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.guests == nil {
		epoll, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
		if err != nil {
			return false
		}
		l.epoll, l.guests = epoll, make(map[int]*guest)
		g.server.serving.Go(func() { l.run(g.server, epoll) })
	}
	if unix.EpollCtl(l.epoll, unix.EPOLL_CTL_ADD, g.fd, &unix.EpollEvent{Events: unix.EPOLLIN, Fd: int32(g.fd)}) != nil {
		return false
	}
	l.guests[g.fd] = g
	return true
}

func (l *writeLoop) run(s *Server, epoll int) {
	defer unix.Close(epoll)
	events := make([]unix.EpollEvent, 1024)
	var ready []*guest
	for swept := time.Now(); ; {
		n, _ := unix.EpollWait(epoll, events, int(sweepEvery/time.Millisecond)) // only a signal fails it
		ready = l.find(ready[:0], events[:max(n, 0)])
		l.serve(s, ready)
		if time.Since(swept) >= sweepEvery {
			if !l.sweep(s.closing.Load()) {
				return
			}
			swept = time.Now()
		}
	}
}

func (l *writeLoop) find(ready []*guest, events []unix.EpollEvent) []*guest {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, event := range events {
		ready = append(ready, l.guests[int(event.Fd)])
	}
	return ready
}

// serve runs one round of each guest, with one commit for all.
func (l *writeLoop) serve(s *Server, ready []*guest) {
	waiting := ready[:0]
	for _, g := range ready {
		// The end of the input, or an error, is read again by the guest's goroutine.
		if g.in.makeRoom(true) && g.in.fill(g.socket) == nil {
			g.runCommands(writes)
			g.unlock()
		}
		if g.active = len(g.unsettled) > 0; g.active {
			waiting = append(waiting, g)
		} else {
			l.dismiss(g)
		}
	}
	if len(waiting) > 0 {
		s.store.Flush()
	}
	for _, g := range waiting {
		if g.settle(); g.quitting || g.in.partial() || !g.out.empty() {
			l.dismiss(g)
		}
	}
}

// sweep dismisses the idle guests, or all, and reports whether the loop goes on.
func (l *writeLoop) sweep(all bool) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, g := range l.guests {
		if all || !g.active {
			l.dismissLocked(g)
		} else {
			g.active = false
		}
	}
	if len(l.guests) == 0 {
		l.guests = nil
	}
	return l.guests != nil
}

func (l *writeLoop) dismiss(g *guest) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.dismissLocked(g)
}

func (l *writeLoop) dismissLocked(g *guest) {
	_ = unix.EpollCtl(l.epoll, unix.EPOLL_CTL_DEL, g.fd, nil) // it cannot fail for one that was added
	delete(l.guests, g.fd)
	close(g.left)
}
