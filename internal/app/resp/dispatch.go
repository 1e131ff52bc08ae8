package resp

import (
	"time"

	"github.com/doorlist-go/doorlist/internal/app/access"
)

// runCommands runs whole commands until the round is full, and reports whether
// it is.
func (c *conn) runCommands() (full bool) {
	for !c.quitting && !full {
		args, size, err := c.in.peek()
		if err != nil {
			c.refuseInput(err)
		}
		if args == nil {
			break
		}
		if c.last == nil || c.last.name != args[0] {
			c.last = c.server.commands.find(args[0])
		}
		c.in.skip(size)
		c.partialSince = time.Time{}
		c.dispatch(c.last, args)
		full = c.full()
	}
	return full
}

// dispatch checks a command, which is nil if it is unknown, and runs or queues it.
func (c *conn) dispatch(cmd *command, args []string) {
	if cmd != nil && cmd.flags&group != 0 && len(args) > 1 {
		if cmd = c.server.commands.findIn(cmd, args[1]); cmd == nil {
			c.reject(unknownSubcommand(args))
			return
		}
	}
	switch {
	case cmd == nil:
		c.reject(unknownCommand(args))
	case len(args) != cmd.arity && (cmd.arity > 0 || len(args) < -cmd.arity):
		c.refuse(cmd, wrongArity(cmd.name))
	case c.role == access.Nobody && cmd.flags&beforeAuth == 0:
		c.refuse(cmd, errNoAuth)
	case c.transaction.open && cmd.flags&unqueued == 0:
		c.enqueue(cmd, args)
	case len(args) > freeArgs && !c.charge(len(args)*argCost):
		c.reject(errBuffers)
	default:
		c.run(cmd, args)
	}
	if c.silent != nil && c.role != access.Nobody {
		c.server.markActive(c)
	}
}

func (c *conn) ok() { c.reply.Status("OK") }

// flag replies 1 or 0, as the commands do that RESP3 gave no boolean.
func (c *conn) flag(b bool) {
	if b {
		c.reply.Int(1)
	} else {
		c.reply.Int(0)
	}
}

// failed replies with err, if there is one.
func (c *conn) failed(err error) bool {
	if err != nil {
		c.reply.Error(describe(err))
	}
	return err != nil
}

// lookupFailed is failed for a command that asks whether something exists.
func (c *conn) lookupFailed(err error) bool {
	if err != nil {
		c.reply.Error(describeLookup(err))
	}
	return err != nil
}
