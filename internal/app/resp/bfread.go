package resp

import (
	"errors"
	"slices"

	"github.com/doorlist-go/doorlist/internal/app/filterstore"
	"github.com/doorlist-go/doorlist/internal/app/tables"
)

func (c *conn) bfExists(args []string) {
	if table := c.table(args[1]); table != nil {
		c.askFilter(oneMaybe, table, args[2:])
	} else if f, ok := c.filterToRead(args[1]); f != nil {
		if !c.failed(f.Err()) {
			c.probe(f, args[2])
		}
	} else if ok {
		c.reply.Bool(false)
	}
}

func (c *conn) bfMExists(args []string) {
	items := args[2:]
	if table := c.table(args[1]); table != nil {
		c.askFilter(manyMaybes, table, items)
	} else if f, ok := c.filterToRead(args[1]); ok && (f == nil || !c.failed(f.Err())) {
		c.reply.Array(len(items))
		for _, found := range c.lookIn(f, items) {
			c.reply.Bool(found)
		}
	}
}

// filterToRead returns the user's filter of that name. A missing one is nil,
// and reads as empty, unless the name may be that of a table, mistyped: then
// it replies with an error and ok is false.
func (c *conn) filterToRead(name string) (f *filterstore.Filter, ok bool) {
	if f = c.view().Filter(name); f == nil && c.server.guardsTables() {
		if !c.lookupFailed(c.server.noFilters) {
			c.reply.Error(unknownName(name))
		}
		return nil, false
	}
	return f, true
}

func (c *conn) askFilter(f form, table *tables.Served, keys []string) {
	for _, key := range keys {
		c.ask(table, wantFilter, key)
	}
	c.leaveGap(f, len(keys))
}

// tableInfo describes a table's filter, which has no capacity: it grows as it must.
func tableInfo(table *tables.Served) (filterstore.Info, error) {
	filter := table.Guard.Stats().Filter
	if filter.Kind == "none" || filter.Kind == "remote" {
		return filterstore.Info{}, errors.New("the table's filter is not built yet, or is kept in Redis: its figures are unknown")
	}
	return filterstore.Info{Capacity: filter.Keys, Size: filter.Bytes, Stages: 1, Items: filter.Keys, Expansion: defaultExpansion}, nil
}

func (c *conn) bfCard(args []string) {
	var info filterstore.Info
	var err error
	if table := c.table(args[1]); table != nil {
		info, err = tableInfo(table)
	} else if f, ok := c.filterToRead(args[1]); !ok {
		return
	} else if f != nil {
		info = f.Info()
	}
	if !c.failed(err) {
		c.reply.Int(int64(info.Items))
	}
}

func (c *conn) bfInfo(args []string) {
	if len(args) > 3 {
		c.reply.Error(wrongArity(args[0]))
	} else if table := c.table(args[1]); table != nil {
		if info, err := tableInfo(table); !c.failed(err) {
			c.replyInfo(info, args[2:])
		}
	} else if f := c.view().Filter(args[1]); f != nil {
		c.replyInfo(f.Info(), args[2:])
	} else if !c.failed(c.server.noFilters) {
		c.reply.Error(errNotFound)
	}
}

// replyInfo replies with the field that is wanted, or with all.
func (c *conn) replyInfo(info filterstore.Info, wanted []string) {
	type field struct {
		keyword, label string
		value          uint64
	}
	fields := []field{
		{"CAPACITY", "Capacity", info.Capacity},
		{"SIZE", "Size", info.Size},
		{"FILTERS", "Number of filters", info.Stages},
		{"ITEMS", "Number of items inserted", info.Items},
		{"EXPANSION", "Expansion rate", info.Expansion},
	}
	if len(wanted) > 0 {
		fields = slices.DeleteFunc(fields, func(f field) bool { return !is(wanted[0], f.keyword) })
	}
	labelled := len(wanted) == 0 || c.reply.RESP3
	switch {
	case len(fields) == 0:
		c.reply.Error("Invalid information value")
	case labelled:
		c.reply.Map(len(fields))
	default:
		c.reply.Array(1)
	}
	for _, f := range fields {
		if labelled {
			c.reply.Status(f.label)
		}
		if f.keyword == "EXPANSION" && f.value == 0 {
			c.reply.Null()
		} else {
			c.reply.Int(int64(f.value))
		}
	}
}
