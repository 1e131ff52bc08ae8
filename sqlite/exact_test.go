package sqlite_test

import (
	"encoding/json"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/sql/sqldb"
	"github.com/doorlist-go/doorlist/sqlite"
)

// An identity must never part keys that SQLite equates, and among exact keys it
// must join no others, under any plan that a Load might get.
func TestExactKeysAreEqualJustWhenSQLiteSaysSo(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"a", "A", "z", "Z", "[", "{", " ", " ", "\t", "\x00", "é", "É", "K", "\xff", "7", "0", ".", "e", "E", "-"}
	keys := make([]string, 400)
	for i := range keys {
		for range random.IntN(4) {
			keys[i] += pieces[random.IntN(len(pieces))]
		}
	}
	slices.Sort(keys)
	keys = slices.Compact(keys)

	for _, declared := range []string{"TEXT", "TEXT COLLATE NOCASE", "TEXT COLLATE RTRIM", "UUID", "UUID COLLATE NOCASE", "UUID COLLATE RTRIM", "BLOB"} {
		t.Run(declared, func(t *testing.T) {
			f := newFixture(t, "CREATE TABLE t (n INTEGER PRIMARY KEY, k "+declared+" UNIQUE)")
			table, err := sqlite.Table[string](f.db, "t", "k").(doorlist.Describer).Describe(t.Context()) // with no triggers
			f.must(err)
			f.exec("BEGIN")
			for n, key := range keys {
				if n%2 == 0 {
					f.exec("INSERT OR IGNORE INTO t VALUES (?, ?)", n, key)
				}
			}
			f.exec("COMMIT; ANALYZE")
			stored, err := sqldb.Collect(t.Context(), f.app, sqldb.One[int], "SELECT n FROM t")
			f.must(err)
			identities := map[int]string{} // of the keys that can be judged
			for n, key := range keys {
				if table.Identify == nil {
					identities[n] = key
				} else if identity, err := table.Identify(nil, key); err == nil {
					identities[n] = string(identity)
				}
			}

			exact := 0
			for n, identity := range identities {
				list, _ := json.Marshal([]string{keys[n]})
				plans := map[string]string{"WHERE k = ?": keys[n], "NOT INDEXED WHERE k IN (?, x'')": keys[n]}
				if table.Exact(keys[n]) {
					exact++
					plans["WHERE k IN (SELECT value || '' FROM json_each(?))"] = string(list)
					plans["NOT INDEXED WHERE k IN (SELECT value || '' FROM json_each(?))"] = string(list)
				}
				for plan, arg := range plans {
					found, err := sqldb.Collect(t.Context(), f.app, sqldb.One[int], "SELECT n FROM t "+plan, arg)
					f.must(err)
					for _, row := range stored {
						other, judged := identities[row]
						same, equal := other == identity, slices.Contains(found, row)
						if judged && (equal && !same || same && !equal && table.Exact(keys[n])) {
							t.Fatalf("%s: %q and %q: SQLite says %v, the identities %v", plan, keys[n], keys[row], equal, same)
						}
					}
				}
			}
			if exact < len(keys)/2 {
				t.Errorf("only %d of %d keys are exact", exact, len(keys))
			}
		})
	}
}

func TestLimits(t *testing.T) {
	f := newFixture(t, "")
	_, err := sqlite.Open(t.Context(), "sqlite:"+f.path, sqlite.WithLimits(doorlist.Limits{MaxConnections: 4}))
	f.expectError(err, "too low")
	db, err := sqlite.Open(t.Context(), "sqlite:"+f.path, sqlite.WithLimits(doorlist.Limits{MaxConnections: 6}))
	f.must(err)
	defer db.Close()
	if got := db.SQL().Stats().MaxOpenConnections; got != 2 {
		t.Errorf("loads have %d connections, want 2", got)
	}
}
