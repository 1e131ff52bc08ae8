package torture

import (
	"context"
	"database/sql"
	"fmt"
	"path/filepath"
	"testing"

	"github.com/doorlist-go/doorlist/internal/app/database"
	"github.com/doorlist-go/doorlist/internal/sql/changetable"
	"github.com/doorlist-go/doorlist/internal/testing/testserver"
)

// A server is a running database, its dialect, and the faults particular to it.
type server struct {
	app      *sql.DB // the application's connections, which no proxy spoils
	addr     string  // empty for SQLite
	ownerURL string
	guardURL func(addr string) string
	faults   []fault
	killed   fault // one of them; none for SQLite

	textType    string
	foldsCase   bool   // whether textType does
	numbers     string // selects n from 0 to %d
	spellNumber string // turns n into a text key
	onConflict  string
	firstColumn string // moves the key's place in a logged row
	swap        string
}

const swapInTransaction = "BEGIN; ALTER TABLE t RENAME TO old; ALTER TABLE shadow RENAME TO t; ALTER TABLE old RENAME TO shadow; COMMIT"

// createTables makes the table t, and a copy to swap it with.
func (r *run) createTables() {
	keyType, key := "BIGINT", "n"
	if r.textKeys {
		keyType, key = r.server.textType, r.server.spellNumber
	}
	for _, table := range []string{"t", "shadow"} {
		_, err := r.server.app.Exec(fmt.Sprintf("CREATE TABLE %s (k %s PRIMARY KEY, v BIGINT NOT NULL, pad INT NOT NULL DEFAULT 0, "+
			"g INT, shown INT NOT NULL DEFAULT 1, UNIQUE (g, k))", table, keyType))
		r.must(err)
		_, err = r.server.app.Exec(fmt.Sprintf("INSERT INTO %s (k, v) SELECT %s, %d FROM (%s) numbers",
			table, key, initial, fmt.Sprintf(r.server.numbers, r.rows-1)))
		r.must(err)
	}
}

func restart(p *testserver.Process) fault {
	return fault{name: "server killed", inject: func(r *run) { r.must(p.Restart(r.Context())) }}
}

func setupRemoved() fault { return fault{name: "set-up removed", inject: removeSetup} }

// pruneChanges leaves only the last entry of MySQL's change table.
func pruneChanges(r *run) {
	const changes = "doorlist_changes_v2"
	r.eventually("pruning", func(ctx context.Context) error {
		var last int64
		err := r.server.app.QueryRowContext(ctx, "SELECT max(id) FROM "+changes).Scan(&last)
		if err == nil {
			_, err = r.server.app.ExecContext(ctx, fmt.Sprintf("DELETE FROM %s WHERE id < %d", changes, last))
		}
		return err
	})
}

// whileCutOff discards log entries that some guards have yet to read.
func whileCutOff(name string, discard func(*run)) fault {
	return fault{name: name, inject: func(r *run) {
		r.onNetwork(func(p *testserver.Proxy) { p.Stall(); p.Cut() }, func() {
			r.linger()
			discard(r)
		})
	}}
}

func startMySQL(flavor testserver.MySQLFlavor) func(*testing.T, database.FeedKind) server {
	return func(t *testing.T, feed database.FeedKind) server {
		s, err := testserver.StartMySQL(t.Context(), flavor)
		testserver.Require(t, err)
		t.Cleanup(func() { s.Close() })
		const digits = "(SELECT 0 d UNION SELECT 1 UNION SELECT 2 UNION SELECT 3 UNION SELECT 4 UNION SELECT 5 " +
			"UNION SELECT 6 UNION SELECT 7 UNION SELECT 8 UNION SELECT 9)"
		db := server{
			app: s.Admin, addr: s.Addr(), ownerURL: s.AdminURL(), guardURL: s.URLAt,
			faults: []fault{restart(s.Process)}, killed: restart(s.Process),
			textType: "VARCHAR(20)", foldsCase: true, spellNumber: "concat('key', lpad(n, 10, '0'))",
			numbers: "WITH digit AS " + digits + ", k AS (SELECT 100 * a.d + 10 * b.d + c.d AS n FROM digit a, digit b, digit c) " +
				"SELECT 1000 * a.n + b.n AS n FROM k a, k b WHERE 1000 * a.n + b.n <= %d ORDER BY 1",
			onConflict: "ON DUPLICATE KEY UPDATE", firstColumn: "FIRST",
			swap: "RENAME TABLE t TO old, shadow TO t, old TO shadow",
		}
		if feed == database.Triggers {
			_, err := s.Admin.Exec("GRANT TRIGGER, INSERT, DELETE, EXECUTE ON " + testserver.MySQLDatabase + ".* TO " + testserver.MySQLUser)
			testserver.Require(t, err)
			db.faults = append(db.faults, setupRemoved(), whileCutOff("changes pruned", pruneChanges))
			return db
		}
		reset := "RESET BINARY LOGS AND GTIDS"
		if flavor == testserver.MariaDB {
			reset = "RESET MASTER"
		}
		db.faults = append(db.faults,
			fault{name: "log rotated", harmless: true, inject: func(r *run) { r.exec("FLUSH BINARY LOGS") }},
			whileCutOff("log purged", func(r *run) { r.exec("FLUSH BINARY LOGS", "PURGE BINARY LOGS BEFORE now() + INTERVAL 1 DAY") }),
			whileCutOff("log reset", func(r *run) {
				r.writes.gate.Lock()
				defer r.writes.gate.Unlock()
				r.exec(reset)
			}))
		return db
	}
}

func startPostgres(t *testing.T, _ database.FeedKind) server {
	s, err := testserver.StartPostgres(t.Context())
	testserver.Require(t, err)
	t.Cleanup(func() { s.Close() })
	app, err := s.CreateDatabase(t.Context(), "shop")
	testserver.Require(t, err)
	t.Cleanup(func() { app.Close() })
	app.SetMaxIdleConns(writers + 1)
	asAdmin := func(statements ...string) func(*run) {
		return func(r *run) {
			for _, statement := range statements {
				_, err := s.Admin.Exec(statement)
				r.must(err)
			}
		}
	}
	return server{
		app: app, addr: s.Addr(), ownerURL: s.URL("app", s.Addr(), "shop"),
		guardURL: func(addr string) string { return s.URL("doorlist", addr, "shop") },
		killed:   restart(s.Process),
		faults: []fault{
			restart(s.Process), setupRemoved(),
			{name: "log rotated", harmless: true, inject: asAdmin("SELECT pg_switch_wal()", "CHECKPOINT")},
			whileCutOff("log purged", asAdmin("SELECT pg_switch_wal()", "CHECKPOINT")),
			{name: "sessions ended", inject: asAdmin("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = 'doorlist'")},
		},
		textType: "text", spellNumber: "'key' || lpad(n::text, 10, '0')",
		numbers:    "SELECT generate_series(0, %d) AS n",
		onConflict: "ON CONFLICT (k) DO UPDATE SET", swap: swapInTransaction,
	}
}

func startSQLite(t *testing.T, _ database.FeedKind) server {
	path := filepath.Join(t.TempDir(), "shop.db")
	app, err := sql.Open("sqlite", path+"?_pragma=busy_timeout(60000)&_pragma=journal_mode(wal)&_pragma=synchronous(off)&_txlock=immediate")
	testserver.Require(t, err)
	t.Cleanup(func() { app.Close() })
	app.SetMaxOpenConns(1)
	return server{
		app: app, ownerURL: "sqlite:" + path, guardURL: func(string) string { return "sqlite:" + path },
		faults: []fault{
			setupRemoved(),
			{name: "changes pruned", inject: func(r *run) {
				// In one commit, so that no guard can read the entry in between.
				r.writes.gate.Lock()
				defer r.writes.gate.Unlock()
				var tx transaction
				r.put(&tx, "t", r.newKey())
				r.put(&tx, "t", r.newKey())
				tx.add("DELETE FROM %s WHERE seq < (SELECT max(seq) FROM %[1]s)", changetable.Name)
				r.must(r.commit(tx, false))
			}},
			{name: "log purged", harmless: true, inject: func(r *run) { r.exec("PRAGMA wal_checkpoint(TRUNCATE)") }},
			{name: "vacuumed", inject: func(r *run) { r.exec("VACUUM") }},
		},
		textType: "TEXT COLLATE NOCASE", foldsCase: true, spellNumber: "printf('key%010d', n)",
		numbers:    "WITH RECURSIVE c(n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM c WHERE n < %d) SELECT n FROM c",
		onConflict: "ON CONFLICT (k) DO UPDATE SET", swap: swapInTransaction,
	}
}
