package mysql

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"time"

	wire "github.com/go-mysql-org/go-mysql/mysql"
)

// heartbeat is how often an idle server shows that the stream is alive.
const heartbeat = 250 * time.Millisecond

// A dump is a connection on which the server sends its binary log.
//
// go-mysql's BinlogSyncer would do, but that it cannot be interrupted while it
// connects, and on closing it kills a connection by number, which after a
// restart or a failover is someone else's.
type dump struct{ *direct }

// dump asks for the log from a position on, if verify accepts the server's role.
// The connection closes when ctx ends.
func (s *server) dump(ctx context.Context, from position, verify func(role string) error) (dump, error) {
	// "NONE" says that we understand checksums, and spares the first event one.
	// Capability 4 is MariaDB's GTID events, which mark where a commit starts.
	session := fmt.Sprintf(`SET @master_binlog_checksum = 'NONE', @source_binlog_checksum = 'NONE',
		@master_heartbeat_period = %[1]d, @source_heartbeat_period = %[1]d, @mariadb_slave_capability = 4`, heartbeat)
	conn, err := s.connect(ctx, verify, session)
	if err != nil {
		return dump{}, err
	}

	// The server drops an earlier follower that has the same id.
	serverID := 1<<31 | rand.Uint32()
	arguments := binary.LittleEndian.AppendUint32(nil, uint32(from.offset))
	arguments = binary.LittleEndian.AppendUint16(arguments, 0)
	arguments = binary.LittleEndian.AppendUint32(arguments, serverID)
	if err = conn.send(wire.COM_BINLOG_DUMP, append(arguments, from.file...)); err != nil {
		conn.close()
	}
	return dump{conn}, err
}

// next returns the next event, undecoded.
func (d dump) next() ([]byte, error) {
	packet, err := d.ReadPacket()
	switch {
	case err != nil:
		return nil, err
	case len(packet) > 0 && packet[0] == wire.OK_HEADER:
		return packet[1:], nil
	case len(packet) > 0 && packet[0] == wire.ERR_HEADER:
		return nil, d.refusal(packet)
	}
	return nil, errors.New("the server ended the stream")
}

// A watchedConn takes silence for a network that has dropped every connection
// without a word, the pooled ones too.
type watchedConn struct {
	net.Conn
	primary *primary
}

func (c *watchedConn) Read(p []byte) (n int, err error) {
	// The second look is in case it was this process that stood still.
	for _, wait := range []time.Duration{patience, patience / 10} {
		if err = c.SetReadDeadline(time.Now().Add(wait)); err == nil {
			n, err = c.Conn.Read(p)
		}
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			return n, err
		}
	}
	c.primary.disconnect()
	return n, err
}
