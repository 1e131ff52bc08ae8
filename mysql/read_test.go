package mysql_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/mysql"
)

func TestRowsAsJSONLoseNothing(t *testing.T) {
	columns := [][3]string{
		{"BIGINT ZEROFILL PRIMARY KEY", "9223372036854775809", "9223372036854775809"},
		{"BIGINT", "-9223372036854775808", "-9223372036854775808"},
		{"TINYINT(1)", "7", "7"},
		{"INT(5) ZEROFILL", "42", "42"},
		{"DECIMAL(40,20)", "12345678901234567890.12345678901234567890", "12345678901234567890.12345678901234567890"},
		{"DOUBLE", "0.1e0 + 0.2e0", "0.30000000000000004"},
		{"TEXT", "NULL", "null"},
		{"TEXT CHARSET latin1", `'é"<'`, `"é\"<"`},
		{"TEXT COLLATE utf8mb4_bin", `'[1]'`, `"[1]"`},
		{"JSON", `'{"a": [1, 2]}'`, `{"a":[1,2]}`},
		{"BLOB", "'ab'", `"YWI="`},
		{"BIT(8)", "255", `"/w=="`},
		{"ENUM('x')", "'x'", `"x"`},
		{"DATE", "'2020-02-29'", `"2020-02-29"`},
		{"DATETIME(6)", "'2020-02-29 01:02:03.000400'", `"2020-02-29T01:02:03.000400"`},
		{"DATETIME", "'0000-00-00'", `"0000-00-00 00:00:00"`},
		{"TIMESTAMP(3) NULL", "'2020-02-29 03:02:03.120'", `"2020-02-29T01:02:03.120Z"`},
		{"TIME(1)", "'-838:00:00.5'", `"-838:00:00.5"`},
		{"YEAR", "2020", "2020"},
		{"FLOAT", "16777216", "16777216"},
	}
	on(t, both, func(r *rig) {
		var names, kinds, values, fields []string
		for i, c := range columns {
			names = append(names, fmt.Sprint("c", i))
			kinds, values, fields = append(kinds, names[i]+" "+c[0]), append(values, c[1]), append(fields, fmt.Sprintf("%q:%s", names[i], c[2]))
		}
		r.session()(fmt.Sprintf("SET sql_mode = '', time_zone = '+02:00'; CREATE TABLE t (%s); INSERT INTO t VALUES (%s)",
			strings.Join(kinds, ","), strings.Join(values, ",")))
		db, last := r.open(), len(columns)-1
		for _, c := range []struct{ columns, want []string }{
			{[]string{"*"}, fields},
			{names[1:last], fields[:last]}, // with no FLOAT, which takes another protocol
			{nil, fields[:1]},
		} {
			load, err := db.JSONLoader(r.ctx, "t", "", c.columns)
			r.must(err)
			rows, err := load(r.ctx, []string{"0", "-1", values[0]})
			r.must(err)
			if want := "{" + strings.Join(c.want, ",") + "}"; len(rows) != 1 || string(rows[values[0]]) != want {
				r.Errorf("got %s\nwant %s", rows, want)
			}
		}
		_, err := db.JSONLoader(r.ctx, "t", "", []string{"nope"})
		r.refused(err, "nope")
	})
}

func (r *rig) guard(db *mysql.DB, table string) *doorlist.Guard[string, json.RawMessage] {
	load, err := db.JSONLoader(r.ctx, table, "", []string{"*"})
	r.must(err)
	g, err := doorlist.New(r.ctx, doorlist.Config[string, json.RawMessage]{
		Source: mysql.Table[string](db, table, ""), Load: load, LoadTimeout: patience, Logger: slog.New(slog.DiscardHandler),
	})
	r.must(err)
	r.Cleanup(func() { g.Close() })
	r.must(g.Ready(r.ctx))
	return g
}

func TestAGuardOutlivesAChangeOfKeyType(t *testing.T) {
	on(t, both, func(r *rig) {
		r.exec("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1)")
		g := r.guard(r.open(), "t")
		r.exec(`CREATE TABLE new (v INT, id VARCHAR(9) INVISIBLE DEFAULT '' PRIMARY KEY); INSERT INTO new (id, v) VALUES ('ann', 5), ('2', 6);
			RENAME TABLE t TO old, new TO t`)
		for key, want := range map[string]string{"ANN": `{"id":"ann","v":5}`, "2": `{"id":"2","v":6}`} {
			r.eventually(func(ctx context.Context) error {
				row, err := g.Get(ctx, key)
				if errors.Is(err, doorlist.ErrNotFound) || err == nil && string(row) != want {
					r.Fatalf("%s: got %s, %v", key, row, err)
				}
				return err
			})
		}
	})
}

// The stored key has a contraction, so only the server knows that the plain one equals it.
func TestAGuardFindsKeysThatOnlyTheServerCanWeigh(t *testing.T) {
	on(t, []*flavor{mariadb}, func(r *rig) {
		r.exec("CREATE TABLE t (k VARCHAR(9) COLLATE utf8mb4_uca1400_ai_ci PRIMARY KEY); INSERT INTO t VALUES (?), ('й3')", "и\u03061")
		g := r.guard(r.open(), "t")
		r.exec("INSERT INTO t VALUES ('𝐚2')")
		rows, err := g.GetMany(r.ctx, []string{"Й1", "a2", "и\u03063", "и1"})
		r.must(err)
		if _, found := rows["и1"]; found || len(rows) != 3 {
			r.Errorf("got %s", rows)
		}
	})
}
