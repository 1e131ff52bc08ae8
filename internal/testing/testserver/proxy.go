package testserver

import (
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// A Proxy forwards TCP connections to a server, and stages network faults.
type Proxy struct {
	listener net.Listener
	running  sync.WaitGroup
	delay    atomic.Int64

	mu        sync.Mutex
	target    string
	links     map[*link]struct{}
	blackHole bool
	closed    bool
	flowing   chan struct{} // open during a stall, closed otherwise
}

type link struct {
	client, server net.Conn
	dead           atomic.Bool
}

// NewProxy listens on a free loopback port and forwards to target.
func NewProxy(target string) (*Proxy, error) {
	listener, err := net.Listen("tcp", Addr(0))
	if err != nil {
		return nil, err
	}
	p := &Proxy{listener: listener, target: target, links: map[*link]struct{}{}, flowing: make(chan struct{})}
	close(p.flowing)
	p.running.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			p.running.Go(func() { p.serve(client) })
		}
	})
	return p, nil
}

// Addr returns the address that clients connect to.
func (p *Proxy) Addr() string { return p.listener.Addr().String() }

// Redirect sends later connections to another server.
func (p *Proxy) Redirect(target string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.target = target
}

// Cut closes every open connection.
func (p *Proxy) Cut() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for l := range p.links {
		l.close()
	}
}

// Delay holds back each chunk of data by d, in both directions, until Heal.
func (p *Proxy) Delay(d time.Duration) { p.delay.Store(int64(d)) }

// Stall stops all traffic until Heal, which delivers it late and intact.
func (p *Proxy) Stall() {
	p.mu.Lock()
	defer p.mu.Unlock()
	select {
	case <-p.flowing:
		p.flowing = make(chan struct{})
	default:
	}
}

// BlackHole silences every open connection, and each one made before Heal, for
// good, as a firewall does that has lost its state: the client is never told.
// The server sees its end close when the client's does.
func (p *Proxy) BlackHole() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.blackHole = true
	for l := range p.links {
		l.dead.Store(true)
	}
}

// Heal ends a Delay, a Stall or a BlackHole.
func (p *Proxy) Heal() {
	p.Delay(0)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.blackHole = false
	select {
	case <-p.flowing:
	default:
		close(p.flowing)
	}
}

// Close stops the proxy and closes its connections.
func (p *Proxy) Close() error {
	err := p.listener.Close()
	p.mu.Lock()
	p.closed = true
	p.mu.Unlock()
	p.Cut()
	p.Heal()
	p.running.Wait()
	return err
}

func (p *Proxy) serve(client net.Conn) {
	defer client.Close()
	p.mu.Lock()
	target := p.target
	p.mu.Unlock()
	server, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	l := &link{client: client, server: server}
	defer l.close()
	if !p.track(l) {
		return
	}
	p.running.Go(func() {
		p.forward(l, client, server)
		if !l.dead.Load() {
			l.close()
		}
	})
	p.forward(l, server, client)
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.links, l)
}

func (p *Proxy) track(l *link) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	l.dead.Store(p.blackHole)
	p.links[l] = struct{}{}
	return !p.closed
}

func (p *Proxy) forward(l *link, dst io.Writer, src io.Reader) {
	buf := make([]byte, 64<<10)
	for {
		n, err := src.Read(buf)
		if err != nil {
			return
		}
		time.Sleep(time.Duration(p.delay.Load()))
		p.mu.Lock()
		flowing := p.flowing
		p.mu.Unlock()
		<-flowing
		if l.dead.Load() {
			continue
		}
		if _, err := dst.Write(buf[:n]); err != nil {
			return
		}
	}
}

func (l *link) close() {
	l.client.Close()
	l.server.Close()
}
