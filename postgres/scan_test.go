package postgres

import (
	"fmt"
	"strings"
	"testing"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/sql/sqldb"
)

func TestScansOfLookupsMissNoKey(t *testing.T) {
	t.Parallel()
	f := newFixture(t, viaTriggers)
	f.admin("ALTER DATABASE " + f.name + " SET DateStyle = 'SQL, DMY'; ALTER DATABASE " + f.name + " SET TimeZone = 'Asia/Kolkata'")
	f.db = f.open(f.kind.role, f.server.Addr())
	f.exec(fmt.Sprintf(`
		CREATE TABLE t AS SELECT n %% 3 AS a, timestamptz '2020-01-01' + n * interval '1.5s' AS at, nullif(n, 7) AS n, n / 3 AS third,
			concat(chr(65 + n %% 2 * 32), n) AS email FROM generate_series(1, %d) n;
		ALTER TABLE t ADD PRIMARY KEY (a, at); CREATE UNIQUE INDEX ON t (lower(email)); CREATE INDEX ON t (third);
		CREATE TABLE parent (id int PRIMARY KEY, n int); CREATE TABLE child () INHERITS (parent); INSERT INTO child SELECT 1, n FROM t`, sqldb.ChunkRows+500))
	for distinct, lookup := range map[string]doorlist.Lookup{
		"(a, at) FROM t":                  {Table: "t", Key: "at+a"},
		"email FROM t":                    {Table: "t", Key: "lower(email)"},
		"third FROM t":                    {Table: "t", Key: "third", Many: true},
		"n FROM t WHERE n < 5 OR n > 50":  {Table: "t", Key: "n", Many: true, Where: "n < 5 OR n > 50"},
		"(id, n) FROM parent WHERE n > 0": {Table: "parent", Key: "id+n", Many: true},
		"n FROM parent":                   {Table: "parent", Key: "n", Many: true},
	} {
		described, err := f.db.describe(f.ctx, lookup)
		f.ok(err)
		seen := map[doorlist.ID]bool{}
		f.ok((&subscription{db: f.db, table: described}).Scan(f.ctx, func(ids []doorlist.ID) error {
			for _, id := range ids {
				seen[id] = true
			}
			return nil
		}))
		if want := value[int](f, "SELECT count(DISTINCT "+strings.Replace(distinct, " FROM", ") FROM", 1)); len(seen) != want {
			t.Errorf("%+v: scanned %d keys of %d", lookup, len(seen), want)
		}
	}
}

// The statistics say that each key has half the rows, so that the first few would
// soon turn up in a walk of the primary key.
func TestListsDoNotWalkThePrimaryKey(t *testing.T) {
	t.Parallel()
	f := newFixture(t, viaLog)
	f.exec(`CREATE TABLE t AS SELECT n AS id, n / 2501 AS a, 1 AS b FROM generate_series(1, 5000) n;
		ALTER TABLE t ADD PRIMARY KEY (id); CREATE INDEX ON t (a, b); ANALYZE t`)
	for key, asked := range map[string]string{"a": "1", "a+b": "1:1"} {
		described, err := f.db.describe(f.ctx, doorlist.Lookup{Table: "t", Key: key, Many: true})
		f.ok(err)
		condition, args := described.matchKeys([]string{asked})
		plan, err := sqldb.Collect(f.ctx, f.app, sqldb.One[string], "EXPLAIN SELECT * FROM t WHERE "+condition+" ORDER BY "+described.listOrder()+" LIMIT 11", args...)
		if f.ok(err); strings.Contains(fmt.Sprint(plan), "t_pkey") {
			t.Errorf("%s is planned as %s", key, plan)
		}
	}
}
