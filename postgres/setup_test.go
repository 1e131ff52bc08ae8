package postgres

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/doorlist-go/doorlist/internal/testing/testserver"
	"github.com/doorlist-go/doorlist/setup"
)

const catalogSummary = `SELECT concat(
	(SELECT string_agg(concat(oid::regclass, relreplident), ' ' ORDER BY oid) FROM pg_class WHERE oid >= 16384 AND relkind <> 't'),
	(SELECT count(*) FROM pg_publication), (SELECT count(*) FROM pg_trigger), (SELECT count(*) FROM pg_proc))`

func TestSetupAndRemoval(t *testing.T) {
	t.Parallel()
	onBothFeeds(t, func(t *testing.T, kind feedKind) {
		f := newFixture(t, kind)
		const odd, oddKey = `My "$body$" schema.order; --'`, `se"lect'\ %s $body$`
		f.exec(`CREATE SCHEMA "My ""$body$"" schema";
			CREATE TABLE "My ""$body$"" schema"."order; --'" ("se""lect'\ %s $body$" text UNIQUE);
			CREATE TABLE "a.b" (k int PRIMARY KEY DEFERRABLE)`)
		f.partition()
		tables := [][2]string{{odd, oddKey}, {"a.b", ""}, {"public.t", "k"}}
		before := value[string](f, catalogSummary)
		each := func(plan func(ctx context.Context, table, key string) (setup.Plan, error)) (plans []setup.Plan, statements int) {
			for _, table := range tables {
				p, err := plan(f.ctx, table[0], table[1])
				f.ok(err)
				plans, statements = append(plans, p), statements+len(p.Statements)
			}
			return plans, statements
		}

		f.refused(odd, oddKey, "doorlist setup")
		for _, step := range []func(context.Context, string, string) (setup.Plan, error){f.owner.PlanSetup, f.owner.PlanRemoval} {
			plans, _ := each(step) // all before any is applied
			for _, plan := range plans {
				f.ok(f.owner.Apply(f.ctx, plan))
			}
			if _, statements := each(step); statements > 0 {
				t.Errorf("%d statements are left to do", statements)
			}
			f.exec(`UPDATE "a.b" SET k = k; DELETE FROM t; DELETE FROM "My ""$body$"" schema"."order; --'"`)
			if len(plans[0].Notes) == 0 {
				continue // removal, which costs nothing
			}
			r := f.follow(odd, oddKey)
			f.exec(`INSERT INTO "My ""$body$"" schema"."order; --'" VALUES ('x')`)
			f.expect(r, "+x")
			f.follow("a.b", "")
		}
		if after := value[string](f, catalogSummary); after != before {
			t.Errorf("removal left %s\nwant %s", after, before)
		}
		if len(f.db.subs.All()) != 2 {
			t.Error("setup stated no cost")
		}
	})
}

func TestSetupNeverBreaksUpdates(t *testing.T) {
	t.Parallel()
	f := newFixture(t, viaLog)
	tables := map[string]string{
		"generated": "CREATE TABLE generated (id int PRIMARY KEY, k int UNIQUE, g int GENERATED ALWAYS AS (k) STORED)",
		"keyless":   "CREATE TABLE keyless (id int, k int UNIQUE)",
	}
	if f.db.server.Load().version >= 15_00_00 {
		tables["listed"] = "CREATE TABLE listed (id int PRIMARY KEY, k int UNIQUE); CREATE PUBLICATION theirs FOR TABLE listed (id)"
	}
	for table, ddl := range tables {
		f.exec(ddl + "; INSERT INTO " + table + " VALUES (1, 1)")
		if plan, err := f.owner.PlanSetup(f.ctx, table, "k"); err == nil {
			f.ok(f.owner.Apply(f.ctx, plan))
		} else {
			f.fails(err, "makes its updates fail")
		}
		f.exec("UPDATE " + table + " SET k = 2")
	}

	f.exec("CREATE PUBLICATION later FOR TABLE keyless")
	plan, err := f.owner.PlanRemoval(f.ctx, "keyless", "k")
	f.ok(err)
	f.ok(f.owner.Apply(f.ctx, plan))
	f.exec("UPDATE keyless SET k = 3")
}

func TestLaterMigrationsKeepUpdatesWorking(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ table, migration string }{
		"generated column": {
			"CREATE TABLE t (id serial PRIMARY KEY, k int UNIQUE)",
			"ALTER TABLE t ADD g int GENERATED ALWAYS AS (k) STORED",
		},
		"partition under a deferrable key": {
			"CREATE TABLE t (k int PRIMARY KEY DEFERRABLE) PARTITION BY LIST (k); CREATE TABLE a PARTITION OF t FOR VALUES IN (0)",
			"CREATE TABLE b PARTITION OF t DEFAULT",
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, viaLog)
			f.exec(c.table)
			if plan, err := f.owner.PlanSetup(f.ctx, "t", "k"); err == nil {
				f.ok(f.owner.Apply(f.ctx, plan))
			} else {
				f.fails(err, "a new partition could not be updated")
			}
			f.exec(c.migration)
			f.exec("INSERT INTO t (k) VALUES (1); UPDATE t SET k = 2")
		})
	}
}

func TestSetupMendsAnEditedPublication(t *testing.T) {
	t.Parallel()
	f := newFixture(t, viaLog)
	f.partition()
	f.setUp("t", "")
	for _, edit := range []string{
		"SET (publish = 'insert')", "SET (publish_via_partition_root = false)",
		"SET TABLE t WHERE (k > 5)", "SET TABLE t (v)", "RENAME TO other",
	} {
		f.exec("ALTER PUBLICATION doorlist " + edit)
		f.exec("INSERT INTO t VALUES (2); TRUNCATE t") // the stream learns the edit, or fails on it
		f.refused("t", "", "publication")
		f.setUp("t", "")
		var r *recorder
		f.until("a stream that has passed the edit", func() bool {
			var err error
			r, err = f.tryFollow("t", "")
			return err == nil && r.loss() == nil
		})
		r.take()
		f.exec("INSERT INTO t VALUES (1); DELETE FROM t")
		f.expect(r, "+1", "-1")
	}
}

func TestSetupLetsWritersPass(t *testing.T) {
	f := newFixture(t, viaTriggers)
	f.exec("CREATE TABLE t (k int PRIMARY KEY)")
	plan, err := f.owner.PlanSetup(f.ctx, "t", "")
	f.ok(err)
	long := f.begin("INSERT INTO t VALUES (1)")
	applied := make(chan error, 1)
	go func() { applied <- f.owner.Apply(f.ctx, plan) }()
	f.untilTrue("SELECT EXISTS (SELECT FROM pg_locks WHERE NOT granted)")
	f.exec("INSERT INTO t VALUES (2)")
	f.ok(long.Commit())
	f.ok(<-applied)
}

func TestMissingRights(t *testing.T) {
	t.Parallel()
	f := newFixture(t, viaLog)
	f.exec("CREATE TABLE t (k int PRIMARY KEY)")
	plan, err := f.db.PlanSetup(f.ctx, "t", "")
	f.ok(err)
	f.fails(f.db.Apply(f.ctx, plan), "as the table's owner")
	f.setUp("t", "")
	f.admin("REVOKE EXECUTE ON FUNCTION " + f.db.server.Load().emitSignature() + " FROM PUBLIC")
	f.refused("t", "", "GRANT EXECUTE ON FUNCTION pg_logical_emit_message")
	f.exec("REVOKE SELECT ON t FROM reader")
	f.db = f.open("reader", f.server.Addr())
	f.refused("t", "", `GRANT SELECT ON public.t TO "reader";`, `ALTER ROLE "reader" REPLICATION;`)

	f = newFixture(t, viaTriggers)
	f.create("t")
	f.exec("REVOKE USAGE ON SCHEMA doorlist_feed FROM reader")
	f.refused("t", "", `GRANT USAGE ON SCHEMA doorlist_feed TO "reader";`)
}

func TestOpenErrors(t *testing.T) {
	t.Parallel()
	f := newFixture(t, viaLog)
	good := f.server.URL("doorlist", f.server.Addr(), f.name)
	port, err := testserver.FreePort()
	f.ok(err)
	for url, want := range map[string]string{
		strings.Replace(good, "@", "x@", 1):                                            "check the user and the password",
		strings.Replace(good, "@", "#@", 1):                                            "percent-encoded",
		strings.Replace(good, "postgres:", "mysql:", 1):                                "must begin with postgres://",
		strings.Replace(good, "disable", "maybe", 1):                                   "sslmode",
		strings.Replace(good, "disable", "verify-ca", 1) + "&sslrootcert=/missing.pem": "/missing.pem",
		f.server.URL("doorlist", f.server.Addr(), "shop"):                              "check the database's name",
		f.server.URL("doorlist", testserver.Addr(port), f.name):                        "check the host",
	} {
		_, err := Open(f.ctx, url)
		f.fails(err, want)
	}
}

// certify writes a self-signed certificate for 127.0.0.1 and its key.
func (f *fixture) certify(name string) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	f.ok(err)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	template.Subject.CommonName = name
	certificate, certErr := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	private, keyErr := x509.MarshalPKCS8PrivateKey(key)
	f.ok(errors.Join(certErr, keyErr,
		f.server.Dir.WriteFile("data/"+name+".crt", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})),
		f.server.Dir.WriteFile("data/"+name+".key", pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}))))
}

func TestTLSOnEveryConnection(t *testing.T) {
	f := newFixture(t, viaLog)
	f.create("t")
	f.ok(f.db.Close())
	f.certify("server")
	f.certify("unrelated")
	f.set("ssl", "on")
	url := strings.Replace(f.server.URL("doorlist", f.server.Addr(), f.name), "disable", "verify-full&sslrootcert=", 1)
	_, err := Open(f.ctx, url+f.server.Dir.Join("data/unrelated.crt"))
	f.fails(err, "set sslrootcert")

	f.db, err = Open(f.ctx, url+f.server.Dir.Join("data/server.crt"))
	f.ok(err)
	defer f.db.Close()
	r := f.follow("t", "")
	stream, _ := f.db.feed.(*logFeed).current()
	f.until("the stream to outlast a read deadline", func() bool { return stream.releasing.Load() > 0 })
	f.exec("INSERT INTO t VALUES (1)")
	f.expect(r, "+1")
	var encrypted bool
	f.ok(f.db.SQL().QueryRow(`SELECT bool_and(ssl) AND bool_or(backend_type = 'walsender')
		FROM pg_stat_ssl JOIN pg_stat_activity USING (pid) WHERE usename = current_user AND datname = current_database()`).Scan(&encrypted))
	if !encrypted {
		t.Error("a connection is not encrypted")
	}
}

func TestStockServer(t *testing.T) {
	t.Parallel()
	server, err := testserver.StartPostgres(t.Context(), "wal_level = replica", "max_replication_slots = 1")
	testserver.Require(t, err)
	defer server.Close()
	f := newFixtureOn(t, server, viaLog, "by_log")
	f.create("t")
	f.admin("SELECT pg_create_physical_replication_slot('theirs')")
	f.refused("t", "", "ALTER SYSTEM SET wal_level = logical;", "ALTER SYSTEM SET max_replication_slots = 11;")

	f = newFixtureOn(t, server, viaTriggers, "by_triggers")
	f.create("t")
	r := f.follow("t", "")
	f.exec("INSERT INTO t VALUES (1)")
	f.expect(r, "+1")
}
