package resp

import (
	"fmt"

	"github.com/doorlist-go/doorlist/internal/app/access"
	"github.com/doorlist-go/doorlist/internal/app/filterstore"
	"github.com/doorlist-go/doorlist/internal/app/filterstore/dump"
)

const errTableFilter = "ERR a guarded table's filter is built from the table: it cannot be dumped, loaded or inspected"

// ownFilter returns the user's filter of that name, or replies why not and returns nil.
func (c *conn) ownFilter(name string) *filterstore.Filter {
	if c.table(name) != nil {
		c.reply.Error(errTableFilter)
		return nil
	}
	f := c.view().Filter(name)
	if f == nil && !c.failed(c.server.noFilters) {
		c.reply.Error(errNotFound)
	}
	return f
}

// bfScanDump needs the admin token: with the bits, guesses can be tested offline.
func (c *conn) bfScanDump(args []string) {
	if c.role < access.Admin {
		c.reply.Error("NOPERM this token only reads items: dumping a filter needs the admin token")
		return
	}
	f := c.ownFilter(args[1])
	if f == nil || c.failed(f.Err()) {
		return
	}
	iterator, ok := parseInt(args[2])
	var data []byte
	switch {
	case !ok:
		c.reply.Error("Second argument must be numeric")
		return
	case iterator == 0:
		iterator, data = dump.HeaderIterator, f.Header().Encode()
	default:
		data = f.Chunk(uint64(iterator - dump.HeaderIterator))
		if iterator += int64(len(data)); len(data) == 0 {
			iterator = 0
		}
	}
	c.reply.Array(2)
	c.reply.Int(iterator)
	c.reply.Blob(data)
}

func (c *conn) bfLoadChunk(args []string) {
	name, data := args[1], args[3]
	iterator, ok := parseInt(args[2])
	if !ok {
		c.reply.Error("ERR Second argument must be numeric")
		return
	}
	if c.table(name) != nil {
		c.reply.Error(errTableFilter)
		return
	}
	tx := c.write()
	if tx == nil {
		return
	}
	var err error
	switch f := tx.Filter(name); {
	case iterator == dump.HeaderIterator:
		err = tx.LoadHeader(name, data)
	case f == nil:
		c.reply.Error(errNotFound)
		return
	case iterator <= int64(len(data)):
		err = dump.ErrBadData
	default:
		err = tx.LoadChunk(name, f, uint64(iterator-dump.HeaderIterator)-uint64(len(data)), data)
	}
	if !c.failed(err) {
		c.ok()
	}
}

func (c *conn) bfDebug(args []string) {
	f := c.ownFilter(args[1])
	if f == nil {
		return
	}
	h := f.Header()
	lines := []string{fmt.Sprint("size:", h.Items)}
	for _, s := range h.Stages {
		width := 64
		if h.IsOwn() {
			width = 1 << s.Log2
		}
		lines = append(lines, fmt.Sprintf("bytes:%d bits:%d hashes:%d hashwidth:%d capacity:%d size:%d ratio:%.6g",
			s.Bytes, s.Bits, s.Hashes, width, s.Capacity, s.Items, s.Rate))
	}
	c.reply.Texts(lines...)
}

// memoryUsage reads: MEMORY USAGE key [SAMPLES n].
func (c *conn) memoryUsage(args []string) {
	name := args[2]
	if len(args) != 3 && (len(args) != 5 || !is(args[3], "SAMPLES")) {
		c.reply.Error(errSyntax)
	} else if table := c.table(name); table != nil {
		c.reply.Int(int64(table.Guard.Stats().Filter.Bytes))
	} else if f := c.view().Filter(name); f != nil {
		c.reply.Int(int64(f.Info().Size) + int64(len(name)))
	} else if !c.failed(c.server.noFilters) {
		c.reply.Null()
	}
}
