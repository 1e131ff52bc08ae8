package mysql_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/doorlist-go/doorlist"
)

func TestKeysOfEveryOtherType(t *testing.T) {
	cases := []struct {
		kind                  string
		values, keys          []string // three of each
		findsNothing, invalid string
	}{
		{"DECIMAL(18)", []string{"-999999999999999999", "0", "1000000001"}, nil, "1", ""},
		{"DECIMAL(7) ZEROFILL", []string{"9999999", "0", "12"}, nil, "-12", ""},
		{"DECIMAL(30)", []string{"-100000000000000000000000000001", "0", "100000000000000000000000000001"}, nil, "100000000000000000000000000002", "00"},
		{"YEAR", []string{"0", "1970", "2155"}, nil, "70", ""},
		{"BIT(64)", []string{"0", "258", "18446744073709551615"}, nil, "1", ""},
		{"DATE", []string{"'0001-01-01'", "'2024-02-29'", "'9999-12-31'"}, nil, "2024-02-28", "2024-2-29"},
		{"DATETIME", []string{"'1000-01-01 00:00:00'", "'2024-02-29 10:20:30'", "'9999-12-31 23:59:59'"}, nil, "2024-02-29 10:20:31", "2024-02-29 10:20:30.4"},
		{"DATETIME(3)", []string{"'2024-02-29 10:20:30'", "'2024-02-29 10:20:30.010'", "'2024-02-29 10:20:30.999'"},
			[]string{"2024-02-29T10:20:30.000", "2024-02-29 10:20:30.01", "2024-02-29 10:20:30.999"}, "2024-02-29 10:20:30.1", "2024-02-29 10:20:30Z"},
		{"TIMESTAMP(6) NULL", []string{"'1970-01-01 03:00:01'", "'2024-02-29 03:00:00.000001'", "'2038-01-01 03:00:00.5'"},
			[]string{"1970-01-01 00:00:01", "2024-02-29T00:00:00.000001Z", "2038-01-01 00:00:00.5"}, "1900-01-01 00:00:00", "2024-02-29"},
		{`ENUM('it''s, \\', 'É', '1')`, []string{"1", "2", "3"}, []string{`it's, \`, "é", "1"}, "2", "张"},
	}
	onBothFeeds(t, both, func(r *rig, watch func(string) *watcher) {
		var columns strings.Builder
		for i, c := range cases {
			fmt.Fprintf(&columns, ", c%d %s UNIQUE", i, c.kind)
		}
		r.exec("CREATE TABLE t (id INT PRIMARY KEY" + columns.String() + ")")
		watchers := make([]*watcher, len(cases))
		for i := range cases {
			r.prepare(fmt.Sprint("c", i))
		}
		for i := range cases {
			watchers[i] = watch(fmt.Sprint("c", i))
		}
		for row := range 3 {
			values := []string{fmt.Sprint(row)}
			for _, c := range cases {
				values = append(values, c.values[row])
			}
			r.session()("SET time_zone = '+03:00'; INSERT INTO t VALUES (" + strings.Join(values, ", ") + ")")
		}
		for i, c := range cases {
			w := watchers[i]
			for row := len(c.keys); row < 3; row++ {
				c.keys = append(c.keys, strings.Trim(c.values[row], "'"))
			}
			want := w.ids(c.keys...)
			w.same("written", w.changes().written, want)
			w.same("scanned", w.scan(), want)
			if got := w.read(c.keys...); len(got) != 3 || got[want[0]]+got[want[1]]+got[want[2]] != "0 1 2 " {
				r.Errorf("%s: loaded %v", c.kind, got)
			}
			if got := w.read(c.findsNothing); len(got) > 0 {
				r.Errorf("%s finds %v", c.findsNothing, got)
			}
			var listed []string
			r.must(w.db.Keys(r.ctx, "t", fmt.Sprint("c", i), func(key string) error {
				listed = append(listed, key)
				return nil
			}))
			w.same("listed", w.ids(listed...), want)
			if c.invalid != "" {
				if _, err := w.Table().Identify(nil, c.invalid); !errors.Is(err, doorlist.ErrInvalidKey) {
					r.Errorf("%q gives %v", c.invalid, err)
				}
			}
		}
	})
}
