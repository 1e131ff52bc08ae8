package postgres

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/doorlist-go/doorlist/internal/sql/sqldb"
)

// statusInterval is how often the stream acknowledges, and asks for a keepalive.
const statusInterval = 250 * time.Millisecond

// A stream is one replication connection and its temporary slot.
type stream struct {
	db         *DB
	server     *server
	slotPrefix string
	slot       string

	ctx     context.Context // its cause says why the stream broke
	stop    context.CancelCauseFunc
	started chan struct{} // closed once every later commit will be delivered
	ended   chan struct{}
	holdUp  atomic.Pointer[error] // why the slot is not there yet, which the watchdog sets
	members []string              // the fingerprints of the publication's tables before the slot was made

	applied   atomic.Uint64 // every commit before this position has been delivered
	advanced  chan struct{} // wakes the barrier
	releasing atomic.Uint64 // the position to acknowledge, which the watchdog sets
	began     time.Time
	heard     atomic.Int64 // the time from began to the last message
	hasSlot   atomic.Bool
	unsettled transactions
	caughtUp  string // the snapshot of the last barrier passed; the barrier's alone

	audiences map[uint32]*audience
}

func newStream(db *DB, on *server, slotPrefix string) *stream {
	s := &stream{
		db:         db,
		server:     on,
		slotPrefix: slotPrefix,
		slot:       slotPrefix + strings.ToLower(rand.Text()[:6]),
		began:      time.Now(),
		started:    make(chan struct{}),
		ended:      make(chan struct{}),
		advanced:   make(chan struct{}, 1),
		audiences:  map[uint32]*audience{},
	}
	s.ctx, s.stop = context.WithCancelCause(db.lifetime)
	return s
}

// err returns why the stream broke, or nil.
func (s *stream) err() error { return context.Cause(s.ctx) }

// blocked returns why a stream that is still starting is held up, or nil.
func (s *stream) blocked() error {
	if reason := s.holdUp.Load(); reason != nil && !s.hasSlot.Load() && s.err() == nil {
		return *reason
	}
	return nil
}

// reach reports whether target was applied before a time-out or a failure.
func (s *stream) reach(ctx context.Context, target pglogrepl.LSN, timeout <-chan time.Time) bool {
	for s.applied.Load() < uint64(target) {
		select {
		case <-s.advanced:
			continue
		case <-timeout:
		case <-ctx.Done():
		case <-s.ctx.Done():
		}
		return false
	}
	return true
}

func (s *stream) advance(to pglogrepl.LSN) {
	if uint64(to) > s.applied.Load() {
		s.applied.Store(uint64(to))
		select {
		case s.advanced <- struct{}{}:
		default:
		}
	}
}

// publishedAtStart reports whether the slot is younger than the table's entries
// in the publication, which end their relations' fingerprints.
func (s *stream) publishedAtStart(sub *subscription) bool {
	for _, fingerprint := range sub.fingerprints[:len(sub.table.owners())] {
		if !slices.Contains(s.members, fingerprint[strings.LastIndexByte(fingerprint, ' ')+1:]) {
			return false
		}
	}
	return true
}

func (s *stream) run() {
	defer close(s.ended)
	conn, pid, err := s.connect()
	if err != nil {
		s.stop(fmt.Errorf("opening a replication connection: %w", err))
		return
	}
	defer conn.Close(s.ctx)

	s.hear()
	var watchdog sync.WaitGroup
	defer watchdog.Wait()
	watchdog.Go(func() { s.stop(s.watch(pid)) })
	watchdog.Go(func() {
		s.db.demand.Watch(s.ctx, func() bool { return len(s.db.subs.All()) > 0 }, func() { s.stop(errAbandoned) })
	})
	if err := s.start(conn); err != nil {
		s.stop(fmt.Errorf("starting logical replication: %w", err))
		return
	}
	close(s.started)
	s.stop(fmt.Errorf("the replication stream broke: %w", s.receive(conn)))
}

func (s *stream) connect() (_ *pgconn.PgConn, pid int, err error) {
	config := s.db.config.Copy()
	maps.DeleteFunc(config.RuntimeParams, func(name, _ string) bool { return strings.EqualFold(name, "DateStyle") })
	maps.Copy(config.RuntimeParams, map[string]string{
		"DateStyle":         "ISO",
		"replication":       "database",
		"application_name":  applicationName,
		"statement_timeout": "0",
		// In each phase the server drops the slot of a client that has frozen.
		"lock_timeout":         "10min",
		"idle_session_timeout": "30s",
		"wal_sender_timeout":   "30s",
	})
	if s.server.version >= 17_00_00 {
		config.RuntimeParams["transaction_timeout"] = "0" // creating a slot and decoding are transactions too
	}
	var conn *pgx.Conn
	control := s.db.control
	err = control.ask(s.ctx, func(ctx context.Context) error {
		// The server may not know yet that the previous stream is dead.
		_, err := control.ExecContext(ctx,
			`SELECT pg_terminate_backend(active_pid, 500) FROM pg_replication_slots WHERE starts_with(slot_name, $1)`, s.slotPrefix)
		if err != nil {
			return err
		}
		s.members, err = sqldb.Collect(ctx, control, sqldb.One[string],
			"SELECT concat(("+publishedSQL+")) FROM (SELECT prrelid AS oid FROM pg_publication_rel) r")
		if err != nil {
			return err
		}
		if conn, err = pgx.ConnectConfig(ctx, config); err != nil {
			return err
		}
		var reached server
		if reached, pid, err = identifyServer(ctx, conn); err == nil && reached != *s.server {
			control.retire()
			err = errOtherServer
		}
		if err != nil {
			_ = conn.Close(ctx) // the first error is the one that matters
		}
		return err
	})
	if err != nil {
		return nil, 0, err
	}
	return conn.PgConn(), pid, nil
}

func (s *stream) start(conn *pgconn.PgConn) error {
	_, err := pglogrepl.CreateReplicationSlot(s.ctx, conn, s.slot, "pgoutput", pglogrepl.CreateReplicationSlotOptions{
		Temporary: true, Mode: pglogrepl.LogicalReplication, SnapshotAction: "NOEXPORT_SNAPSHOT",
	})
	if err != nil {
		return err
	}
	s.hear()
	s.hasSlot.Store(true)
	// Version 1 of the protocol sends whole transactions, and only committed ones.
	return pglogrepl.StartReplication(s.ctx, conn, s.slot, 0, pglogrepl.StartReplicationOptions{
		Mode:       pglogrepl.LogicalReplication,
		PluginArgs: []string{"proto_version '1'", "publication_names '" + publication + "'"},
	})
}

// receive returns only with an error.
func (s *stream) receive(conn *pgconn.PgConn) error {
	// A deadline and a closed socket stand in for a context, which would be
	// watched anew for each message.
	socket := conn.Conn()
	defer context.AfterFunc(s.ctx, func() { socket.Close() })()
	for {
		status := pglogrepl.StandbyStatusUpdate{WALWritePosition: pglogrepl.LSN(s.releasing.Load()), ReplyRequested: true}
		if err := pglogrepl.SendStandbyStatusUpdate(s.ctx, conn, status); err != nil {
			return err
		}
		if err := socket.SetReadDeadline(time.Now().Add(statusInterval)); err != nil {
			return err
		}
		for {
			message, err := conn.ReceiveMessage(context.Background())
			if pgconn.Timeout(err) && !conn.IsClosed() {
				break
			}
			if err == nil {
				s.hear()
				err = s.handle(message)
			}
			if err != nil {
				return err
			}
		}
	}
}

func (s *stream) handle(message pgproto3.BackendMessage) error {
	switch m := message.(type) {
	case *pgproto3.NoticeResponse, *pgproto3.ParameterStatus:
		return nil
	case *pgproto3.ErrorResponse:
		return pgconn.ErrorResponseToPgError(m)
	case *pgproto3.CopyDone, *pgproto3.CommandComplete:
		return errors.New("the server is shutting down")
	case *pgproto3.CopyData:
		switch {
		case len(m.Data) == 0:
		case m.Data[0] == pglogrepl.XLogDataByteID:
			data, err := pglogrepl.ParseXLogData(m.Data[1:])
			if err != nil {
				return err
			}
			return s.decode(data.WALData)
		case m.Data[0] == pglogrepl.PrimaryKeepaliveMessageByteID:
			keepalive, err := pglogrepl.ParsePrimaryKeepaliveMessage(m.Data[1:])
			if err != nil {
				return err
			}
			// It says how far the log has been decoded, other tables' commits included.
			s.advance(keepalive.ServerWALEnd)
			if keepalive.ReplyRequested {
				// A server that is shutting down waits for this, and admits no watchdog.
				s.releasing.Store(s.applied.Load())
			}
			return nil
		}
	}
	return fmt.Errorf("unexpected message %T", message)
}
