package mysql_test

import (
	"errors"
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
				if feed == "minimal log" {
					write("SET binlog_row_image = 'MINIMAL'")
				} else if feed == "triggers" {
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
		var columns string
		for i, c := range cases {
			columns += fmt.Sprintf(", c%d %s UNIQUE", i, c.kind)
		}
		r.exec("CREATE TABLE t (id INT PRIMARY KEY" + columns + ")")
		watchers := make([]*watcher, len(cases))
		for i := range cases {
			r.prepare(fmt.Sprint("c", i))
		}
		for i := range cases {
			watchers[i] = watch(fmt.Sprint("c", i))
		}
		for row := range 3 {
			values := fmt.Sprint(row)
			for _, c := range cases {
				values += ", " + c.values[row]
			}
			r.session()("SET time_zone = '+03:00'; INSERT INTO t VALUES (" + values + ")")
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
			seen := map[doorlist.ID]bool{}
			for _, id := range r.watchLookup(db, l).scan() {
				seen[id] = true
			}
			want := r.value(fmt.Sprintf("SELECT COUNT(DISTINCT %s) FROM t WHERE %s",
				strings.ReplaceAll(l.Key, "+", ", "), strings.TrimSuffix("TRUE AND "+l.Where, " AND ")))
			if fmt.Sprint(len(seen)) != want {
				r.Errorf("%+v: the scan gave %d keys of %s", l, len(seen), want)
			}
		}
	})
}

func TestCascadesRescanOnlyIfTheyCanAddAKey(t *testing.T) {
	onBothFeeds(t, both, func(r *rig, watch func(string) *watcher) {
		r.exec(`CREATE TABLE country (id INT PRIMARY KEY, v INT); CREATE TABLE region LIKE country;
			CREATE TABLE city (country INT, id INT, region INT, PRIMARY KEY (country, id),
				FOREIGN KEY (country) REFERENCES country (id) ON UPDATE CASCADE ON DELETE CASCADE,
				FOREIGN KEY (region) REFERENCES region (id) ON UPDATE CASCADE);
			CREATE TABLE t (id INT PRIMARY KEY, country INT, city INT,
				FOREIGN KEY (country, city) REFERENCES city (country, id) ON UPDATE CASCADE ON DELETE SET NULL);
			INSERT INTO country VALUES (1, 0); INSERT INTO region VALUES (1, 0); INSERT INTO city VALUES (1, 1, 1); INSERT INTO t VALUES (1, 1, 1)`)
		r.prepare("country")
		db := watch("id").db
		lookups := []doorlist.Lookup{{}, {Key: "country", Many: true}, {Where: "city IS NULL"}, {Where: "city > 0 AND country IS NOT NULL"}}
		for _, step := range [][2]string{
			{"UPDATE country SET v = 1, id = 1; UPDATE region SET id = 2", "none none none none"},
			{"UPDATE country SET id = 2", "drop lost drop lost"},
			{"UPDATE city SET id = 2", "drop drop lost lost"},
			{"DELETE FROM country", "drop drop lost drop"},
		} {
			var watchers []*watcher
			for _, l := range lookups {
				l.Table = "t"
				watchers = append(watchers, r.watchLookup(db, l))
			}
			r.exec(step[0])
			var got []string
			for _, w := range watchers {
				switch told, lost := w.take(); {
				case lost != nil:
					got = append(got, "lost")
				case told.drops > 0:
					got = append(got, "drop")
				default:
					got = append(got, "none")
				}
				w.Close()
			}
			if strings.Join(got, " ") != step[1] {
				r.Errorf("%s: got %v, want %s", step[0], got, step[1])
			}
		}
	})
}

func TestLookupsOfATableShareItsTriggers(t *testing.T) {
	on(t, bothOlder, func(r *rig) {
		r.exec("CREATE TABLE t (id INT PRIMARY KEY, a INT, b INT, UNIQUE (a, b))")
		root, db := r.openURL(r.rootURL(), mysql.WithTriggers()), r.openTriggers()
		hasTriggers := func(want string) {
			if got := r.value("SELECT COUNT(*) FROM information_schema.triggers WHERE trigger_schema = DATABASE()"); got != want {
				r.Fatalf("there are %s triggers, not %s", got, want)
			}
		}
		// Several plans are printed first, and then run.
		var printed []string
		for _, key := range []string{"id", "a+b", "b"} {
			plan, err := root.PlanLookupSetup(r.ctx, doorlist.Lookup{Table: "t", Key: key, Many: true})
			r.must(err)
			printed = append(printed, plan.Statements...)
		}
		r.must(sqldb.Run(r.ctx, r.admin, printed))
		hasTriggers("3")
		byID, byBoth, byB := r.watch(db, "t", ""), r.watch(db, "t", "b+a"), r.watchLookup(db, doorlist.Lookup{Table: "t", Key: "b", Many: true})
		r.exec("INSERT INTO t VALUES (1, 2, 3); UPDATE t SET a = 4")
		byID.expect("1", "")
		byBoth.expect("3:2 3:4", "3:2")
		byB.expect("3", "")
		_, err := r.tryWatchLookup(db, doorlist.Lookup{Table: "t", Key: "a", Many: true})
		r.refused(err, "--list 't:a'")

		remove := func(keys ...string) {
			printed = nil
			for _, key := range keys {
				plan, err := root.PlanRemoval(r.ctx, "t", key)
				r.must(err)
				printed = append(printed, plan.Statements...)
			}
			r.must(sqldb.Run(r.ctx, r.admin, printed))
		}
		remove("b+a")
		byBoth.expectLost()
		r.refuses(db, "t", "a+b", "--table 't:a+b'")
		byID = r.watch(db, "t", "")
		r.exec("UPDATE t SET id = 5")
		byID.expect("5", "1")
		r.exec("ALTER TABLE t DROP INDEX a, DROP a; UPDATE t SET id = 6")
		remove("b", "")
		hasTriggers("0")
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
