package mysql_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/sql/sqldb"
	"github.com/doorlist-go/doorlist/mysql"
)

// read returns the rows of some keys as a guard would load them: their ids, by the key's identity.
func (w *watcher) read(keys ...string) map[doorlist.ID]string {
	w.Helper()
	rows := map[doorlist.ID]string{}
	w.must(w.source.(doorlist.Reader).Read(w.ctx, doorlist.Query{Keys: keys, Columns: []string{"id"}}, func(row doorlist.Row) error {
		var id string
		err := row.Scan(&id)
		rows[w.ids(row.Key())[0]] += id + " "
		return err
	}))
	return rows
}

// An answer is what the server says of one key.
type answer struct{ key, ids, contents string }

func (w *watcher) answers(lookup doorlist.Lookup) map[doorlist.ID]answer {
	w.Helper()
	rows, err := sqldb.Collect(w.ctx, w.admin, func(a *answer) []any { return []any{&a.key, &a.ids, &a.contents} },
		fmt.Sprintf(`SELECT CONCAT(%s) k, id, CONCAT_WS('|', id, tenant, HEX(sku), day, state, brand, gone, v) FROM t
			WHERE %s HAVING k IS NOT NULL ORDER BY id`, strings.ReplaceAll(lookup.Key, "+", ", ':', "), strings.TrimSuffix("TRUE AND "+lookup.Where, " AND ")))
	w.must(err)
	all := map[doorlist.ID]answer{}
	for _, row := range rows {
		id := w.ids(row.key)[0]
		all[id] = answer{row.key, all[id].ids + row.ids + " ", all[id].contents + row.contents + " "}
	}
	return all
}

func randomWrite(random *rand.Rand) string {
	pick := func(options ...string) string { return options[random.IntN(len(options))] }
	id := func() string { return fmt.Sprint(random.IntN(12)) }
	values := map[string]string{
		"id": id(), "tenant": pick("-1", "2", "3"), "sku": pick("'a'", "'A'", "'é'", "'b '", "'c'", "''", "NULL"),
		"day": pick("'2024-02-29'", "'1999-12-31'", "NULL"), "state": pick("'new'", "'1'", "'paid'"),
		"brand": "(SELECT MIN(id) FROM brands WHERE id >= " + id() + ")", "gone": pick("NULL", "NULL", "1"), "v": id(),
	}
	columns := slices.Sorted(maps.Keys(values))
	switch n := random.IntN(20); {
	case n < 6:
		for i, c := range columns {
			columns[i] = c + " = " + values[c]
		}
		return pick("INSERT IGNORE", "REPLACE") + " INTO t SET " + strings.Join(columns, ", ")
	case n < 16:
		c := pick(columns...)
		return fmt.Sprintf("UPDATE IGNORE t SET %s = %s WHERE id %% 4 = %s %% 4", c, values[c], id())
	case n < 17:
		return "DELETE FROM t WHERE id = " + id()
	}
	return fmt.Sprintf(pick("DELETE FROM brands WHERE id <= %s ORDER BY id DESC LIMIT 1; INSERT IGNORE INTO brands VALUES (%s)",
		"UPDATE IGNORE brands SET id = %s WHERE id >= %s ORDER BY id LIMIT 1"), id(), id())
}

// Whatever a write changes in a lookup's answers, its sink is told, and scans and loads agree with the server.
func TestLookupsAgreeWithTheServerUnderRandomWrites(t *testing.T) {
	lookups := []doorlist.Lookup{
		{Key: "id", Where: "gone IS NULL"},
		{Key: "sku+tenant"},
		{Key: "tenant+sku", Where: "state <> 'paid' AND brand IS NULL"},
		{Key: "brand", Many: true},
		{Key: "state+day", Many: true, Where: "gone IS NULL OR v > 8"},
		{Key: "sku", Many: true},
	}
	on(t, both, func(r *rig) {
		for seed, feed := range []string{"log", "minimal log", "triggers"} {
			r.run(feed, func(r *rig) {
				r.exec(`CREATE TABLE brands (id INT PRIMARY KEY); INSERT INTO brands SELECT n FROM ` + numbers(10) + `;
					CREATE TABLE t (id INT PRIMARY KEY, tenant DECIMAL(9) NOT NULL, sku VARCHAR(9), day DATE, state ENUM('paid', 'new', '1'),
						brand INT, gone INT, v INT, UNIQUE (tenant, sku), FOREIGN KEY (brand) REFERENCES brands (id) ON UPDATE CASCADE ON DELETE SET NULL)`)
				db, write := r.open(), r.session()
				switch feed {
				case "minimal log":
					write("SET binlog_row_image = 'MINIMAL'")
				case "triggers":
					for _, l := range lookups {
						r.install("t", l.Key)
					}
					db = r.openTriggers()
				}
				watchers, before := make([]*watcher, len(lookups)), make([]map[doorlist.ID]answer, len(lookups))
				random := rand.New(rand.NewPCG(uint64(seed), 15))
				for range 50 {
					statement := randomWrite(random)
					for i, l := range lookups {
						if l.Table = "t"; watchers[i] == nil {
							watchers[i] = r.watchLookup(db, l)
						}
					}
					write(statement)
					for i, w := range watchers {
						after := w.answers(lookups[i])
						if told, lost := w.take(); lost == nil {
							w.checkTold(fmt.Sprintf("%+v after %s", lookups[i], statement), told, before[i], after)
						} else if watchers[i] = nil; feed != "minimal log" && !strings.Contains(statement, "brands SET") && !strings.HasPrefix(statement, "DELETE FROM brands") {
							r.Fatalf("%s caused a rescan: %v", statement, lost)
						}
						w.checkReads(before[i], after)
						before[i] = after
					}
				}
			})
		}
	})
}

func (w *watcher) checkTold(when string, told told, before, after map[doorlist.ID]answer) {
	for id, now := range after {
		if _, had := before[id]; !had && !slices.Contains(told.written, id) {
			w.Fatalf("%s: the new key %q was not delivered", when, now.key)
		}
	}
	for id, was := range before {
		if was.contents != after[id].contents && told.drops == 0 && !slices.Contains(slices.Concat(told.written, told.deleted), id) {
			w.Fatalf("%s: the change to %q was not delivered", when, was.key)
		}
	}
}

func (w *watcher) checkReads(before, after map[doorlist.ID]answer) {
	if maps.Equal(before, after) {
		return
	}
	w.same("scanned", w.scan(), slices.Collect(maps.Keys(after)))
	keys, want := []string{}, map[doorlist.ID]string{}
	for id, now := range after {
		keys, want[id] = append(keys, now.key), now.ids
	}
	for _, was := range before {
		keys = append(keys, was.key)
	}
	if got := w.read(keys...); !maps.Equal(got, want) {
		w.Fatalf("loaded %v, want %v", got, want)
	}
}

func TestScansOfLookupsMissNothingBetweenChunks(t *testing.T) {
	const rows = sqldb.ChunkRows + 999
	on(t, bothOlder, func(r *rig) {
		r.session()(`SET sql_mode = 'ALLOW_INVALID_DATES';
			CREATE TABLE t (id INT PRIMARY KEY, e ENUM('z', 'y', 'x'), s VARCHAR(9), n INT, d DATE NOT NULL, loose INT,
				UNIQUE (e, s, n), INDEX (d, n), INDEX (s));
			INSERT INTO t SELECT n, 1 + n DIV 10300, CONCAT(ELT(n % 3 + 1, 'é', 'Z', 'e'), n % 50), n,
				ELT(1 + n DIV 10300, '0000-00-00', '2020-02-31', '2021-01-01'), NULLIF(n DIV 2, 7) FROM ` + numbers(rows))
		db := r.open()
		for _, l := range []doorlist.Lookup{
			{Key: "n+e+s"}, {Key: "d+n", Many: true}, {Key: "s", Many: true}, {Key: "loose", Many: true},
			{Key: "loose", Many: true, Where: "e = 'x' OR n < 5"}, {Key: "id", Where: "d IS NULL"},
		} {
			l.Table = "t"
			w, seen := r.watchLookup(db, l), map[doorlist.ID]bool{}
			before := r.status("Handler_read_next")
			for _, id := range w.scan() {
				seen[id] = true
			}
			if read := r.status("Handler_read_next") - before; read > 3*rows/2 {
				r.Errorf("%+v: the server read %d rows of %d", l, read, rows)
			}
			want := r.value(fmt.Sprintf("SELECT COUNT(DISTINCT %s) FROM t WHERE %s",
				strings.ReplaceAll(l.Key, "+", ", "), strings.TrimSuffix("TRUE AND "+l.Where, " AND ")))
			if fmt.Sprint(len(seen)) != want {
				r.Errorf("%+v: the scan gave %d keys of %s", l, len(seen), want)
			}
		}
	})
}

func TestAListOfLargeRowsIsLoadedInOrder(t *testing.T) {
	on(t, bothOlder, func(r *rig) {
		r.exec("CREATE TABLE t (id INT PRIMARY KEY, k INT, v INT, doc JSON, INDEX (k, v));" +
			"INSERT INTO t SELECT n, 7, 9 - n, JSON_ARRAY(REPEAT('x', 400000)) FROM " + numbers(3))
		var ids []int
		query := doorlist.Query{Keys: []string{"7"}, Columns: []string{"id", "doc"}, Limit: 1001}
		r.must(mysql.List[int](r.open(), "t", "k").(doorlist.Reader).Read(r.ctx, query, func(row doorlist.Row) error {
			ids = append(ids, 0)
			return row.Scan(&ids[len(ids)-1], new(string))
		}))
		if !slices.Equal(ids, []int{0, 1, 2}) {
			r.Errorf("loaded %v", ids)
		}
	})
}

func TestAKeyWithNoIndexIsMendedByPastingTheFix(t *testing.T) {
	on(t, []*flavor{mariadb}, func(r *rig) {
		r.exec("CREATE TABLE t (id INT PRIMARY KEY, a INT, b VARCHAR(9))")
		db := r.open()
		for _, want := range []int{1, 0} {
			findings, err := db.CheckLookup(r.ctx, doorlist.Lookup{Table: "t", Key: "a+b", Many: true})
			r.must(err)
			warnings := 0
			for _, f := range findings {
				if f.Check == "index" {
					warnings++
					r.exec(f.Fix)
				}
			}
			if warnings != want {
				r.Fatalf("want %d warnings about the index: %v", want, findings)
			}
		}
	})
}
