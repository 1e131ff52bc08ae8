package resp

import (
	"slices"

	"github.com/doorlist-go/doorlist/internal/app/filterstore"
)

// filterType is RedisBloom's name for the type of a filter.
const filterType = "MBbloom--"

func (c *conn) typeOf(args []string) {
	switch table, _ := c.splitRow(args[1]); {
	case c.isFilter(args[1]):
		c.reply.Status(filterType)
	case table != nil:
		c.reply.Error(errRowHasNo("type"))
	case !c.failed(c.server.noFilters):
		c.reply.Status("none")
	}
}

// errRowHasNo stands in for the reply that would call a row missing unasked.
func errRowHasNo(property string) string {
	return "ERR a row of a guarded table has no " + property + ": use GET or EXISTS"
}

// del counts only the user's filters. Tables and rows are not in the store, so
// no command that changes the store can touch them.
func (c *conn) del(args []string) {
	if !slices.ContainsFunc(args[1:], c.mayBeOwnFilter) {
		c.reply.Int(0) // cache-aside code deletes rows' keys, and may hold the read token
		return
	}
	tx := c.write()
	if tx == nil {
		return
	}
	var count int64
	for _, name := range args[1:] {
		deleted, err := tx.Delete(name)
		if c.failed(err) {
			return
		}
		if deleted {
			count++
		}
	}
	c.reply.Int(count)
}

func (c *conn) mayBeOwnFilter(name string) bool {
	table, _ := c.splitRow(name)
	return table == nil && c.table(name) == nil || c.view().Filter(name) != nil
}

func (c *conn) flush(args []string) {
	if len(args) > 2 || len(args) == 2 && !is(args[1], "SYNC") && !is(args[1], "ASYNC") {
		c.reply.Error(errSyntax)
	} else if tx := c.write(); tx != nil && !c.failed(tx.Clear()) {
		c.ok()
	}
}

func (c *conn) rename(args []string) {
	if tx := c.beginRename(args[1], args[2]); tx != nil && !c.failed(tx.Rename(args[1], args[2])) {
		c.ok()
	}
}

func (c *conn) renameNX(args []string) {
	switch tx := c.beginRename(args[1], args[2]); {
	case tx == nil:
	case tx.Filter(args[2]) != nil:
		c.flag(false)
	case !c.failed(tx.Rename(args[1], args[2])):
		c.flag(true)
	}
}

// beginRename replies why a filter cannot be renamed and returns nil, if so.
func (c *conn) beginRename(from, to string) *filterstore.Tx {
	if c.table(from) != nil || c.table(to) != nil {
		c.reply.Error("ERR a guarded table's filter cannot be renamed or replaced: it follows the table")
		return nil
	}
	tx := c.write()
	if tx != nil && tx.Filter(from) == nil {
		c.reply.Error("ERR no such key")
		return nil
	}
	return tx
}
