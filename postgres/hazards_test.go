package postgres

import (
	"fmt"
	"strings"
	"testing"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/sql/sqldb"
)

func TestWrites(t *testing.T) {
	t.Parallel()
	onBothFeeds(t, func(t *testing.T, kind feedKind) {
		f := newFixture(t, kind)
		f.exec(`CREATE TABLE parent (k int PRIMARY KEY); INSERT INTO parent VALUES (1), (2), (3), (4), (5), (6), (7);
			CREATE TABLE t (v text, k int PRIMARY KEY REFERENCES parent ON UPDATE CASCADE ON DELETE CASCADE)`)
		f.setUp("t", "")
		r := f.follow("t", "")
		for _, step := range []struct{ sql, want string }{
			{"INSERT INTO t (k) VALUES (1)", "+1"},
			{"UPDATE t SET v = 'x'", "+1"},
			{"UPDATE t SET k = 2", "-1 +2"},
			{"INSERT INTO t (k) VALUES (2) ON CONFLICT (k) DO UPDATE SET k = 3", "-2 +3"},
			{"UPDATE parent SET k = 30 WHERE k = 3", "-3 +30"},
			{"DELETE FROM parent WHERE k = 30", "-30"},
			{"BEGIN; INSERT INTO t (k) VALUES (4); ROLLBACK", ""},
			{"BEGIN; SAVEPOINT s; INSERT INTO t (k) VALUES (4); ROLLBACK TO s; INSERT INTO t (k) VALUES (5); COMMIT", "+5"},
			{"INSERT INTO parent VALUES (8)", ""},
		} {
			f.exec(step.sql)
			f.expect(r, strings.Fields(step.want)...)
		}
		f.admin("SET session_replication_role = replica; INSERT INTO t (k) VALUES (6)", "COPY t (k) FROM PROGRAM 'echo 7'")
		f.expect(r, "+6", "+7")
	})
}

const partitioned = `
	CREATE TABLE t (k int PRIMARY KEY, v text) PARTITION BY RANGE (k);
	CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (10);
	CREATE TABLE high PARTITION OF t FOR VALUES FROM (10) TO (30) PARTITION BY RANGE (k);
	CREATE TABLE teens (v text, k int NOT NULL); ALTER TABLE high ATTACH PARTITION teens FOR VALUES FROM (10) TO (20)`

// partition creates the partitioned table t, or skips a test whose feed rightly refuses it.
func (f *fixture) partition() {
	f.Helper()
	f.exec(partitioned)
	if f.kind.name == "log" && f.db.server.Load().version < 15_00_00 {
		f.refused("t", "", "is partitioned")
		f.Skip("PostgreSQL 14 has no log feed for partitioned tables")
	}
}

func TestPartitions(t *testing.T) {
	t.Parallel()
	onBothFeeds(t, func(t *testing.T, kind feedKind) {
		f := newFixture(t, kind)
		f.partition()
		f.setUp("t", "")
		r := f.follow("t", "")
		f.exec("INSERT INTO teens (k) VALUES (11)")
		f.expect(r, "+11")
		f.exec("UPDATE t SET k = 12")
		f.expect(r, "-11", "+12")
		f.exec("UPDATE t SET k = 1")
		f.ok(f.db.feed.CatchUp(f.ctx))
		if !r.knows(1) || len(r.take()) != 2 {
			t.Error("a move between partitions was not delivered")
		}
		f.refused("low", "", "is a partition")

		// The stream sees this write, and learns that the leaf is not published.
		f.exec("CREATE TABLE late (LIKE t) PARTITION BY RANGE (k); CREATE TABLE leaf PARTITION OF late DEFAULT")
		f.exec("INSERT INTO late VALUES (21)")
		f.expect(r)
		f.exec("ALTER TABLE high ATTACH PARTITION late FOR VALUES FROM (20) TO (30)")
		f.expectLost(r)
		if r = f.follow("t", ""); !r.knows(21) {
			t.Error("the attached row was not scanned")
		}
		r.take()
		f.exec("INSERT INTO t VALUES (22)")
		f.expect(r, "+22")

		list := doorlist.Lookup{Table: "t", Key: "v", Many: true}
		f.setUpAll(list)
		r = f.followLookup(list)
		f.exec("UPDATE t SET v = 'a' WHERE k = 22; UPDATE t SET v = 'b' WHERE k = 22")
		f.expect(r, "+a", "-a", "+b")
	})
}

// Each of these changes keys or values, or lets changes slip by, with no row in either feed.
func TestSilentDDLIsNoticed(t *testing.T) {
	t.Parallel()
	common := map[string]string{
		"inherit":       "CREATE TABLE child (LIKE t); INSERT INTO child VALUES (9); ALTER TABLE child INHERIT t",
		"swap":          "CREATE TABLE n (LIKE t INCLUDING ALL); ALTER TABLE t RENAME TO old; ALTER TABLE n RENAME TO t",
		"swap undone":   "ALTER TABLE t RENAME TO old; ALTER TABLE old RENAME TO t",
		"schema swap":   "ALTER SCHEMA public RENAME TO old; CREATE SCHEMA public; GRANT ALL ON SCHEMA public TO PUBLIC",
		"shadowing":     "CREATE SCHEMA {role}; GRANT ALL ON SCHEMA {role} TO PUBLIC; CREATE TABLE {role}.t (k int)",
		"rewrite":       "ALTER TABLE t ALTER k TYPE int USING k + 100",
		"rename column": "ALTER TABLE t RENAME v TO w",
		"add column":    "ALTER TABLE t ADD w int DEFAULT 1",
		"truncate":      "TRUNCATE t",
		"drop":          "DROP TABLE t",
		"drop key":      "ALTER TABLE t DROP CONSTRAINT t_pkey",
		"row security":  "ALTER TABLE t ENABLE ROW LEVEL SECURITY",
	}
	particular := map[string]map[string]string{
		"log": {
			"unpublished a moment": "ALTER PUBLICATION doorlist DROP TABLE t; INSERT INTO t VALUES (9); ALTER PUBLICATION doorlist ADD TABLE t",
			"no inserts a moment": "ALTER PUBLICATION doorlist SET (publish = 'delete'); INSERT INTO t VALUES (9);" +
				"ALTER PUBLICATION doorlist SET (publish = 'insert, update, delete')",
			"publication dropped": "DROP PUBLICATION doorlist",
			"identity":            "ALTER TABLE t REPLICA IDENTITY NOTHING",
		},
		"triggers": {
			"disabled a moment": "ALTER TABLE t DISABLE TRIGGER USER; INSERT INTO t VALUES (9); ALTER TABLE t ENABLE TRIGGER USER",
			"changes truncated": "INSERT INTO t VALUES (9); TRUNCATE doorlist_feed.changes",
			"schema dropped":    "DROP SCHEMA doorlist_feed CASCADE",
		},
	}
	onBothFeeds(t, func(t *testing.T, kind feedKind) {
		f := newFixture(t, kind)
		for _, cases := range []map[string]string{common, particular[kind.name]} {
			for name, ddl := range cases {
				t.Run(name, func(t *testing.T) {
					f := f.in(t)
					f.admin("DROP SCHEMA IF EXISTS public, old, " + kind.role + " CASCADE; CREATE SCHEMA public; GRANT ALL ON SCHEMA public TO PUBLIC")
					f.db = f.open(kind.role, f.server.Addr())
					f.create("t")
					f.exec("INSERT INTO t VALUES (1)")
					r := f.settled("t", "")
					if ddl = strings.ReplaceAll(ddl, "{role}", kind.role); strings.Contains(ddl, "SCHEMA") {
						f.admin(ddl)
					} else {
						f.exec(ddl)
					}
					f.expectLost(r)
				})
			}
		}
	})
}

// Neither extension is installed, so each is played by its entry in the catalog.
func TestRowsKeptOutsideTheLogAreRefused(t *testing.T) {
	t.Parallel()
	f := newFixture(t, viaLog)
	f.admin("CREATE ACCESS METHOD columnar TYPE TABLE HANDLER heap_tableam_handler")
	f.exec("CREATE TABLE c (k int PRIMARY KEY) USING columnar")
	f.refused("c", "", "access method columnar")
	f.create("t")
	f.admin("UPDATE pg_extension SET extname = 'citus' WHERE extname = 'plpgsql'")
	f.refused("t", "", "Citus")
}

func TestRewriteBeforeTheScanIsNoticed(t *testing.T) {
	t.Parallel()
	onBothFeeds(t, func(t *testing.T, kind feedKind) {
		f := newFixture(t, kind)
		f.create("t")
		r := &recorder{}
		sub, err := Table[int64](f.db, "t", "").Follow(f.ctx, r)
		f.ok(err)
		defer sub.Close()
		f.exec("ALTER TABLE t ALTER k TYPE bigint USING k + 1")
		f.ok(sub.Scan(f.ctx, func([]doorlist.ID) error { return nil }))
		f.expectLost(r)
	})
}

func TestUnrelatedDDLAndMaintenanceLoseNothing(t *testing.T) {
	t.Parallel()
	onBothFeeds(t, func(t *testing.T, kind feedKind) {
		f := newFixture(t, kind)
		f.create("other")
		f.create("t")
		r, other := f.follow("t", ""), f.follow("other", "")
		f.exec("ALTER TABLE other ADD w int")
		f.expectLost(other)
		f.follow("other", "")
		f.create("third")
		if !f.db.server.Load().missesNewMembers() {
			f.follow("third", "")
		}
		removal, err := f.owner.PlanRemoval(f.ctx, "other", "")
		f.ok(err)
		f.ok(f.owner.Apply(f.ctx, removal))
		for k, statement := range []string{
			"TRUNCATE third", "DROP TABLE other", "CREATE TEMP TABLE scratch (k int)", "CREATE SCHEMA s",
			"VACUUM (FREEZE, ANALYZE) t", "CREATE INDEX ON t (v)",
		} {
			f.exec(statement)
			f.exec("INSERT INTO t VALUES ($1)", k+1)
			f.expect(r, fmt.Sprint("+", k+1))
		}
	})
}

func TestKeyThatIsNotThePrimaryKey(t *testing.T) {
	t.Parallel()
	for name, identity := range map[string]string{"full": "", "index": "; ALTER TABLE t ALTER k SET NOT NULL, REPLICA IDENTITY USING INDEX t_k_key"} {
		t.Run(name, func(t *testing.T) {
			onBothFeeds(t, func(t *testing.T, kind feedKind) {
				f := newFixture(t, kind)
				f.exec("CREATE TABLE t (id serial PRIMARY KEY, k text UNIQUE, v text); ALTER TABLE t ALTER k SET STORAGE EXTERNAL" + identity)
				f.setUp("t", "k")
				byKey := f.follow("t", "k")
				long := strings.Repeat("x", 2500) // stored out of line, so omitted when unchanged
				f.exec("INSERT INTO t (k) VALUES ($1)", long)
				f.exec("UPDATE t SET v = 'new'")
				f.exec("UPDATE t SET k = 'short'")
				f.expect(byKey, "+"+long, "+"+long, "-"+long, "+short")
				if identity != "" {
					return
				}
				f.setUp("t", "id")
				byKey.Close()
				byKey, byID := f.follow("t", "k"), f.follow("t", "id")
				f.exec("UPDATE t SET k = NULL")
				f.exec("UPDATE t SET k = ''")
				f.expect(byKey, "-short", "+")
				f.expect(byID, "+1", "+1")
			})
		})
	}
}

func TestTablesThatCannotBeGuarded(t *testing.T) {
	t.Parallel()
	f := newFixture(t, viaLog)
	for i, c := range []struct{ ddl, key, want string }{
		{"", "", "has no table"},
		{"CREATE TABLE t (k int PRIMARY KEY)", "id", `has no column "id"`},
		{"CREATE TABLE t (k int)", "", "no primary key"},
		{"CREATE TABLE t (k int); CREATE INDEX ON t (k); CREATE UNIQUE INDEX ON t (k) WHERE k > 0", "k", "k where k > 0"},
		{"CREATE TABLE t (k numeric PRIMARY KEY)", "", "has the type numeric"},
		{"CREATE VIEW t AS SELECT 1 AS k", "k", "is a view"},
		{"CREATE UNLOGGED TABLE t (k int PRIMARY KEY)", "", "is unlogged"},
		{"CREATE TABLE t (j int, k int GENERATED ALWAYS AS (j) STORED PRIMARY KEY)", "", "is generated"},
		{"CREATE TABLE t (k int PRIMARY KEY); ALTER TABLE t REPLICA IDENTITY NOTHING", "", "REPLICA IDENTITY FULL"},
		{"CREATE TABLE t (k int UNIQUE) PARTITION BY RANGE (k)", "k", "a new partition could not be updated"},
	} {
		t.Run(c.want, func(t *testing.T) {
			f, schema := f.in(t), fmt.Sprint("s", i)
			f.exec("CREATE SCHEMA " + schema + "; SET LOCAL search_path = " + schema + "; " + c.ddl)
			f.refused(schema+".t", c.key, c.want)
			_, err := f.owner.PlanSetup(f.ctx, schema+".t", c.key)
			f.fails(err, c.want)
		})
	}
}

func TestRowLevelSecurity(t *testing.T) {
	t.Parallel()
	f := newFixture(t, viaLog)
	f.create("t")
	f.exec("INSERT INTO t VALUES (1), (2)")
	r := f.follow("t", "")
	load, err := f.db.JSONLoader(f.ctx, "t", "", nil)
	f.ok(err)
	f.exec("ALTER TABLE t ENABLE ROW LEVEL SECURITY; CREATE POLICY odd ON t USING (k = 1)")
	f.fails(r.Scan(f.ctx, func([]doorlist.ID) error { return nil }), "row-level security")
	_, err = load(f.ctx, []string{"2"})
	f.fails(err, "row-level security")
	f.refused("t", "", "BYPASSRLS")
}

func TestScanHoldsNoLockBetweenChunks(t *testing.T) {
	t.Parallel()
	f := newFixture(t, viaLog)
	f.exec("CREATE EXTENSION citext")
	const rows = sqldb.ChunkRows + 500
	for column, key := range map[string]string{
		"int": "n - 100", "uuid": "md5(n::text)::uuid", "bytea": "int4send(n)",
		"citext": "concat(chr(65 + n % 2 * 32), n)", "bpchar": "concat(n, ' ')",
	} {
		table := "t_" + column
		f.exec(fmt.Sprintf("CREATE TABLE %s (k %s PRIMARY KEY); INSERT INTO %[1]s SELECT %[3]s FROM generate_series(1, %d) n", table, column, key, rows))
		f.setUp(table, "")
		sub, err := Table[string](f.db, table, "").Follow(f.ctx, &recorder{})
		f.ok(err)
		seen, chunks := map[doorlist.ID]bool{}, 0
		f.ok(sub.Scan(f.ctx, func(ids []doorlist.ID) error {
			chunks++
			for _, id := range ids {
				seen[id] = true
			}
			f.exec("BEGIN; LOCK " + table + " NOWAIT; COMMIT")
			return nil
		}))
		if len(seen) != rows || chunks != 2 {
			t.Errorf("%s: scanned %d keys in %d chunks", column, len(seen), chunks)
		}
	}
}

func TestLargeUnrelatedTransaction(t *testing.T) {
	t.Parallel()
	f := newFixture(t, viaLog)
	f.create("t")
	r := f.follow("t", "")
	f.exec("CREATE TABLE bulk AS SELECT generate_series(1, 300000) n; INSERT INTO t VALUES (1)")
	f.expect(r, "+1")
}
