package sqlite_test

import (
	"encoding/json"
	"errors"
	"testing"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/sqlite"
)

func TestAListIsBoundedInBytes(t *testing.T) {
	f := newFixture(t, "CREATE TABLE t (n INTEGER PRIMARY KEY, a INT, b BLOB)")
	f.exec("INSERT INTO t VALUES (1, 1, zeroblob(9 << 20)), (2, 1, zeroblob(9 << 20)), (3, 2, zeroblob(17 << 20))")
	f.setUpLookup(doorlist.Lookup{Table: "t", Key: "a", Many: true})
	g := start(f, doorlist.Config[int, []struct{ B []byte }]{Source: sqlite.List[int](f.db, "t", "a")})
	if _, err := g.Get(t.Context(), 1); !errors.Is(err, doorlist.ErrTooManyRows) {
		t.Errorf("two wide rows: %v", err)
	}
	if rows, err := g.Get(t.Context(), 2); len(rows) != 1 {
		t.Errorf("one wide row: %v", err)
	}
}

// In SQLite 2 is true, and does not equal TRUE.
func TestAKeyThatProvesNotToBeUniqueIsAnError(t *testing.T) {
	f := newFixture(t, "CREATE TABLE t (n INTEGER PRIMARY KEY, a INT, active INT); CREATE UNIQUE INDEX u ON t (a) WHERE active = TRUE")
	f.exec("INSERT INTO t VALUES (1, 1, 1), (2, 1, 2), (3, 2, 1)")
	f.setUpLookup(doorlist.Lookup{Table: "t", Key: "a", Where: "active"})
	g := start(f, doorlist.Config[int, json.RawMessage]{Source: sqlite.Table[int](f.db, "t", "a"), Where: "active"})
	if rows, err := g.GetMany(t.Context(), []int{1, 2}); !errors.Is(err, doorlist.ErrTooManyRows) || len(rows) != 1 || rows[2] == nil {
		t.Errorf("got %v, %v", rows, err)
	}
}
