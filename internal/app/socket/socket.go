// Package socket makes a server's connections cheaper to use. For a small
// request, telling the scheduler of each system call and moving each deadline's
// timer cost more than doorlist's own work.
//
// Only plain sockets on Linux are tuned. All others are left as they are.
package socket

import (
	"crypto/tls"
	"net"
)

// Listener returns a listener whose connections have been through [Tune].
func Listener(l net.Listener) net.Listener { return listener{l} }

type listener struct{ net.Listener }

func (l listener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return Tune(conn), nil
}

// Cut closes a connection at once. Closing one with TLS would first write to it.
func Cut(conn net.Conn) { withoutTLS(conn).Close() }

func withoutTLS(conn net.Conn) net.Conn {
	if secure, ok := conn.(*tls.Conn); ok {
		return secure.NetConn()
	}
	return conn
}
