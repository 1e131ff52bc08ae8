package mysql_test

import (
	"context"
	"database/sql"
	"flag"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/testing/testserver"
	"github.com/doorlist-go/doorlist/mysql"
)

// A flavor is a kind of server, of which the tests share a few. Each has one to itself at a time.
type flavor struct {
	name string
	idle chan *sharedServer
}

// A sharedServer starts when a test first needs it.
type sharedServer struct {
	start  func() (*testserver.MySQL, error)
	server *testserver.MySQL
}

func newFlavor(name string, count int, kind testserver.MySQLFlavor, args ...string) *flavor {
	f := &flavor{name, make(chan *sharedServer, count)}
	for range count {
		f.idle <- &sharedServer{start: sync.OnceValues(func() (*testserver.MySQL, error) {
			return testserver.StartMySQL(context.Background(), kind, args...)
		})}
	}
	return f
}

var (
	mariadb = newFlavor("mariadb", 2, testserver.MariaDB)
	mysql9  = newFlavor("mysql9", 1, testserver.MySQL9, "--plugin-load-add=semisync_source.so")
	mysql8  = newFlavor("mysql8-no-gtids", 1, testserver.MySQL8, "--plugin-load-add=semisync_source.so", "--gtid-mode=OFF")

	all = []*flavor{mariadb, mysql9, mysql8}
	// These two are for a test that either MySQL will do for, so that they share the work.
	both      = []*flavor{mariadb, mysql9}
	bothOlder = []*flavor{mariadb, mysql8}

	databases atomic.Int64
)

func TestMain(m *testing.M) {
	// The servers bound how many tests run. One that waits for its own must not keep others from theirs.
	if err := flag.Set("test.parallel", "1000"); err != nil {
		panic(err)
	}
	goleak.VerifyTestMain(closingServers{m})
}

type closingServers struct{ *testing.M }

func (m closingServers) Run() int {
	code := m.M.Run()
	for _, f := range all {
		for range cap(f.idle) {
			if s := <-f.idle; s.server != nil {
				s.server.Close()
			}
		}
	}
	return code
}

// patience bounds whatever must happen in the end.
const patience = time.Minute

// A rig is an empty database, which the account of doorlist may only read.
type rig struct {
	*testing.T
	ctx    context.Context
	server *testserver.MySQL
	schema string
	admin  *sql.DB
	// triggers is set in a test of both feeds, while it is that feed's turn.
	triggers bool
}

// on runs test on each flavor, with the server to itself, beside other tests.
func on(t *testing.T, flavors []*flavor, test func(r *rig)) {
	t.Helper()
	t.Parallel()
	for _, f := range flavors {
		t.Run(f.name, func(t *testing.T) {
			t.Parallel()
			test(f.rig(t))
		})
	}
}

// alone is on for a test that measures the whole process.
func alone(t *testing.T, flavors []*flavor, test func(r *rig)) {
	t.Helper()
	for _, f := range flavors {
		t.Run(f.name, func(t *testing.T) { test(f.rig(t)) })
	}
}

func (f *flavor) rig(t *testing.T) *rig {
	t.Helper()
	s := <-f.idle
	t.Cleanup(func() { f.idle <- s })
	var err error
	s.server, err = s.start()
	testserver.Require(t, err)
	return newRig(t, s.server)
}

// ownServer returns a rig on a server that no other test uses.
func ownServer(t *testing.T, kind testserver.MySQLFlavor, args ...string) *rig {
	t.Helper()
	server, err := testserver.StartMySQL(t.Context(), kind, args...)
	testserver.Require(t, err)
	t.Cleanup(func() { server.Close() })
	return newRig(t, server)
}

func newRig(t *testing.T, server *testserver.MySQL) *rig {
	t.Helper()
	return rigOn(t, server, fmt.Sprintf("shop%d", databases.Add(1)))
}

func rigOn(t *testing.T, server *testserver.MySQL, schema string) *rig {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), 3*patience)
	t.Cleanup(cancel)
	r := &rig{T: t, ctx: ctx, server: server, schema: schema, admin: server.Admin}
	// A collation of latin1 is quick to learn.
	r.exec(fmt.Sprintf("CREATE DATABASE %s CHARSET latin1; GRANT SELECT ON %[1]s.* TO doorlist", schema))
	admin, err := sql.Open("mysql", "root@tcp("+server.Addr()+")/"+schema+"?multiStatements=true&interpolateParams=true")
	r.must(err)
	admin.SetMaxIdleConns(16)
	t.Cleanup(func() { admin.Close() })
	r.admin = admin
	return r
}

// run runs a subtest on a database of its own.
func (r *rig) run(name string, test func(r *rig)) {
	r.Run(name, func(t *testing.T) { test(newRig(t, r.server)) })
}

func (r *rig) mariadb() bool { return r.server.Flavor == testserver.MariaDB }

// pick returns the value for the server's kind.
func (r *rig) pick(mariadb, mysql string) string {
	if r.mariadb() {
		return mariadb
	}
	return mysql
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

// refused checks that err says each of the words, and not the password.
func (r *rig) refused(err error, words ...string) {
	r.Helper()
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) || strings.Contains(err.Error(), testserver.MySQLPassword) {
			r.Fatalf("got the error %v, want one that says %q and no password", err, word)
		}
	}
}

func (r *rig) exec(statements string, args ...any) {
	r.Helper()
	if _, err := r.admin.ExecContext(r.ctx, statements, args...); err != nil {
		r.Fatalf("%.200s: %v", statements, err)
	}
}

// session returns a function that runs statements on one connection, whose
// settings no other statement gets.
func (r *rig) session() func(statements string) {
	db, err := sql.Open("mysql", "root@tcp("+r.server.Addr()+")/"+r.schema+"?multiStatements=true")
	r.must(err)
	db.SetMaxOpenConns(1)
	r.Cleanup(func() { db.Close() })
	own := *r
	own.admin = db
	return func(statements string) { r.Helper(); own.exec(statements) }
}

func (r *rig) value(query string) string {
	r.Helper()
	var value string
	r.must(r.admin.QueryRowContext(r.ctx, query).Scan(&value))
	return value
}

func (r *rig) status(name string) (value int) {
	r.Helper()
	r.must(r.admin.QueryRowContext(r.ctx, "SHOW GLOBAL STATUS LIKE '"+name+"'").Scan(new(string), &value))
	return value
}

// global sets a variable until the test ends.
func (r *rig) global(name, value string) {
	r.Helper()
	r.exec(fmt.Sprintf("SET GLOBAL %s = %s", name, value))
	r.Cleanup(func() { r.exec(fmt.Sprintf("SET GLOBAL %s = DEFAULT", name)) })
}

// numbers returns a query for the column n, from 0 up to but excluding count.
func numbers(count int) string {
	const digit = "(SELECT 0 d UNION SELECT 1 UNION SELECT 2 UNION SELECT 3 UNION SELECT 4 " +
		"UNION SELECT 5 UNION SELECT 6 UNION SELECT 7 UNION SELECT 8 UNION SELECT 9)"
	sum, from := "d1.d", digit+" d1"
	for place := 10; place < count; place *= 10 {
		sum, from = fmt.Sprintf("%s + %d * d%[2]d.d", sum, place), fmt.Sprintf("%s, %s d%d", from, digit, place)
	}
	return fmt.Sprintf("(SELECT %s n FROM %s WHERE %[1]s < %[3]d) numbers", sum, from, count)
}

func (r *rig) urlAt(addr string) string {
	return strings.TrimSuffix(r.server.URLAt(addr), testserver.MySQLDatabase) + r.schema
}

func (r *rig) url() string     { return r.urlAt(r.server.Addr()) }
func (r *rig) rootURL() string { return r.urlAs("root") }

func (r *rig) urlAs(user string) string {
	return "mysql://" + user + "@" + r.server.Addr() + "/" + r.schema
}

// user makes an account with no password and only the given rights, and returns its URL.
func (r *rig) user(grants ...string) string {
	name := fmt.Sprintf("user%d", databases.Add(1))
	r.exec("CREATE USER " + name)
	for _, grant := range grants {
		r.exec("GRANT " + grant + " TO " + name)
	}
	return r.urlAs(name)
}

func (r *rig) openURL(url string, opts ...mysql.Option) *mysql.DB {
	r.Helper()
	db, err := mysql.Open(r.ctx, url, opts...)
	r.must(err)
	r.Cleanup(func() {
		if err := db.Close(); err != nil {
			r.Error(err)
		}
	})
	return db
}

func (r *rig) open() *mysql.DB { r.Helper(); return r.openURL(r.url()) }

// install gives a table its triggers.
func (r *rig) install(table, key string) {
	r.Helper()
	db, err := mysql.Open(r.ctx, r.rootURL(), mysql.WithTriggers())
	r.must(err)
	defer db.Close()
	plan, err := db.PlanLookupSetup(r.ctx, doorlist.Lookup{Table: table, Key: key, Many: true})
	r.must(err)
	r.must(db.Apply(r.ctx, plan))
}

// prepare sets up keys of the table t ahead of their watchers, which another key's set-up would end.
func (r *rig) prepare(keys ...string) {
	r.Helper()
	for i := 0; r.triggers && i < len(keys); i++ {
		r.install("t", keys[i])
	}
}

// openTriggers opens the trigger feed, with only the rights that it is documented to need.
func (r *rig) openTriggers() *mysql.DB {
	r.Helper()
	return r.openURL(r.user("SELECT, TRIGGER, INSERT, DELETE, EXECUTE ON "+r.schema+".*", "PROCESS ON *.*"), mysql.WithTriggers())
}

// openBlind opens the trigger feed with no right outside the database.
func (r *rig) openBlind() *mysql.DB {
	r.Helper()
	return r.openURL(r.user("SELECT, TRIGGER, INSERT, DELETE, EXECUTE ON "+r.schema+".*"), mysql.WithTriggers())
}

// age waits until an ALTER would no longer share any table's time of creation.
func (r *rig) age() {
	r.Helper()
	r.exec(`DO SLEEP(GREATEST(0, (SELECT UNIX_TIMESTAMP(MAX(create_time)) FROM information_schema.tables
		WHERE table_schema = DATABASE()) + 1.11 - UNIX_TIMESTAMP(NOW(3))))`)
}

func (r *rig) proxy() *testserver.Proxy {
	r.Helper()
	p, err := testserver.NewProxy(r.server.Addr())
	r.must(err)
	r.Cleanup(func() { p.Close() })
	return p
}

// eventually retries until try succeeds.
func (r *rig) eventually(try func(ctx context.Context) error) {
	r.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(10 * time.Millisecond) {
		ctx, cancel := context.WithTimeout(r.ctx, 3*time.Second) // as a guard's barrier does
		err := try(ctx)
		if cancel(); err == nil || time.Now().After(deadline) {
			r.must(err)
			return
		}
	}
}
