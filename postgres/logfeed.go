package postgres

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pglogrepl"
	"golang.org/x/time/rate"
)

const (
	// flushGrace is how long a barrier lets other commits flush the log for it.
	flushGrace = time.Millisecond
	// Before PostgreSQL 17 a flush spends a transaction id: at most 4.3M a day.
	flushRate, flushBurst = 50, 100
	// Since then it costs only a write to the disk.
	bareFlushRate = 200
)

// A logFeed follows tables through logical replication. Its slot ends with its
// connection, so a new stream never continues an old one.
type logFeed struct {
	classifier
	db          *DB
	slotPrefix  string        // of this feed's slots alone
	flushes     *rate.Limiter // of those that spend a transaction id
	bareFlushes *rate.Limiter

	survey     *survey // the barrier's alone
	barrierSQL string

	mu     sync.Mutex
	stream *stream // the one that all the DB's subscriptions are on
}

func newLogFeed(db *DB) *logFeed {
	return &logFeed{
		db:          db,
		slotPrefix:  "doorlist_" + strings.ToLower(rand.Text()[:12]) + "_",
		flushes:     rate.NewLimiter(flushRate, flushBurst),
		bareFlushes: rate.NewLimiter(bareFlushRate, flushBurst),
	}
}

func (f *logFeed) current() (*stream, []*subscription) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.stream, f.db.subs.All()
}

// CatchUp waits for the log's insert position. The flush position would not do:
// an asynchronous commit returns before it is flushed.
func (f *logFeed) CatchUp(ctx context.Context) error {
	s, subs := f.current()
	if len(subs) == 0 {
		return nil
	}
	if next := f.survey.successor(ctx, f.db, subs); next != f.survey {
		f.survey = next
		f.barrierSQL = "SELECT " + f.survey.columns + ", pg_current_wal_insert_lsn()::text, pg_current_wal_flush_lsn()::text FROM " + f.survey.from
	}
	var v reading
	var inserted, flushed pglogrepl.LSN
	err := f.db.control.askRow(ctx, f.barrierSQL, []any{f.survey.snapshot}, append(v.fields(), &inserted, &flushed)...)
	if err := f.survey.conclude(ctx, &v, err); err != nil {
		return fmt.Errorf("reading the log's position: %w", err)
	}
	if s.server != f.db.server.Load() {
		s.stop(errOtherServer)
	}
	if v.now.text != s.caughtUp && s.err() == nil {
		if flushed < inserted {
			err = f.flush(ctx, s, inserted)
		}
		if err == nil && !s.reach(ctx, inserted, nil) {
			err = ctx.Err()
		}
	}
	if broken := s.err(); broken != nil {
		loseAll(subs, broken)
		return nil
	}
	if err != nil {
		return fmt.Errorf("waiting for the stream to reach %s: %w", inserted, err)
	}
	s.caughtUp = v.now.text
	s.unsettled.forget(v.now)
	return nil
}

// flush gets the log flushed up to target, since no more than that is streamed
// and the server may take its time.
func (f *logFeed) flush(ctx context.Context, s *stream, target pglogrepl.LSN) error {
	if s.reach(ctx, target, time.After(flushGrace)) {
		return nil
	}
	emit, limit, pause := "pg_logical_emit_message(true, 'doorlist', '')", f.flushes, time.Second/flushRate
	if s.server.flushesMessages() {
		emit, limit, pause = "pg_logical_emit_message(false, 'doorlist', '', true)", f.bareFlushes, time.Second/bareFlushRate
	}
	for !limit.Allow() {
		if s.reach(ctx, target, time.After(pause)) || ctx.Err() != nil || s.err() != nil {
			return ctx.Err()
		}
	}
	return f.db.control.ask(ctx, func(ctx context.Context) error {
		_, err := f.db.control.ExecContext(ctx,
			"SELECT "+emit+" WHERE pg_current_wal_flush_lsn() < $1::text::pg_lsn", target.String())
		return err
	})
}

// Settle waits for the transactions that the stream has begun to deliver: a
// commit is streamed once flushed, and visible only after any standby has it.
func (f *logFeed) Settle(ctx context.Context) error {
	s, _ := f.current()
	if s == nil {
		return nil
	}
	_, err := f.db.awaitEnd(ctx, s.server, s.unsettled.list(), func(now snapshot) bool {
		s.unsettled.forget(now)
		return true
	})
	if err != nil {
		return fmt.Errorf("waiting for commits to become visible: %w", err)
	}
	return nil
}

func (f *logFeed) join(ctx context.Context, sub *subscription) error {
	s, err := f.startedStream(ctx, sub.server)
	if err == nil && s.server.missesNewMembers() && !s.publishedAtStart(sub) {
		s.stop(errors.New("the stream was restarted for a newly published table"))
		s, err = f.startedStream(ctx, sub.server)
	}
	if err != nil {
		return err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.stream != s {
		return s.err()
	}
	sub.run = s.slot
	f.db.subs.Add(sub)
	return nil
}

func (f *logFeed) blocked() error {
	if s, _ := f.current(); s != nil {
		return s.blocked()
	}
	return nil
}

// startedStream leaves a stream starting when it gives up on it, or steady long
// transactions would starve it.
func (f *logFeed) startedStream(ctx context.Context, on *server) (*stream, error) {
	s, err := f.streamOn(on)
	for err == nil {
		select {
		case <-s.started:
			return s, nil
		case <-s.ctx.Done():
			err = s.err()
		case <-ctx.Done():
			err = fmt.Errorf("creating a replication slot: %w", ctx.Err())
		case <-time.After(suspectInterval):
			err = s.blocked()
		}
	}
	return nil, err
}

// streamOn returns the stream of a server, and starts one if none is running.
func (f *logFeed) streamOn(on *server) (*stream, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if on != f.db.server.Load() {
		return nil, errOtherServer
	}
	if old := f.stream; old != nil {
		if old.server == on && old.err() == nil {
			return old, nil
		}
		old.stop(errOtherServer)
		<-old.ended // so that it delivers nothing to the new one's subscriptions
		loseAll(f.db.subs.All(), old.err())
	}
	s := newStream(f.db, on, f.slotPrefix)
	if err := f.db.spawn(s.run); err != nil {
		return nil, err
	}
	f.stream = s
	return s, nil
}

// flushesMessages reports whether a message can flush the log with no transaction.
func (s *server) flushesMessages() bool { return s.version >= 17_00_00 }

func (s *server) emitSignature() string {
	if s.flushesMessages() {
		return "pg_logical_emit_message(boolean, text, text, boolean)"
	}
	return "pg_logical_emit_message(boolean, text, text)"
}

// missesNewMembers reports whether the server has the fault, mended in May 2025,
// by which a running stream can go on ignoring a table that was published
// while a transaction was writing to it.
func (s *server) missesNewMembers() bool {
	mended := map[int]int{14: 18, 15: 13, 16: 9, 17: 5}
	return s.version%1_00_00 < mended[s.version/1_00_00]
}
