package sqlite_test

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"strings"
	"testing"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/doorlisttest"
	"github.com/doorlist-go/doorlist/sqlite"
)

// A fixture is a database, and an application that writes to it knowing nothing
// of doorlist.
type fixture struct {
	testing.TB
	path string
	app  *sql.DB
	db   *sqlite.DB
}

func newFixture(t testing.TB, schema string) *fixture {
	t.Helper()
	return openFixture(t, filepath.Join(t.TempDir(), "test.db"), "PRAGMA journal_mode = WAL;"+schema)
}

func openFixture(t testing.TB, path, schema string) *fixture {
	t.Helper()
	f := &fixture{TB: t, path: path}
	var err error
	f.app, err = sql.Open("sqlite", path+"?_pragma=busy_timeout(60000)&_pragma=synchronous(off)&_pragma=foreign_keys(on)")
	f.must(err)
	f.app.SetMaxOpenConns(1)
	t.Cleanup(func() { f.app.Close() })
	f.exec(schema)
	f.db, err = sqlite.Open(t.Context(), "sqlite:"+path)
	f.must(err)
	t.Cleanup(func() { f.must(f.db.Close()) })
	return f
}

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) exec(statement string, args ...any) {
	f.Helper()
	_, err := f.app.Exec(statement, args...)
	f.must(err)
}

func (f *fixture) count(query string) (n int) {
	f.Helper()
	f.must(f.app.QueryRow("SELECT count(*) FROM " + query).Scan(&n))
	return n
}

func (f *fixture) setUp(table, key string) {
	f.Helper()
	plan, err := f.db.PlanSetup(f.Context(), table, key)
	f.must(err)
	f.must(f.db.Apply(f.Context(), plan))
}

type guard = *doorlist.Guard[string, json.RawMessage]

// guard sets a table up and returns a live guard of all its columns.
func (f *fixture) guard(table, key string) guard {
	f.Helper()
	f.setUp(table, key)
	load, err := f.db.JSONLoader(f.Context(), table, key, []string{"*"})
	f.must(err)
	g, err := doorlist.New(f.Context(), doorlist.Config[string, json.RawMessage]{
		Source: sqlite.Table[string](f.db, table, key), Load: load, Logger: slog.New(slog.DiscardHandler),
	})
	f.must(err)
	f.Cleanup(func() { g.Close() })
	f.must(g.Ready(f.Context()))
	return g
}

// sync passes a barrier. On a starved machine a long backlog takes several.
func (f *fixture) sync(g guard) {
	f.Helper()
	err := g.Sync(f.Context())
	for tries := 0; errors.Is(err, context.DeadlineExceeded) && tries < 30; tries++ {
		err = g.Sync(f.Context())
	}
	f.must(err)
}

const absent = ""

// expect checks a key's row as of all commits so far.
func (f *fixture) expect(g guard, key, want string) {
	f.Helper()
	f.sync(g)
	row, err := g.Get(f.Context(), key)
	if string(row) != want || err != nil && !errors.Is(err, doorlist.ErrNotFound) {
		f.Fatalf("key %q: got %s, %v; want %s", key, row, err, want)
	}
}

func (f *fixture) expectError(err error, parts ...string) {
	f.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			f.Fatalf("got the error %v, want one with %q", err, part)
		}
	}
}

func newStore[K doorlist.Key](schema string) func(*testing.T) doorlisttest.Store[K] {
	return func(t *testing.T) doorlisttest.Store[K] {
		f := newFixture(t, schema)
		f.setUp("t", "k")
		return doorlisttest.SQLStore[K](sqlite.Table[K](f.db, "t", "k"), doorlisttest.SQLTable{Name: "t", Reader: f.db.SQL(), Writer: f.app})
	}
}

func TestConformance(t *testing.T) {
	t.Run("rowid", func(t *testing.T) {
		doorlisttest.Run(t, doorlisttest.Suite[int64]{
			NewStore: newStore[int64]("CREATE TABLE t (k INTEGER PRIMARY KEY, v TEXT)"),
			Key:      func(n int) int64 { return int64(n) - 100 },
		})
	})
	t.Run("unique NOCASE column", func(t *testing.T) {
		doorlisttest.Run(t, doorlisttest.Suite[string]{
			NewStore: newStore[string]("CREATE TABLE t (id INTEGER PRIMARY KEY, k TEXT COLLATE NOCASE UNIQUE, v TEXT)"),
			Key:      func(n int) string { return fmt.Sprint("键key", n) },
			Respell:  strings.ToUpper,
		})
	})
}
