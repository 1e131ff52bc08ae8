package postgres

import (
	"context"
	"errors"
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
)

var (
	errSynchronous = errors.New("synchronous_standby_names matches doorlist, so commits would wait for it and count it as a copy")
	errRetention   = errors.New("the replication slot was dropped, as it held back more than twice max_wal_size of log: " +
		"look for a transaction that has long been open")
	errSilent = errors.New("the replication connection went silent")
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
					AND pg_current_wal_lsn() - restart_lsn > 2 * pg_size_bytes(current_setting('max_wal_size')))`,
			[]any{pid, s.slot, creating}, &now, &standbys, &busy, &retaining)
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

// hear notes a sign of life from the stream's backend.
func (s *stream) hear() { s.heard.Store(int64(time.Since(s.began))) }

func (s *stream) silence() time.Duration { return time.Since(s.began) - time.Duration(s.heard.Load()) }
