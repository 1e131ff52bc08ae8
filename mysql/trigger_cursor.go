package mysql

import (
	"context"
	"database/sql"
	"fmt"
	"math"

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
	found map[entry]bool // the entries found from floor on, and whether each is committed
	// The last whole poll read the ids below reach, after the server had counted
	// so many XA PREPAREs. An entry there that it did not find was written since.
	reach, prepares int64

	// anchor is a committed entry below floor. Pruning goes in order, so while it is
	// there nothing unread has been pruned.
	anchor int64
	// nextAnchor is the last such entry. A pruner that passed it before its commit
	// may still delete later ones, so it takes over only after one more whole poll,
	// which finds all that this pruner can delete.
	nextAnchor int64

	unchecked []pending // found, and not known to be uncommitted
	// open has the uncommitted entries. A connection has one transaction at a time,
	// so while its first is uncommitted, all are. That holds until an XA PREPARE,
	// whose transaction can leave its connection, and outlast a restart.
	open map[origin][]entry
}

// An origin is the connection that wrote an entry, and how many XA PREPAREs the
// server had counted at some time before that.
type origin struct {
	writer   uint64
	prepares int64
}

// unknownPrepares is for an entry that may be older than the server's counts and
// connection ids. It equals no count.
const unknownPrepares = -1

// A pending entry is yet to be delivered.
type pending struct {
	entry
	origin origin
}

// A reading is what one round trip tells of the server and the change table.
type reading struct {
	tick     int64
	holders  holders
	tally    tally
	firsts   fates // of each origin's first open entry
	page     []entry
	anchored bool // the anchor was there after the page was read
}

// poll is the barrier. It passes deliver every entry that was committed before
// the call. After an error other than [changetable.ErrGap] it can be called again.
func (c *cursor) poll(ctx context.Context, deliver func(context.Context, []entry) error) error {
	if err := c.server.promptly(ctx, c.server.watchReplication); err != nil {
		return err
	}
	// Only the first tick comes before the reading of every page.
	firstTick := int64(math.MaxInt64)
	reach, prepares, nextAnchor := c.horizonID(), c.tally.prepares, c.nextAnchor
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
	c.reach, c.prepares, c.anchor = reach, prepares, max(c.anchor, nextAnchor)
	return nil
}

func (c *cursor) horizonID() int64 { return (c.tick + horizon) * idsPerTick }

func (c *cursor) read(ctx context.Context, from int64) (r reading, _ error) {
	s := c.server
	var firsts []int64
	for _, entries := range c.open {
		firsts = append(firsts, entries[0].id)
	}
	statements := append(s.tallySQL(), s.clockSQL())
	queries := s.selectEntries(fmt.Sprintf("id >= %d AND id < %d ORDER BY id LIMIT %d", from, c.horizonID(), pageRows))
	if len(firsts) > 0 {
		statements, queries = append(statements, s.selectIDs(firsts...)), s.selectIDs(firsts...)+"; "+queries
	}
	err := s.batch(ctx, append(statements, uncommitted(queries), s.selectIDs(c.anchor)), func(results *results) {
		r.tally = s.scanTally(results)
		r.tick, r.holders = scanClock(results)
		if len(firsts) > 0 {
			r.firsts = results.fates()
		}
		results.entries(func(e entry) { r.page = append(r.page, e) })
		r.anchored = results.hasEntry()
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

// accept takes in a reading, if it follows on from the last.
func (c *cursor) accept(r reading) error {
	switch {
	case r.tick < c.tick || r.tick > c.tick+horizon-maxLead || !r.tally.continues(c.tally):
		return errClockJumped
	case !r.holders.continues(c.holders):
		return errLapsed
	case !r.anchored:
		return changetable.ErrPruned
	}
	c.tick, c.holders, c.tally = r.tick, r.holders, r.tally
	for origin, entries := range c.open {
		if origin.prepares != r.tally.prepares || !r.firsts.isOpen(entries[0]) {
			for _, e := range entries {
				c.unchecked = append(c.unchecked, pending{e, origin})
			}
			delete(c.open, origin)
		}
	}
	for _, e := range r.page {
		if _, ok := c.found[e]; !ok {
			c.found[e], c.unchecked = false, append(c.unchecked, pending{e, c.originOf(e)})
		}
	}
	return nil
}

// originOf is for an entry that has just been found.
func (c *cursor) originOf(e entry) origin {
	if e.id >= c.reach {
		return origin{e.writer, unknownPrepares}
	}
	return origin{e.writer, c.prepares}
}

func (c *cursor) raiseFloor(floor int64) {
	c.floor = max(c.floor, floor)
	for e, committed := range c.found {
		if e.id < c.floor {
			if delete(c.found, e); committed {
				c.nextAnchor = max(c.nextAnchor, e.id)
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
	var f fates
	var anchored bool
	query := c.server.selectIDs(ids...)
	err := c.server.batch(ctx, []string{query, uncommitted(query), c.server.selectIDs(c.anchor)}, func(r *results) {
		f, anchored = r.fates(), r.hasEntry()
	})
	if err != nil {
		return err
	}
	if !anchored {
		return changetable.ErrPruned
	}
	// One that is gone was rolled back, or committed and pruned. Delivering it does no harm.
	ended := make([]entry, 0, len(entries))
	for _, e := range entries {
		if !f.isOpen(e.entry) {
			ended = append(ended, e.entry)
		}
	}
	if err := deliver(ctx, ended); err != nil {
		return err
	}
	for _, e := range entries {
		switch {
		case f.isOpen(e.entry):
			c.open[e.origin] = append(c.open[e.origin], e.entry)
		case e.id >= c.floor:
			c.found[e.entry] = f.committed[e.entry]
		case f.committed[e.entry]:
			c.nextAnchor = max(c.nextAnchor, e.id)
		}
	}
	if c.unchecked = c.unchecked[len(entries):]; len(c.unchecked) == 0 {
		c.unchecked = nil
	}
	return nil
}
