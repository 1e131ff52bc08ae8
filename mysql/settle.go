package mysql

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/doorlist-go/doorlist/internal/core/wait"
)

// settle waits until every commit that the stream has passed, or that came
// before its start, is visible. The server logs a commit first and shows it
// later: with semi-synchronous replication, a whole round trip later.
func (s *stream) settle(ctx context.Context) error {
	// Rows are delivered as they arrive, so a commit passed in part counts.
	p := s.snapshot()
	if p.inCommit {
		whole := p.commits + 1
		var err error
		if p, err = s.await(ctx, func(p progress) bool { return p.commits >= whole }); err != nil {
			return err
		}
	}
	s.mu.Lock()
	settled := s.settled
	s.mu.Unlock()
	if p.commits <= settled {
		return nil
	}

	steps := []condition{s.mysqlShows(p)}
	if s.server.mariadb {
		steps = []condition{s.snapshotCovers(p), s.xaFinished(p)}
	}
	for _, step := range steps {
		if err := s.poll(ctx, step); err != nil {
			return err
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.settled = max(s.settled, p.commits)
	return nil
}

// A condition asks the server whether something has come about.
type condition func(context.Context) (bool, error)

// poll waits for met, or for the stream's end, which has told every sink.
func (s *stream) poll(ctx context.Context, met condition) error {
	for pause := 100 * time.Microsecond; !s.ended(); pause = min(2*pause, 20*time.Millisecond) {
		bounded, cancel := context.WithTimeout(ctx, connectTimeout)
		ok, err := met(bounded)
		cancel()
		if ok || err != nil {
			return err
		}
		if err := wait.Sleep(ctx, pause); err != nil {
			return err
		}
	}
	return nil
}

// mysqlShows waits out the commits that MySQL has logged but not finished.
//
// One with a GTID owns it for that time, so it is enough that the present owners
// let go. Those without are only counted. But they finish in the log's order, so
// while one of p's is unfinished the count exceeds the number logged since.
func (s *stream) mysqlShows(p progress) condition {
	var owners []string
	first := true
	return func(ctx context.Context) (bool, error) {
		since := s.snapshot().anonymous - p.anonymous // before the count is read
		var owned, mode string
		var ordered bool
		err := s.server.control.QueryRowContext(ctx, "SELECT @@global.gtid_owned, @@gtid_mode, @@binlog_order_commits").
			Scan(&owned, &mode, &ordered)
		if err != nil {
			return false, err
		}
		// The form is uuid:number#thread:number#thread,uuid:...
		now := strings.FieldsFunc(owned, func(r rune) bool { return r == ':' || r == ',' })
		if first {
			owners, first = slices.Clone(now), false
		}
		owners = slices.DeleteFunc(owners, func(o string) bool { return !strings.Contains(o, "#") || !slices.Contains(now, o) })
		if len(owners) > 0 || mode == "ON" {
			return len(owners) == 0, nil
		}
		status, err := named(ctx, s.server.control, "SHOW GLOBAL STATUS LIKE 'Ongoing_anonymous_transaction_count'")
		if err != nil {
			return false, err
		}
		unfinished, err := strconv.ParseUint(status["ongoing_anonymous_transaction_count"], 10, 64)
		return unfinished == 0 || ordered && unfinished <= since, err
	}
}

// How long a snapshot is given to prove itself, and how long a doubtful one must
// then stand with no commit waiting.
const (
	proofTime = 2 * time.Millisecond
	calmTime  = 20 * time.Millisecond
)

// snapshotCovers waits for MariaDB's snapshot position to pass p's last commit.
//
// That is proof only if a commit put it there. A rotation or a checkpoint moves
// it too, past commits that still wait for a replica. Until the next commit
// there is then nothing to go by but that none has been waiting for a while,
// which leaves a [doubt].
func (s *stream) snapshotCovers(p progress) condition {
	var calmAt time.Time
	if p.commits == 1 { // the start was read from the snapshot
		calmAt = s.calmAt
	}
	return func(ctx context.Context) (bool, error) {
		snapshot, err := s.server.readSnapshot(ctx)
		if err != nil || snapshot.before(p.lastCommit) {
			return false, err
		}
		wasCalm, wait := !calmAt.IsZero(), proofTime
		if wasCalm {
			wait = calmTime - time.Since(calmAt)
		}
		proving, cancel := context.WithTimeout(ctx, wait)
		defer cancel()
		_, err = s.await(proving, func(now progress) bool {
			return snapshot.position == p.lastCommit && p.commits > 1 ||
				now.housekeeping.before(snapshot.position) && !now.lastCommit.before(snapshot.position)
		})
		if err == nil {
			return true, nil
		}
		calmAt, err = s.server.readCalm(ctx)
		return wasCalm && !calmAt.IsZero() && s.assume(snapshot), err
	}
}

// readCalm returns the time if no commit is waiting for a replica, or else zero.
func (s *server) readCalm(ctx context.Context) (time.Time, error) {
	status, err := named(ctx, s.control, "SHOW GLOBAL STATUS LIKE 'Rpl_semi_sync_master_wait_sessions'")
	if err != nil || cmp.Or(status["rpl_semi_sync_master_wait_sessions"], "0") != "0" {
		return time.Time{}, err
	}
	return time.Now(), nil
}
