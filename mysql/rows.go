package mysql

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"

	wire "github.com/go-mysql-org/go-mysql/mysql"
	sqldriver "github.com/go-sql-driver/mysql"

	"github.com/doorlist-go/doorlist"
)

// checkDecodable refuses the columns that would make a row unreadable.
func checkDecodable(t *table) error {
	for _, c := range t.columns {
		if strings.Contains(c.fullType, "COMPRESSED*/") || strings.Contains(c.fullType, "/* mariadb-5.3 */") {
			return problem{"columns", fmt.Sprintf("%s is stored as %s, which cannot be read from the binary log", quote(c.name), c.fullType),
				fmt.Sprintf("-- Modify the column to its plain type, keeping the rest of its definition, which this shows:\nSHOW CREATE TABLE %s;", t.name) + orTriggersAfterSQL}
		}
	}
	return nil
}

// A subscription is a table followed through the binary log.
type subscription struct {
	followed
	stream   *stream
	baseline baseline // for the stream's unloggedWatch alone
	sink     doorlist.Sink

	deleted, written idBuilder // only the stream uses them
}

func (sub *subscription) Close() { sub.stream.subs.Remove(sub) }

func (sub *subscription) lose(reason error) {
	if sub.stream.subs.Remove(sub) {
		sub.sink.Lost(reason)
	}
}

// watches reports whether the table, or one of its parents, matches.
func (sub *subscription) watches(match func(tableName) bool) bool {
	return match(sub.name) || slices.ContainsFunc(sub.parents, func(p parent) bool { return match(p.name) })
}

func (sub *subscription) ddl(s statement) {
	if sub.watches(s.mayAlter) {
		sub.lose(fmt.Errorf("%s changed the table, or one that cascades to it", s.verb))
	}
}

// deliver hands an event to the subscriptions that it concerns. After an error
// the commit must be read again.
func (s *stream) deliver(ctx context.Context, e *rowsEvent) error {
	name := e.table()
	for _, sub := range s.subs.All() {
		if s.server.same(name, sub.name) {
			if err := sub.rows(ctx, e); err != nil {
				return err
			}
		}
		if slices.ContainsFunc(sub.parents, func(p parent) bool { return s.server.same(name, p.name) && e.cascades(p) }) {
			sub.sink.DropValues()
		}
	}
	return nil
}

// cascades reports whether the event, on a parent, may have changed its children.
func (e *rowsEvent) cascades(p parent) bool {
	if !e.updates() || len(p.onUpdate) == 0 {
		return e.deletes() && p.onDelete
	}
	changed := false
	for _, c := range p.onUpdate {
		if e.eachRow(c, func(before, after cell) { changed = changed || after.logged && after != before }) != nil {
			return true
		}
	}
	return changed
}

func (sub *subscription) rows(ctx context.Context, e *rowsEvent) error {
	sub.deleted.reset(sub.codec)
	sub.written.reset(sub.codec)
	unnamed, err := sub.collect(e)
	if err != nil {
		sub.lose(err)
		return nil
	}
	var written []doorlist.ID
	deleted, err := sub.deleted.finish(ctx, sub.server.control)
	if err == nil {
		written, err = sub.written.finish(ctx, sub.server.control)
	}
	if _, refused := errors.AsType[*sqldriver.MySQLError](err); refused {
		sub.lose(err) // reading the commit again would end the same way
		return nil
	} else if err != nil {
		return err
	}
	if unnamed {
		sub.sink.DropValues()
	}
	if len(deleted) > 0 {
		sub.sink.Deleted(deleted...)
	}
	if len(written) > 0 {
		sub.sink.Written(written...)
	}
	return nil
}

var errInsertWithoutKey = errors.New("an insert was logged without its key: set binlog_row_image = FULL")

// collect adds an event's keys to sub's builders, and reports whether a row
// changed whose old key the event leaves out.
func (sub *subscription) collect(e *rowsEvent) (unnamed bool, failure error) {
	if types := e.Table.ColumnType; sub.key.index >= len(types) || types[sub.key.index] != sub.key.logType() {
		return false, errors.New("the table's rows are no longer as it was described")
	}
	rows, inserts := 0, !e.updates() && !e.deletes()
	err := e.eachRow(sub.key, func(before, after cell) {
		rows++
		if e.updates() && !after.logged {
			after = before
		}
		if inserts && !after.logged {
			failure = errInsertWithoutKey
		}
		if before != after {
			failure = cmp.Or(failure, sub.add(&sub.deleted, before))
		}
		failure = cmp.Or(failure, sub.add(&sub.written, after))
		unnamed = unnamed || !inserts && !before.logged
	})
	switch {
	case err != nil:
		return false, fmt.Errorf("a row cannot be read from the binary log: %w", err)
	case rows == 0: // a row of defaults alone takes no bytes
		return false, errInsertWithoutKey
	}
	return unnamed, failure
}

func (sub *subscription) add(b *idBuilder, key cell) error {
	// The log leaves out the trailing zero bytes of a fixed-size value.
	padded := func(size int) string { return key.value + strings.Repeat("\x00", max(0, size-len(key.value))) }
	switch {
	case !key.logged || key.null: // a unique column may hold NULL, which no lookup finds
		return nil
	case sub.codec.kind != doorlist.Text:
		b.addInt(key.integer(sub.codec.kind == doorlist.Unsigned))
		return nil
	case sub.key.dataType == "binary":
		return b.add(padded(sub.key.octets))
	case sub.key.dataType == "uuid":
		return b.add(hex.EncodeToString([]byte(padded(uuidSize))))
	}
	return b.add(key.value)
}

// logType returns the type that the log gives a key column.
func (c column) logType() byte {
	switch c.dataType {
	case "tinyint":
		return wire.MYSQL_TYPE_TINY
	case "smallint":
		return wire.MYSQL_TYPE_SHORT
	case "mediumint":
		return wire.MYSQL_TYPE_INT24
	case "int":
		return wire.MYSQL_TYPE_LONG
	case "bigint":
		return wire.MYSQL_TYPE_LONGLONG
	case "varchar", "varbinary":
		return wire.MYSQL_TYPE_VARCHAR
	}
	return wire.MYSQL_TYPE_STRING
}
