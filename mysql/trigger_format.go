package mysql

import (
	"context"
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/sql/changetable"
)

// The operations besides [changetable.Written] and [changetable.Deleted], which have one row.
const (
	opUpdated  changetable.Op = "u" // has the old row and the new
	opCascaded changetable.Op = "c" // has a [server.causeOf], and each lookup decides what that does to it
)

// An entryFormat says how an entry holds rows: the digest, and then for each row
// the columns, in hexadecimal or as nullField, all joined by commas.
type entryFormat struct {
	digest  string
	columns []column // of all the table's keys
}

const nullField = "-"

func (f entryFormat) sql(rows ...string) string {
	fields := []string{literal(f.digest)}
	for _, row := range rows {
		for _, c := range f.columns {
			fields = append(fields, fmt.Sprintf("IFNULL(HEX(%s), '%s')", valueSQL(row, c), nullField))
		}
	}
	return "CONCAT_WS(',', " + strings.Join(fields, ", ") + ")"
}

// valueSQL spells a value as [column.storedSQL] does, but for a TIMESTAMP, whose
// text would be in the writer's time zone.
func valueSQL(row string, c column) string {
	value := row + "." + c.sql()
	switch c.dataType {
	case "bit", "enum":
		value = "CAST(" + value + " + 0 AS UNSIGNED)"
	case "timestamp":
		value = "UNIX_TIMESTAMP(" + value + ")"
	}
	return "CAST(CONCAT(" + value + ") AS BINARY)"
}

// causeOf names a change to a parent's column, or with no column a delete.
func (s *server) causeOf(parent tableName, column string) string {
	return s.tableDigest(parent.table) + "_" + columnDigest(column)
}

// deliver passes on the table's entries.
func (p *polled) deliver(ctx context.Context, page []entry) error {
	if len(page) == 0 {
		return nil
	}
	deleted, written := p.newIDBuilder(), p.newIDBuilder()
	lose := func(reason error) { p.feed.Lose(p, reason) }
	for _, e := range page {
		if e.op == opCascaded {
			p.cascade(e.key.String, lose)
		} else if err := p.collect(e, deleted, written); err != nil {
			lose(fmt.Errorf("the table or its triggers have changed, and an entry cannot be read: %w", err))
			return nil
		}
	}
	if err := p.tell(ctx, deleted, p.Deleted); err != nil {
		return err
	}
	return p.tell(ctx, written, p.Written)
}

func (p *polled) tell(ctx context.Context, b *idBuilder, sink func(...doorlist.ID)) error {
	ids, err := b.finish(ctx, p.server.control)
	if len(ids) > 0 {
		sink(ids...)
	}
	return err
}

func (p *polled) cascade(cause string, lose func(error)) {
	for i := range p.parents {
		up := &p.parents[i]
		if cause == p.server.causeOf(up.name, "") {
			up.onDelete.deliver(up, p.Sink, lose)
		}
		for _, c := range up.onUpdate {
			if cause == p.server.causeOf(up.name, c.name) {
				c.effect.deliver(up, p.Sink, lose)
			}
		}
	}
}

// collect adds an entry's old key and its new.
func (p *polled) collect(e entry, deleted, written *idBuilder) error {
	fields, width := strings.Split(e.key.String, ","), len(p.format.columns)
	if fields[0] != p.format.digest {
		return errRedefined
	}
	switch fields = fields[1:]; {
	case e.op == changetable.Written && len(fields) == width:
		return p.add(written, p.keyOf(fields))
	case e.op == changetable.Deleted && len(fields) == width:
		return p.add(deleted, p.keyOf(fields))
	case e.op != opUpdated || len(fields) != 2*width:
		return errRedefined
	}
	old, key := p.keyOf(fields), p.keyOf(fields[width:])
	if err := p.add(written, key); err != nil || slices.Equal(old, key) {
		return err
	}
	return p.add(deleted, old)
}

// keyOf returns those of a row's fields that are the key.
func (p *polled) keyOf(row []string) []string {
	key := make([]string, len(p.key))
	for i := range key {
		key[i] = row[slices.IndexFunc(p.format.columns, func(c column) bool { return c.index == p.key[i].index })]
	}
	return key
}

func (p *polled) add(b *idBuilder, key []string) error {
	if slices.Contains(key, nullField) {
		return nil
	}
	for i, field := range key {
		decoded, err := hex.DecodeString(field)
		value := borrow(decoded)
		if err == nil && p.key[i].dataType == "timestamp" {
			whole, fraction, _ := strings.Cut(value, ".")
			var seconds int64
			seconds, err = strconv.ParseInt(whole, 10, 64)
			value = timestampText(seconds, fraction)
		}
		if err == nil {
			err = b.parts[i].add(value)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
