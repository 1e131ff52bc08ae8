package torture

import (
	"context"
	"net"
	"sync"
	"sync/atomic"

	"github.com/redis/go-redis/v9"
)

// A link is one instance's connections to Redis. A proxy would not do, since
// Sentinel and Cluster tell their clients where to connect.
type link struct {
	stalled sync.RWMutex // traffic waits while it is locked
	cuts    atomic.Int64
}

func (l *link) attach(client redis.UniversalClient) {
	if cluster, ok := client.(*redis.ClusterClient); ok {
		cluster.OnNewNode(func(node *redis.Client) { node.AddHook(l) })
		return
	}
	client.AddHook(l)
}

// stall holds all traffic until heal, which delivers it late and intact.
func (l *link) stall() (heal func()) {
	l.stalled.Lock()
	return l.stalled.Unlock
}

// cut breaks every open connection, and loses what is on its way.
func (l *link) cut() { l.cuts.Add(1) }

func (l *link) DialHook(dial redis.DialHook) redis.DialHook {
	return func(ctx context.Context, network, addr string) (net.Conn, error) {
		conn, err := dial(ctx, network, addr)
		if err != nil {
			return nil, err
		}
		return linkedConn{conn.(*net.TCPConn), l, l.cuts.Load()}, nil
	}
}

func (*link) ProcessHook(next redis.ProcessHook) redis.ProcessHook { return next }

func (*link) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return next
}

type linkedConn struct {
	*net.TCPConn
	link *link
	cuts int64 // before it was made
}

func (c linkedConn) passes() bool {
	c.link.stalled.RLock()
	defer c.link.stalled.RUnlock()
	return c.link.cuts.Load() == c.cuts
}

func (c linkedConn) Read(p []byte) (int, error) {
	n, err := c.TCPConn.Read(p)
	if !c.passes() {
		return 0, net.ErrClosed
	}
	return n, err
}

func (c linkedConn) Write(p []byte) (int, error) {
	if !c.passes() {
		return 0, net.ErrClosed
	}
	return c.TCPConn.Write(p)
}
