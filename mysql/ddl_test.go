package mysql_test

import (
	"strings"
	"testing"
)

func TestDDLOnTheTableEndsItsSubscription(t *testing.T) {
	on(t, all, func(r *rig) {
		db := r.open()
		r.exec("CREATE TABLE bystander (id INT PRIMARY KEY)")
		bystander := r.watch(db, "bystander", "")
		const partitioned = "CREATE TABLE other (id INT PRIMARY KEY) PARTITION BY HASH (id) PARTITIONS 1;"
		statements := []string{
			"TRUNCATE t",
			"ALTER TABLE t ADD v INT FIRST",
			"/* tool */ alter /*!50100 TABLE */ `{}` . `t` MODIFY id BIGINT",
			"SET sql_mode = 'ANSI_QUOTES'; ALTER TABLE \"t\" FORCE",
			"CREATE TABLE other LIKE t; RENAME TABLE t TO old, other TO t",
			"USE mysql; DROP TABLE IF EXISTS {}.missing, {}.t",
			"DROP INDEX `PRIMARY` ON t",
			partitioned + "ALTER TABLE other EXCHANGE PARTITION p0 WITH TABLE t",
			"ALTER TABLE t DISCARD TABLESPACE",
		}
		if r.mariadb() {
			statements = append(statements, "CREATE OR REPLACE TABLE t (id INT PRIMARY KEY) SELECT 1 id",
				"CREATE OR REPLACE SEQUENCE t", "CREATE OR REPLACE INDEX u ON t (id)",
				"SET STATEMENT lock_wait_timeout = 5 FOR TRUNCATE TABLE t")
		}
		for _, statement := range statements {
			r.Log(statement)
			r.exec("DROP TABLE IF EXISTS t, other, old; CREATE TABLE t (id INT PRIMARY KEY)")
			w := r.watch(db, "t", "")
			w.expect("", "")
			r.session()(strings.ReplaceAll(statement, "{}", r.schema))
			w.expectLost("changed the table")
			bystander.expect("", "")
		}
		r.exec("DROP DATABASE " + r.schema)
		bystander.expectLost("DROP")
	})
}

func TestUnrelatedDDLCostsNothing(t *testing.T) {
	onBothFeeds(t, all, func(r *rig, watch func(string) *watcher) {
		r.exec("CREATE TABLE t (id INT PRIMARY KEY AUTO_INCREMENT)")
		w := watch("")
		if strings.HasSuffix(r.Name(), "triggers") {
			r.age()
			w.expect("", "")
		}
		r.session()(strings.ReplaceAll(`
			CREATE TABLE _t_new LIKE t;
			ALTER TABLE _t_new ADD t INT COMMENT 'select t', ADD FOREIGN KEY (t) REFERENCES t (id);
			CREATE INDEX t ON _t_new (t);
			RENAME TABLE _t_new TO tt;
			DROP TABLE tt;
			CREATE TABLE copy SELECT * FROM t;
			CREATE TABLE IF NOT EXISTS t (id INT);
			CREATE VIEW v AS SELECT * FROM t;
			CREATE PROCEDURE p() DELETE FROM t;
			CREATE TEMPORARY TABLE scratch SELECT 1; DROP TEMPORARY TABLE scratch;
			CREATE DATABASE {}x; CREATE TABLE {}x.t (v TEXT); INSERT INTO {}x.t VALUES (''); ALTER TABLE {}x.t FORCE; DROP DATABASE {}x;
			CREATE USER {}; GRANT SELECT ON t TO {}; ALTER USER {} IDENTIFIED BY 'x'; DROP USER {};
			ANALYZE TABLE t; FLUSH TABLES; FLUSH BINARY LOGS;
			INSERT INTO t VALUES (5)`, "{}", r.schema))
		w.expect("5", "")
	})
}

func TestStatementFormatWritesEndEverySubscription(t *testing.T) {
	on(t, all, func(r *rig) {
		r.exec(`CREATE TABLE t (id INT PRIMARY KEY); CREATE TABLE other (id INT);
			CREATE TRIGGER relay AFTER INSERT ON other FOR EACH ROW INSERT INTO t VALUES (NEW.id);
			CREATE FUNCTION f() RETURNS INT DETERMINISTIC BEGIN INSERT INTO t VALUES (4); RETURN 1; END`)
		db := r.open()
		session := r.session()
		session("SET binlog_format = 'STATEMENT'")
		for _, statement := range []string{
			"INSERT INTO t VALUES (1)",
			"SET @id = 2; INSERT INTO other VALUES (@id)",
			r.loadData("3\n"),
			"DO f()",
		} {
			w := r.watch(db, "t", "")
			session(statement)
			w.expectLost("binlog_format")
		}

		// A rescan between the prepare and the commit would miss the row.
		session("XA START 'x'; INSERT INTO t VALUES (5); XA END 'x'; XA PREPARE 'x'")
		w := r.watch(db, "t", "")
		w.expect("", "")
		session("XA COMMIT 'x'")
		w.expectLost("binlog_format")
	})
}

func TestProviderHousekeepingIsIgnored(t *testing.T) {
	on(t, bothOlder, func(r *rig) {
		r.exec("CREATE TABLE t (id INT PRIMARY KEY)")
		w := r.watch(r.open(), "t", "")
		const beat = "INSERT INTO mysql.rds_heartbeat2(id, value) values (1,1700000000000) ON DUPLICATE KEY UPDATE value = 1700000000000"
		r.session()(`CREATE TABLE mysql.rds_heartbeat2 (id INT PRIMARY KEY, value BIGINT);
			SET binlog_format = 'STATEMENT'; ` + beat + "; " + r.pick("SET STATEMENT max_statement_time=60 FOR ", "") + beat + `;
			DELETE FROM mysql.rds_heartbeat2 where id = 1; DROP TABLE mysql.rds_heartbeat2`)
		w.expect("", "")
	})
}

// Such a write is left to the sweep. This pins that it is, and that a rebuild mends it.
func TestAWriteThatSkipsTheLogIsFoundOnlyByAScan(t *testing.T) {
	on(t, bothOlder, func(r *rig) {
		r.exec("CREATE TABLE t (id INT PRIMARY KEY)")
		w := r.watch(r.open(), "t", "")
		r.session()("SET sql_log_bin = 0; INSERT INTO t VALUES (1)")
		w.expect("", "")
		w.same("scanned", w.scan(), w.ids("1"))
	})
}
