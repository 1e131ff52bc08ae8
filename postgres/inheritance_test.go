package postgres

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/setup"
)

func TestInheritance(t *testing.T) {
	t.Parallel()
	onBothFeeds(t, func(t *testing.T, kind feedKind) {
		f := newFixture(t, kind)
		f.exec(`CREATE TABLE t (id int PRIMARY KEY, v int); CREATE TABLE child () INHERITS (t);
			INSERT INTO t VALUES (1, 1), (2, 1); INSERT INTO child VALUES (2, 2), (3, 2)`)
		f.setUp("t", "")
		g := newGuard[version](f, doorlist.Lookup{Table: "t"})
		results := make([]doorlist.Result[version], 3)
		g.LookupMany(f.ctx, []string{"1", "2", "3"}, results)
		if results[0].Value.V != 1 || !errors.Is(results[1].Err, doorlist.ErrTooManyRows) || results[2].Value.V != 2 {
			t.Errorf("got %+v, want an error for the key that has two rows, and only for that", results)
		}
		f.exec("DELETE FROM ONLY t WHERE id = 2")
		f.ok(g.Sync(f.ctx))
		if row, err := g.Get(f.ctx, "2"); err != nil || row.V != 2 {
			t.Errorf("the row that is left came as %v, %v", row, err)
		}
		f.ok(g.Close())

		for _, ddl := range []string{"CREATE TABLE grandchild () INHERITS (child)", "ALTER TABLE grandchild NO INHERIT child",
			"ALTER TABLE grandchild INHERIT t", "TRUNCATE child", "DROP TABLE grandchild"} {
			r := f.settled("t", "")
			f.exec(ddl)
			if f.expectLost(r); strings.HasPrefix(ddl, "CREATE") {
				f.refused("t", "", "grandchild", "doorlist setup")
				f.setUp("t", "")
			}
		}

		for range 2 { // as for two lookups
			plan, err := f.owner.PlanRemoval(f.ctx, "t", "")
			f.ok(err)
			f.ok(f.owner.Apply(f.ctx, setup.Plan{Statements: slices.Repeat(plan.Statements, 2)}))
		}
		if value[bool](f, "SELECT EXISTS (TABLE pg_publication) OR EXISTS (TABLE pg_trigger) OR EXISTS (SELECT FROM pg_class WHERE relreplident = 'f')") {
			t.Error("removal left something")
		}
		f.admin(`CREATE FOREIGN DATA WRAPPER w; CREATE SERVER s FOREIGN DATA WRAPPER w; CREATE FOREIGN TABLE far () INHERITS (t) SERVER s`)
		f.refused("t", "", "foreign table public.far")
	})
}

func TestLoadsRefuseRepeatedKeys(t *testing.T) {
	t.Parallel()
	f := newFixture(t, viaLog)
	f.exec("CREATE EXTENSION citext; CREATE TABLE t (k citext PRIMARY KEY); INSERT INTO t VALUES ('a'), ('b')")
	early, err := f.db.JSONLoader(f.ctx, "t", "", nil)
	f.ok(err)
	f.exec("CREATE TABLE child () INHERITS (t); INSERT INTO child VALUES ('a'), ('B')")
	_, err = early(f.ctx, []string{"a"})
	f.fails(err, "guard it as a list")
	late, err := f.db.JSONLoader(f.ctx, "t", "", nil)
	f.ok(err)
	_, err = late(f.ctx, []string{"b"})
	f.fails(err, "guard it as a list")
}
