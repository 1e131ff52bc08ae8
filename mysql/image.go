package mysql

import (
	"errors"
	"fmt"

	wire "github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"

	"github.com/doorlist-go/doorlist/internal/core/keytext"
)

// A rowsEvent is some changed rows of one table, still encoded. go-mysql can only
// decode whole rows, with an allocation or several for each column.
type rowsEvent struct {
	*replication.RowsEvent
	kind replication.EventType
	data []byte
}

func (e *rowsEvent) table() tableName {
	return tableName{string(e.Table.Schema), string(e.Table.Table)}
}

// deletes and updates classify the event. go-mysql has no type for MySQL's
// update of part of a JSON value.
func (e *rowsEvent) deletes() bool { return e.Type() == replication.EnumRowsEventTypeDelete }
func (e *rowsEvent) updates() bool {
	return !e.deletes() && e.Type() != replication.EnumRowsEventTypeInsert
}

// A cell is one column of a row, before or after a change.
type cell struct {
	logged bool // a minimal image leaves columns out
	null   bool
	value  string // as it is encoded, without its length
}

var errMalformedRow = errors.New("a row does not fit its columns")

// cells are some columns of a row. The rest of the array is zero.
type cells [keytext.MaxParts]cell

// eachRow passes visit some columns of each row, before and after its change.
func (e *rowsEvent) eachRow(columns []column, visit func(before, after cells)) (err error) {
	r := imageReader{table: e.Table, rest: e.data}
	switch e.kind {
	case replication.MARIADB_WRITE_ROWS_COMPRESSED_EVENT_V1, replication.MARIADB_UPDATE_ROWS_COMPRESSED_EVENT_V1,
		replication.MARIADB_DELETE_ROWS_COMPRESSED_EVENT_V1:
		if r.rest, err = wire.DecompressMariadbData(e.data); err != nil {
			return err
		}
	}
	if e.ColumnCount != uint64(len(e.Table.ColumnType)) {
		return errMalformedRow
	}
	for left := len(r.rest); left > 0; left = len(r.rest) {
		before, after := r.image(e.ColumnBitmap1, columns), cells{}
		if e.updates() {
			if e.kind == replication.PARTIAL_UPDATE_ROWS_EVENT {
				r.skipValueOptions()
			}
			after = r.image(e.ColumnBitmap2, columns)
		} else if !e.deletes() {
			before, after = after, before
		}
		if r.err != nil {
			return r.err
		} else if len(r.rest) == left {
			return errMalformedRow
		}
		visit(before, after)
	}
	return nil
}

// An imageReader steps through the images of rows. After an error it reads zeros.
type imageReader struct {
	table *replication.TableMapEvent
	rest  []byte
	err   error
}

func (r *imageReader) take(size uint64) []byte {
	if size > uint64(len(r.rest)) {
		r.rest, r.err = nil, errMalformedRow
		return nil
	}
	taken := r.rest[:size]
	r.rest = r.rest[size:]
	return taken
}

// takeCounted takes a length of the given size, and then that many bytes.
func (r *imageReader) takeCounted(size uint64) []byte {
	return r.take(wire.FixedLengthInt(r.take(size)))
}

// skipValueOptions skips the marks of which JSON values are differences. Those
// are framed as whole values are.
func (r *imageReader) skipValueOptions() {
	switch options := wire.FixedLengthInt(r.take(1)); options {
	case 0:
	case uint64(replication.EnumBinlogRowValueOptionsPartialJsonUpdates):
		r.take((r.table.JsonColumnCount() + 7) / 8)
	default:
		r.err = fmt.Errorf("the row options %#x are not understood", options)
	}
}

func hasBit(bitmap []byte, i int) bool { return i/8 < len(bitmap) && bitmap[i/8]&(1<<(i%8)) != 0 }

// image reads a row that has the columns in logged, and returns the wanted ones.
func (r *imageReader) image(logged []byte, wanted []column) (found cells) {
	var count uint64
	for i := range r.table.ColumnType {
		if hasBit(logged, i) {
			count++
		}
	}
	nulls, n := r.take((count+7)/8), 0
	for i, kind := range r.table.ColumnType {
		if !hasBit(logged, i) {
			continue
		}
		c := cell{logged: true, null: hasBit(nulls, n)}
		if n++; !c.null {
			c.value = borrow(r.value(kind, r.table.ColumnMeta[i]))
		}
		for part := range wanted {
			if wanted[part].index == i {
				found[part] = c
			}
		}
	}
	return found
}

// value takes a value of the given type, as the table's map describes it.
func (r *imageReader) value(kind byte, meta uint16) []byte {
	high, low := uint64(meta>>8), uint64(meta&0xFF)
	switch kind {
	case wire.MYSQL_TYPE_TINY, wire.MYSQL_TYPE_YEAR:
		return r.take(1)
	case wire.MYSQL_TYPE_SHORT:
		return r.take(2)
	case wire.MYSQL_TYPE_INT24, wire.MYSQL_TYPE_DATE, wire.MYSQL_TYPE_TIME:
		return r.take(3)
	case wire.MYSQL_TYPE_LONG, wire.MYSQL_TYPE_FLOAT, wire.MYSQL_TYPE_TIMESTAMP:
		return r.take(4)
	case wire.MYSQL_TYPE_LONGLONG, wire.MYSQL_TYPE_DOUBLE, wire.MYSQL_TYPE_DATETIME:
		return r.take(8)
	case wire.MYSQL_TYPE_TIME2: // low is the digits of its fraction
		return r.take(3 + (low+1)/2)
	case wire.MYSQL_TYPE_TIMESTAMP2:
		return r.take(4 + (low+1)/2)
	case wire.MYSQL_TYPE_DATETIME2:
		return r.take(5 + (low+1)/2)
	case wire.MYSQL_TYPE_NEWDECIMAL: // precision and scale
		return r.take(decimalSize(high-low) + decimalSize(low))
	case wire.MYSQL_TYPE_BIT: // bytes and bits
		return r.take(high + (low+7)/8)
	case wire.MYSQL_TYPE_BLOB, wire.MYSQL_TYPE_JSON, wire.MYSQL_TYPE_GEOMETRY, wire.MYSQL_TYPE_VECTOR:
		return r.takeCounted(low)
	case wire.MYSQL_TYPE_VARCHAR, wire.MYSQL_TYPE_VAR_STRING: // meta is its most bytes
		return r.takeCounted(1 + min(high, 1))
	case wire.MYSQL_TYPE_STRING: // high is its real type, with two bits changed if it can exceed 255 bytes
		switch byte(high) {
		case wire.MYSQL_TYPE_ENUM, wire.MYSQL_TYPE_SET:
			return r.take(low)
		case wire.MYSQL_TYPE_STRING:
			return r.takeCounted(1)
		}
		return r.takeCounted(2)
	case wire.MYSQL_TYPE_NULL:
		return nil
	}
	r.err = fmt.Errorf("columns of type %d are not understood", kind)
	return nil
}

// decimalSize returns the bytes that digits take: four for nine, and one for two of the rest.
func decimalSize(digits uint64) uint64 { return digits/9*4 + (digits%9+1)/2 }
