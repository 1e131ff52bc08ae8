package resp

import (
	"strings"

	"github.com/doorlist-go/doorlist/internal/app/tables"
)

// table returns the guarded table with that name or alias, or nil.
func (c *conn) table(name string) *tables.Served { return c.server.config.Tables.Find(name) }

func (c *conn) splitRow(name string) (table *tables.Served, key string) {
	return c.server.config.Tables.Split(name)
}

func (c *conn) get(args []string)  { c.getRows(oneRow, args[1:]) }
func (c *conn) mget(args []string) { c.getRows(manyRows, args[1:]) }

func (c *conn) getRows(f form, names []string) {
	for i, name := range names {
		table, key := c.splitRow(name)
		if table == nil {
			c.unask(i)
			c.reply.Error(c.notARow(name))
			return
		}
		c.askRow(table, wantRows, key)
	}
	c.leaveGap(f, len(names))
}

// askRow asks for the row of "table:key". Spring's caches write "users::bob" for
// bob, so a key that begins with a colon is read without it if no row has it.
func (c *conn) askRow(table *tables.Served, w want, key string) {
	bare, colon := strings.CutPrefix(key, ":")
	switch {
	case !colon || table.Guard.Validate(bare) != nil:
		c.ask(table, w, key)
	case table.Guard.Validate(key) != nil:
		c.ask(table, w, bare)
	default:
		limiter := c.server.config.Limiter
		if table.Guard.Knows(bare) { // reading a row that exists is not to count as a miss
			limiter = nil
		}
		c.ask(table, w, bare)
		c.keys[len(c.keys)-1].preferred = new(c.addKey(table, w, limiter, key))
	}
}

func (c *conn) notARow(name string) string {
	if c.isFilter(name) {
		return errWrongType
	}
	return unavailable + quote(name) + " names no row of a guarded table: write table:key"
}

// isFilter reports whether name is a filter: a table's, or the user's own.
func (c *conn) isFilter(name string) bool {
	return c.table(name) != nil || c.view().Filter(name) != nil
}

// exists counts filters and rows. A name that may be a row of a mistyped table
// is an error; one with no colon can only be a filter that is yet to be reserved.
func (c *conn) exists(args []string) {
	filters, rows := 0, 0
	for _, name := range args[1:] {
		switch table, key := c.splitRow(name); {
		case c.isFilter(name):
			filters++
		case table != nil:
			c.askRow(table, wantExistence, key)
			rows++
		case c.server.guardsTables() && strings.Contains(name, ":"):
			c.unask(rows)
			c.reply.Error(c.notARow(name))
			return
		case c.lookupFailed(c.server.noFilters):
			c.unask(rows)
			return
		}
	}
	if rows == 0 {
		c.reply.Int(int64(filters))
	} else {
		c.leaveGap(rowCount, rows).filters = filters
	}
}
