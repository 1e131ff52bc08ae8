package testredis

import (
	"context"
	"errors"
	"io"
	"net"
	"slices"
	"strconv"

	"github.com/redis/go-redis/v9"

	"github.com/doorlist-go/doorlist/internal/testing/testserver"
)

// LossyRedisClient returns a client with go-redis's defaults, retries included.
// It shows lose each request that the server has run, and the start of the
// reply. If lose returns true, the connection breaks and the reply is lost.
func LossyRedisClient(addr string, lose func(request, reply string) bool) *redis.Client {
	return redis.NewClient(&redis.Options{Addr: addr, ReadTimeout: testserver.StartTimeout, Dialer: func(ctx context.Context, network, addr string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, addr)
		if err != nil {
			return nil, err
		}
		return &lossyConn{Conn: conn, lose: lose}, nil
	}})
}

type lossyConn struct {
	net.Conn
	lose    func(request, reply string) bool
	request []byte
	lost    bool
}

func (c *lossyConn) Write(p []byte) (int, error) {
	c.request = append(c.request, p...)
	return c.Conn.Write(p)
}

func (c *lossyConn) Read(p []byte) (int, error) {
	if c.lost {
		return 0, io.EOF
	}
	n, err := c.Conn.Read(p)
	request := string(c.request)
	c.request = nil
	if n > 0 && request != "" && c.lose(request, string(p[:n])) {
		c.lost = true
		return 0, io.EOF
	}
	return n, err
}

// Replay runs a request again, as when the copy that a client gave up on arrives late.
func (s *Redis) Replay(ctx context.Context, request string) error {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", s.Addr())
	if err != nil {
		return err
	}
	defer conn.Close()
	if _, err := io.WriteString(conn, request+"QUIT\r\n"); err != nil {
		return err
	}
	_, err = io.Copy(io.Discard, conn)
	return err
}

// MoveSlot moves the slot of key, which must exist, by some places round the
// Cluster's nodes. It goes key by key, as redis-cli does, and calls step at each
// stage at which the two nodes share the slot.
func (c *RedisCluster) MoveSlot(ctx context.Context, key string, places int, step func()) error {
	owner := slices.IndexFunc(c.Nodes, func(node *Redis) bool { return node.Admin.Exists(ctx, key).Val() == 1 })
	if owner < 0 {
		return errors.New("no node has " + key)
	}
	from, to := c.Nodes[owner], c.Nodes[(owner+places+len(c.Nodes))%len(c.Nodes)]
	slot := int(from.Admin.ClusterKeySlot(ctx, key).Val())
	setSlot := func(node *Redis, state string, peer *Redis) error {
		return node.Admin.Do(ctx, "CLUSTER", "SETSLOT", slot, state, peer.Admin.ClusterMyID(ctx).Val()).Err()
	}
	if err := errors.Join(setSlot(to, "IMPORTING", from), setSlot(from, "MIGRATING", to)); err != nil {
		return err
	}
	for {
		step()
		keys, err := from.Admin.ClusterGetKeysInSlot(ctx, slot, 1).Result()
		if err != nil {
			return err
		}
		if len(keys) == 0 {
			break
		}
		if err := from.Admin.Migrate(ctx, "127.0.0.1", strconv.Itoa(to.Port), keys[0], 0, testserver.StartTimeout).Err(); err != nil {
			return err
		}
	}
	err := errors.Join(setSlot(to, "NODE", to), setSlot(from, "NODE", to))
	for _, node := range c.Nodes {
		err = errors.Join(err, setSlot(node, "NODE", to))
	}
	return err
}
