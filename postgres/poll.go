package postgres

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
)

const (
	// maxChanges is the most changes to one relation that a poll reads, so that it
	// always ends within a barrier's time. Past it the table is scanned instead.
	maxChanges = 100_000
	// maxMixedChanges is the most that it reads of all tables at once, followed or
	// not. Past it, it asks for each followed relation's.
	maxMixedChanges = 10_000
)

// A plan is kept for as long as its connection, and may be made while the change
// table is empty. So each of these queries reads plain ranges that only one index
// can serve, which leaves the planner no choice to get wrong.
const (
	// endedSQL is the ranges of transaction ids that have ended since the snapshot
	// $2. They stop short of open transactions, whose rows may be many.
	endedSQL = `(
		SELECT pg_snapshot_xmax($2::text::pg_snapshot)::text::int8, pg_snapshot_xmax(pg_current_snapshot())::text::int8
		UNION ALL
		SELECT x::text::int8, x::text::int8 + 1 FROM pg_snapshot_xip($2::text::pg_snapshot) x
		WHERE pg_visible_in_snapshot(x, pg_current_snapshot())) ended(low, high)`

	// mixedChangesSQL costs the same however many relations are followed.
	mixedChangesSQL = `(
		SELECT c.* FROM ` + endedSQL + `, LATERAL (
			SELECT * FROM doorlist_feed.changes WHERE xid::text::int8 >= low AND xid::text::int8 < high OFFSET 0) c
		LIMIT %d) changes`

	changesByRelationSQL = `(SELECT DISTINCT unnest($3::oid[])) r(oid), LATERAL (
		SELECT c.* FROM ` + endedSQL + `, LATERAL (
			SELECT * FROM doorlist_feed.changes WHERE relation = r.oid AND xid >= low::text::xid8 AND xid < high::text::xid8 OFFSET 0) c
		LIMIT %d) changes`
)

// A poller reads the change table for one set of subscriptions.
type poller struct {
	*survey
	mixedSQL, byRelationSQL string
}

// A poll is the outcome of one query of the change table.
type poll struct {
	reading
	pruned        snapshot
	prunedAt      string
	lease, lapsed int64
}

func newPoller(v *survey) poller {
	p := poller{survey: v}
	// The first row is the state and the rest are changes, all in one snapshot.
	query := func(changes string) string {
		return `SELECT ` + p.columns + `, coalesce((SELECT pruned::text FROM doorlist_feed.pruning WHERE only_row), '1:1:'),
				concat((SELECT marked_at FROM doorlist_feed.pruning WHERE only_row)),
				(SELECT last_value FROM doorlist_feed.lease), (SELECT last_value FROM doorlist_feed.lapsed),
				NULL::oid, NULL::text, NULL::text, NULL::text
			FROM ` + p.from + `
			UNION ALL
			SELECT NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, relation, key_column, old_key, new_key
			FROM ` + changes + ` WHERE pg_current_snapshot()::text <> $2`
	}
	p.mixedSQL = query(fmt.Sprintf(mixedChangesSQL, maxMixedChanges+1))
	p.byRelationSQL = query(fmt.Sprintf(changesByRelationSQL, maxChanges+1))
	return p
}

// read delivers the changes since a snapshot as they arrive. After a failure they come again.
func (p *poller) read(ctx context.Context, since snapshot, indexed bool, into *poll) error {
	if indexed && len(p.subs) > 0 {
		if n, err := p.deliver(ctx, into, p.mixedSQL, p.snapshot, since.text); err != nil || n <= maxMixedChanges {
			return err
		}
	}
	_, err := p.deliver(ctx, into, p.byRelationSQL, p.snapshot, since.text, relationsOf(p.subs))
	return err
}

func (p *poller) deliver(ctx context.Context, into *poll, query string, args ...any) (changes int, err error) {
	rows, err := p.db.control.QueryContext(ctx, query, args...)
	if err != nil {
		return 0, err
	}
	defer rows.Close()
	skip := new(sql.RawBytes)
	if rows.Next() {
		state := append(into.fields(), &into.pruned, &into.prunedAt, &into.lease, &into.lapsed, skip, skip, skip, skip)
		if err := rows.Scan(state...); err != nil {
			return 0, err
		}
	}
	var c changeRow
	fields := []any{skip, skip, skip, skip, skip, skip, skip, skip, &c.relation, &c.columns, &c.before, &c.after}
	counts, followers := map[uint32]int{}, map[changeOrigin][]follower{}
	for ; rows.Next(); changes++ {
		if err := rows.Scan(fields...); err != nil {
			return changes, err
		}
		if counts[c.relation]++; counts[c.relation] > maxChanges {
			loseAll(slices.DeleteFunc(slices.Clone(p.subs), func(s *subscription) bool { return !slices.Contains(s.oids, c.relation) }), errTooMany)
			continue
		}
		if _, known := followers[c.changeOrigin]; !known {
			followers[c.changeOrigin] = c.followers(p.subs)
		}
		c.deliver(followers[c.changeOrigin])
	}
	return changes, rows.Err()
}
