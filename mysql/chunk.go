package mysql

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode"

	wire "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/doorlist-go/doorlist/internal/sql/sqldb"
)

// A chunk is up to [sqldb.ChunkRows] keys, as the binary protocol has them.
type chunk struct {
	keys   []byte // end to end
	bounds []int  // one more than there are keys
}

func (c *chunk) len() int { return len(c.bounds) - 1 }

func (c *chunk) last() []byte { return c.keys[c.bounds[c.len()-1]:c.bounds[c.len()]] }

func (c *chunk) dropLast() { c.bounds = c.bounds[:c.len()] }

func (c *chunk) all(yield func(key []byte) bool) {
	for i := range c.len() {
		if !yield(c.keys[c.bounds[i]:c.bounds[i+1]]) {
			return
		}
	}
}

// A chunkReader takes rows straight from the socket. Both client libraries spend
// as long on a row as the server does, and their garbage would double the heap.
type chunkReader struct {
	*direct
	packets *bufio.Reader // the library has a buffer too; each is empty between replies
	table   *table
	// MariaDB orders a CHAR column that does not pad as if it did, but compares it
	// as if not: "a" comes after "a\t", yet is not greater.
	misordered bool

	keys     chunk
	after    string // the last key read, as SQL
	asked    bool
	finished bool
}

func (s *server) newChunkReader(ctx context.Context, t *table, verify func(role string) error) (*chunkReader, error) {
	// If the server sorts rather than read the index, it by default compares only
	// the start of each key. A chunk would then end past keys that it lacks.
	const sortWholeKeys = "SET max_sort_length = 65536, sort_buffer_size = 2097152"
	conn, err := s.connect(ctx, nil, verify, append(s.sessionSQL(), sortWholeKeys)...)
	if err != nil {
		return nil, err
	}
	const longerThanAnyKey = 128 << 10
	packets := bufio.NewReaderSize(conn.Conn.Conn.Conn, longerThanAnyKey)
	unpadded := strings.Contains(t.key.collation, "_nopad_") || strings.Contains(t.key.collation, "_0900_")
	return &chunkReader{direct: conn, packets: packets, table: t, misordered: s.mariadb && t.key.dataType == "char" && unpadded}, nil
}

// ask sends the query for the next chunk, if that is still to do. It prepares
// it, since the server is slower to send integers as text.
func (r *chunkReader) ask() error {
	if r.asked || r.finished {
		return nil
	}
	key := quote(r.table.key.name)
	statement, err := r.Prepare(sqldb.ChunkQuery(key, r.table.name.String(), key, r.after))
	if err != nil {
		return err
	}
	r.asked = true
	const noCursor, once = 0, 1
	err = r.send(wire.COM_STMT_EXECUTE, append(binary.LittleEndian.AppendUint32(nil, statement.ID), noCursor, once, 0, 0, 0))
	return cmp.Or(err, statement.Close()) // which has no reply, and takes effect after the query
}

// read returns the next chunk, which is valid until the next read.
func (r *chunkReader) read() (*chunk, error) {
	if err := r.ask(); err != nil {
		return nil, err
	}
	if err := r.readReply(&r.keys); err != nil {
		return nil, err
	}
	if r.asked, r.finished = false, r.keys.len() < sqldb.ChunkRows; r.finished {
		return &r.keys, nil
	}
	// Only what is unprintable sorts below a space. The next chunk has the keys left out.
	for r.misordered && r.keys.len() > 0 && bytes.ContainsFunc(r.keys.last(), unprintable) {
		r.keys.dropLast()
	}
	if r.keys.len() == 0 || r.table.key.literal(r.keys.last()) == r.after {
		return nil, fmt.Errorf("the server cannot page through %d keys in a row: they hold control characters, "+
			"or bytes that their character set lacks; make the column VARBINARY", sqldb.ChunkRows)
	}
	r.after = r.table.key.literal(r.keys.last())
	return &r.keys, nil
}

func unprintable(r rune) bool { return !unicode.IsPrint(r) }

// readReply takes the count of columns, the one column, an end mark, the rows,
// and an end mark.
func (r *chunkReader) readReply(into *chunk) error {
	for i := range 3 {
		if packet, err := r.next(); err != nil {
			return err
		} else if i == 2 && packet[0] != wire.EOF_HEADER {
			return wire.ErrMalformPacket
		}
	}
	width := r.table.key.bits() / 8
	if width == 3 { // MEDIUMINT is sent as an INT
		width = 4
	}
	into.keys, into.bounds = into.keys[:0], append(into.bounds[:0], 0)
	for {
		row, err := r.next()
		if err != nil || row[0] == wire.EOF_HEADER {
			return err
		}
		value, ok := onlyValue(row, width)
		if !ok {
			return errors.New("the key column has come to hold another type")
		}
		into.keys = append(into.keys, value...)
		into.bounds = append(into.bounds, len(into.keys))
	}
}

// next returns a packet that is not empty, and is valid until the next call.
func (r *chunkReader) next() ([]byte, error) {
	const headerSize = 4
	header, err := r.packets.Peek(headerSize)
	if err != nil {
		return nil, err
	}
	packet, err := r.packets.Peek(headerSize + int(wire.FixedLengthInt(header[:3])))
	switch {
	case err != nil:
		return nil, err
	case len(packet) == headerSize:
		return nil, wire.ErrMalformPacket
	case packet[headerSize] == wire.ERR_HEADER:
		return nil, r.refusal(packet[headerSize:])
	}
	_, err = r.packets.Discard(len(packet))
	return packet[headerSize:], err
}

// onlyValue returns the value in a binary row of one column: an integer of the
// given width, or a string if that is zero.
func onlyValue(row []byte, width int) ([]byte, bool) {
	if len(row) < 3 || row[0] != 0 || row[1] != 0 { // the second byte would mark a NULL
		return nil, false
	}
	switch value := row[2:]; {
	case width > 0:
		return value, len(value) == width
	case value[0] == 0xFC && len(value) >= 3: // two bytes of length follow
		return value[3:], len(value)-3 == int(binary.LittleEndian.Uint16(value[1:]))
	default:
		return value[1:], len(value)-1 == int(value[0])
	}
}

// integer returns a chunk's key as [doorlist.ID] holds it.
func integer(key []byte, unsigned bool) int64 {
	if len(key) == 8 {
		return int64(binary.LittleEndian.Uint64(key))
	}
	n, unused := wire.FixedLengthInt(key), 64-8*len(key)
	if unsigned {
		return int64(n)
	}
	return int64(n<<unused) >> unused
}

// literal returns a chunk's key as SQL.
func (c column) literal(key []byte) string {
	switch {
	case c.bits() > 0 && c.unsigned():
		return strconv.FormatUint(uint64(integer(key, true)), 10)
	case c.bits() > 0:
		return strconv.FormatInt(integer(key, false), 10)
	case c.dataType == "binary", c.dataType == "varbinary":
		return fmt.Sprintf("_binary X'%x'", key)
	}
	return fmt.Sprintf("_utf8mb4 X'%x'", key)
}
