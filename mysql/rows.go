package mysql

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	wire "github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"
	sqldriver "github.com/go-sql-driver/mysql"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/sql/sqldb"
)

// A rowsEvent is some changed rows of one table, decoded only if it is followed.
type rowsEvent struct {
	*replication.RowsEvent
	data    []byte
	decoded bool
	err     error
}

func (e *rowsEvent) table() tableName {
	return tableName{string(e.Table.Schema), string(e.Table.Table)}
}

func (e *rowsEvent) decode() error {
	if !e.decoded {
		e.decoded, e.err = true, e.DecodeData(0, e.data)
	}
	return e.err
}

// deletes and updates classify the event. go-mysql has no type for MySQL's
// update of part of a JSON value.
func (e *rowsEvent) deletes() bool { return e.Type() == replication.EnumRowsEventTypeDelete }
func (e *rowsEvent) updates() bool {
	return !e.deletes() && e.Type() != replication.EnumRowsEventTypeInsert
}

// value returns a column of the ith image, or false if the image leaves it out.
func (e *rowsEvent) value(i int, c column) (any, bool) {
	if c.index >= len(e.Rows[i]) || slices.Contains(e.SkippedColumns[i], c.index) {
		return nil, false
	}
	return e.Rows[i][c.index], true
}

// checkDecodable refuses the columns that would make a row unreadable.
func checkDecodable(t *table) error {
	for _, c := range t.columns {
		if strings.Contains(c.fullType, "COMPRESSED*/") || strings.Contains(c.fullType, "/* mariadb-5.3 */") {
			return problem{"columns", fmt.Sprintf("%s is stored as %s, which cannot be read from the binary log", quote(c.name), c.fullType),
				fmt.Sprintf("ALTER TABLE %s MODIFY %s with its plain type; or use the trigger feed (--feed triggers)", t.name, quote(c.name))}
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
	if e.decode() != nil {
		return true
	}
	for i := 0; i < len(e.Rows); i += 2 {
		for _, c := range p.onUpdate {
			before, known := e.value(i, c)
			if after, set := e.value(i+1, c); set && (!known || !reflect.DeepEqual(before, after)) {
				return true
			}
		}
	}
	return false
}

func (sub *subscription) rows(ctx context.Context, e *rowsEvent) error {
	keys, err := sub.keysOf(e)
	if err != nil {
		sub.lose(err)
		return nil
	}
	ids, err := sub.idsOf(ctx, slices.Concat(keys.deleted, keys.written))
	if _, refused := errors.AsType[*sqldriver.MySQLError](err); refused || errors.Is(err, doorlist.ErrInvalidKey) {
		sub.lose(err) // reading the commit again would end the same way
		return nil
	} else if err != nil {
		return err
	}
	if keys.unnamed {
		sub.sink.DropValues()
	}
	if deleted := ids[:len(keys.deleted)]; len(deleted) > 0 {
		sub.sink.Deleted(deleted...)
	}
	if written := ids[len(keys.deleted):]; len(written) > 0 {
		sub.sink.Written(written...)
	}
	return nil
}

// changedKeys is the keys in an event, as the log has them.
type changedKeys struct {
	written, deleted []any
	unnamed          bool // a row changed whose old key the event leaves out
}

var errInsertWithoutKey = errors.New("an insert was logged without its key: set binlog_row_image = FULL")

func (sub *subscription) keysOf(e *rowsEvent) (changedKeys, error) {
	var keys changedKeys
	if types := e.Table.ColumnType; sub.key.index >= len(types) || types[sub.key.index] != sub.key.logType() {
		return keys, errors.New("the table's rows are no longer as it was described")
	}
	if err := e.decode(); err != nil {
		return keys, fmt.Errorf("a row cannot be read from the binary log: %w", err)
	}
	if len(e.Rows) == 0 { // a row of defaults alone takes no bytes
		return keys, errInsertWithoutKey
	}
	add := func(to *[]any, key any) {
		if key != nil { // a unique column may hold NULL, which no lookup finds
			*to = append(*to, key)
		}
	}
	for i := 0; i < len(e.Rows); i++ {
		key, known := e.value(i, sub.key)
		switch {
		case e.deletes():
			add(&keys.deleted, key)
		case e.updates():
			i++
			after, set := e.value(i, sub.key)
			if !set {
				after = key
			}
			if add(&keys.written, after); after != key {
				add(&keys.deleted, key)
			}
		case !known:
			return keys, errInsertWithoutKey
		default:
			add(&keys.written, key)
		}
		keys.unnamed = keys.unnamed || !known
	}
	return keys, nil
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

func (sub *subscription) idsOf(ctx context.Context, keys []any) ([]doorlist.ID, error) {
	b := idBuilder{codec: sub.codec}
	for _, key := range keys {
		switch sub.codec.kind {
		case doorlist.Signed:
			b.addInt(reflect.ValueOf(key).Int())
		case doorlist.Unsigned: // the log has no signs, so it may have gone negative
			unused := 64 - sub.key.bits()
			b.addInt(int64(uint64(reflect.ValueOf(key).Int()) << unused >> unused))
		case doorlist.Text:
			if err := b.add(sub.asQueried(sqldb.Spell(key))); err != nil {
				return nil, err
			}
		}
	}
	return b.finish(ctx, sub.server.control)
}

// asQueried turns a key from the log into what a query would return.
func (sub *subscription) asQueried(logged string) string {
	// The log leaves out the trailing zero bytes of a fixed-size value.
	pad := func(size int) string { return logged + strings.Repeat("\x00", max(0, size-len(logged))) }
	switch sub.key.dataType {
	case "binary":
		return pad(sub.key.octets)
	case "uuid":
		return formatUUID([]byte(pad(uuidSize)))
	}
	return logged
}
