package postgres

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/doorlist-go/doorlist/internal/core/wait"
)

const (
	watchInterval = 500 * time.Millisecond
	// After suspectAfter with no message, the stream's backend is looked at every
	// suspectInterval. Once it is seen idle, its answer has answerTime to arrive.
	suspectAfter    = 1200 * time.Millisecond
	suspectInterval = 100 * time.Millisecond
	answerTime      = 300 * time.Millisecond
	// blindLimit is how long a slot is kept that cannot be checked.
	blindLimit = time.Minute
	// slowSlot is how long following waits for a slot that no transaction holds up.
	slowSlot = 3 * time.Second
	// leastRetention is how many bytes of log a slot may always hold back.
	leastRetention = 1 << 30
)

var (
	errSynchronous = errors.New("synchronous_standby_names matches doorlist, so commits would wait for it and count it as a copy")
	errRetention   = errors.New("the replication slot was dropped, as it held back more than 1 GB and four times max_wal_size of log: " +
		"look for a transaction that has long been open, or set max_slot_wal_keep_size to what the disk can spare")
	errAbandoned = errors.New("no table is followed")
	errSilent    = errors.New("the replication connection went silent")
)

// watch returns, with the reason, once the stream has died unnoticed or has
// become a danger to the server. pid is the stream's backend.
func (s *stream) watch(pid int) error {
	checked := time.Now()
	for pause := watchInterval; ; {
		if err := wait.Sleep(s.ctx, pause); err != nil {
			return err
		}
		pause = watchInterval
		applied, creating := s.applied.Load(), !s.hasSlot.Load()
		var now snapshot
		var standbys string
		var busy, retaining bool
		ctx, cancel := context.WithDeadline(s.ctx, checked.Add(blindLimit))
		err := s.db.control.askRow(ctx, `
			SELECT pg_current_snapshot()::text, current_setting('synchronous_standby_names'),
				EXISTS (SELECT FROM pg_stat_get_activity($1) WHERE wait_event_type IS DISTINCT FROM 'Client'
					OR $3 AND wait_event ILIKE 'WalSenderWaitForWAL'),
				EXISTS (SELECT FROM pg_replication_slots WHERE slot_name = $2
					AND current_setting('max_slot_wal_keep_size') = '-1' -- or the server sees to it
					AND pg_current_wal_lsn() - restart_lsn > greatest($4::int8, 4 * pg_size_bytes(current_setting('max_wal_size'))))`,
			[]any{pid, s.slot, creating, s.db.leastRetention}, &now, &standbys, &busy, &retaining)
		cancel()
		switch {
		case s.db.server.Load() != s.server:
			return errOtherServer
		case err != nil && time.Since(checked) > blindLimit:
			return errors.Join(errors.New("the replication slot was dropped, as it could not be checked"), err)
		case err != nil:
			continue
		case wouldBeSynchronous(standbys):
			return errSynchronous
		case retaining:
			return errRetention
		}
		checked = time.Now()
		if creating {
			s.explainWait(pid)
		}
		s.unsettled.forget(now)
		// Only now, so that no commit is ever acknowledged as if by a standby.
		s.releasing.Store(applied)

		// A backend that is decoding a large transaction, or waiting to create its
		// slot, is silent too. One that is idle has answered, though the network may
		// only just have come back.
		if s.silence() < suspectAfter {
			continue
		}
		if pause = suspectInterval; !busy && wait.Sleep(s.ctx, answerTime) == nil && s.silence() >= suspectAfter {
			return errSilent
		}
	}
}

// explainWait notes what the backend that is creating the slot waits for.
func (s *stream) explainWait(pid int) {
	var xid uint32
	waits, _ := optional(s.db.control.askRow(s.ctx, // the next look may do better
		`SELECT transactionid::text::int8 FROM pg_locks WHERE pid = $1 AND locktype = 'transactionid' AND NOT granted`, []any{pid}, &xid))
	if waits {
		if b, err := s.db.findBlocker(s.ctx, xid); err == nil {
			s.holdUp.Store(new(fmt.Errorf("creating a replication slot: %w", b.err())))
		}
	} else if time.Since(s.began) > slowSlot {
		s.holdUp.Store(new(fmt.Errorf("%w: the server is still creating a replication slot", errWaiting)))
	}
}

// hear notes a sign of life from the stream's backend.
func (s *stream) hear() { s.heard.Store(int64(time.Since(s.began))) }

func (s *stream) silence() time.Duration { return time.Since(s.began) - time.Duration(s.heard.Load()) }
