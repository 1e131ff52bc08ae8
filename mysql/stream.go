package mysql

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	wire "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/doorlist-go/doorlist/internal/core/wait"
	"github.com/doorlist-go/doorlist/internal/sql/sqldb"
)

// reconnectDelay is the pause between attempts to resume.
const reconnectDelay = 100 * time.Millisecond

// A stream is an unbroken reading of one server's log, over as many connections
// as that takes. It ends, and tells every sink, once it may have missed a change.
type stream struct {
	server   *server
	term     *term
	unlogged *unloggedWatch
	calmAt   time.Time // when no commit before the start was seen waiting; zero if one was
	startEnd position  // the end of the log when the stream started
	subs     sqldb.Subscriptions[*subscription]

	life context.Context
	stop context.CancelCauseFunc
	done chan struct{} // closed once the sinks have been told

	mu       sync.Mutex
	progress progress
	moved    chan struct{} // closed when progress changes; nil while nobody waits
	wanted   position      // the furthest that a barrier has asked for
	failure  error         // why the stream is not connected
	settled  uint64        // how many of progress.commits are known to be visible
	// committedXA numbers the XA COMMITs that MariaDB may not have finished.
	committedXA map[string]uint64
	doubts      []*doubt
	// recordings hold the DDL passed while each table is being described.
	recordings map[*[]statement]struct{}
	over       bool // the sinks are being told
}

// progress is how far a stream has got. The log is a series of commits, each a
// group of events, with a little housekeeping between them.
type progress struct {
	applied position // everything before it has been delivered
	// commits counts whole commits, and all that came before the stream as one.
	commits  uint64
	inCommit bool // part of another has been passed

	// These are for settle.
	lastCommit   position // the end of the last one
	housekeeping position // the end of the last event outside a commit
	anonymous    uint64   // counts InnoDB commits that have no GTID
}

var errAbandoned = errors.New("no table is followed")

// A gap is an error after which the stream cannot resume.
type gap struct{ error }

func gapf(format string, args ...any) error { return gap{fmt.Errorf(format, args...)} }

func startStream(ctx context.Context, server *server) (*stream, error) {
	s := &stream{server: server, done: make(chan struct{}), committedXA: map[string]uint64{}, recordings: map[*[]statement]struct{}{}}
	var start position
	err := server.promptly(ctx, func(ctx context.Context) (err error) {
		start, err = s.startPosition(ctx)
		return err
	})
	if err == nil {
		s.unlogged, err = newUnloggedWatch(ctx, s)
	}
	if err != nil {
		return nil, err
	}
	s.progress = progress{applied: start, commits: 1, lastCommit: start, housekeeping: start}
	s.life, s.stop = context.WithCancelCause(s.term.over)
	go s.run()
	return s, nil
}

// startPosition returns a position such that settle can wait for every commit
// before it. On MySQL it can wait for any commit, so the end of the log will do.
// On MariaDB it goes by the snapshot, which need never reach that end.
func (s *stream) startPosition(ctx context.Context) (position, error) {
	end, err := s.server.readLogEnd(ctx)
	if err != nil {
		return position{}, err
	}
	start := end.position
	if s.server.mariadb {
		snapshot, err := s.server.readSnapshot(ctx)
		if err != nil {
			return position{}, err
		}
		if snapshot.before(start) {
			start = snapshot.position
		}
		if s.calmAt, err = s.server.readCalm(ctx); err != nil {
			return position{}, err
		}
	}
	s.startEnd, s.term = end.position, s.server.primary.term()
	if s.term.identity != end.identity {
		return position{}, errors.New("the primary changed")
	}
	return start, nil
}

func (s *stream) run() {
	defer close(s.done)
	stopWatching := every(watchEvery, s.watch)
	defer stopWatching()
	var demand sync.WaitGroup
	defer demand.Wait()
	demand.Go(func() {
		s.server.demand.Watch(s.life, func() bool { return len(s.subs.All()) > 0 }, func() { s.stop(errAbandoned) })
	})
	r := newReader(s)
	for s.life.Err() == nil {
		err := r.read(s.life)
		if _, isGap := errors.AsType[gap](err); isGap || hasCode(err, wire.ER_MASTER_FATAL_ERROR_READING_BINLOG) {
			s.stop(fmt.Errorf("the binary log cannot be followed from %v: %w", s.snapshot().applied, err))
		}
		s.setFailure(err)
		_ = wait.Sleep(s.life, reconnectDelay) // the loop's condition sees the same error
	}
	s.mu.Lock()
	s.over = true
	s.mu.Unlock()
	s.loseAll(context.Cause(s.life))
}

// watch looks for what the log does not tell. What fails is tried at the next call,
// and barriers report a server that cannot be reached.
func (s *stream) watch(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, openTimeout)
	defer cancel()
	_ = s.checkDoubts(ctx)
	_ = s.unlogged.tick(ctx)
}

func (s *stream) ended() bool {
	select {
	case <-s.done:
		return true
	default:
		return false
	}
}

func (s *stream) loseAll(reason error) {
	for _, sub := range s.subs.All() {
		sub.lose(reason)
	}
}

func (s *stream) setFailure(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.failure = err
}

func (s *stream) snapshot() progress {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.progress
}

func (s *stream) publish(p progress) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, d := range s.doubts {
		if p.commits > s.progress.commits && d.before(p.lastCommit) {
			d.ends = append(d.ends, p.lastCommit)
		}
	}
	s.progress = p
	if s.moved != nil {
		close(s.moved)
		s.moved = nil
	}
}

// awaited reports whether a barrier has asked for more than has been applied.
func (s *stream) awaited() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.progress.applied.before(s.wanted)
}

// reach waits until the stream has applied target, or has ended.
func (s *stream) reach(ctx context.Context, target position) error {
	s.mu.Lock()
	if s.wanted.before(target) {
		s.wanted = target
	}
	s.mu.Unlock()
	_, err := s.await(ctx, func(p progress) bool { return !p.applied.before(target) })
	return err
}

// reachEnd waits until the stream has applied all that is logged by now.
func (s *stream) reachEnd(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	end, err := s.server.readLogEnd(ctx)
	if err != nil {
		return err
	}
	return s.reach(ctx, end.position)
}

// await waits until the stream's progress satisfies enough, or the stream has ended.
func (s *stream) await(ctx context.Context, enough func(progress) bool) (progress, error) {
	for {
		s.mu.Lock()
		p := s.progress
		// A stream that is stopping may be another server's, or a reset log's.
		if enough(p) && s.life.Err() == nil {
			s.mu.Unlock()
			return p, nil
		}
		if s.moved == nil {
			s.moved = make(chan struct{})
		}
		moved := s.moved
		s.mu.Unlock()

		select {
		case <-moved:
		case <-s.done:
			return p, nil
		case <-ctx.Done():
			s.mu.Lock()
			defer s.mu.Unlock()
			return p, fmt.Errorf("the stream is still at %v: %w", p.applied, errors.Join(ctx.Err(), s.failure))
		}
	}
}

// recordDDL collects the DDL that the stream passes until stop, for subscribe.
func (s *stream) recordDDL() (passed *[]statement, stop func()) {
	passed = new([]statement)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.recordings[passed] = struct{}{}
	return passed, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.recordings, passed)
	}
}

// subscribe starts to deliver to sub, or tells it of what came too late for its description.
func (s *stream) subscribe(sub *subscription, passed *[]statement) {
	s.mu.Lock()
	s.subs.Add(sub)
	recorded, over := *passed, s.over
	s.mu.Unlock()
	if over {
		sub.lose(context.Cause(s.life))
	}
	for _, ddl := range recorded {
		sub.ddl(ddl)
	}
}

func (s *stream) ddl(ddl statement) {
	s.mu.Lock()
	for passed := range s.recordings {
		*passed = append(*passed, ddl)
	}
	s.mu.Unlock()
	for _, sub := range s.subs.All() {
		sub.ddl(ddl)
	}
}
