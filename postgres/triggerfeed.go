package postgres

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/doorlist-go/doorlist/internal/core/wait"
)

const (
	// renewInterval is well inside the 60 s that doorlist_feed.renew() grants.
	renewInterval = 10 * time.Second
	// maxChanges is the most changes to one relation that a poll reads, so that it
	// always ends within a barrier's time. Past it the table is scanned instead.
	maxChanges = 100_000
)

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
	pollSQL  string
	renewing sync.Once

	turn     *semaphore.Weighted // guards the rest, and joining
	cursor   snapshot
	prunedAt string // the last pruning before the cursor
	lapsed   int64  // the last lease that a trigger had found lapsed at the cursor
	lapses   int    // how many polls have found a new one
}

func newTriggerFeed(db *DB) *triggerFeed {
	f := &triggerFeed{db: db, turn: semaphore.NewWeighted(1), cursor: snapshot{text: "1:1:"}}
	// The first row is the state and the rest are changes, all in one snapshot.
	// Both ranges stop short of open transactions, whose rows may be many.
	f.pollSQL = `
		SELECT ` + surveySQL(f) + `, coalesce((SELECT pruned::text FROM doorlist_feed.pruning WHERE only_row), '1:1:'),
			concat((SELECT marked_at FROM doorlist_feed.pruning WHERE only_row)),
			(SELECT last_value FROM doorlist_feed.lease), (SELECT last_value FROM doorlist_feed.lapsed),
			NULL::oid, NULL::text, NULL::text, NULL::text
		UNION ALL
		SELECT NULL, NULL, NULL, NULL, NULL, NULL, NULL, r.oid, key_column, old_key, new_key
		FROM (SELECT DISTINCT unnest($1::oid[])) r(oid), LATERAL (
			SELECT * FROM doorlist_feed.changes WHERE relation = r.oid
				AND xid >= pg_snapshot_xmax($3::text::pg_snapshot) AND xid < pg_snapshot_xmax(pg_current_snapshot())
			UNION ALL
			SELECT * FROM doorlist_feed.changes WHERE relation = r.oid AND xid = ANY (ARRAY(
				SELECT x FROM pg_snapshot_xip($3::text::pg_snapshot) x WHERE pg_visible_in_snapshot(x, pg_current_snapshot())))
			LIMIT ` + fmt.Sprint(maxChanges+1) + `) changes
		WHERE pg_current_snapshot()::text <> $3`
	return f
}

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
	if err := f.renew(ctx); err != nil {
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

// renew prunes the change table, and keeps the triggers recording.
func (f *triggerFeed) renew(ctx context.Context) error {
	return f.db.control.ask(ctx, func(ctx context.Context) error {
		_, err := f.db.control.ExecContext(ctx, "SELECT doorlist_feed.renew()")
		return err
	})
}

func (f *triggerFeed) keepRenewing() {
	for wait.Sleep(f.db.lifetime, renewInterval) == nil {
		if len(f.db.subs.All()) > 0 {
			_ = f.renew(f.db.lifetime) // if it keeps failing the lease lapses, which a poll finds
		}
	}
}

// A poll is the outcome of one query of the change table.
type poll struct {
	survey
	pruned        snapshot
	prunedAt      string
	lease, lapsed int64
}

func (f *triggerFeed) poll(ctx context.Context) error {
	p := poll{survey: survey{subs: f.db.subs.All()}}
	err := f.db.control.ask(ctx, func(ctx context.Context) error { return f.read(ctx, &p) })
	if err := p.conclude(f.db, err); err != nil {
		err = fmt.Errorf("reading the change table: %w", err)
		if state := sqlState(err); state == codeUndefinedTable || state == codeNoPrivilege {
			loseAll(p.subs, err) // following again says how to mend it
		}
		return err
	}
	switch {
	case p.lapsed != f.lapsed:
		f.lapses++
		loseAll(p.subs, errLapsed)
	case p.prunedAt != f.prunedAt && !f.cursor.covers(p.pruned): // one restored from a dump is never covered
		loseAll(p.subs, errPruned)
	}
	f.cursor, f.prunedAt, f.lapsed = p.now, p.prunedAt, p.lapsed
	if p.lapsed == p.lease {
		f.lapsed = 0 // the triggers are skipping still, and will leave no new mark
	}
	return nil
}

// read delivers changes as they arrive. After a failure they come again.
func (f *triggerFeed) read(ctx context.Context, p *poll) error {
	rows, err := f.db.control.QueryContext(ctx, f.pollSQL, append(p.args(), f.cursor.text)...)
	if err != nil {
		return err
	}
	defer rows.Close()
	var oid uint32
	var column string
	var before, after *string
	skip := new(sql.RawBytes)
	fields := append(p.fields(), &p.pruned, &p.prunedAt, &p.lease, &p.lapsed, skip, skip, skip, skip)
	changeFields := []any{skip, skip, skip, skip, skip, skip, skip, &oid, &column, &before, &after}
	counts := map[uint32]int{}
	for ; rows.Next(); fields = changeFields {
		if err := rows.Scan(fields...); err != nil {
			return err
		}
		counts[oid]++
		for _, s := range p.subs {
			switch {
			case !slices.Contains(s.oids, oid):
			case counts[oid] > maxChanges:
				s.lose(errTooMany)
			case column == s.table.key.name:
				s.deliver(before, after)
			}
		}
	}
	return rows.Err()
}
