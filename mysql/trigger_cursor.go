package mysql

import (
	"context"
	"database/sql"
	"fmt"
	"math"
	"slices"

	"github.com/doorlist-go/doorlist/internal/sql/changetable"
)

const (
	pageRows = 4096
	// listedIDs stays under the length at which MariaDB turns a list into a join.
	listedIDs = 900
	// horizon is how many ticks ahead of the last reading an entry can be. Any
	// beyond it were restored from another server.
	horizon = 2 * maxLead
)

var (
	errClockJumped = fmt.Errorf("%w: the server was restarted or replaced", changetable.ErrGap)
	errLapsed      = fmt.Errorf("%w: the connection that kept the triggers recording was closed", changetable.ErrGap)
)

// An entry is a row of the change table.
type entry struct {
	id     int64
	writer uint64 // its connection
	source string
	op     changetable.Op
	key    sql.NullString
}

// holders are the connections that hold the slots of the lease.
type holders [leaseSlots]sql.Null[uint64]

// continues reports whether the lease has been held ever since an earlier
// reading. A connection gives up its slot only by ending.
func (h holders) continues(earlier holders) bool {
	for i, holder := range h {
		if holder.Valid && holder == earlier[i] {
			return true
		}
	}
	return false
}

// A cursor is one reader's place in the change table. It finds entries as they
// are written, and keeps each until its transaction ends. So commits may come in
// any order, and a poll reads no old part of the table.
type cursor struct {
	server *server

	// These are as of the last poll.
	tick    int64
	holders holders
	tally   tally

	floor int64          // every entry that matters below it has been found
	found map[int64]bool // the entries found from floor on, and whether each is committed
	// anchor is the last committed entry below floor. Pruning goes in order, so
	// while it is there nothing unread has been pruned.
	anchor int64

	unchecked []entry // found, and not known to be uncommitted
	// open has each writer's uncommitted entries. A connection has one transaction
	// at a time, so while the first is uncommitted, all are.
	open map[uint64][]entry
}

// A reading is what one round trip tells of the server and the change table.
type reading struct {
	tick    int64
	holders holders
	tally   tally
	page    []entry
	// These are of the anchor and of each writer's first open entry.
	present, committed map[int64]bool
}

// poll is the barrier. It passes deliver every entry that was committed before
// the call. After an error other than [changetable.ErrGap] it can be called again.
func (c *cursor) poll(ctx context.Context, deliver func(context.Context, []entry) error) error {
	if err := c.server.promptly(ctx, c.server.watchReplication); err != nil {
		return err
	}
	// Only the first tick comes before the reading of every page.
	firstTick := int64(math.MaxInt64)
	for from, more := c.floor, true; more; {
		var r reading
		err := c.server.promptly(ctx, func(ctx context.Context) (err error) {
			r, err = c.read(ctx, from)
			return err
		})
		if err != nil {
			return err
		}
		if err := c.accept(r); err != nil {
			return err
		}
		firstTick = min(firstTick, r.tick)
		if from, more = math.MaxInt64, len(r.page) == pageRows; more {
			from = r.page[pageRows-1].id + 1
		}
		c.raiseFloor(min(from, firstTick*idsPerTick))
		for len(c.unchecked) > 0 {
			if err := c.server.promptly(ctx, func(ctx context.Context) error { return c.check(ctx, deliver) }); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *cursor) read(ctx context.Context, from int64) (r reading, _ error) {
	s := c.server
	watched := []int64{c.anchor}
	for _, entries := range c.open {
		watched = append(watched, entries[0].id)
	}
	queries := fmt.Sprintf("SELECT id, writer, source, op, k FROM %s WHERE id >= %d AND id < %d ORDER BY id LIMIT %d",
		s.qualify(changeTable), from, (c.tick+horizon)*idsPerTick, pageRows)
	if len(c.open) > 0 {
		queries += "; " + s.selectIDs(watched)
	}
	err := s.batch(ctx, append(s.tallySQL(), s.clockSQL(), uncommitted(queries), s.selectIDs(watched)), func(results *results) {
		r.tally = s.scanTally(results)
		r.tick, r.holders = scanClock(results)
		var e entry
		results.each(func() { r.page = append(r.page, e) }, &e.id, &e.writer, &e.source, &e.op, &e.key)
		if len(c.open) > 0 {
			r.present = results.ids()
		}
		r.committed = results.ids()
	})
	return r, err
}

// clockSQL takes a tick, and sees who holds the lease.
func (s *server) clockSQL() string { return "SELECT " + tickSQL + ", " + s.holdersSQL() }

func scanClock(r *results) (tick int64, h holders) {
	dest := []any{&tick}
	for i := range h {
		dest = append(dest, &h[i])
	}
	r.each(nil, dest...)
	return tick, h
}

func (s *server) selectIDs(ids []int64) string {
	return fmt.Sprintf("SELECT id FROM %s FORCE INDEX (PRIMARY) WHERE id IN (%s)", s.qualify(changeTable), joinIDs(ids, ","))
}

// accept takes in a reading, if it follows on from the last.
func (c *cursor) accept(r reading) error {
	switch {
	case r.tick < c.tick || r.tick > c.tick+horizon-maxLead || !r.tally.continues(c.tally):
		return errClockJumped
	case !r.holders.continues(c.holders):
		return errLapsed
	case !r.committed[c.anchor]:
		return changetable.ErrPruned
	}
	c.tick, c.holders, c.tally = r.tick, r.holders, r.tally
	// On MySQL a prepared XA transaction leaves its connection free to commit others.
	detached := r.tally.prepares > 0 && !c.server.mariadb
	for writer, entries := range c.open {
		if first := entries[0].id; r.committed[first] || !r.present[first] || detached {
			c.unchecked = append(c.unchecked, entries...)
			delete(c.open, writer)
		}
	}
	for _, e := range r.page {
		if _, ok := c.found[e.id]; !ok {
			c.found[e.id], c.unchecked = false, append(c.unchecked, e)
		}
	}
	return nil
}

func (c *cursor) raiseFloor(floor int64) {
	c.floor = max(c.floor, floor)
	for id, committed := range c.found {
		if id < c.floor {
			if delete(c.found, id); committed {
				c.anchor = max(c.anchor, id)
			}
		}
	}
}

// check delivers those of the first unchecked entries whose transactions have
// ended, and files the rest as open.
func (c *cursor) check(ctx context.Context, deliver func(context.Context, []entry) error) error {
	entries := c.unchecked[:min(len(c.unchecked), listedIDs)]
	ids := make([]int64, len(entries))
	for i, e := range entries {
		ids[i] = e.id
	}
	var present, committed map[int64]bool
	query := c.server.selectIDs(ids)
	if err := c.server.batch(ctx, []string{uncommitted(query), query}, func(r *results) { present, committed = r.ids(), r.ids() }); err != nil {
		return err
	}
	isOpen := func(e entry) bool { return present[e.id] && !committed[e.id] }
	// One that is gone was rolled back, or committed and pruned. Delivering it does no harm.
	if err := deliver(ctx, slices.DeleteFunc(slices.Clone(entries), isOpen)); err != nil {
		return err
	}
	for _, e := range entries {
		switch {
		case isOpen(e):
			c.open[e.writer] = append(c.open[e.writer], e)
		case e.id >= c.floor:
			c.found[e.id] = committed[e.id]
		case committed[e.id]:
			c.anchor = max(c.anchor, e.id)
		}
	}
	if c.unchecked = c.unchecked[len(entries):]; len(c.unchecked) == 0 {
		c.unchecked = nil
	}
	return nil
}
