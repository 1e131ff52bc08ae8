package resp

import (
	"fmt"
	"strings"
)

// A transaction is the commands between MULTI and EXEC.
type transaction struct {
	open, aborted bool
	queue         []queuedCommand
	flags         flags // of all of them
	bytes         int
	charged       int // the part of bytes taken from the allowance
}

type queuedCommand struct {
	*command
	args []string
}

func (c *conn) multi([]string) {
	if c.transaction.open {
		c.reply.Error("ERR MULTI calls can not be nested")
		return
	}
	c.transaction.open = true
	c.ok()
}

// refuse is reject for a known command. A refused EXEC also ends its transaction.
func (c *conn) refuse(cmd *command, reason string) {
	if cmd.name != "EXEC" {
		c.reject(reason)
		return
	}
	c.endTransaction()
	c.reply.Error("EXECABORT Transaction discarded because of: " + strings.TrimPrefix(reason, "ERR "))
}

// reject refuses a command, and so any transaction that it is part of.
func (c *conn) reject(reason string) {
	c.reply.Error(reason)
	if c.transaction.open {
		c.endTransaction()
		c.transaction = transaction{open: true, aborted: true}
	}
}

func (c *conn) enqueue(cmd *command, args []string) {
	t, limits := &c.transaction, c.server.limits
	bytes := t.bytes
	for _, arg := range args {
		bytes += len(arg) + argCost
	}
	charge := max(bytes-smallBuffer, 0) - t.charged
	switch {
	case t.aborted: // EXEC will refuse it, so there is no need to keep it
	case len(t.queue) == limits.queued || bytes > limits.queuedBytes:
		c.reject(fmt.Sprintf("ERR the transaction is over the limit of %d commands or %d bytes: split it", limits.queued, limits.queuedBytes))
		return
	case !c.server.buffers.take(charge):
		c.reject(errBuffers)
		return
	default:
		kept := make([]string, len(args))
		for i, arg := range args {
			kept[i] = strings.Clone(arg)
		}
		t.queue = append(t.queue, queuedCommand{cmd, kept})
		t.flags, t.bytes, t.charged = t.flags|cmd.flags, bytes, t.charged+charge
	}
	c.reply.Status("QUEUED")
}

func (c *conn) exec([]string) {
	t := c.transaction
	c.transaction = transaction{}
	c.charged += t.charged // its lookups hold its keys until the round is settled
	switch {
	case !t.open:
		c.reply.Error("ERR EXEC without MULTI")
		return
	case t.aborted:
		c.reply.Error("EXECABORT Transaction discarded because of previous errors.")
		return
	case t.flags&writes != 0:
		c.lockForWriting() // now, since trading a read lock for it would let others in
	}
	c.reply.Array(len(t.queue))
	for _, queued := range t.queue {
		// Nothing can be sent while the store is locked, so replies pile up. Those
		// of writes are no larger than what their commands were charged.
		switch {
		case queued.flags&writes != 0:
			c.run(queued.command, queued.args)
		case c.size() > c.server.limits.unread:
			c.reply.Error("ERR the transaction's replies are too large: split it")
		case !c.afford(0):
			c.reply.Error(errBuffers)
		default:
			c.run(queued.command, queued.args)
		}
	}
}

func (c *conn) discard([]string) {
	if !c.transaction.open {
		c.reply.Error("ERR DISCARD without MULTI")
		return
	}
	c.endTransaction()
	c.ok()
}

func (c *conn) endTransaction() {
	c.server.buffers.give(c.transaction.charged)
	c.transaction = transaction{}
}
