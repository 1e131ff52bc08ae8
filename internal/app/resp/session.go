package resp

import (
	"strings"
	"time"

	"github.com/doorlist-go/doorlist/internal/app/access"
)

// hello reads: HELLO [2|3 [AUTH user token] [SETNAME name]].
func (c *conn) hello(args []string) {
	resp3, name := c.reply.RESP3, c.name
	if len(args) > 1 {
		switch version, ok := parseInt(args[1]); {
		case !ok:
			c.reply.Error("ERR Protocol version is not an integer or out of range")
			return
		case version != 2 && version != 3:
			c.reply.Error("NOPROTO unsupported protocol version")
			return
		default:
			resp3 = version == 3
		}
	}
	var token *string
	for options := args[min(2, len(args)):]; len(options) > 0; {
		switch {
		case is(options[0], "AUTH") && len(options) >= 3:
			token, options = &options[2], options[3:]
		case is(options[0], "SETNAME") && len(options) >= 2:
			name, options = options[1], options[2:]
		default:
			c.reply.Error("ERR Syntax error in HELLO option") // not repeated: it may be a misplaced token
			return
		}
	}
	switch { // a HELLO that fails changes nothing
	case !c.checkName(name):
	case token != nil && !c.authenticate(*token):
	case c.role == access.Nobody:
		c.reply.Error("NOAUTH HELLO must be called with the client already authenticated, or with the option AUTH default <token>")
	default:
		c.name, c.reply.RESP3 = strings.Clone(name), resp3
		c.introduce()
	}
}

func (c *conn) introduce() {
	c.reply.Map(7)
	c.textField("server", "doorlist")
	c.textField("version", redisVersion)
	c.intField("proto", c.protocol())
	c.intField("id", c.id)
	c.textField("mode", "standalone")
	c.textField("role", "master")
	c.reply.Text("modules")
	c.moduleList(nil)
}

func (c *conn) textField(name, value string) {
	c.reply.Text(name)
	c.reply.Text(value)
}

func (c *conn) intField(name string, value int64) {
	c.reply.Text(name)
	c.reply.Int(value)
}

func (c *conn) protocol() int64 {
	if c.reply.RESP3 {
		return 3
	}
	return 2
}

// auth reads: AUTH [user] token. The token alone decides the role.
func (c *conn) auth(args []string) {
	if len(args) > 3 {
		c.reply.Error(errSyntax)
	} else if c.authenticate(args[len(args)-1]) {
		c.ok()
	}
}

// authenticate takes on a token's role, or replies with an error.
func (c *conn) authenticate(token string) bool {
	role := c.server.config.Tokens.Role(token)
	if role == access.Nobody {
		c.reply.Error("WRONGPASS invalid username-password pair or user is disabled.")
		if c.authFailures++; c.authFailures >= maxAuthFailures {
			c.quitting = true
		}
		return false
	}
	c.role = role
	return true
}

// reset makes the connection as good as new, as pools do before they lend it again.
func (c *conn) reset([]string) {
	c.endTransaction()
	if c.role != access.Nobody { // or a client that has not logged in could stay for ever
		c.role, c.authBy = c.server.config.Tokens.Role(""), time.Now().Add(c.server.limits.timeout)
	}
	c.name, c.reply.RESP3 = "", false
	c.reply.Status("RESET")
}

func (c *conn) goodbye([]string) {
	c.ok()
	c.quitting = true
}

func (c *conn) ping(args []string) {
	switch len(args) {
	case 1:
		c.reply.Status("PONG")
	case 2:
		c.reply.Text(args[1])
	default:
		c.reply.Error(wrongArity(args[0]))
	}
}

func (c *conn) selectDB(args []string) {
	switch db, ok := parseInt(args[1]); {
	case !ok:
		c.reply.Error(errInteger)
	case db != 0:
		c.reply.Error("ERR DB index is out of range: doorlist has only database 0")
	default:
		c.ok()
	}
}
