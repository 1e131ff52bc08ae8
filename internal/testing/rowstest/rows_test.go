package rowstest

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/testing/testredis"
	"github.com/doorlist-go/doorlist/internal/testing/testserver"
	"github.com/doorlist-go/doorlist/rediscache"
)

type tags []string

func (t *tags) Scan(src any) error {
	var text sql.NullString
	err := text.Scan(src)
	*t = strings.Fields(text.String)
	return err
}

type Stamps struct{ CreatedAt time.Time }

type product struct {
	*Stamps
	Title    string `db:"name" json:"-"`
	Stock    *int32
	Weight   sql.Null[float64]
	Tags     tags
	InStock  bool
	Details  json.RawMessage
	VendorID *[16]byte
	Derived  int `db:"-"`
}

const vendor = "0a1b2c3d-4e5f-4071-8293-a4b5c6d7e8f9"

func (d *database) createProducts() (table string, want map[int64]product) {
	table = d.create("id BIGINT PRIMARY KEY, unread TEXT, name TEXT, stock INT, weight DOUBLE PRECISION, tags TEXT, in_stock BOOLEAN, details JSON, "+
		"vendor_id UUID, created_at "+d.pick("DATETIME(6)", "TIMESTAMP", "DATETIME"),
		`1, 'x', 'lamp', 0, 1.5, 'red tall', true, '{"a": 1}', '`+vendor+`', '2024-02-29 01:02:03.000456'`,
		`2, 'x', '', NULL, NULL, NULL, false, NULL, NULL, '2020-01-01 00:00:00'`,
		`3, 'x', NULL, NULL, NULL, NULL, false, NULL, NULL, '2020-01-01 00:00:00'`)
	return table, map[int64]product{
		1: {
			Stamps: &Stamps{time.Date(2024, 2, 29, 1, 2, 3, 456000, time.UTC)}, Title: "lamp", Stock: new(int32(0)), Weight: sql.Null[float64]{V: 1.5, Valid: true},
			Tags: tags{"red", "tall"}, InStock: true, Details: []byte(`{"a": 1}`), VendorID: new([16]byte(uuid.MustParse(vendor))),
		},
		2: {Stamps: &Stamps{time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)}, Tags: tags{}},
	}
}

func TestTheSourceFillsStructs(t *testing.T) {
	onEach(t, func(d *database) {
		table, want := d.createProducts()
		values := guard(d, table, doorlist.Config[int64, product]{})
		if got, err := values.GetMany(d.Context(), []int64{1, 2, 9}); err != nil || !reflect.DeepEqual(got, want) {
			d.Errorf("got %+v, %v", got, err)
		}
		pointers, err := guard(d, table, doorlist.Config[uint32, *product]{}).GetMany(d.Context(), []uint32{1, 2})
		if err != nil || !reflect.DeepEqual(map[int64]product{1: *pointers[1], 2: *pointers[2]}, want) {
			d.Errorf("got %+v, %v", pointers, err)
		}
		_, err = values.Get(d.Context(), 3)
		d.fails(err, `key "3"`, `"name"`, "a pointer for NULL")
		_, err = guard(d, table, doorlist.Config[string, struct{}]{}).Get(d.Context(), "3")
		d.must(err)

		row, err := guard(d, table, doorlist.Config[int, json.RawMessage]{Columns: []string{"created_at", "name", "name"}}).Get(d.Context(), 1)
		if string(row) != `{"id":1,"name":"lamp","created_at":"2024-02-29T01:02:03.000456"}` {
			d.Errorf("got %s, %v", row, err)
		}
		type typo struct{ Name, UnitPrice string }
		_, err = doorlist.New(d.Context(), doorlist.Config[int64, typo]{Source: source[int64](d, table)})
		d.fails(err, "typo.UnitPrice", `no column "unit_price"`)
	})
}

func TestUUIDKeys(t *testing.T) {
	text := func(id uuid.UUID) string { return "'" + id.String() + "'" }
	digits := func(id uuid.UUID) string { return fmt.Sprintf("'%x'", id[:]) }
	blob := func(id uuid.UUID) string { return "x" + digits(id) }
	upper := func(id uuid.UUID) string { return strings.ToUpper(text(id)) }
	columns := map[string]map[string]func(uuid.UUID) string{
		"mariadb":  {"BINARY(16)": blob, "VARBINARY(16)": blob, "UUID": text, "CHAR(36) CHARSET latin1": upper},
		"postgres": {"uuid": text, "text": text, "char(40)": text, "bytea": func(id uuid.UUID) string { return "decode(" + digits(id) + ", 'hex')" }},
		"sqlite":   {"BLOB": blob, "TEXT": text, "UUID": digits, "CHAR(36)": upper, "TEXT COLLATE NOCASE": blob, "BINARY(16)": blob},
	}
	scanned, fed, absent := uuid.MustParse(vendor), uuid.UUID{15: 7}, uuid.UUID{0: 0xff}
	type row struct{ N int }
	onEach(t, func(d *database) {
		for column, literal := range columns[d.kind] {
			table := d.create("k "+column+" PRIMARY KEY, n INT", literal(scanned)+", 1")
			g := guard(d, table, doorlist.Config[uuid.UUID, row]{})
			d.exec(table, "INSERT INTO @t VALUES ("+literal(fed)+", 2)")
			got, err := g.GetMany(d.Context(), []uuid.UUID{scanned, fed, absent})
			if err != nil || !reflect.DeepEqual(got, map[uuid.UUID]row{scanned: {1}, fed: {2}}) {
				d.Errorf("%s: got %v, %v", column, got, err)
			}
			d.exec(table, "UPDATE @t SET n = 3")
			d.must(g.Sync(d.Context()))
			if got, err := g.Get(d.Context(), scanned); got.N != 3 {
				d.Errorf("%s: after an update got %v, %v", column, got, err)
			}
		}
	})
}

func TestWideRowsAreReadAFewAtATime(t *testing.T) {
	onEach(t, func(d *database) {
		wide := func(id, size int) string {
			return fmt.Sprintf("%d, "+d.pick("repeat('x', %d)", "repeat('x', %d)", "printf('%%.*c', %d, 'x')"), id, size)
		}
		rows, keys := []string{wide(0, 5<<20)}, []string{"0"}
		for id := 1; id <= 10; id++ {
			rows, keys = append(rows, wide(id, 1<<20)), append(keys, strconv.Itoa(id))
		}
		table := d.create("id INT PRIMARY KEY, body "+d.pick("LONGTEXT", "TEXT", "TEXT"), rows...)
		read := func(keys []string, columns ...string) (count int, err error) {
			query := doorlist.Query{Keys: keys, Columns: columns}
			err = source[string](d, table).(doorlist.Reader).Read(d.Context(), query, func(doorlist.Row) error { count++; return nil })
			return count, err
		}
		if count, err := read(keys[1:], "body"); !errors.Is(err, doorlist.ErrBatchTooLarge) || count > 4 {
			d.Errorf("10 MiB: got %d rows, %v", count, err)
		}
		if count, err := read(keys[:1], "body"); err != nil || count != 1 {
			d.Errorf("one row of 5 MiB: got %d rows, %v", count, err)
		}
		if count, err := read(keys); err != nil || count != len(keys) {
			d.Errorf("the keys alone: got %d rows, %v", count, err)
		}
		found, err := guard(d, table, doorlist.Config[string, json.RawMessage]{Columns: []string{"*"}}).GetMany(d.Context(), keys)
		if err != nil || len(found) != len(keys) || string(found["7"]) != `{"id":7,"body":"`+strings.Repeat("x", 1<<20)+`"}` {
			d.Errorf("a guard got %d rows, %v", len(found), err)
		}
	})
}

func TestADroppedColumnIsNamed(t *testing.T) {
	onEach(t, func(d *database) {
		table := d.create("id INT PRIMARY KEY, price INT, day DATE", "1, 5, '2024-02-29'")
		reader := source[string](d, table).(doorlist.Reader)
		read := func(column string) (object json.RawMessage, err error) {
			query := doorlist.Query{Keys: []string{"1"}, Columns: []string{column}, JSON: true}
			err = reader.Read(d.Context(), query, func(row doorlist.Row) (err error) { object, err = row.JSON(); return err })
			return object, err
		}
		expect := func(column, want string) {
			d.Helper()
			if got, err := read(column); string(got) != want {
				d.Errorf("got %s, %v; want %s", got, err, want)
			}
		}
		expect("*", `{"id":1,"price":5,"day":"2024-02-29"}`)
		d.exec(table, "ALTER TABLE @t DROP COLUMN day")
		expect("*", `{"id":1,"price":5}`)
		d.exec(table, "ALTER TABLE @t DROP COLUMN price")
		for range 2 { // the second time the description is up to date
			_, err := read("price")
			d.fails(err, "dropped or renamed", `no column "price"`, "restore it")
			if _, ok := errors.AsType[*doorlist.ColumnError](err); !ok {
				d.Errorf("%v is no ColumnError", err)
			}
		}
		d.exec(table, "ALTER TABLE @t ADD COLUMN price INT DEFAULT 6")
		expect("price", `{"id":1,"price":6}`)
	})
}

// viaRedis returns a key's value once one guard has passed it to another.
func viaRedis[V any](d *database, table string, server *testredis.Redis) V {
	d.Helper()
	config := doorlist.Config[int64, V]{Cache: rediscache.New(server.Admin, rediscache.Options[V]{Timeout: 5 * time.Second})}
	first := guard(d, table, config)
	for began := time.Now(); time.Since(began) < time.Minute; {
		_, err := first.Get(d.Context(), 1)
		d.must(err)
		second := guard(d, table, config)
		if r := second.Lookup(d.Context(), 1); r.Tier == doorlist.TierShared {
			return r.Value
		}
		d.must(second.Close())
	}
	d.Fatal("no value passed through Redis")
	return *new(V)
}

func TestRedisKeepsFieldsAndKeepsColumnsApart(t *testing.T) {
	server, err := testredis.StartRedis(t.Context(), testredis.Redis7)
	testserver.Require(t, err)
	t.Cleanup(func() { server.Close() })
	d := open(t, "sqlite")
	table, want := d.createProducts()
	if got := viaRedis[product](d, table, server); !reflect.DeepEqual(got, want[1]) {
		t.Errorf("got %+v", got)
	}
	type name struct {
		Text string `db:"name"`
	}
	type other struct {
		Text string `db:"tags"`
	}
	if a, b := viaRedis[name](d, table, server), viaRedis[other](d, table, server); a.Text != "lamp" || b.Text != "red tall" {
		t.Errorf("got %q and %q", a.Text, b.Text)
	}

	_, err = doorlist.New(t.Context(), doorlist.Config[int64, string]{
		Source: source[int64](d, table), Cache: rediscache.New(server.Admin, rediscache.Options[string]{}),
		Load: func(context.Context, []int64) (map[int64]string, error) { return nil, nil },
	})
	d.fails(err, "needs a Variant")
}
