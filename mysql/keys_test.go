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
	"github.com/doorlist-go/doorlist/internal/testing/testserver"
)

// lookalikes are pieces of keys that some collation finds equal, or treats specially.
var lookalikes = [][]string{
	{"a", "A", "á", "Å", "a\u0301", "ａ", "𝐚"}, {"e", "É", "e\u0301", "ê"}, {"ss", "ß", "s", "ſ", "ẞ"}, {"ae", "æ", "Æ", "ä"},
	{"k", "K", "\u212a"}, {"i", "I", "İ", "ı"}, {"fi", "ﬁ"}, {"ch", "CH", "c\x01h"}, {"l", "l·", "ŀ", "l\u0387"}, {"1", "¹", "①", "１"},
	{"", " ", "  ", "\u00a0", "\u3000", "\t", "\x00", "\u200b", "\u00ad", "\ufe0f"},
	{"й", "и\u0306", "и", "Й"}, {"\u0e40\u0e01", "\u0e01\u0e40"}, {"\u0b4b", "\u0b47\u0b3e"}, {"\u0622", "\u0627\u0653"},
	{"한", "\u1112\u1161\u11ab"}, {"は", "ハ", "ば", "ﾊ"}, {"张", "張", "一", "\u2f00"}, {"丽", "\U0002f800", "𠀀"},
	{"😀", "🍣", "\ufffd", "🄰"}, {"ﷺ", "صلى الله عليه وسلم", "صلى الله"}, {"'", `\`, "%", "€", "\u0081", "?"},
}

// awkwardKeys returns keys of which many are equal in some collation.
func awkwardKeys(seed uint64) []string {
	random := rand.New(rand.NewPCG(seed, 0))
	var keys []string
	for _, group := range lookalikes {
		keys = append(keys, group...)
	}
	for range 60 {
		shape := random.Perm(len(lookalikes))[:1+random.IntN(3)]
		for range 5 {
			var key strings.Builder
			for _, group := range append(shape, 10) { // the last is the spaces
				key.WriteString(lookalikes[group][random.IntN(len(lookalikes[group]))])
			}
			keys = append(keys, key.String())
		}
	}
	for range 100 {
		if r := rune(random.IntN(0x3400)); r != 0 {
			keys = append(keys, string(r), strings.ToUpper(string(r)))
		}
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

func TestIdentitiesAgreeWithTheServer(t *testing.T) {
	common := []string{"utf8mb4_general_ci", "utf8mb4_unicode_ci", "utf8mb4_unicode_520_ci", "utf8mb4_bin",
		"utf8mb3_general_ci", "utf8mb3_bin", "latin1_swedish_ci", "latin1_bin", "ascii_general_ci"}
	on(t, all, func(r *rig) {
		own := strings.Fields(r.pick("utf8mb4_uca1400_ai_ci utf8mb4_uca1400_nopad_ai_ci utf8mb4_general_nopad_ci utf8mb4_nopad_bin",
			"utf8mb4_0900_ai_ci utf8mb4_0900_bin"))
		if r.server.Flavor != testserver.MySQL8 {
			own = append(own, common...)
		}
		for i, collation := range own {
			r.run(collation, func(r *rig) { compareWithServer(r, collation, awkwardKeys(uint64(i))) })
		}
	})
}

// compareWithServer stores keys, and checks for every pair of a key and a stored
// key that their identities are equal just if the server's "=" holds.
func compareWithServer(r *rig, collation string, keys []string) {
	r.exec(fmt.Sprintf(`CREATE TABLE t (n INT, k VARCHAR(99) COLLATE %s UNIQUE);
		CREATE TABLE asked (n INT, k VARCHAR(99) COLLATE %[1]s, original VARBINARY(400))`, collation))
	w := r.watch(r.open(), "t", "k")
	var args []any
	for n, key := range keys {
		args = append(args, n, key, key)
	}
	r.exec("INSERT IGNORE INTO asked VALUES (?, ?, ?)"+strings.Repeat(", (?, ?, ?)", len(keys)-1), args...)
	r.exec(`DELETE FROM asked WHERE CAST(CONVERT(k USING utf8mb4) AS BINARY) <> original;
		INSERT IGNORE INTO t SELECT n, k FROM asked ORDER BY SHA2(n, 256)`)

	// The stream has the stored keys in the order of their inserts.
	stored, err := sqldb.Collect(r.ctx, r.admin, sqldb.One[int], "SELECT n FROM t ORDER BY SHA2(n, 256)")
	r.must(err)
	logged := w.changes().written
	w.same("scanned", w.scan(), logged)
	owner := map[string]int{}
	for i, id := range logged {
		if other, taken := owner[id.Text]; taken {
			r.Errorf("%+q and %+q differ, but share an identity", keys[other], keys[stored[i]])
		}
		owner[id.Text] = stored[i]
	}
	pairs, err := sqldb.Collect(r.ctx, r.admin, func(p *[2]int) []any { return []any{&p[0], &p[1]} },
		"SELECT asked.n, t.n FROM asked JOIN t IGNORE INDEX (k) ON (asked.k = t.k) + 0")
	r.must(err)
	equal := map[int]int{}
	for _, pair := range pairs {
		equal[pair[0]] = pair[1]
	}

	var judged, unjudged int
	for n, key := range keys {
		identity, err := w.Table().Identify(nil, key)
		want, holdable := equal[n]
		got, found := owner[string(identity)]
		switch {
		case errors.Is(err, doorlist.ErrInvalidKey) == holdable:
			r.Errorf("%+q: the column can hold it: %v, but the error is %v", key, holdable, err)
		case errors.Is(err, doorlist.ErrUnjudged):
			unjudged++
		case err == nil && (!found || got != want):
			r.Errorf("%+q equals the stored %+q, but its identity %q does not", key, keys[want], identity)
		case err == nil:
			judged++
		}
	}
	if judged < 30 || unjudged > judged {
		r.Errorf("only %d keys were judged, and %d were not", judged, unjudged)
	}
}

func TestCommonKeysAreJudgedWithNoAllocation(t *testing.T) {
	alone(t, []*flavor{mariadb}, func(r *rig) {
		db := r.open()
		for _, collation := range []string{"utf8mb4_general_ci", "utf8mb4_uca1400_ai_ci", "utf8mb4_bin"} {
			r.exec(fmt.Sprintf("CREATE TABLE %s (k VARCHAR(99) COLLATE %[1]s PRIMARY KEY)", collation))
			identify, buffer := r.watch(db, collation, "").Table().Identify, make([]byte, 0, 100)
			for _, key := range []string{"Ann@example.com", "crème brûlée", "张三", "サクラ", "Иван", "😀"} {
				if _, err := identify(buffer, key); err != nil {
					r.Errorf("%s: %s: %v", collation, key, err)
				}
				if identity, _ := identify(buffer, key); key[0] == 'A' && len(identity) != len(key) {
					r.Errorf("%s: the identity of %s is %q", collation, key, identity)
				}
				if n := testing.AllocsPerRun(200, func() { _, _ = identify(buffer, key) }); n > 0 {
					r.Errorf("%s: %s allocates %v times", collation, key, n)
				}
			}
			if _, err := identify(buffer, "\xff"); !errors.Is(err, doorlist.ErrInvalidKey) {
				r.Errorf("%s: bytes that are not UTF-8 give %v", collation, err)
			}
		}
	})
}

func TestKeysOfEveryTextType(t *testing.T) {
	const v1, v4, zeros = "6ccd780c-baba-1026-9564-5b8c656024db", "f47ac10b-58cc-4372-a567-0e02b2c3d400", "01890a5d-ac96-774b-8000-000000000000"
	spellings := []string{v1, strings.ToUpper(v4), strings.ReplaceAll(zeros, "-", "")}
	cases := []struct {
		kind, values string
		keys         []string // other spellings of the values
		invalid      string
	}{
		{"CHAR(9) CHARSET utf8mb4", "('Zoé  '), ('')", []string{"ZOE", ""}, "\xc3"},
		{"CHAR(200) CHARSET latin1", "('é€ ')", []string{"E€"}, "张"},
		{"VARBINARY(9)", "(X'FF00'), ('a '), ('a'), ('')", []string{"\xff\x00", "a ", "a", ""}, ""},
		{"BINARY(3)", "(X'FF'), (X'000000'), ('a  ')", []string{"\xff\x00\x00", "\x00\x00\x00", "a  "}, "\xff"},
		{"BINARY(16)", strings.ReplaceAll(fmt.Sprintf("(X'%s'), (X'%s'), (X'%s')", v1, v4, zeros), "-", ""), spellings, v1[1:]},
		{"UUID", fmt.Sprintf("('%s'), ('%s'), ('%s')", v1, v4, zeros), spellings, "-" + v1},
	}
	on(t, bothOlder, func(r *rig) {
		for _, c := range cases {
			if c.kind == "UUID" && !r.mariadb() {
				continue
			}
			r.bothFeeds(c.kind+"/", func(r *rig, watch func(string) *watcher) {
				r.exec("CREATE TABLE t (k " + c.kind + " PRIMARY KEY)")
				w := watch("")
				r.exec("INSERT INTO t VALUES " + c.values)
				want := w.ids(c.keys...)
				w.same("written", w.changes().written, want)
				w.same("scanned", w.scan(), want)

				load, err := w.db.JSONLoader(r.ctx, "t", "", nil)
				r.must(err)
				rows, err := load(r.ctx, c.keys)
				r.must(err)
				w.same("loaded", w.ids(slices.Collect(maps.Keys(rows))...), want)
				var listed []string
				r.must(w.db.Keys(r.ctx, "t", "", func(key string) error {
					listed = append(listed, key)
					return nil
				}))
				w.same("listed", w.ids(listed...), want)
				if c.invalid != "" {
					if _, err := w.Table().Identify(nil, c.invalid); !errors.Is(err, doorlist.ErrInvalidKey) {
						r.Errorf("%q gives %v", c.invalid, err)
					}
				}
			})
		}
	})
}

// Each chunk of a scan starts after the last one's last key, in the column's own order.
func TestAScanMissesNothingBetweenChunks(t *testing.T) {
	const rows = sqldb.ChunkRows + 1000
	on(t, bothOlder, func(r *rig) {
		kinds := map[string]string{
			"VARCHAR(40) CHARSET latin1": "CONCAT(ELT(n % 4 + 1, 'é', 'Z', 'e', 'Å'), LEFT(SHA2(n, 256), 32))",
			"BINARY(16)":                 "UNHEX(LEFT(SHA2(n, 256), 32))",
			"CHAR(20) CHARSET gbk":       "CONCAT(ELT(n % 3 + 1, '张', 'a', '三'), LEFT(SHA2(n, 256), 16))",
			"VARBINARY(300)":             "RPAD(n, IF(n % 100, 9, 300), '.')",
			"MEDIUMINT":                  "CAST(n AS SIGNED) - 20500",
			"BIGINT UNSIGNED":            "18446744073709551615 - n",
		}
		if r.mariadb() {
			kinds["UUID"] = "INSERT(INSERT(LEFT(SHA2(n, 256), 32), 13, 1, ELT(n % 3 + 1, '1', '4', '7')), 17, 1, '8')"
		}
		db := r.open()
		for kind, value := range kinds {
			r.exec(fmt.Sprintf("DROP TABLE IF EXISTS t; CREATE TABLE t (k %s PRIMARY KEY); INSERT INTO t SELECT %s FROM %s", kind, value, numbers(rows)))
			ids := r.watch(db, "t", "").scan()
			seen := map[doorlist.ID]bool{}
			for _, id := range ids {
				seen[id] = true
			}
			if len(ids) != rows || len(seen) != rows {
				r.Errorf("%s: the scan gave %d keys, %d different", kind, len(ids), len(seen))
			}
		}
	})
}

// The server can order keys one way, and compare them with a chunk's last in another.
func TestAScanMissesNothingWhereOrderAndComparisonDisagree(t *testing.T) {
	const rows = sqldb.ChunkRows + 50
	on(t, both, func(r *rig) {
		scanAll := func(r *rig, want int) {
			seen := map[doorlist.ID]bool{}
			for _, id := range r.watch(r.open(), "t", "k").scan() {
				seen[id] = true
			}
			if len(seen) != want {
				r.Errorf("the scan gave %d keys of %d", len(seen), want)
			}
		}
		for collation := range strings.FieldsSeq(r.pick("utf8mb4_nopad_bin utf8mb4_unicode_nopad_ci", "utf8mb4_0900_bin")) {
			r.run("CHAR in "+collation, func(r *rig) {
				// With the empty key first, a chunk ends between "n\t" and "n".
				r.exec(fmt.Sprintf(`DROP TABLE IF EXISTS t; CREATE TABLE t (k CHAR(9) COLLATE %s PRIMARY KEY);
					INSERT INTO t SELECT CONCAT(n DIV 2 + 10000, IF(n %% 2, '\t', '')) FROM %s UNION ALL SELECT ''`, collation, numbers(rows)))
				scanAll(r, rows+1)
			})
		}
		if r.mariadb() {
			r.run("nothing to page by", func(r *rig) {
				r.exec("CREATE TABLE t (k CHAR(9) COLLATE utf8mb4_nopad_bin PRIMARY KEY); INSERT INTO t SELECT CONCAT(n, '\t') FROM " + numbers(rows))
				r.refused(r.open().Keys(r.ctx, "t", "", func(string) error { return nil }), "control characters")
			})
		}
		r.run("a sort of long keys", func(r *rig) {
			r.global("max_sort_length", "64") // the default, 1,024, takes only longer keys
			r.exec(fmt.Sprintf(`CREATE TABLE t (id INT PRIMARY KEY, k VARCHAR(99), UNIQUE (k) %s);
				INSERT INTO t SELECT n, CONCAT(REPEAT('a', 64), LEFT(SHA2(n, 256), 16)) FROM %s`,
				r.pick("IGNORED", "INVISIBLE"), numbers(rows)))
			scanAll(r, rows)
		})
	})
}
