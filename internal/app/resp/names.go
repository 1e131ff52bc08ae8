package resp

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unsafe"

	"github.com/doorlist-go/doorlist/internal/app/filterstore"
	"github.com/doorlist-go/doorlist/internal/app/resp/wire"
)

// A listing is a KEYS or SCAN that has yet to be matched. That can take long, so
// it is done on a copy of the names, once the store is unlocked.
type listing struct {
	names   []string
	pattern string
}

func (c *conn) dbSize([]string) {
	if !c.failed(c.server.noFilters) {
		c.reply.Int(int64(c.view().Len()))
	}
}

func (c *conn) listKeys(args []string) { c.list(keyList, args[1], true) }

// scan returns every name in its first reply, as Redis does for a small
// database: COUNT is only a hint.
func (c *conn) scan(args []string) {
	cursor, err := strconv.ParseUint(strings.TrimPrefix(args[1], "+"), 10, 64)
	if err != nil {
		c.reply.Error("ERR invalid cursor")
		return
	}
	pattern, kind := "*", filterType
	for option := range slices.Chunk(args[2:], 2) {
		switch count, isNumber := parseInt(option[len(option)-1]); {
		case len(option) == 2 && is(option[0], "MATCH"):
			pattern = option[1]
		case len(option) == 2 && is(option[0], "TYPE"):
			kind = option[1]
		case len(option) == 2 && is(option[0], "COUNT") && !isNumber:
			c.reply.Error(errInteger)
			return
		case !is(option[0], "COUNT") || count < 1:
			c.reply.Error(errSyntax)
			return
		}
	}
	c.list(scanPage, pattern, cursor == 0 && is(kind, filterType))
}

// list leaves a gap for the names that match pattern, or for none.
func (c *conn) list(f form, pattern string, anyNames bool) {
	if !c.patternFits(pattern) || c.failed(c.server.noFilters) {
		return
	}
	l := listing{pattern: pattern}
	if anyNames {
		count := c.view().Len()
		bytes := count * int(unsafe.Sizeof(""))
		if !c.afford(bytes) {
			c.reply.Error(errBuffers)
			return
		}
		l.names = slices.AppendSeq(make([]string, 0, count), c.view().Names())
		c.listed += bytes
	}
	c.unsettle(len(c.reply.Bytes)).question = question{form: f, first: len(c.listings)}
	c.listings = append(c.listings, l)
}

// patternFits replies with an error if pattern is too long to match quickly.
func (c *conn) patternFits(pattern string) bool {
	if len(pattern) > filterstore.MaxName {
		c.reply.Error(fmt.Sprintf("ERR the pattern is over the limit of %d bytes", filterstore.MaxName))
	}
	return len(pattern) <= filterstore.MaxName
}

func (c *conn) answerListing(out *wire.Replies, q *question) {
	l := c.listings[q.first]
	names := slices.DeleteFunc(l.names, func(name string) bool { return !matchGlob(l.pattern, name) })
	if q.form == scanPage {
		out.Array(2)
		out.Text("0")
	}
	out.Array(len(names))
	for _, name := range names {
		out.Text(name)
		c.spill(out)
	}
}
