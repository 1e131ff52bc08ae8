package testserver

import (
	"context"
	"errors"
	"fmt"
	"net"
)

// A PgBouncer pools the connections of the role "reader" by transaction, over two sessions.
type PgBouncer struct {
	*Process
	Addr string
}

// StartPgBouncer starts a pooler in front of s.
func (s *Postgres) StartPgBouncer(ctx context.Context) (*PgBouncer, error) {
	program, err := Find("pgbouncer")
	if err != nil {
		return nil, err
	}
	port, err := FreePort()
	if err != nil {
		return nil, err
	}
	dir, err := NewUnprivilegedDir("pgbouncer")
	if err != nil {
		return nil, err
	}
	b := &PgBouncer{Addr: Addr(port), Process: &Process{Dir: dir, Program: program, Args: []string{"pgbouncer.ini"}}}
	b.Ready = func(ctx context.Context) error {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", b.Addr)
		if err != nil {
			return err
		}
		return conn.Close()
	}
	err = errors.Join(dir.WriteFile("users", fmt.Appendf(nil, "%q %q\n", "reader", PostgresPassword)),
		dir.WriteFile("pgbouncer.ini", fmt.Appendf(nil, `[databases]
* = host=127.0.0.1 port=%d
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %d
unix_socket_dir =
auth_type = scram-sha-256
auth_file = users
pool_mode = transaction
default_pool_size = 2
server_round_robin = 1
`, s.Port, port)))
	if err == nil {
		err = b.Start(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, b.Close())
	}
	return b, nil
}
