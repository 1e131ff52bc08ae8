package postgres

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/doorlist-go/doorlist/internal/core/wait"
)

// renewInterval is well inside the 60 s that doorlist_feed.renew() grants.
const renewInterval = 10 * time.Second

var (
	errLapsed  = errors.New("the triggers skipped changes while no doorlist was in touch")
	errPruned  = errors.New("changes were pruned before they were read")
	errTooMany = fmt.Errorf("more than %d rows changed at once", maxChanges)
)

// A triggerFeed polls a change table for the transactions that have ended since
// its last snapshot. A counter would not do: commits come in any order.
type triggerFeed struct {
	classifier
	db       *DB
	indexed  atomic.Bool // the change table had the index changes_by_time at the last check
	renewing sync.Once

	turn     *semaphore.Weighted // guards the rest, and joining
	poller   poller
	cursor   snapshot
	prunedAt string // the last pruning before the cursor
	lapsed   int64  // the last lease that a trigger had found lapsed at the cursor
	lapses   int    // how many polls have found a new one
}

func newTriggerFeed(db *DB) *triggerFeed {
	return &triggerFeed{db: db, turn: semaphore.NewWeighted(1), cursor: snapshot{text: "1:1:"}}
}

func (f *triggerFeed) blocked() error { return nil }

// Settle has nothing to wait for: a poll sees only what is visible.
func (f *triggerFeed) Settle(context.Context) error { return nil }

func (f *triggerFeed) CatchUp(ctx context.Context) error {
	if err := f.turn.Acquire(ctx, 1); err != nil {
		return err
	}
	defer f.turn.Release(1)
	if len(f.db.subs.All()) == 0 {
		return nil
	}
	return f.poll(ctx)
}

func (f *triggerFeed) join(ctx context.Context, s *subscription) (err error) {
	f.renewing.Do(func() { err = f.db.spawn(f.keepRenewing) })
	if err != nil {
		return err
	}
	if err := f.renew(ctx, unlessFresh); err != nil {
		return fmt.Errorf("renewing the triggers' lease: %w", err)
	}
	if err := f.turn.Acquire(ctx, 1); err != nil {
		return err
	}
	defer f.turn.Release(1)
	if err := f.poll(ctx); err != nil { // so that s starts at a cursor taken under the lease
		return err
	}
	s.run = fmt.Sprint(f.lapses)
	f.db.subs.Add(s)
	return nil
}

// unlessFresh spares tables that start together a renewal each.
const unlessFresh = " FROM doorlist_feed.lease WHERE last_value < date_part('epoch', clock_timestamp()) + 50"

// renew prunes the change table, and keeps the triggers recording.
func (f *triggerFeed) renew(ctx context.Context, condition string) error {
	return f.db.control.ask(ctx, func(ctx context.Context) error {
		_, err := f.db.control.ExecContext(ctx, "SELECT doorlist_feed.renew()"+condition)
		return err
	})
}

func (f *triggerFeed) keepRenewing() {
	for wait.Sleep(f.db.lifetime, renewInterval) == nil {
		if len(f.db.subs.All()) > 0 {
			_ = f.renew(f.db.lifetime, "") // if it keeps failing the lease lapses, which a poll finds
		}
	}
}

func (f *triggerFeed) poll(ctx context.Context) error {
	subs := f.db.subs.All()
	if next := f.poller.successor(ctx, f.db, subs); next != f.poller.survey {
		f.poller = newPoller(next)
	}
	var p poll
	err := f.db.control.ask(ctx, func(ctx context.Context) error { return f.poller.read(ctx, f.cursor, f.indexed.Load(), &p) })
	if err := f.poller.conclude(ctx, &p.reading, err); err != nil {
		err = fmt.Errorf("reading the change table: %w", err)
		if state := sqlState(err); state == codeUndefinedTable || state == codeNoPrivilege {
			loseAll(subs, err) // following again says how to mend it
		}
		return err
	}
	switch {
	case p.lapsed != f.lapsed:
		f.lapses++
		loseAll(subs, errLapsed)
	case p.prunedAt != f.prunedAt && !f.cursor.covers(p.pruned): // one restored from a dump is never covered
		loseAll(subs, errPruned)
	}
	f.cursor, f.prunedAt, f.lapsed = p.now, p.prunedAt, p.lapsed
	if p.lapsed == p.lease {
		f.lapsed = 0 // the triggers are skipping still, and will leave no new mark
	}
	return nil
}
