package resp

import "github.com/doorlist-go/doorlist/internal/app/filterstore"

// bfReserve finds a table's filter already there, which is what code that
// reserves its filter at start-up expects to hear on every start but the first.
func (c *conn) bfReserve(args []string) {
	if spec, problem := parseReserve(args); problem != "" {
		c.reply.Error(problem)
	} else if c.table(args[1]) != nil {
		c.reply.Error(errExists)
	} else if tx := c.write(); tx != nil {
		if _, err := tx.Create(args[1], spec); !c.failed(err) {
			c.ok()
		}
	}
}

func (c *conn) bfAdd(args []string) {
	c.insert(args[1], insertion{spec: defaultSpec(), items: args[2:], single: true})
}

func (c *conn) bfMAdd(args []string) {
	c.insert(args[1], insertion{spec: defaultSpec(), items: args[2:]})
}

func (c *conn) bfInsert(args []string) {
	if in, problem := parseInsert(args); problem != "" {
		c.reply.Error(problem)
	} else {
		c.insert(args[1], in)
	}
}

// insert adds items. As in RedisBloom, the first that fails ends the reply.
func (c *conn) insert(name string, in insertion) {
	var few [128]bool
	added := few[:0]
	var err error
	if table := c.table(name); table != nil {
		for _, item := range in.items { // its feed adds its keys
			added = append(added, !table.Guard.Knows(item))
		}
	} else {
		f := c.filterToFill(name, in)
		if f == nil {
			return
		}
		for _, item := range in.items {
			var isNew bool
			if isNew, err = c.tx.Add(name, f, item); err != nil {
				break
			}
			added = append(added, isNew)
		}
	}

	switch {
	case in.single:
	case err != nil:
		c.reply.Array(len(added) + 1)
	default:
		c.reply.Array(len(added))
	}
	for _, isNew := range added {
		c.reply.Bool(isNew)
	}
	c.failed(err)
}

// filterToFill finds or makes a filter, or replies why not and returns nil.
func (c *conn) filterToFill(name string, in insertion) *filterstore.Filter {
	tx := c.write()
	if tx == nil {
		return nil
	}
	f := tx.Filter(name)
	switch {
	case f != nil:
	case in.noCreate:
		c.reply.Error(errNotFound)
	case c.server.guardsTables() && !in.reserves:
		c.reply.Error(unknownName(name))
	default:
		var err error
		f, err = tx.Create(name, in.spec)
		c.failed(err)
	}
	return f
}
