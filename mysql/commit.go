package mysql

import (
	"context"
	"errors"
	"slices"

	wire "github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"
	"github.com/klauspost/compress/zstd"
)

// A commitReader delivers the changes in each commit, and knows where one ends.
type commitReader struct {
	stream *stream
	// parser reads the log. inner reads compressed commits, whose events have no checksums.
	parser, inner *replication.BinlogParser
	rowData       []byte // of the last rows event parsed, still encoded
	zstd          *zstd.Decoder
	xa            preparedSet

	open      bool // a commit has begun
	several   bool // it has statements up to a COMMIT, and not just one
	anonymous bool // it has no GTID
	innodb    bool // it ended as InnoDB's commits do
}

// restart forgets a commit that was cut short. The server sends it again.
func (c *commitReader) restart() {
	c.parser, c.inner = c.newParser(), c.newParser()
	c.open, c.xa.current = false, nil
}

// newParser returns a parser that leaves rows encoded, since most are of other tables.
func (c *commitReader) newParser() *replication.BinlogParser {
	p := replication.NewBinlogParser()
	if c.stream.server.mariadb {
		p.SetFlavor(wire.MariaDBFlavor)
	}
	p.SetTableMapOptionalMetaDecodeFunc(func([]byte) error { return nil })
	p.SetRowsEventDecodeFunc(func(e *replication.RowsEvent, data []byte) error {
		n, err := e.DecodeHeader(data)
		c.rowData = data[n:]
		return err
	})
	return p
}

func (c *commitReader) parse(raw []byte) (*replication.BinlogEvent, error) {
	const typeOffset = 4
	if len(raw) >= replication.EventHeaderSize && raw[typeOffset] == byte(replication.TRANSACTION_PAYLOAD_EVENT) {
		// The parser would inflate a whole commit, of up to a gigabyte, at once.
		e := &replication.BinlogEvent{RawData: raw, Header: new(replication.EventHeader)}
		return e, e.Header.Decode(raw)
	}
	e, err := parseEvent(c.parser, raw)
	if err == nil && e.Header.EventType == replication.FORMAT_DESCRIPTION_EVENT {
		plain := slices.Clone(raw)
		plain[len(plain)-replication.BinlogChecksumLength-1] = byte(replication.BINLOG_CHECKSUM_ALG_OFF)
		_, err = parseEvent(c.inner, plain)
	}
	return e, err
}

func parseEvent(p *replication.BinlogParser, raw []byte) (e *replication.BinlogEvent, err error) {
	defer func() {
		if recover() != nil { // the parser trusts the lengths in an event
			err = gapf("an event is malformed")
		}
	}()
	if e, err = p.Parse(raw); err != nil {
		if detail, ok := errors.AsType[*replication.EventError](err); ok { // which would print rows
			err = errors.New(detail.Err)
		}
		return nil, gapf("an event cannot be read: %w", err)
	}
	return e, nil
}

// The flag of MariaDB's GTID event that go-mysql has no name for.
const mariadbPreparedXA = 64

func (c *commitReader) apply(ctx context.Context, e *replication.BinlogEvent) error {
	switch event := e.Event.(type) {
	case *replication.GTIDEvent, *replication.GtidTaggedLogEvent:
		c.begin(false, e.Header.EventType == replication.ANONYMOUS_GTID_EVENT)
		return nil
	case *replication.MariadbGTIDEvent:
		c.begin(!event.IsStandalone(), false)
		if event.Flags&mariadbPreparedXA != 0 {
			c.xa.start()
		}
		return nil
	case *replication.QueryEvent:
		return c.statement(ctx, parseStatement(string(event.Schema), string(event.Query)))
	case *replication.RowsEvent:
		c.stream.unlogged.noteWrite(event.Table.Table)
		rows := &rowsEvent{RowsEvent: event, kind: e.Header.EventType, data: c.rowData}
		if c.xa.current != nil {
			c.xa.add(rows)
			return nil
		}
		return c.stream.deliver(ctx, rows)
	}

	switch e.Header.EventType {
	case replication.XID_EVENT:
		c.open, c.innodb = false, true
	case replication.XA_PREPARE_LOG_EVENT:
		c.open = false
		return c.xa.prepare(ctx, c.stream, e.RawData[replication.EventHeaderSize] != 0)
	case replication.TRANSACTION_PAYLOAD_EVENT:
		return c.inflate(ctx, e.RawData[replication.EventHeaderSize:])
	case replication.TABLE_MAP_EVENT, replication.ROWS_QUERY_EVENT, replication.MARIADB_ANNOTATE_ROWS_EVENT,
		replication.PREVIOUS_GTIDS_EVENT, replication.MARIADB_GTID_LIST_EVENT, replication.MARIADB_BINLOG_CHECKPOINT_EVENT,
		replication.IGNORABLE_EVENT, replication.TRANSACTION_CONTEXT_EVENT, replication.VIEW_CHANGE_EVENT:
	case replication.INTVAR_EVENT, replication.RAND_EVENT, replication.USER_VAR_EVENT:
		// The statement that they belong to comes next.
	case replication.BEGIN_LOAD_QUERY_EVENT, replication.APPEND_BLOCK_EVENT, replication.EXECUTE_LOAD_QUERY_EVENT:
		c.lose(errStatementFormat)
	case replication.INCIDENT_EVENT:
		return gapf("the server reports that it failed to log some changes")
	default:
		return gapf("events of type %d are not understood", e.Header.EventType)
	}
	return nil
}

func (c *commitReader) begin(several, anonymous bool) {
	c.open, c.several, c.anonymous, c.innodb = true, several, anonymous, false
}

var errStatementFormat = errors.New("a write was logged as a statement, which hides its keys: " +
	"every session must have binlog_format = ROW")

// lose tells every sink of a write whose keys are unknown. In an XA transaction
// that waits for its commit, since a rescan before then would miss the keys.
func (c *commitReader) lose(reason error) {
	if c.xa.current != nil {
		c.xa.current.unknown = reason
		return
	}
	c.stream.loseAll(reason)
}

func (c *commitReader) statement(ctx context.Context, s statement) error {
	c.stream.unlogged.noteStatement(s)
	switch s.kind {
	case begins:
		c.several = true
	case ends:
		c.several = false
	case xaStarts:
		c.several = true
		c.xa.start()
	case xaEnds:
		c.xa.name(s.xid)
	case xaCommits, xaRollsBack:
		if err := c.xa.finish(ctx, c.stream, s.xid, s.kind == xaCommits); err != nil {
			return err
		}
	case alters:
		c.stream.ddl(s)
	case writes:
		c.lose(errStatementFormat)
	case harmless:
	}
	c.open = c.open && c.several
	return nil
}
