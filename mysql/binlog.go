package mysql

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/core/wait"
	"github.com/doorlist-go/doorlist/setup"
)

// binlog is the feed that follows the binary log. It runs one stream at a time,
// and starts another when a table is followed after the last has ended.
type binlog struct {
	server *server
	stream atomic.Pointer[stream]
	quiet  atomic.Pointer[quietLog]

	turn   *semaphore.Weighted // held while the stream's connection is being taken or given up
	closed bool
}

// A quietLog is an end of the log that two barriers in a row have seen.
type quietLog struct {
	end   logEnd
	until time.Time // zero after the first of them
}

// quietFor is how long MariaDB's barriers go by its mark alone. A mark can repeat,
// after RESET MASTER.
const quietFor = 100 * time.Millisecond

func newBinlog(s *server) *binlog { return &binlog{server: s, turn: semaphore.NewWeighted(1)} }

func (b *binlog) planSetup(context.Context, *table) (setup.Plan, error) {
	return setup.Plan{Notes: []string{"The binary log needs no change to the schema."}}, nil
}

func (b *binlog) follow(ctx context.Context, lookup doorlist.Lookup, sink doorlist.Sink) (doorlist.Subscription, error) {
	s, err := b.running(ctx)
	if err != nil {
		return nil, fmt.Errorf("following the binary log: %w", err)
	}
	// DDL that the stream has yet to pass will end the subscription. DDL that it
	// passes while the table is being described must do so too.
	passed, stopRecording := s.recordDDL()
	defer stopRecording()
	baseline, err := s.unlogged.begin(ctx, lookup.Table)
	if err != nil {
		return nil, fmt.Errorf("reading when %s was made: %w", quote(lookup.Table), err)
	}
	t, err := b.server.describeGuardable(ctx, b.server.follows, lookup)
	if err != nil {
		return nil, err
	}
	if err := checkDecodable(t); err != nil {
		return nil, err
	}
	sub := &subscription{
		followed: followed{t, b.server, s.term}, stream: s, sink: sink, baseline: baseline,
		deleted: t.newIDBuilder(), written: t.newIDBuilder(),
	}
	s.subscribe(sub, passed)
	return sub, nil
}

// running returns a stream that has passed all earlier commits, so that none of
// them ends a new subscription.
func (b *binlog) running(ctx context.Context) (*stream, error) {
	bounded, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	if err := b.CatchUp(bounded); err != nil {
		return nil, explainLag(err)
	}
	s, err := b.start(ctx)
	if err != nil {
		return nil, err
	}
	bounded, cancel = context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	return s, explainLag(s.reach(bounded, s.startEnd))
}

func explainLag(err error) error {
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("%w\n  fix: none is needed if a large transaction is passing; otherwise check the network and the server's load", err)
	}
	return err
}

// start returns the stream, a new one if the last has ended.
func (b *binlog) start(ctx context.Context) (*stream, error) {
	if err := b.turn.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer b.turn.Release(1)
	if b.closed {
		return nil, errClosed
	}
	if s := b.stream.Load(); s != nil {
		if s.life.Err() == nil {
			return s, nil
		}
		if err := wait.Closed(ctx, s.done); err != nil {
			return nil, err
		}
	}
	s, err := startStream(ctx, b.server)
	if err != nil {
		return nil, err
	}
	b.quiet.Store(nil)
	b.stream.Store(s)
	return s, nil
}

func (b *binlog) CatchUp(ctx context.Context) error {
	s := b.stream.Load()
	if s == nil || s.ended() {
		return nil // every sink has been told
	}
	applied := s.snapshot().applied
	end, fresh, err := b.barrierPosition(ctx)
	if err != nil {
		return fmt.Errorf("reading the end of the binary log: %w", err)
	}
	if fresh && end.before(applied) {
		s.stop(fmt.Errorf("the binary log was reset: it ends at %v, before %v", end, applied))
	}
	return s.reach(ctx, end)
}

// barrierPosition returns a position at or ahead of every commit that has
// returned, and whether that is the very end of the log.
func (b *binlog) barrierPosition(ctx context.Context) (_ position, fresh bool, _ error) {
	// The pool's time-outs bound these queries. To watch a context, the driver would
	// wake two goroutines for each, and a loop would wait for that.
	ctx = context.WithoutCancel(ctx)
	if err := b.server.watchReplication(ctx); err != nil {
		return position{}, false, err
	}
	last := b.quiet.Load()
	if last != nil && time.Now().Before(last.until) {
		if same, err := b.server.unchanged(ctx, last.end); same || err != nil {
			return last.end.position, false, err
		}
	}
	end, err := b.server.readLogEnd(ctx)
	if err == nil && b.server.mariadb {
		next := &quietLog{end: end}
		if last != nil && last.end == end {
			next.until = time.Now().Add(quietFor)
		}
		b.quiet.Store(next)
	}
	return end.position, true, err
}

func (b *binlog) Settle(ctx context.Context) error {
	s := b.stream.Load()
	if s == nil {
		return nil
	}
	if err := s.settle(ctx); err != nil {
		return fmt.Errorf("waiting for logged commits to become visible: %w", err)
	}
	return nil
}

// probe checks that the account may stream the log, given the server's status.
func (b *binlog) probe(ctx context.Context, status map[string]string) error {
	if err := b.turn.Acquire(ctx, 1); err != nil { // it takes the stream's connection
		return err
	}
	defer b.turn.Release(1)
	if s := b.stream.Load(); s != nil && !s.ended() {
		return nil
	}
	from, err := parsePosition(status["File"], status["Position"])
	if err != nil {
		return err
	}
	d, err := b.server.dump(ctx, from, func(string) error { return nil })
	if err != nil {
		return err
	}
	defer d.close()
	_, err = d.next()
	return err
}

func (b *binlog) close() {
	_ = b.turn.Acquire(context.Background(), 1) // it cannot fail
	defer b.turn.Release(1)
	b.closed = true
	if s := b.stream.Load(); s != nil {
		s.stop(errClosed)
		<-s.done
	}
}

var errClosed = errors.New("the database was closed")
