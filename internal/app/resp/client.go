package resp

import (
	"fmt"
	"strings"
	"time"
)

const maxClientName = 1024

func (c *conn) clientID([]string) { c.reply.Int(c.id) }

func (c *conn) clientInfo([]string) {
	c.reply.Verbatim(fmt.Sprintf("id=%d addr=%s laddr=%s name=%s age=%d db=0 resp=%d\n",
		c.id, c.socket.RemoteAddr(), c.socket.LocalAddr(), c.name, time.Since(c.opened)/time.Second, c.protocol()))
}

func (c *conn) clientGetName([]string) {
	if c.name == "" {
		c.reply.Null()
	} else {
		c.reply.Text(c.name)
	}
}

func (c *conn) clientSetName(args []string) {
	if c.checkName(args[2]) {
		c.name = strings.Clone(args[2])
		c.ok()
	}
}

// checkName replies with an error if a connection cannot have that name.
func (c *conn) checkName(name string) bool {
	switch {
	case len(name) > maxClientName:
		c.reply.Error(fmt.Sprintf("ERR the client's name is over the limit of %d bytes", maxClientName))
	case strings.ContainsFunc(name, func(r rune) bool { return r <= ' ' || r > '~' }):
		c.reply.Error("ERR Client names cannot contain spaces, newlines or special characters.")
	default:
		return true
	}
	return false
}

// clientSetInfo keeps nothing: no command lists the clients.
func (c *conn) clientSetInfo(args []string) {
	if is(args[2], "LIB-NAME") || is(args[2], "LIB-VER") {
		c.ok()
	} else {
		c.reply.Error("ERR Unrecognized option " + quote(args[2]))
	}
}

// clientSwitch is for the settings that concern eviction, of which there is none.
func (c *conn) clientSwitch(args []string) {
	if is(args[2], "ON") || is(args[2], "OFF") {
		c.ok()
	} else {
		c.reply.Error(errSyntax)
	}
}

func (c *conn) clientTracking(args []string) {
	if is(args[2], "OFF") {
		c.ok()
	} else {
		c.reply.Error("ERR doorlist sends no invalidations, so it refuses CLIENT TRACKING: turn the client's cache off")
	}
}
