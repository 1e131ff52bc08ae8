package mysql

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	wire "github.com/go-mysql-org/go-mysql/mysql"
)

const (
	// retention is how long an entry is kept after the pruning reader has passed
	// it, and so how far another may fall behind.
	retention = 20 * time.Second
	// upkeepEvery paces the renewal of the lease, pruning, and the polls of an idle feed.
	upkeepEvery = time.Second
	// abandonAfter ends a recording that is not pruned.
	abandonAfter = 30 * time.Second
	// skippedWait is how long a new reader waits at a time for unrecorded writes to end.
	skippedWait = 500 * time.Millisecond

	// The errors of a statement that ran out of time.
	erQueryTimeout     = 3024
	erStatementTimeout = 1969 // MariaDB's
)

var errSkippedWrites = errors.New("waiting for a transaction that wrote to a guarded table while no doorlist was running" +
	"\n  fix: commit it or roll it back. These list the open ones:\n    SELECT * FROM information_schema.innodb_trx;\n    XA RECOVER;")

// A recording is an unbroken stretch of the change table that this process reads.
// The feed's turn guards it, but for lease and marks, which are its upkeep's.
type recording struct {
	cursor
	stop context.CancelFunc // ends the upkeep, and with it the lease

	complete bool      // every write that the triggers skipped has ended
	probed   time.Time // when one last had not
	polled   time.Time // when a poll last succeeded

	lease *leaseConn // nil while it is cut
	marks []mark     // oldest first
}

// A mark is where the cursor's anchor was at some time.
type mark struct {
	at     time.Time
	anchor int64
}

// startRecording takes the lease and makes a cursor. It does not start the upkeep.
func (s *server) startRecording(ctx context.Context) (*recording, error) {
	r := &recording{cursor: cursor{server: s, found: map[entry]bool{}, open: map[origin][]entry{}}}
	readClock := func() error {
		return s.batch(ctx, append(s.tallySQL(), s.clockSQL()), func(results *results) {
			r.tally = s.scanTally(results)
			r.tick, r.holders = scanClock(results)
		})
	}
	if err := readClock(); err != nil {
		return nil, err
	}
	if r.holders == (holders{}) { // no reader is left to need what is there
		r.marks = []mark{{anchor: r.tick * idsPerTick}}
	}
	var err error
	if r.lease, err = s.openLease(ctx); err != nil {
		return nil, err
	}
	if err = readClock(); err == nil {
		r.anchor, err = r.lease.addAnchor(ctx, r.tick)
	}
	if err != nil {
		r.lease.close()
		return nil, err
	}
	return r, nil
}

// awaitSkipped returns nil once the transactions that the triggers did not record
// have ended. Each holds a lock in the skipped table, and no new one takes any.
func (r *recording) awaitSkipped(ctx context.Context) error {
	if r.complete {
		return nil
	}
	if time.Since(r.probed) < skippedWait { // or each table would wait in turn
		return errSkippedWrites
	}
	s := r.server
	limited := fmt.Sprintf("SELECT /*+ MAX_EXECUTION_TIME(%d) */", skippedWait.Milliseconds())
	if s.mariadb {
		limited = fmt.Sprintf("SET STATEMENT max_statement_time = %g FOR SELECT", skippedWait.Seconds())
	}
	err := s.promptly(ctx, func(ctx context.Context) error {
		_, err := s.control.ExecContext(ctx, fmt.Sprintf("%s SUM(id) FROM %s LOCK IN SHARE MODE", limited, s.qualify(skippedTable)))
		return err
	})
	if hasCode(err, erQueryTimeout, erStatementTimeout, wire.ER_QUERY_INTERRUPTED, wire.ER_LOCK_WAIT_TIMEOUT) {
		r.probed = time.Now()
		return errSkippedWrites
	}
	r.complete = err == nil
	return err
}

// keepUp renews the lease, polls and prunes, until ctx ends. Since the triggers
// record for as long as the lease is held, it gives that up if it cannot prune.
func (f *triggers) keepUp(ctx context.Context, r *recording) {
	defer r.dropLease()
	ticker := time.NewTicker(upkeepEvery)
	defer ticker.Stop()
	for succeeded := time.Now(); ctx.Err() == nil; {
		if f.keepUpOnce(ctx, r) == nil {
			succeeded = time.Now()
		} else if time.Since(succeeded) > abandonAfter {
			r.dropLease() // the next poll that gets through ends the recording, if it has lapsed
		}
		select {
		case <-ctx.Done():
		case <-ticker.C:
		}
	}
}

func (f *triggers) keepUpOnce(ctx context.Context, r *recording) error {
	var anchor, tick int64
	err := f.InTurn(ctx, func() (err error) {
		if f.recording == r {
			f.server.demand.Check(func() bool { return len(f.Members()) > 0 }, f.endRecording)
		}
		if f.recording == r && time.Since(r.polled) > upkeepEvery {
			err = f.catchUp(ctx)
		}
		anchor, tick = r.anchor, r.tick
		return errors.Join(err, ctx.Err())
	})
	if err != nil {
		return err
	}
	r.marks = append(r.marks, mark{time.Now(), anchor})
	expired := func(m mark) bool { return time.Since(m.at) >= f.retention }
	for len(r.marks) > 1 && expired(r.marks[1]) {
		r.marks = r.marks[1:]
	}
	if prunes, err := r.renewLease(ctx); err != nil || !prunes || !expired(r.marks[0]) {
		return err
	}
	if err := r.lease.prune(ctx, math.MinInt64, r.marks[0].anchor); err != nil {
		return err
	}
	return r.lease.prune(ctx, (tick+2*horizon)*idsPerTick, math.MaxInt64)
}

// renewLease reports whether this reader is the one to prune.
func (r *recording) renewLease(ctx context.Context) (prunes bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, openTimeout)
	defer cancel()
	if r.lease == nil {
		if r.lease, err = r.server.openLease(ctx); err != nil {
			return false, err
		}
	}
	if prunes, err = r.lease.renew(ctx); err != nil {
		r.dropLease()
	}
	return prunes, err
}

func (r *recording) dropLease() {
	if r.lease != nil {
		r.lease.close()
		r.lease = nil
	}
}
