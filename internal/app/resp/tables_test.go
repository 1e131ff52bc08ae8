package resp

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/adapter/ratelimit"
	"github.com/doorlist-go/doorlist/internal/app/access"
	"github.com/doorlist-go/doorlist/internal/app/tables"
	"github.com/doorlist-go/doorlist/sqlite"
)

// A shop is a SQLite database with the guarded tables products, of the ids 1 to
// 1000, and users, of "ann" and "a:b".
type shop struct {
	db       *sqlite.DB
	tables   *tables.Registry
	products *tables.Router
	down     atomic.Bool // loads fail
}

func openShop(t *testing.T) *shop {
	t.Helper()
	path := filepath.Join(t.TempDir(), "shop.db")
	must(t, os.WriteFile(path, nil, 0o600))
	db, err := sqlite.Open(t.Context(), "sqlite:"+path)
	must(t, err)
	t.Cleanup(func() { db.Close() })
	s := &shop{db: db}
	s.exec(t, `PRAGMA journal_mode=WAL;
		CREATE TABLE products (id INTEGER PRIMARY KEY);
		WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i+1 FROM n WHERE i < 1000) INSERT INTO products SELECT i FROM n;
		CREATE TABLE users (name TEXT PRIMARY KEY NOT NULL);
		INSERT INTO users VALUES ('ann'), ('a:b')`)
	products := s.guard(t, "products")
	s.products, products.Aliases = products.Guard, []string{"bf:ids"}
	s.tables, err = tables.NewRegistry(products, s.guard(t, "users"))
	must(t, err)
	return s
}

func (s *shop) guard(t *testing.T, name string) *tables.Served {
	plan, err := s.db.PlanSetup(t.Context(), name, "")
	must(t, err)
	must(t, s.db.Apply(t.Context(), plan))
	table, source := tables.New(name, tables.NewMeter()), shopSource{sqlite.Table[string](s.db, name, "").(tables.Source), s}
	must(t, table.Shards[0].Start(t.Context(), source, tables.Config{Logger: slog.New(slog.DiscardHandler)}))
	t.Cleanup(func() { table.Shards[0].Close() })
	must(t, table.Guard.Ready(t.Context()))
	return table
}

type shopSource struct {
	tables.Source
	shop *shop
}

func (s shopSource) Read(ctx context.Context, query doorlist.Query, each func(doorlist.Row) error) error {
	if s.shop.down.Load() {
		return errors.New("the database is down")
	}
	return s.Source.Read(ctx, query, each)
}

func (s *shop) exec(t *testing.T, query string, args ...any) {
	t.Helper()
	_, err := s.db.SQL().ExecContext(t.Context(), query, args...)
	must(t, err)
}

func (s *shop) serve(t *testing.T) *testClient {
	return start(t, testConfig{Config: Config{Tables: s.tables}}).dial()
}

// rejects waits until command gets a 0: a barrier that is slow on a busy
// machine makes the answer a "maybe".
func rejects(c *testClient, command, want string) {
	c.t.Helper()
	eventually(c.t, command+" rejects", func() bool { c.send(command + "\r\n"); return c.read() == want })
}

func TestTableCommands(t *testing.T) {
	c := openShop(t).serve(t)
	c.script(
		`GET products:1 => $8 {"id":1}`,
		"BF.RESERVE users:seen 1e-9 10 => +OK",
		"GET products:5000 => $-1",
		`MGET users:a:b bf:ids:2 users:bob => *3 $14 {"name":"a:b"} $8 {"id":2} $-1`,
		"BF.ADD users:seen x => :1",
		"EXISTS products:1 products:1 products:5000 users:ann products users:seen unreserved => :5",
		"BF.EXISTS bf:ids 7 => :1",
		"MULTI => +OK", "GET products:3 => +QUEUED", "BF.CARD users:seen => +QUEUED", "BF.EXISTS users ann => +QUEUED",
		`EXEC => *3 $8 {"id":3} :1 :1`,
		"HELLO 3 => %7...",
		"GET products:5000 => _",
		"BF.MEXISTS products 1 2 => *2 #t #t",
		"BF.CARD products => :1000",
		"BF.INFO products ITEMS => %1 +Number of items inserted :1000",
		"TYPE products => +MBbloom--", "TTL products => :-1",
		"INFO tables => ...table0:name=products,state=...,keys=1000...",
	)
	rejects(c, "BF.MEXISTS products 1 5000", "*2\r\n#t\r\n#f\r\n")
}

func TestDoubtIsNeverZeroOrNil(t *testing.T) {
	s := openShop(t)
	c := s.serve(t)
	c.script(
		"GET prodcts:1 => -UNAVAILABLE 'prodcts:1' names no row...",
		"MGET products:1 prodcts:1 => -UNAVAILABLE...",
		"EXISTS products:1 prodcts:1 => -UNAVAILABLE...",
		"BF.EXISTS prodcts 1 => -UNAVAILABLE 'prodcts' is neither...", "BF.MEXISTS prodcts 1 => -UNAVAILABLE...", "BF.CARD prodcts => -UNAVAILABLE...",
		"BF.ADD prodcts 1 => -UNAVAILABLE 'prodcts' is neither...", "BF.INSERT prodcts ITEMS 1 => -UNAVAILABLE...",
		"GET products:007 => -INVALIDKEY...", "EXISTS products:007 => -INVALIDKEY...", "MGET products:1 products: => -INVALIDKEY...",
		"BF.MEXISTS products 1 007 => *2 :1 :1",
		"BF.EXISTS products 2 => :1",
		`GET products:2 => $8 {"id":2}`,
		"TYPE products:1 => -ERR...", "TTL products:1 => -ERR...",
	)
	s.down.Store(true)
	c.script("GET products:9 => -UNAVAILABLE ...down", "MGET products:2 products:9 => -UNAVAILABLE ...down", "EXISTS products:9 => -UNAVAILABLE ...down")

	s.exec(t, "DROP TABLE products")
	eventually(t, "the guard opens", func() bool { return s.products.Stats().State != doorlist.Live })
	c.script("BF.EXISTS products 5000 => :1")
	s.tables.Find("products").Shards[0].Close()
	c.script("BF.EXISTS products 5000 => -UNAVAILABLE ...closed", "GET products:5000 => -UNAVAILABLE ...closed")
}

func TestWritesLeaveTablesAlone(t *testing.T) {
	c := openShop(t).serve(t)
	c.script(
		"BF.RESERVE products 0.01 10 => -ERR item exists",
		"BF.ADD products 5000 => :1", "BF.MADD products 1 5000 => *2 :0 :1",
		"BF.INSERT own CAPACITY 10 ITEMS a => *1 :1",
		"RENAME own products => -ERR a guarded table's...", "RENAMENX bf:ids x => -ERR a guarded table's...",
		"DEL products products:1 => :0", "EXPIRE products 0 => :0", "FLUSHALL => +OK",
		"BF.EXISTS products 1 => :1", `GET products:1 => $8 {"id":1}`, "GET products:5000 => $-1",
	)
	rejects(c, "BF.EXISTS products 5000", ":0\r\n")
}

func TestNewRowIsSeenAtOnce(t *testing.T) {
	s := openShop(t)
	c := s.serve(t)
	for id := 2000; id < 2050; id++ {
		c.script(fmt.Sprint("GET products:", id, " => $-1"))
		s.exec(t, "INSERT INTO products VALUES (?)", id)
		c.script(fmt.Sprint("BF.EXISTS products ", id, " => :1"), fmt.Sprint("EXISTS products:", id, " => :1"))
	}
}

func TestPipelineSharesBarrierAndLoads(t *testing.T) {
	s := openShop(t)
	var lines []string
	for id := 100; id < 400; id++ {
		lines = append(lines, fmt.Sprintf(`GET products:%d => $10 {"id":%[1]d}`, id), fmt.Sprintf("GET products:%d => $-1", -id), "PING => +PONG")
	}
	c, before := s.serve(t), s.products.Stats()
	c.script(lines...)
	after := s.products.Stats()
	// The margins are for the idle feed's own barriers, and for a pipeline that arrives in parts.
	if barriers, loads := after.Database.Barriers.Count-before.Database.Barriers.Count, after.Loads.Count; barriers > 100 || loads > 100 {
		t.Fatalf("600 lookups took %d barriers and %d loads", barriers, loads)
	}

	c.send(encode(append([]string{"MGET"}, strings.Fields(strings.Repeat("products:100 ", 30_000))...)...))
	if got := c.read(); strings.Count(got, `{"id":100}`) != 30_000 {
		t.Fatalf("a reply sent in parts has %d bytes", len(got))
	}
}

func TestTablesAreServedWhenTheDefaultFolderIsTaken(t *testing.T) {
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	config := testConfig{Config: Config{Tables: openShop(t).tables}, defaultDir: true}
	start(t, config).dial().script("BF.INSERT own CAPACITY 10 ITEMS a => *1 :1")
	c := start(t, config).dial()
	c.script("EXISTS products:1 products => :2", "TYPE products => +MBbloom--", "TTL products => :-1", "BF.CARD products => :1000")
	for _, command := range []string{"BF.EXISTS own a", "BF.MEXISTS own a", "BF.CARD own", "EXISTS own"} {
		c.script(command + " => -UNAVAILABLE filters of your own are unavailable...")
	}
	for _, command := range []string{
		"BF.INFO own", "TYPE own", "TTL own", "PEXPIRETIME own",
		"KEYS *", "SCAN 0", "DBSIZE", "BF.RESERVE own 0.01 10", "BF.ADD own a", "DEL own", "RENAME own other", "PERSIST own", "FLUSHALL",
	} {
		c.script(command + " => -ERR filters of your own are unavailable...another process...")
	}
	c.script("INFO keyspace => $12 # Keyspace")
}

func TestRateLimit(t *testing.T) {
	s := openShop(t)
	for _, miss := range []string{"GET products:5000 => $-1", "BF.EXISTS products 007 => :1"} {
		limiter, err := ratelimit.New(0.001, 1)
		must(t, err)
		c := start(t, testConfig{Config: Config{Tables: s.tables, Limiter: limiter}}).dial()
		c.script(miss)
		c.script(
			"GET products:5001 => -RATELIMITED too many absent or invalid keys: retry in...",
			`GET products:1 => $8 {"id":1}`,
			"BF.EXISTS products 5001 => -RATELIMITED...",
			"BF.MEXISTS products 1 2 => *2 :1 :1",
			"BF.EXISTS products y => -RATELIMITED...",
		)
	}
}

func TestTokens(t *testing.T) {
	s := start(t, testConfig{Config: Config{Tables: openShop(t).tables, Tokens: access.NewTokens("reads", "rules")}})
	s.dial().script(
		"GET products:1 => -NOAUTH...", "INFO => -NOAUTH...", "MULTI => -NOAUTH...", "HELLO 3 => -NOAUTH...",
		"AUTH wrong => -WRONGPASS...", `AUTH "" => -WRONGPASS...`, "HELLO 3 AUTH default wrong => -WRONGPASS...", "PING => -NOAUTH...",
		"AUTH reads => +OK",
		`GET products:1 => $8 {"id":1}`, "BF.ADD products 1 => :0", "DEL products:1 => :0",
		"BF.RESERVE k 0.01 10 => -NOPERM...", "FLUSHALL => -NOPERM...",
		"HELLO 3 AUTH anyone rules => %7...",
		"BF.RESERVE k 0.01 10 => +OK",
		"AUTH default reads => +OK",
		"MULTI => +OK", "DEL k => +QUEUED", "BF.ADD k a => +QUEUED", "BF.CARD k => +QUEUED", "EXEC => *3 -NOPERM... -NOPERM... :0",
	)

	guesser := s.dial()
	guesser.send(strings.Repeat("AUTH wrong\r\n", maxAuthFailures) + "AUTH rules\r\n")
	if got := guesser.expectClosed(); strings.Contains(got, "+OK") {
		t.Fatalf("got %q", got)
	}
	bulky := s.dial()
	bulky.send(encode("AUTH", strings.Repeat("x", 2*smallBuffer)))
	bulky.expect("a large command", "-NOAUTH...")
}
