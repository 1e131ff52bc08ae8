package mysql

import (
	"bytes"
	"testing"

	wire "github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"
)

func FuzzRowImages(f *testing.F) {
	f.Add([]byte{wire.MYSQL_TYPE_VARCHAR, wire.MYSQL_TYPE_TINY}, uint16(9), []byte{3}, []byte("\x00\x02ab\x07\x01\x08"), false)
	f.Add([]byte{wire.MYSQL_TYPE_JSON}, uint16(4), []byte{1}, []byte("\x01\x01\x01\x00\xff\xff\xff\xff"), true)
	f.Add([]byte{wire.MYSQL_TYPE_NEWDECIMAL}, uint16(9), []byte{0}, []byte("\x00"), false)
	f.Fuzz(func(t *testing.T, types []byte, meta uint16, logged, data []byte, partial bool) {
		table := &replication.TableMapEvent{ColumnType: types}
		for range types {
			table.ColumnMeta = append(table.ColumnMeta, meta)
		}
		e := rowsEvent{data: data, RowsEvent: &replication.RowsEvent{
			Table: table, ColumnCount: uint64(len(types)), ColumnBitmap1: logged, ColumnBitmap2: logged,
		}}
		if partial {
			e.kind = replication.PARTIAL_UPDATE_ROWS_EVENT
		}
		rows := 0
		_ = e.eachRow([]column{{}}, func(before, after cells) {
			if rows++; rows > len(data) || !bytes.Contains(data, []byte(before[0].value)) || !bytes.Contains(data, []byte(after[0].value)) {
				t.Fatalf("row %d, %+v to %+v, is not in the event", rows, before, after)
			}
		})
	})
}
