package rowstest

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/testing/testserver"
	"github.com/doorlist-go/doorlist/mysql"
	"github.com/doorlist-go/doorlist/postgres"
	"github.com/doorlist-go/doorlist/setup"
	"github.com/doorlist-go/doorlist/sqlite"
)

// The tests share the servers, and each has tables of its own.
var (
	started   sync.Map // of io.Closer
	tables    atomic.Int64
	settingUp sync.Mutex

	mariadbServer = sync.OnceValues(func() (*testserver.MySQL, error) {
		return keep(testserver.StartMySQL(context.Background(), testserver.MariaDB))
	})
	postgresServer = sync.OnceValues(func() (*testserver.Postgres, error) {
		return keep(testserver.StartPostgres(context.Background()))
	})
)

func keep[S io.Closer](server S, err error) (S, error) {
	if err == nil {
		started.Store(server, nil)
	}
	return server, err
}

func TestMain(m *testing.M) {
	code := m.Run()
	for server := range started.Range {
		server.(io.Closer).Close()
	}
	os.Exit(code)
}

// A database is an opened database of any kind, and an application that writes to it.
type database struct {
	testing.TB
	kind string
	app  *sql.DB
	db   interface {
		io.Closer
		SQL() *sql.DB
		PlanLookupSetup(ctx context.Context, lookup doorlist.Lookup) (setup.Plan, error)
		Apply(ctx context.Context, plan setup.Plan) error
	}
}

var kinds = []string{"mariadb", "postgres", "sqlite"}

func onEach(t *testing.T, test func(d *database)) {
	t.Helper()
	for _, kind := range kinds {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			test(open(t, kind))
		})
	}
}

func onEachFeed(t *testing.T, test func(t *testing.T, kind string)) {
	t.Helper()
	for _, kind := range append([]string{"mariadb+triggers", "postgres+triggers"}, kinds...) {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			test(t, kind)
		})
	}
}

func open(t testing.TB, kind string) *database {
	t.Helper()
	kind, triggers := strings.CutSuffix(kind, "+triggers")
	d := &database{TB: t, kind: kind}
	var err error
	switch kind {
	case "mariadb":
		server, startErr := mariadbServer()
		testserver.Require(t, startErr)
		d.app = server.Admin
		if triggers { // which the ordinary account has no right to
			d.db, err = mysql.Open(t.Context(), server.AdminURL(), mysql.WithTriggers())
		} else {
			d.db, err = mysql.Open(t.Context(), server.URL())
		}
	case "postgres":
		server, startErr := postgresServer()
		testserver.Require(t, startErr)
		d.app = server.Admin
		var options []postgres.Option
		if triggers {
			options = append(options, postgres.WithTriggers())
		}
		d.db, err = postgres.Open(t.Context(), server.URL("postgres", server.Addr(), "postgres"), options...)
	default:
		path := filepath.Join(t.TempDir(), "test.db")
		d.app, err = sql.Open("sqlite", path+"?_pragma=busy_timeout(60000)&_pragma=synchronous(off)")
		d.must(err)
		t.Cleanup(func() { d.app.Close() })
		d.exec("", "PRAGMA journal_mode = WAL")
		d.db, err = sqlite.Open(t.Context(), "sqlite:"+path)
	}
	d.must(err)
	t.Cleanup(func() { d.db.Close() })
	return d
}

func (d *database) pick(mariadb, postgres, sqlite string) string {
	return map[string]string{"mariadb": mariadb, "postgres": postgres, "sqlite": sqlite}[d.kind]
}

func (d *database) must(err error) {
	d.Helper()
	if err != nil {
		d.Fatal(err)
	}
}

func (d *database) fails(err error, wants ...string) {
	d.Helper()
	for _, want := range wants {
		if err == nil || errors.Is(err, doorlist.ErrNotFound) || !strings.Contains(err.Error(), want) {
			d.Fatalf("got the error %v, want one with %q", err, want)
		}
	}
}

// exec runs a statement in which @t stands for table.
func (d *database) exec(table, statement string) {
	d.Helper()
	_, err := d.app.ExecContext(d.Context(), strings.ReplaceAll(statement, "@t", table))
	d.must(err)
}

// create makes a table that is ready to be followed, and returns its name.
func (d *database) create(columns string, rows ...string) string {
	d.Helper()
	table := newName()
	d.exec(table, "CREATE TABLE @t ("+columns+")")
	d.exec(table, "INSERT INTO @t VALUES ("+strings.Join(rows, "), (")+")")
	d.setUp(doorlist.Lookup{Table: table})
	return table
}

func newName() string { return fmt.Sprint("t", tables.Add(1)) }

// setUp takes turns, since tables share objects that the first plan creates.
func (d *database) setUp(lookup doorlist.Lookup) {
	d.Helper()
	settingUp.Lock()
	defer settingUp.Unlock()
	plan, err := d.db.PlanLookupSetup(d.Context(), lookup)
	d.must(err)
	d.must(d.db.Apply(d.Context(), plan))
}

func source[K doorlist.Key](d *database, table string) doorlist.Source[K] {
	return sourceOf[K](d, doorlist.Lookup{Table: table})
}

// sourceOf leaves the lookup's Where to the guard's Config.
func sourceOf[K doorlist.Key](d *database, lookup doorlist.Lookup) doorlist.Source[K] {
	switch db := d.db.(type) {
	case *mysql.DB:
		return tableOrList(db, lookup, mysql.Table[K], mysql.List[K])
	case *postgres.DB:
		return tableOrList(db, lookup, postgres.Table[K], postgres.List[K])
	}
	return tableOrList(d.db.(*sqlite.DB), lookup, sqlite.Table[K], sqlite.List[K])
}

func tableOrList[DB, S any](db DB, lookup doorlist.Lookup, table, list func(DB, string, ...string) S) S {
	if lookup.Many {
		table = list
	}
	return table(db, lookup.Table, strings.Split(lookup.Key, "+")...)
}

// guard returns a live guard of table.
func guard[K doorlist.Key, V any](d *database, table string, config doorlist.Config[K, V]) *doorlist.Guard[K, V] {
	d.Helper()
	config.Source = source[K](d, table)
	return start(d, config)
}

func start[K doorlist.Key, V any](d *database, config doorlist.Config[K, V]) *doorlist.Guard[K, V] {
	d.Helper()
	ctx, cancel := context.WithTimeout(d.Context(), time.Minute)
	defer cancel()
	config.LoadTimeout, config.Logger = time.Minute, slog.New(slog.DiscardHandler)
	g, err := doorlist.New(ctx, config)
	d.must(err)
	d.Cleanup(func() { g.Close() })
	if err := g.Ready(ctx); err != nil {
		d.Fatalf("%v: %s", err, g.Stats().Reason)
	}
	return g
}
