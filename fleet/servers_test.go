package fleet_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/fleet"
	"github.com/doorlist-go/doorlist/internal/redis/redisurl"
	"github.com/doorlist-go/doorlist/internal/testing/announcetest"
	"github.com/doorlist-go/doorlist/internal/testing/testredis"
	"github.com/doorlist-go/doorlist/internal/testing/testserver"
	"github.com/doorlist-go/doorlist/mysql"
	"github.com/doorlist-go/doorlist/postgres"
	"github.com/doorlist-go/doorlist/rediscache"
	"github.com/doorlist-go/doorlist/sqlite"
)

type product struct{ Name string }

// A deployment is a database with the tables products, brands and items, and a Redis.
type deployment struct {
	*testing.T
	app        *sql.DB
	redis      string
	noAccounts bool
	// open connects with the right to follow the database, or with SELECT alone.
	open func(follows bool) (table func(name string) fleet.Source)
}

type instance struct {
	*doorlist.Guard[string, product]
	fleet  *fleet.Fleet
	client redis.UniversalClient
	source doorlist.Relational
}

func closeLater[C io.Closer](t *testing.T, c C, err error) C {
	t.Helper()
	testserver.Require(t, err)
	t.Cleanup(func() { _ = c.Close() }) // some are closed twice
	return c
}

func (d deployment) exec(statements ...string) {
	d.Helper()
	for _, statement := range statements {
		_, err := d.app.ExecContext(d.Context(), statement)
		testserver.Require(d, err)
	}
}

func (d deployment) createTables() {
	for _, table := range []string{"products", "brands"} {
		d.exec("CREATE TABLE "+table+" (sku varchar(40) PRIMARY KEY, name text)", "INSERT INTO "+table+" VALUES ('first', 'old')")
	}
	d.exec("CREATE TABLE items (tenant bigint NOT NULL, sku varchar(40) NOT NULL, brand varchar(40), hidden int, PRIMARY KEY (tenant, sku))")
}

// lookups are those that the deployment's guards follow.
func lookups() []doorlist.Lookup {
	return []doorlist.Lookup{
		{Table: "products"}, {Table: "brands"}, {Table: "brands", Key: "sku", Many: true},
		{Table: "items"}, {Table: "items", Where: "hidden = 0"}, {Table: "items", Key: "tenant", Many: true},
	}
}

func (d deployment) start(follows bool, table string) instance {
	d.Helper()
	source, quiet := d.open(follows)(table), slog.New(slog.DiscardHandler)
	client, err := redisurl.Open(d.redis)
	closeLater(d.T, client, err)
	f, err := fleet.New(client, fleet.Options{Logger: quiet, MemberOnly: !follows && d.noAccounts})
	closeLater(d.T, f, err)
	source = fleet.Table(f, source)
	guard, err := doorlist.New(d.Context(), doorlist.Config[string, product]{
		Source: source, Fresh: true, Logger: quiet,
		Cache: rediscache.New(client, rediscache.Options[product]{Logger: quiet}),
	})
	return instance{closeLater(d.T, guard, err), f, client, source.(doorlist.Relational)}
}

func (d deployment) await(what string, i instance, done func() bool) {
	d.Helper()
	for end := time.Now().Add(time.Minute); !done(); time.Sleep(20 * time.Millisecond) {
		if s := i.Stats(); time.Now().After(end) {
			d.Fatalf("waited in vain until %s: %v (%s), %+v", what, s.State, s.Reason, s.Fleet)
		}
	}
}

func (d deployment) awaitLive(instances ...instance) {
	d.Helper()
	for _, i := range instances {
		d.await("it rejects an absent key", i, func() bool { return i.Lookup(d.Context(), "absent").Tier == doorlist.TierFilter })
	}
}

// readOwnWrites inserts and updates rows, and reads each at once.
func (d deployment) readOwnWrites(stage string, i instance) {
	d.Helper()
	for n := range 20 {
		key := fmt.Sprint(stage, n)
		d.exec("INSERT INTO products (sku, name) VALUES ('"+key+"', 'new')", "UPDATE products SET name = '"+key+"' WHERE sku = 'first'")
		_, hidden := i.Get(d.Context(), key)
		if first, err := i.Get(d.Context(), "first"); errors.Join(hidden, err) != nil || first.Name != key {
			d.Fatalf("%s: the new row gave %v, and the updated one %v, %v", key, hidden, first, err)
		}
	}
}

// run takes a member that may only SELECT through the life of a fleet.
func (d deployment) run(breakRedis func(whileDown func())) (member instance) {
	member = d.start(false, "products")
	d.readOwnWrites("alone", member)
	readers := []instance{d.start(true, "products"), d.start(true, "products")}
	brands := d.start(false, "brands") // which no reader has a guard of
	d.awaitLive(member, brands, readers[0], readers[1])
	d.await("it sees the whole fleet", member, func() bool { s := member.Stats().Fleet; return s.Readers == 2 && s.Size == 4 })
	d.readOwnWrites("live", member)

	d.exec("ALTER TABLE products ADD COLUMN price int", "DELETE FROM products", "INSERT INTO products (sku, name) VALUES ('first', 'old')")
	d.readOwnWrites("altered", member)
	d.awaitLive(member, readers[0], readers[1])

	breakRedis(func() {
		d.readOwnWrites("down", member)
		d.awaitLive(readers...)
	})
	d.awaitLive(member, brands)

	if readers[0].fleet.Stats().ID != member.Stats().Fleet.Reader {
		readers[0], readers[1] = readers[1], readers[0]
	}
	testserver.Require(d, readers[0].client.Close()) // it cannot say that it is leaving
	testserver.Require(d, errors.Join(readers[0].Close(), readers[0].fleet.Close()))
	d.readOwnWrites("orphan", member)
	d.awaitLive(member, brands)
	d.readOwnWrites("moved", member)
	d.checkShapes(member)
	d.checkSpellings(member)
	return member
}

func TestMariaDBOnACluster(t *testing.T) {
	t.Parallel()
	ctx := context.WithoutCancel(t.Context())
	server, err := testserver.StartMySQL(ctx, testserver.MariaDB)
	closeLater(t, server, err)
	cluster, err := testredis.StartRedisCluster(ctx, testredis.Redis7)
	closeLater(t, cluster, err)
	d := deployment{T: t, app: server.Admin, redis: cluster.URL(), open: func(follows bool) func(string) fleet.Source {
		url := server.URL()
		if !follows {
			url = strings.Replace(url, testserver.MySQLUser, "member", 1)
		}
		db, err := mysql.Open(ctx, url)
		closeLater(t, db, err)
		return func(name string) fleet.Source { return mysql.Table[string](db, name, "") }
	}}
	d.exec("CREATE USER member IDENTIFIED BY '"+testserver.MySQLPassword+"'", "GRANT SELECT ON app.* TO member")
	d.createTables()
	member := d.run(func(whileDown func()) {
		for _, node := range cluster.Nodes {
			node.Kill()
		}
		whileDown()
		for _, node := range cluster.Nodes {
			testserver.Require(t, node.Start(ctx))
		}
	})
	if _, err := member.Get(ctx, "MOVED1 "); err != nil {
		t.Errorf("another spelling gave %v", err)
	}
}

func TestPostgresThroughPgBouncer(t *testing.T) {
	t.Parallel()
	ctx := context.WithoutCancel(t.Context())
	server, err := testserver.StartPostgres(ctx, "max_replication_slots = 2")
	closeLater(t, server, err)
	pooler, err := server.StartPgBouncer(ctx)
	closeLater(t, pooler, err)
	node, err := testredis.StartRedis(ctx, testredis.Redis7)
	closeLater(t, node, err)
	app, err := server.CreateDatabase(ctx, "shop")
	open := func(role, addr string) *postgres.DB {
		db, err := postgres.Open(ctx, server.URL(role, addr, "shop"))
		return closeLater(t, db, err)
	}
	d := deployment{T: t, app: closeLater(t, app, err), redis: node.URL(), open: func(follows bool) func(string) fleet.Source {
		role, addr := "reader", pooler.Addr
		if follows {
			role, addr = "doorlist", server.Addr()
		}
		db := open(role, addr)
		return func(name string) fleet.Source { return postgres.Table[string](db, name, "") }
	}}
	d.createTables()
	owner := open("app", server.Addr())
	for _, lookup := range lookups() {
		plan, err := owner.PlanLookupSetup(ctx, lookup)
		testserver.Require(t, errors.Join(err, owner.Apply(ctx, plan)))
	}
	member := d.run(func(whileDown func()) {
		node.Kill()
		whileDown()
		testserver.Require(t, node.Start(ctx))
	})

	// The member learns of the new server, though its connections to the pooler last.
	testserver.Require(t, server.Restart(ctx))
	d.await("the application is back", member, func() bool { return app.PingContext(ctx) == nil })
	d.await("it reads again", member, func() bool { return member.Lookup(ctx, "live1").Tier == doorlist.TierFilter })
	d.readOwnWrites("restarted", member)

	pooled := open("reader", pooler.Addr)
	if _, err := doorlist.New(ctx, doorlist.Config[string, product]{Source: postgres.Table[string](pooled, "products", "")}); !strings.Contains(fmt.Sprint(err), "PgBouncer") {
		t.Errorf("a guard outside the fleet gave %v", err)
	}
	d.exec("ALTER TABLE products ENABLE ROW LEVEL SECURITY")
	if _, err := member.Get(ctx, "moved2"); !strings.Contains(fmt.Sprint(err), "row-level security") {
		t.Errorf("a row that a policy hides gave %v", err)
	}
	var setting string
	if err := pooled.SQL().QueryRowContext(ctx, "SELECT current_setting($1)", "row_security").Scan(&setting); err != nil || setting != "off" {
		t.Errorf("a Load has row_security %q: %v", setting, err)
	}
}

func TestSQLiteOnSentinel(t *testing.T) {
	t.Parallel()
	ctx, group, path := t.Context(), announcetest.Sentinel(t), filepath.Join(t.TempDir(), "shop.db")
	app, err := sql.Open("sqlite", "file:"+path+"?_pragma=busy_timeout(10000)&_pragma=journal_mode(wal)")
	open := func() *sqlite.DB {
		db, err := sqlite.Open(ctx, "sqlite:"+path)
		return closeLater(t, db, err)
	}
	d := deployment{T: t, app: closeLater(t, app, err), redis: group.URL(), noAccounts: true, open: func(bool) func(string) fleet.Source {
		db := open()
		return func(name string) fleet.Source { return sqlite.Table[string](db, name, "") }
	}}
	d.createTables()
	owner := open()
	for _, lookup := range lookups() {
		plan, err := owner.PlanLookupSetup(ctx, lookup)
		testserver.Require(t, errors.Join(err, owner.Apply(ctx, plan)))
	}
	d.run(func(whileDown func()) {
		announcetest.FailOver(t, group)
		whileDown()
	})
}
