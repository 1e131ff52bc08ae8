package resp

import (
	"github.com/doorlist-go/doorlist/internal/app/access"
	"github.com/doorlist-go/doorlist/internal/app/filterstore"
	"github.com/doorlist-go/doorlist/internal/app/resp/wire"
)

// A round is the state of the commands that have run and are not yet answered.
type round struct {
	reply   wire.Replies
	spliced []byte // scratch, for the replies with their gaps filled
	found   []bool // scratch

	charged  int // taken from the allowance
	afforded int // the part of size that it covers

	unsettled []unsettled // in the order of their replies
	probes    probes
	listings  []listing
	listed    int // their bytes
	lookups

	// The store is locked once for a run of commands, and never across I/O.
	lock      lockMode
	tx        filterstore.Tx      // under readLock, only its View
	commit    *filterstore.Commit // of the writes made under the lock
	needsDisk bool                // the running command's reply depends on commit
}

type lockMode uint8

const (
	unlocked lockMode = iota
	readLock
	writeLock
)

// An unsettled reply lies at reply.Bytes[start:end]. Either it stands only if
// its commit does, or it is a gap for the answer to a question.
type unsettled struct {
	start, end int
	commit     *filterstore.Commit
	question
}

// size is the memory that the round's replies hold.
func (r *round) size() int { return len(r.reply.Bytes) + r.listed }

// full reports whether the round should be settled before another command runs.
// A listing ends it, so that a pipeline of them lets others at the store.
func (r *round) full() bool { return r.size() > roundBytes || r.listings != nil }

// charge draws on the allowance until the round is settled.
func (c *conn) charge(bytes int) bool {
	ok := c.server.buffers.take(bytes)
	if ok {
		c.charged += bytes
	}
	return ok
}

// afford charges for a round that has outgrown an ordinary one, or would with
// more bytes. They count twice, since settling copies them.
func (c *conn) afford(more int) bool {
	owed := c.size() + more - 2*roundBytes - c.afforded
	if owed <= 0 {
		return true
	}
	ok := c.charge(2 * owed)
	if ok {
		c.afforded += owed
	}
	return ok
}

// bulky reports whether the round holds memory that an idle client should not.
func (r *round) bulky() bool {
	const few = 64
	return cap(r.reply.Bytes)+cap(r.spliced)+cap(r.found) > smallBuffer || cap(r.unsettled)+cap(r.probes.items) > few || r.mostKeys > few
}

// view returns the filters for reading.
func (c *conn) view() *filterstore.View {
	if c.lock == unlocked {
		c.tx.View, c.lock = c.server.store.View(), readLock
	}
	c.needsDisk = c.commit != nil // it may read what a failed commit undoes
	return &c.tx.View
}

// write returns the filters for writing, or replies why not and returns nil.
func (c *conn) write() *filterstore.Tx {
	if c.role < access.Admin {
		c.reply.Error("NOPERM this token only reads: changing filters needs the admin token")
		return nil
	}
	c.finishProbes()
	c.lockForWriting()
	if err := c.tx.Err(); err != nil {
		c.reply.Error(describe(err))
		return nil
	}
	c.commit, c.needsDisk = c.tx.Commit(), true
	return &c.tx
}

func (c *conn) lockForWriting() {
	if c.lock != writeLock {
		c.unlock()
		c.tx, c.lock = c.server.store.Begin(), writeLock
	}
}

func (c *conn) unlock() {
	c.finishProbes()
	switch c.lock {
	case readLock:
		c.tx.View.End()
	case writeLock:
		c.tx.End()
	}
	c.lock, c.commit = unlocked, nil
}

// run runs a command, and notes if its reply must wait for the disk.
func (c *conn) run(cmd *command, args []string) {
	start, gaps := len(c.reply.Bytes), len(c.unsettled)
	c.needsDisk = false
	cmd.run(c, args)
	switch {
	case !c.needsDisk:
	case len(c.unsettled) > gaps:
		c.unsettled[gaps].commit = c.commit
	default:
		c.unsettle(start).commit = c.commit
	}
	c.needsDisk = false // or EXEC would take on that of its last command
}

// unsettle marks the replies from start on.
func (r *round) unsettle(start int) *unsettled {
	r.unsettled = append(r.unsettled, unsettled{})
	u := &r.unsettled[len(r.unsettled)-1] // filled in place: copying one in costs as much as parsing its command
	u.start, u.end = start, len(r.reply.Bytes)
	return u
}

// settle finishes the round and sends its replies.
func (c *conn) settle() {
	c.unlock()
	if len(c.unsettled) == 0 {
		c.send(c.reply.Bytes)
	} else {
		c.lookUp()
		c.splice()
		clear(c.unsettled)
		c.unsettled = c.unsettled[:0]
		c.forgetKeys()
		c.listings, c.listed = nil, 0
	}
	c.reply.Bytes = c.reply.Bytes[:0]

	if c.charged > 0 || cap(c.reply.Bytes)+cap(c.spliced) > 8*roundBytes {
		c.server.buffers.give(c.charged)
		c.round = round{reply: wire.Replies{RESP3: c.reply.RESP3}}
	}
}

// splice sends the replies, with answers in the gaps and errors in place of
// those whose commit failed.
func (c *conn) splice() {
	out := wire.Replies{Bytes: c.spliced[:0]}
	var saved *filterstore.Commit
	copied := 0
	for i := range c.unsettled {
		u := &c.unsettled[i]
		var err error
		if u.commit != nil && u.commit != saved {
			if err = c.server.store.Wait(u.commit); err == nil {
				saved = u.commit
			}
		}
		if err == nil && u.form == noQuestion {
			continue
		}
		out.Bytes, copied = append(out.Bytes, c.reply.Bytes[copied:u.start]...), u.end
		switch {
		case c.broken:
		case err != nil:
			out.Error(describe(err))
		case u.form == keyList || u.form == scanPage:
			c.answerListing(&out, &u.question)
		default:
			c.answerLookups(&out, &u.question)
		}
		c.spill(&out)
	}
	out.Bytes = append(out.Bytes, c.reply.Bytes[copied:]...)
	c.spliced = out.Bytes
	c.send(c.spliced)
}

// spill sends what out has gathered, if that is much: a short command can ask
// for any amount of rows.
func (c *conn) spill(out *wire.Replies) {
	if len(out.Bytes) > roundBytes {
		c.send(out.Bytes)
		out.Bytes = out.Bytes[:0]
	}
}

func (c *conn) send(p []byte) { c.sendLeaving(p, 0) }

// sendWide sends a wide row. A few short commands could fill the whole backlog
// with those, so they get only a part of it.
func (c *conn) sendWide(row []byte) {
	c.sendLeaving(row, max(c.server.limits.unreadByAll-c.server.limits.unreadWide, 0))
}

func (c *conn) sendLeaving(p []byte, spare int) {
	maxUnread := c.server.limits.unread
	if c.role == access.Nobody {
		maxUnread = 0
	}
	if c.broken || c.out.send(p, maxUnread, spare) != nil {
		c.quitting, c.broken = true, true
	}
}
