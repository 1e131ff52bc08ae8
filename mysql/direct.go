package mysql

import (
	"context"
	"net"

	"github.com/go-mysql-org/go-mysql/client"
	wire "github.com/go-mysql-org/go-mysql/mysql"
)

// A direct connection is one outside the pools, for the binary log.
type direct struct {
	*client.Conn
	close func()
}

// connect makes a direct connection and runs session on it, if verify accepts the
// server's role. It closes when ctx ends.
func (s *server) connect(ctx context.Context, verify func(role string) error, session string) (*direct, error) {
	prompt, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	socket, err := s.primary.dial(prompt, s.config.Net, s.config.Addr)
	if err != nil {
		return nil, err
	}
	socket = &watchedConn{socket, &s.primary}
	hangUp := func() { socket.Close() }
	defer context.AfterFunc(prompt, hangUp)()
	release := context.AfterFunc(ctx, hangUp)
	d := &direct{close: func() { release(); hangUp() }}

	dial := func(context.Context, string, string) (net.Conn, error) { return socket, nil }
	d.Conn, err = client.ConnectWithDialer(prompt, s.config.Net, s.config.Addr, s.config.User, s.config.Passwd, "", dial,
		func(c *client.Conn) error {
			c.SetTLSConfig(s.config.TLS)
			c.UnsetCapability(wire.CLIENT_DEPRECATE_EOF) // so that every server frames a result alike
			return nil
		})
	if err != nil {
		d.close()
		return nil, loginError{err}
	}
	if err := d.prepare(s, verify, session); err != nil {
		d.close()
		return nil, err
	}
	return d, nil
}

func (d *direct) prepare(s *server, verify func(role string) error, session string) error {
	if _, err := d.Execute(session); err != nil {
		return err
	}
	result, err := d.Execute("SELECT " + s.roleSQL())
	if err != nil {
		return err
	}
	role, err := result.GetString(0, 0)
	if err != nil {
		return err
	}
	return verify(role)
}

// send starts a command.
func (d *direct) send(command byte, arguments []byte) error {
	d.ResetSequence()
	return d.WritePacket(append([]byte{4: command}, arguments...)) // after room for the header
}

// refusal returns the error in an error packet.
func (d *direct) refusal(packet []byte) error {
	if len(packet) < 9 { // the library trusts it to hold a code and a state
		return wire.ErrMalformPacket
	}
	return d.HandleErrorPacket(packet)
}
