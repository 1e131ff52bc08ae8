package resp

import (
	"maps"
	"slices"
	"strings"
)

// commandNames returns those of all commands, sorted.
func (s *Server) commandNames() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.commands.byName)), func(name string) bool { return name != strings.ToLower(name) })
}

func (c *conn) commandCount([]string) { c.reply.Int(int64(len(c.server.commandNames()))) }
func (c *conn) commandList([]string)  { c.reply.Texts(c.server.commandNames()...) }
func (c *conn) commandDocs([]string)  { c.reply.Map(0) }

// commandInfo is COMMAND and COMMAND INFO.
func (c *conn) commandInfo(args []string) {
	names := args[min(2, len(args)):]
	if len(names) == 0 {
		names = c.server.commandNames()
	}
	c.reply.Array(len(names))
	for _, name := range names {
		if cmd := c.server.commands.find(name); cmd != nil {
			c.describeCommand(cmd)
		} else {
			c.reply.Null()
		}
	}
}

// describeCommand replies in the form of Redis 7. It leaves the ACL categories,
// tips, key specifications and subcommands empty.
func (c *conn) describeCommand(cmd *command) {
	var firstKey, lastKey, step int64
	switch {
	case cmd.flags&oneKey != 0:
		firstKey, lastKey, step = 1, 1, 1
	case cmd.flags&allKeys != 0:
		firstKey, lastKey, step = 1, int64(max(cmd.arity-1, -1)), 1
	}
	c.reply.Array(10)
	c.reply.Text(strings.ToLower(cmd.name))
	c.reply.Int(int64(cmd.arity))
	switch {
	case cmd.flags&writes != 0:
		c.reply.Set(1)
		c.reply.Status("write")
	case cmd.flags&(oneKey|allKeys|anyKeys) != 0:
		c.reply.Set(1)
		c.reply.Status("readonly")
	default:
		c.reply.Set(0)
	}
	c.reply.Int(firstKey)
	c.reply.Int(lastKey)
	c.reply.Int(step)
	for range 4 {
		c.reply.Set(0)
	}
}
