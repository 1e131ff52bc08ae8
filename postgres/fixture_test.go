package postgres

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/core/wait"
	"github.com/doorlist-go/doorlist/internal/testing/advice"
	"github.com/doorlist-go/doorlist/internal/testing/testserver"
	"github.com/doorlist-go/doorlist/setup"
)

// The tests share one server. Those that change its settings, restart it or
// hold a commit do not call t.Parallel, and so have it to themselves.
var (
	started      atomic.Pointer[testserver.Postgres]
	databases    atomic.Int64
	sharedServer = sync.OnceValues(func() (*testserver.Postgres, error) {
		s, err := testserver.StartPostgres(context.Background(),
			// A commit made with synchronous_commit = on is logged, then held until cancelled.
			"synchronous_standby_names = 'ghost'", "synchronous_commit = local",
			"max_replication_slots = 40", "max_wal_senders = 40", "max_connections = 300", "autovacuum = off")
		started.Store(s)
		return s, err
	})
)

func TestMain(m *testing.M) {
	code := m.Run()
	if s := started.Load(); s != nil {
		s.Close()
	}
	os.Exit(code)
}

// A feedKind is a feed, and the role that has just its documented rights.
type feedKind struct {
	name, role string
	options    []Option
}

var (
	viaLog      = feedKind{"log", "doorlist", nil}
	viaTriggers = feedKind{"triggers", "reader", []Option{WithTriggers()}}
)

func onBothFeeds(t *testing.T, test func(t *testing.T, kind feedKind)) {
	t.Helper()
	for _, kind := range []feedKind{viaLog, viaTriggers} {
		t.Run(kind.name, func(t *testing.T) { test(t, kind) })
	}
}

// A fixture is a database of a test's own.
type fixture struct {
	*testing.T
	ctx    context.Context
	kind   feedKind
	server *testserver.Postgres
	name   string
	app    *sql.DB // the application, which owns the tables
	owner  *DB     // the same role, running setup
	db     *DB
}

func newFixture(t *testing.T, kind feedKind, databaseOptions ...string) *fixture {
	t.Helper()
	server, err := sharedServer()
	testserver.Require(t, err)
	return newFixtureOn(t, server, kind, fmt.Sprint("test", databases.Add(1)), databaseOptions...)
}

func newFixtureOn(t *testing.T, server *testserver.Postgres, kind feedKind, name string, databaseOptions ...string) *fixture {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	t.Cleanup(cancel)
	f := &fixture{T: t, ctx: ctx, kind: kind, server: server, name: name}
	var err error
	f.app, err = server.CreateDatabase(ctx, name, databaseOptions...)
	f.ok(err)
	t.Cleanup(func() { f.app.Close() })
	f.owner, f.db = f.open("app", server.Addr()), f.open(kind.role, server.Addr())
	return f
}

// in returns the fixture for a subtest.
func (f *fixture) in(t *testing.T) *fixture {
	sub := *f
	sub.T = t
	return &sub
}

func (f *fixture) ok(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) fails(err error, wants ...string) {
	f.Helper()
	for _, want := range wants {
		if err == nil || !strings.Contains(err.Error(), want) {
			f.Fatalf("got the error %v, want one with %q", err, want)
		}
	}
	if err != nil && strings.Contains(err.Error(), testserver.PostgresPassword) {
		f.Fatalf("the password is in %q", err)
	}
}

func (f *fixture) open(role, addr string) *DB {
	f.Helper()
	url := f.server.URL(role, addr, f.name)
	if addr == f.server.Addr() {
		url += "&connect_timeout=60" // so that a slow machine causes no retry, which repeats changes
	}
	db, err := Open(f.ctx, url, f.kind.options...)
	f.ok(err)
	f.Cleanup(func() { db.Close() })
	return db
}

// throughProxy reopens f.db behind a proxy.
func (f *fixture) throughProxy() *testserver.Proxy {
	f.Helper()
	proxy, err := testserver.NewProxy(f.server.Addr())
	f.ok(err)
	f.Cleanup(func() { proxy.Close() })
	f.db = f.open(f.kind.role, proxy.Addr())
	return proxy
}

func (f *fixture) exec(query string, args ...any) {
	f.Helper()
	if _, err := f.app.ExecContext(f.ctx, query, args...); err != nil {
		f.Fatalf("%s: %v", query, err)
	}
}

// admin runs statements in the test's database as the superuser.
func (f *fixture) admin(statements ...string) {
	f.Helper()
	admin, err := sql.Open("pgx", f.server.URL("postgres", f.server.Addr(), f.name))
	f.ok(err)
	defer admin.Close()
	for _, statement := range statements {
		_, err := admin.ExecContext(context.WithoutCancel(f.ctx), statement)
		f.ok(err)
	}
}

// set changes a setting of the server until the test ends.
func (f *fixture) set(setting, value string) {
	f.Helper()
	const reload = "SELECT pg_reload_conf()"
	current := func() (now string) {
		f.ok(f.server.Admin.QueryRow("SELECT current_setting($1)", setting).Scan(&now))
		return now
	}
	before := current()
	f.Cleanup(func() {
		f.admin("ALTER SYSTEM RESET "+setting, reload)
		for current() != before {
			time.Sleep(5 * time.Millisecond)
		}
	})
	f.admin("ALTER SYSTEM SET "+setting+" = "+literal(value), reload)
	f.until("the setting to change", func() bool { return current() == value })
}

func value[T any](f *fixture, query string, args ...any) (v T) {
	f.Helper()
	f.ok(f.app.QueryRowContext(f.ctx, query, args...).Scan(&v))
	return v
}

func (f *fixture) until(what string, done func() bool) {
	f.Helper()
	for !done() {
		if wait.Sleep(f.ctx, 5*time.Millisecond) != nil {
			f.Fatal("gave up waiting for", what)
		}
	}
}

func (f *fixture) untilTrue(query string, args ...any) {
	f.Helper()
	f.until(query, func() bool { return value[bool](f, query, args...) })
}

func (f *fixture) setUp(table, key string) {
	f.Helper()
	plan, err := f.owner.PlanSetup(f.ctx, table, key)
	f.ok(err)
	f.ok(f.owner.Apply(f.ctx, plan))
}

// create makes a table of integer keys k and text values v, and sets it up.
func (f *fixture) create(table string) {
	f.Helper()
	f.exec("CREATE TABLE " + table + " (k int PRIMARY KEY, v text)")
	f.setUp(table, "")
}

// refused asserts that Check and Follow refuse a table alike.
func (f *fixture) refused(table, key string, wants ...string) {
	f.Helper()
	findings, err := f.db.Check(f.ctx, table, key)
	if err == nil {
		err = setup.Refusal(findings)
	}
	advice.Check(f, findings)
	f.fails(err, wants...)
	_, err = Table[string](f.db, table, key).Follow(f.ctx, &recorder{})
	f.fails(err, wants...)
}

// follow starts as a guard does.
func (f *fixture) follow(table, key string) *recorder {
	f.Helper()
	r, err := f.tryFollow(table, key)
	f.ok(err)
	return r
}

func (f *fixture) tryFollow(table, key string) (*recorder, error) {
	return f.tryFollowLookup(doorlist.Lookup{Table: table, Key: key})
}

func (f *fixture) tryFollowLookup(lookup doorlist.Lookup) (*recorder, error) {
	var r *recorder
	var err error
	for {
		r = &recorder{}
		if r.Subscription, err = (source{f.db, lookup}).Follow(f.ctx, r); err == nil {
			break
		}
		if !errors.Is(err, errWaiting) || wait.Sleep(f.ctx, 5*time.Millisecond) != nil {
			return nil, err
		}
	}
	f.Cleanup(r.Close)
	if err := f.db.feed.Settle(f.ctx); err != nil {
		return nil, err
	}
	err = r.Scan(f.ctx, func(ids []doorlist.ID) error {
		r.scanned = append(r.scanned, ids...)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return r, f.db.feed.CatchUp(f.ctx)
}

// expect asserts what one barrier delivers: "+1" for a written key, "-1" for a deleted one.
func (f *fixture) expect(r *recorder, want ...string) {
	f.Helper()
	f.ok(f.db.feed.CatchUp(f.ctx))
	f.ok(r.loss())
	if got := r.take(); !slices.Equal(got, want) {
		f.Fatalf("got the changes %.200q, want %.200q", got, want)
	}
}

// expectLost asserts that no barrier passes before the sink is told.
func (f *fixture) expectLost(r *recorder) {
	f.Helper()
	f.until("a barrier to pass", func() bool { return f.db.feed.CatchUp(f.ctx) == nil })
	if r.loss() == nil {
		f.Fatal("a barrier passed, and the subscription was not lost")
	}
}

// begin opens a transaction of the application, and runs a statement in it.
func (f *fixture) begin(statement string) *sql.Tx {
	f.Helper()
	tx, err := f.app.Begin() // with no context, so that a held commit outlasts the test's
	f.ok(err)
	f.Cleanup(func() { _ = tx.Rollback() })
	_, err = tx.ExecContext(f.ctx, statement)
	f.ok(err)
	return tx
}

// hold commits a statement, which is logged but stays invisible until release.
func (f *fixture) hold(statement string) (release func()) {
	f.Helper()
	tx := f.begin("SET LOCAL synchronous_commit = on; " + statement)
	var pid int
	f.ok(tx.QueryRow("SELECT pg_backend_pid()").Scan(&pid))
	committed := make(chan error, 1)
	go func() { committed <- tx.Commit() }()
	f.untilTrue("SELECT wait_event IS NOT DISTINCT FROM 'SyncRep' FROM pg_stat_activity WHERE pid = $1", pid)
	release = sync.OnceFunc(func() {
		_, err := f.server.Admin.Exec("SELECT pg_cancel_backend($1)", pid)
		f.ok(err)
		f.ok(<-committed)
	})
	f.Cleanup(release)
	return release
}

// A recorder is a sink that keeps what it is told.
type recorder struct {
	doorlist.Subscription
	scanned []doorlist.ID

	mu      sync.Mutex
	changes []string
	lost    error
}

func (r *recorder) record(sign string, ids []doorlist.ID) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, id := range ids {
		if id.Int != 0 {
			id.Text = fmt.Sprint(id.Int)
		}
		r.changes = append(r.changes, sign+id.Text)
	}
}

func (r *recorder) Written(ids ...doorlist.ID) { r.record("+", ids) }
func (r *recorder) Deleted(ids ...doorlist.ID) { r.record("-", ids) }
func (r *recorder) DropValues()                { panic("no PostgreSQL feed drops values") }
func (r *recorder) Hold(...doorlist.ID) func() { panic("no PostgreSQL feed holds keys") }

func (r *recorder) Lost(reason error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.lost = reason
}

func (r *recorder) loss() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.lost
}

func (r *recorder) take() (changes []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	changes, r.changes = r.changes, nil
	return changes
}

// knows reports whether a guard's filter would hold the key.
func (r *recorder) knows(key int64) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Contains(r.scanned, doorlist.ID{Int: key}) || slices.Contains(r.changes, fmt.Sprint("+", key))
}
