package postgres

import (
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/sql/sqldb"
	"github.com/doorlist-go/doorlist/internal/testing/advice"
	"github.com/doorlist-go/doorlist/setup"
)

// setUpAll makes every plan before it applies any, as a pasted dry run does.
func (f *fixture) setUpAll(lookups ...doorlist.Lookup) {
	f.Helper()
	var all setup.Plan
	for _, lookup := range lookups {
		plan, err := f.owner.PlanLookupSetup(f.ctx, lookup)
		f.ok(err)
		all.Statements = append(all.Statements, plan.Statements...)
	}
	f.ok(f.owner.Apply(f.ctx, all))
}

func (f *fixture) followLookup(lookup doorlist.Lookup) *recorder {
	f.Helper()
	r, err := f.tryFollowLookup(lookup)
	f.ok(err)
	return r
}

func (f *fixture) findings(lookup doorlist.Lookup, check string) []setup.Finding {
	f.Helper()
	findings, err := f.db.CheckLookup(f.ctx, lookup)
	f.ok(err)
	advice.Check(f, findings)
	return slices.DeleteFunc(findings, func(found setup.Finding) bool { return found.Check != check })
}

type version struct{ ID, V int }

func newGuard[V any](f *fixture, lookup doorlist.Lookup) *doorlist.Guard[string, V] {
	f.Helper()
	source := Table[string]
	if lookup.Many {
		source = List[string]
	}
	g, err := doorlist.New(f.ctx, doorlist.Config[string, V]{
		Source: source(f.db, lookup.Table, lookup.Key), Where: lookup.Where, Logger: slog.New(slog.DiscardHandler),
	})
	f.ok(err)
	f.Cleanup(func() { g.Close() })
	f.ok(g.Ready(f.ctx))
	return g
}

// asker returns a function that gives a guard's rows for keys, once it has caught up.
func (f *fixture) asker(lookup doorlist.Lookup) func(keys []string) map[string][]version {
	if lookup.Many {
		g := newGuard[[]version](f, lookup)
		return func(keys []string) map[string][]version {
			f.ok(g.Sync(f.ctx))
			rows, err := g.GetMany(f.ctx, keys)
			f.ok(err)
			return rows
		}
	}
	g := newGuard[version](f, lookup)
	return func(keys []string) map[string][]version {
		f.ok(g.Sync(f.ctx))
		rows, err := g.GetMany(f.ctx, keys)
		f.ok(err)
		lists := map[string][]version{}
		for key, row := range rows {
			lists[key] = []version{row}
		}
		return lists
	}
}

func product(columns ...[]string) (keys [][]string) {
	if len(columns) == 0 {
		return [][]string{nil}
	}
	for _, first := range columns[0] {
		for _, rest := range product(columns[1:]...) {
			keys = append(keys, append([]string{first}, rest...))
		}
	}
	return keys
}

func TestAnswersAgreeWithTheServerUnderRandomWrites(t *testing.T) {
	t.Parallel()
	const schema = `
		CREATE TYPE state AS ENUM ('new', 'a:b'); CREATE DOMAIN known AS state;
		CREATE TABLE tenants (id int PRIMARY KEY); INSERT INTO tenants VALUES (1), (2), (3);
		CREATE TABLE t (id int, tenant int REFERENCES tenants ON UPDATE CASCADE ON DELETE CASCADE, sku text, email varchar(9),
			state known, day date, gone boolean, v int, PRIMARY KEY (tenant, id));
		ALTER TABLE t ALTER sku SET STORAGE EXTERNAL;
		CREATE UNIQUE INDEX ON t (tenant, sku) WHERE gone IS NOT TRUE; CREATE UNIQUE INDEX ON t (lower(email));
		CREATE TABLE pay (id int PRIMARY KEY, tenant int, v int);
		CREATE TABLE pay_old (note text) INHERITS (pay); CREATE TABLE pay_older (v int, tenant int, id int NOT NULL, note text);
		ALTER TABLE pay_older INHERIT pay_old;
		CREATE RULE old AS ON INSERT TO pay WHERE new.id < 3 DO INSTEAD INSERT INTO pay_old VALUES (new.*)`
	ids, tenants := []string{"1", "2", "3", "4", "5"}, []string{"1", "2", "3", "4"}
	skus := []string{"", `a:\`, strings.Repeat("x", 2100)} // the last is stored out of line
	emails, states := []string{"é@x", "É@X", "b@x", "B@x", "c"}, []string{"new", "a:b"}
	days := []string{"2024-02-29", "2024-03-01", "infinity"}
	cases := []struct {
		doorlist.Lookup
		condition string
		keys      [][]string
	}{
		{doorlist.Lookup{Table: "t"}, "tenant = k[1]::int AND id = k[2]::int", product(tenants, ids)},
		{doorlist.Lookup{Table: "t", Key: "sku+tenant", Where: "gone IS NOT TRUE"}, "sku = k[1] AND tenant = k[2]::int AND gone IS NOT TRUE", product(skus, tenants)},
		{doorlist.Lookup{Table: "t", Key: "lower(email)"}, "lower(email) = lower(k[1])", product(emails)},
		{doorlist.Lookup{Table: "t", Key: "tenant", Many: true, Where: "state = 'new'"}, "tenant = k[1]::int AND state::text = 'new'", product(tenants)},
		{doorlist.Lookup{Table: "t", Key: "lower(email)", Many: true}, "lower(email) = lower(k[1])", product(emails)},
		{doorlist.Lookup{Table: "t", Key: "state+day+gone", Many: true}, "state::text = k[1] AND day = k[2]::date AND gone = k[3]::bool",
			product(append(states, "none"), days, []string{"true", "false"})},
		{doorlist.Lookup{Table: "pay", Key: "tenant", Many: true}, "tenant = k[1]::int", product(tenants)},
	}
	onBothFeeds(t, func(t *testing.T, kind feedKind) {
		f := newFixture(t, kind)
		f.exec(schema)
		random := rand.New(rand.NewPCG(15, 1))
		draw := func(values ...string) string { return literal(values[random.IntN(len(values))]) }
		orNull := func(values ...string) string { return []string{draw(values...), "NULL"}[random.IntN(6)/5] }
		write := func(step int) {
			id, tenant, sku, email := draw(ids...), draw(tenants...), orNull(skus...), orNull(emails...)
			state, day, gone := orNull(states...), orNull(days...), orNull("t", "f")
			insert := fmt.Sprintf("INSERT INTO t VALUES (%s, %d)", strings.Join([]string{id, tenant, sku, email, state, day, gone}, ", "), step)
			change := []string{"tenant = " + tenant, "sku = " + sku, "email = " + email, "state = " + state, "day = " + day, "gone = " + gone, "v = v + 1"}
			statements := []string{
				insert, insert, insert, "DELETE FROM t WHERE id = " + id + " AND tenant = " + tenant,
				"UPDATE t SET " + change[random.IntN(len(change))] + " WHERE id = " + id,
				"UPDATE t SET " + change[random.IntN(len(change))] + " WHERE tenant = " + tenant,
				"UPDATE tenants SET id = " + tenant + " WHERE id = " + draw(tenants...),
				"DELETE FROM tenants WHERE id = " + id + " AND id = " + tenant + "; INSERT INTO tenants VALUES (" + tenant + ")",
				fmt.Sprintf("INSERT INTO %s (id, tenant, v) VALUES (%s, %s, %d)", []string{"pay", "pay_older"}[step%2], id, tenant, step),
				"UPDATE pay SET tenant = " + tenant + " WHERE id = " + id, "DELETE FROM pay WHERE id = " + id + " AND tenant = " + tenant,
			}
			if _, err := f.app.ExecContext(f.ctx, statements[random.IntN(len(statements))]); !strings.HasPrefix(sqlState(err), "23") {
				f.ok(err) // other than a broken constraint
			}
		}
		for step := range 30 {
			write(step)
		}
		var lookups []doorlist.Lookup
		for _, c := range cases {
			lookups = append(lookups, c.Lookup)
		}
		f.setUpAll(lookups...)
		var askers []func([]string) map[string][]version
		for _, lookup := range lookups {
			askers = append(askers, f.asker(lookup))
		}
		subs, found := f.db.subs.All(), make([]int, len(cases))
		for step := 30; step < 270; step++ {
			if write(step); step%8 != 0 {
				continue
			}
			for i, c := range cases {
				found[i] += f.compare(askers[i], c.Lookup, c.condition, c.keys)
			}
		}
		if slices.Min(found) < 20 || !slices.Equal(subs, f.db.subs.All()) {
			t.Errorf("the lookups found %v rows, or one was rebuilt", found)
		}
	})
}

// compare checks a guard's answers against the server's, and counts their rows.
// In the condition, k is the parts of a key.
func (f *fixture) compare(ask func([]string) map[string][]version, lookup doorlist.Lookup, condition string, parts [][]string) int {
	f.Helper()
	var keys, lists []string
	for _, key := range parts {
		keys, lists = append(keys, doorlist.JoinKey(key...)), append(lists, jsonList(key))
	}
	type match struct {
		place int
		version
	}
	order := map[string]string{"t": "tenant, id", "pay": "id, pay.tableoid, pay.ctid"}[lookup.Table]
	matches, err := sqldb.Collect(f.ctx, f.app, func(m *match) []any { return []any{&m.place, &m.ID, &m.V} }, `
		SELECT place - 1, id, v FROM unnest($1::text[]) WITH ORDINALITY keys(list, place),
			LATERAL (SELECT ARRAY(SELECT json_array_elements_text(list::json))) parts(k), `+lookup.Table+` WHERE `+condition+` ORDER BY `+order, lists)
	f.ok(err)
	want := map[string][]version{}
	for _, m := range matches {
		want[keys[m.place]] = append(want[keys[m.place]], m.version)
	}
	got := ask(keys)
	for _, key := range keys {
		if !slices.Equal(got[key], want[key]) {
			f.Fatalf("%+v, key %.20q: got %v, want %v", lookup, key, got[key], want[key])
		}
	}
	return len(matches)
}

// Each changes which keys there are, or whether they are unique, with no row in a feed.
func TestDDLUnderALookupIsNoticed(t *testing.T) {
	t.Parallel()
	const swap = "ALTER TABLE t RENAME gone TO x; ALTER TABLE t RENAME other TO gone; ALTER TABLE t RENAME x TO other;"
	f := newFixture(t, viaLog)
	f.exec(`CREATE TYPE state AS ENUM ('new'); CREATE TABLE t (id int PRIMARY KEY, s state, e text, gone bool, other bool);
		CREATE UNIQUE INDEX part ON t (id, s) WHERE gone; CREATE UNIQUE INDEX by_e ON t (e, s) WHERE NOT gone; CREATE UNIQUE INDEX low ON t (lower(e));
		CREATE TABLE p (id int PRIMARY KEY, k int) PARTITION BY LIST (id); CREATE TABLE leaf PARTITION OF p DEFAULT; INSERT INTO p VALUES (1, 1)`)
	partial := doorlist.Lookup{Table: "t", Key: "s+e", Where: "NOT gone"}
	for _, c := range []struct {
		lookup doorlist.Lookup
		ddl    string
	}{
		{partial, swap + swap}, {partial, "ALTER TYPE state RENAME VALUE 'new' TO 'open'"}, {partial, "DROP INDEX by_e"},
		{doorlist.Lookup{Table: "t", Key: "lower(e)"}, "DROP INDEX low"},
		{doorlist.Lookup{Table: "p", Key: "k", Many: true}, "ALTER TABLE leaf REPLICA IDENTITY DEFAULT; UPDATE p SET k = 2; ALTER TABLE leaf REPLICA IDENTITY FULL"},
	} {
		if c.lookup.Table == "p" && f.db.server.Load().version < 15_00_00 {
			continue
		}
		f.setUpAll(c.lookup)
		r := f.followLookup(c.lookup)
		f.exec(c.ddl)
		f.expectLost(r)
	}
}

func TestAdviceOnLookups(t *testing.T) {
	t.Parallel()
	f := newFixture(t, viaLog)
	f.exec(`CREATE TABLE t (id int PRIMARY KEY, k int, state varchar(9), at timestamptz, h text);
		CREATE UNIQUE INDEX ON t (k) WHERE state IN ('a', 'it''s') AND at > '2020-03-04 00:00+00'; CREATE INDEX ON t USING hash (h)`)
	_, err := f.db.Check(f.ctx, "t", "k")
	f.fails(err, "--list t:k", "k where ")
	_, predicate, _ := strings.Cut(strings.TrimSuffix(err.Error(), ")"), "k where ")
	partial := doorlist.Lookup{Table: "t", Key: "k", Where: predicate}
	if found := f.findings(partial, "key column")[0]; !strings.Contains(found.Detail, "is unique where "+predicate) {
		t.Errorf("got %+v", found)
	}
	if fix := f.findings(partial, "publication")[0].Fix; !strings.Contains(fix, "--list 't:k'") {
		t.Errorf("setup would refuse %s", fix)
	}
	_, err = f.db.CheckLookup(f.ctx, doorlist.Lookup{Table: "t", Where: "k = 'x'"})
	f.fails(err, "row filter", "integer")

	unindexed := doorlist.Lookup{Table: "t", Key: "at+state", Many: true}
	f.exec(f.findings(unindexed, "index")[0].Fix)
	if found := append(f.findings(unindexed, "index"), f.findings(doorlist.Lookup{Table: "t", Key: "h", Many: true}, "index")...); len(found) > 0 {
		t.Errorf("got %+v for keys that have an index", found)
	}

	f.begin("LOCK t")
	_, err = f.describe("t", "")
	f.ok(err)
	_, err = f.db.CheckLookup(f.ctx, partial)
	f.fails(err, "lock timeout")
}
