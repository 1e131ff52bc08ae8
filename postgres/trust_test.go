package postgres

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/testing/testserver"
	"github.com/doorlist-go/doorlist/setup"
)

func (f *fixture) describe(table, key string) (doorlist.Table, error) {
	return Table[string](f.db, table, key).(doorlist.Describer).Describe(f.ctx)
}

// finding returns what Check says of table t under a name, or the zero value.
func (f *fixture) finding(check string) setup.Finding {
	f.Helper()
	findings, err := f.db.Check(f.ctx, "t", "")
	f.ok(err)
	if i := slices.IndexFunc(findings, func(f setup.Finding) bool { return f.Check == check }); i >= 0 {
		return findings[i]
	}
	return setup.Finding{}
}

func (f *fixture) followErr() error {
	sub, err := Table[string](f.db, "t", "").Follow(f.ctx, &recorder{})
	if err == nil {
		sub.Close()
	}
	return err
}

func serverWide(err error) bool {
	refusal, ok := errors.AsType[*setup.RefusalError](err)
	return ok && refusal.ServerWide()
}

func TestDescribeNeedsOnlySelect(t *testing.T) {
	t.Parallel()
	f := newFixture(t, viaLog)
	f.exec("CREATE TABLE t (k text PRIMARY KEY); CREATE TABLE hidden (k int PRIMARY KEY); REVOKE SELECT ON hidden FROM reader")
	if err := f.followErr(); err == nil || serverWide(err) {
		t.Errorf("a table that is not set up gave %v", err)
	}
	f.setUp("t", "")
	followed := f.follow("t", "").Table()

	f.db = f.open("reader", f.server.Addr())
	described, err := f.describe("t", "")
	f.ok(err)
	if described.Scope != followed.Scope || described.Kind != doorlist.Text || !described.Exact("a") || !described.PausableScan {
		t.Errorf("described %+v, and followed %+v", described, followed)
	}
	if err := f.followErr(); !serverWide(err) {
		t.Errorf("a role that may not replicate gave %v", err)
	}
	for _, c := range [][3]string{{"missing", "", "has no table"}, {"t", "id", "has no column"}, {"hidden", "", "GRANT SELECT"}} {
		_, err := f.describe(c[0], c[1])
		f.fails(err, c[2])
	}
}

func TestLogicalSubscriberIsRefused(t *testing.T) {
	onBothFeeds(t, func(t *testing.T, kind feedKind) { // not in parallel: a slot waits for others' transactions
		publisher, f := newFixture(t, kind), newFixture(t, kind)
		publisher.exec("CREATE TABLE t (k int PRIMARY KEY, v text); CREATE PUBLICATION theirs FOR TABLE t")
		f.create("t")
		f.create("local")
		local, r := f.follow("local", ""), f.settled("t", "")
		f.admin(fmt.Sprintf("CREATE SUBSCRIPTION inbound CONNECTION '%s' PUBLICATION theirs WITH (enabled = false, create_slot = false, slot_name = NONE)",
			f.server.URL("postgres", f.server.Addr(), publisher.name)))
		f.expectLost(r)
		f.expect(local)
		f.refused("t", "", "subscription inbound", "sole-writer=true")
		_, err := f.describe("t", "")
		f.fails(err, "subscription inbound")

		url := f.server.URL(kind.role, f.server.Addr(), f.name)
		for url, options := range map[string][]Option{url: {WithSoleWriter()}, url + "&sole-writer=true": nil} {
			f.db, err = Open(f.ctx, url, append(options, kind.options...)...)
			f.ok(err)
			r = f.follow("t", "")
			f.exec("INSERT INTO t VALUES (1); DELETE FROM t")
			f.expect(r, "+1", "-1")
			f.ok(f.db.Close())
		}
	})
}

// Nothing happens on the old primary, and no load opens a connection.
func TestOldPrimaryIsLeftWhenItsAddressMoves(t *testing.T) {
	t.Parallel()
	log, triggers := newFixture(t, viaLog), newFixture(t, viaTriggers)
	next, err := testserver.StartPostgres(t.Context())
	testserver.Require(t, err)
	defer next.Close()
	subs := map[*fixture]*recorder{}
	for _, f := range []*fixture{log, triggers} {
		newFixtureOn(t, next, f.kind, f.name)
		proxy := f.throughProxy()
		f.create("t")
		subs[f] = f.follow("t", "")
		proxy.Redirect(next.Addr())
	}
	for f, r := range subs {
		f.until("the old primary to be left", func() bool { return f.db.feed.CatchUp(f.ctx) == nil && r.loss() != nil })
	}
}

func TestSQLIsAsStrictAsTheServer(t *testing.T) {
	t.Parallel()
	f := newFixture(t, viaLog)
	f.exec("CREATE TABLE t (v varchar(5), n smallint)")
	settings := map[string]string{
		"DateStyle": "ISO, DMY", "synchronous_commit": "remote_write", "statement_timeout": "77s",
		"default_transaction_isolation": "serializable", "TimeZone": "Asia/Tokyo", "enable_seqscan": "on",
	}
	for name, setting := range settings {
		f.exec(fmt.Sprintf("ALTER DATABASE %s SET %s = '%s'", f.name, name, strings.Replace(setting, "ISO", "German", 1)))
	}
	f.app = f.open("app", f.server.Addr()).SQL()
	for name, want := range settings {
		if got := value[string](f, "SELECT current_setting($1)", name); got != want {
			t.Errorf("%s is %q, want %q", name, got, want)
		}
	}
	_, err := f.app.ExecContext(f.ctx, "INSERT INTO t (v) VALUES ($1)", strings.Repeat("x", 30))
	f.fails(err, "too long")
	_, err = f.app.ExecContext(f.ctx, "INSERT INTO t (n) VALUES (100000)")
	f.fails(err, "out of range")
}

func TestFollowNamesABlockingTransaction(t *testing.T) {
	onBothFeeds(t, func(t *testing.T, kind feedKind) {
		f := newFixture(t, kind)
		f.create("t")
		writer, write := f, "INSERT INTO t VALUES (1)"
		if kind.name == "log" { // a slot waits for those of every database
			writer, write = newFixture(t, kind), "CREATE TABLE t ()"
		}
		open := writer.begin(write)
		var pid int
		f.ok(open.QueryRow("SELECT pg_backend_pid()").Scan(&pid))
		cause := fmt.Sprintf("pid %d, role \"app\", database %q", pid, writer.name)
		f.until("the cause", func() bool {
			err := f.followErr()
			if _, refused := errors.AsType[*setup.RefusalError](err); refused || !errors.Is(err, errWaiting) {
				t.Fatalf("got %v, want to be told to wait", err)
			}
			return strings.Contains(err.Error(), cause)
		})
		finding := f.finding("open transactions")
		if finding.Severity != setup.Warning || !strings.Contains(finding.Detail, cause) {
			t.Fatalf("got %+v", finding)
		}
		_, statement, _ := strings.Cut(finding.Fix, "SELECT")
		f.admin("SELECT" + statement)
		r := f.follow("t", "")
		f.exec("INSERT INTO t VALUES (2)")
		f.expect(r, "+2")
	})
}

func TestNoFreeSlotIsNoRefusal(t *testing.T) {
	t.Parallel()
	server, err := testserver.StartPostgres(t.Context(), "max_replication_slots = 1", "max_wal_senders = 1")
	testserver.Require(t, err)
	defer server.Close()
	f := newFixtureOn(t, server, viaLog, "shop")
	f.create("t")
	first := f.db
	f.follow("t", "")
	if finding := f.finding("cost"); !strings.Contains(finding.Detail, "at most 12 connections") {
		t.Errorf("got %+v", finding)
	}

	f.db = f.open("doorlist", server.Addr())
	err = f.followErr()
	f.fails(err, "SET max_replication_slots = 11;", "SET max_wal_senders = 11;")
	if _, refused := errors.AsType[*setup.RefusalError](err); refused {
		t.Errorf("%v is a refusal", err)
	}
	f.ok(first.Close())
	f.until("the slot to be taken over", func() bool { return f.followErr() == nil })
}

func TestAdviceLeavesTheApplicationAlone(t *testing.T) {
	t.Parallel()
	f := newFixture(t, viaLog)
	f.exec("CREATE TABLE whole (k int PRIMARY KEY) PARTITION BY LIST (k); CREATE TABLE t PARTITION OF whole DEFAULT; ALTER TABLE t ENABLE ROW LEVEL SECURITY")
	err := f.followErr()
	f.fails(err, "is a partition", "BYPASSRLS")
	if strings.Contains(err.Error(), "DETACH") || strings.Contains(err.Error(), "ALTER ROLE") ||
		strings.Contains(err.Error(), "doorlist setup") || strings.Contains(err.Error(), "IDENTITY") {
		t.Errorf("following this would change the application's results: %v", err)
	}
}
