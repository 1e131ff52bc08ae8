package sqlite_test

import (
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/sql/sqldb"
)

// awkward returns every string of up to three awkward pieces, for each of two alphabets.
func awkward() []string {
	var all []string
	for _, pieces := range [][]string{{"", "a", "A", " ", "\x00", "é", "É", "\xff"}, {"", "7", "0", ".", "e", "-", " ", "\x00"}} {
		for _, a := range pieces {
			for _, b := range pieces {
				for _, c := range pieces {
					all = append(all, a+b+c)
				}
			}
		}
	}
	all = append(all, "+7", "\t7", "7\n", "\v7", "0x7", "7e+0", "70e-1", "Inf", "1e999", "9223372036854775807",
		"9223372036854775808", "-9223372036854775808", "2024-01-02 03:04:05", "K", "k", "K", "中")
	slices.Sort(all)
	return slices.Compact(all)
}

// The guard must find a key exactly when SQLite's "=" does, whether the row came
// through the scan or the feed, and whichever spelling was looked up before.
func TestKeyEqualityIsSQLites(t *testing.T) {
	keys := awkward()
	for _, declared := range []string{"TEXT", "VARCHAR(9) COLLATE NOCASE", "TEXT COLLATE RTRIM", "UUID", "STRING COLLATE NOCASE", "DATETIME", "BLOB"} {
		t.Run(declared, func(t *testing.T) {
			f := newFixture(t, "CREATE TABLE t (n INTEGER PRIMARY KEY, k "+declared+" UNIQUE)")
			insert := func(remainder int) {
				f.exec("BEGIN")
				for i := remainder; i < len(keys); i += 7 {
					f.exec("INSERT OR IGNORE INTO t (k) VALUES (?)", keys[i])
				}
				f.exec("COMMIT")
			}
			compare := func(g guard) {
				f.sync(g)
				results := make([]doorlist.Result[json.RawMessage], len(keys))
				g.LookupMany(t.Context(), keys, results)
				for i, r := range results {
					want, err := sqldb.Collect(t.Context(), f.app, sqldb.One[string], `SELECT '{"n":' || n || ',' FROM t WHERE k = ?`, keys[i])
					f.must(err)
					if len(want) == 0 && !errors.Is(r.Err, doorlist.ErrNotFound) || len(want) == 1 && !strings.HasPrefix(string(r.Value), want[0]) {
						t.Errorf("key %q: SQLite finds %q, the guard %s, %v", keys[i], want, r.Value, r.Err)
					}
				}
			}
			insert(0)
			g := f.guard("t", "k")
			compare(g)
			insert(3)
			f.exec("DELETE FROM t WHERE n % 3 = 0")
			compare(g)
		})
	}
}

func TestValuesOfMixedType(t *testing.T) {
	const values = "(NULL), (7), ('008'), (9.0), (1.5), ('abc'), (x'6465'), (-9223372036854775808.0)"
	for declared, rows := range map[string]map[string]string{
		"BIGINT": {"7": `{"k":7}`, "8": `{"k":8}`, "9": `{"k":9}`, "1": absent, "0": absent, "-9223372036854775808": `{"k":-9223372036854776000}`},
		"TEXT":   {"7": `{"k":"7"}`, "008": `{"k":"008"}`, "8": absent, "abc": `{"k":"abc"}`, "de": `{"k":"ZGU="}`, "": absent},
		"BLOB":   {"7": `{"k":7}`, "07": absent, "008": `{"k":"008"}`, "9": `{"k":9}`, "abc": `{"k":"abc"}`, "de": `{"k":"ZGU="}`},
	} {
		for _, path := range []string{"scan", "feed"} {
			t.Run(declared+"/"+path, func(t *testing.T) {
				f := newFixture(t, "CREATE TABLE t (k "+declared+" PRIMARY KEY)")
				g := f.guard("t", "")
				f.exec("INSERT INTO t VALUES " + values)
				if path == "scan" {
					g = f.guard("t", "")
				}
				for key, want := range rows {
					f.expect(g, key, want)
				}
			})
		}
	}
}

func TestKeysCrossChunksAndTypes(t *testing.T) {
	f := newFixture(t, "CREATE TABLE t (k INT UNIQUE); INSERT INTO t VALUES (NULL), ('text'), (x'626c6f62')")
	f.exec(numbers+"INSERT INTO t SELECT i FROM n", sqldb.ChunkRows) // the first chunk ends on the text
	var got, want []string
	for n := 2; n <= sqldb.ChunkRows; n++ {
		want = append(want, strconv.Itoa(n))
	}
	f.must(f.db.Keys(t.Context(), "t", "k", func(key string) error {
		got = append(got, key)
		return nil
	}))
	if !slices.Equal(got, append(want, "text", "blob")) {
		t.Errorf("got %d keys, ending in %q", len(got), got[len(got)-3:])
	}
}

func BenchmarkBuild(b *testing.B) {
	for name, table := range map[string][2]string{"integer": {"INTEGER", "i"}, "text": {"TEXT", "printf('key-%012d', i)"}} {
		b.Run(name, func(b *testing.B) {
			f := newFixture(b, "CREATE TABLE t (k "+table[0]+" PRIMARY KEY, v TEXT)")
			f.exec(numbers+"INSERT INTO t SELECT "+table[1]+", 'a value of some length' FROM n", 1_000_001)
			for b.Loop() {
				f.must(f.guard("t", "").Close())
			}
		})
	}
}
