package mysql_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/doorlist-go/doorlist/mysql"
)

// A silentAlter replaces the rows of a table. It fires no trigger, and SHOW CREATE
// TABLE prints what it did before.
type silentAlter struct {
	table string
	run   func(r *rig, table string, barrier func())
	// needsProcess is set if, on MariaDB, an account with no right outside the database misses it.
	needsProcess bool
}

const (
	alterColumns = " (id INT AUTO_INCREMENT PRIMARY KEY, v INT)"
	renumber     = "ALTER TABLE `{}` DROP PRIMARY KEY, DROP id, ADD id INT AUTO_INCREMENT PRIMARY KEY FIRST"
	clearValues  = "ALTER TABLE `{}` DROP v, ADD v INT"
)

func statements(sql string) func(*rig, string, func()) {
	return func(r *rig, table string, _ func()) {
		r.exec(strings.NewReplacer("{}", table, "{hidden}", r.schema+"hidden.twin").Replace(sql))
	}
}

// importRows gives a table the rows of the table "donor".
func importRows(r *rig, table string, afterDiscard func()) {
	r.exec("ALTER TABLE " + table + " DISCARD TABLESPACE")
	afterDiscard()
	session, dir := r.session(), r.server.Dir.Join("data/"+r.schema)+"/"
	session("FLUSH TABLES donor FOR EXPORT")
	for _, extension := range []string{".ibd", ".cfg"} {
		content, err := os.ReadFile(dir + "donor" + extension)
		r.must(err)
		r.must(os.WriteFile(dir+table+extension, content, 0o644))
	}
	session("UNLOCK TABLES; ALTER TABLE " + table + " IMPORT TABLESPACE")
}

func TestAltersThatKeepTheDefinitionAreDetected(t *testing.T) {
	const twin = alterColumns + " PARTITION BY HASH (id) PARTITIONS 1"
	alters := []silentAlter{
		{table: `re'numbered\é表`, run: statements(renumber)},
		{table: "cleared", run: statements(clearValues)},
		{table: "imported", run: func(r *rig, table string, _ func()) { importRows(r, table, func() {}) }},
		{table: "imported_slowly", run: importRows},
		{table: "swapped_and_gone", run: statements("CREATE TABLE twin" + twin + "; ALTER TABLE twin EXCHANGE PARTITION p0 WITH TABLE {}; DROP TABLE twin")},
		{table: "swapped_unseen", run: statements("ALTER TABLE {hidden} EXCHANGE PARTITION p0 WITH TABLE {}"), needsProcess: true},
		{table: "swapped_slowly", run: exchangeBehindALock, needsProcess: true},
	}
	on(t, all, func(r *rig) {
		r.exec(fmt.Sprintf("CREATE DATABASE %shidden CHARSET latin1; CREATE TABLE %[1]shidden.twin%s", r.schema, twin))
		r.exec("CREATE TABLE donor" + alterColumns + "; INSERT INTO donor VALUES (8, 8)")
		for _, a := range append(alters, silentAlter{table: "bystander"}) {
			r.exec(fmt.Sprintf("CREATE TABLE `%s`%s; INSERT INTO `%[1]s` VALUES (7, 7)", a.table, alterColumns))
			r.install(a.table, "")
		}
		db, blindDB := r.openTriggers(), r.openBlind()
		if r.mariadb() {
			r.warns(blindDB, "cleared", "GRANT PROCESS")
		} else {
			r.warns(blindDB, "cleared", "GRANT REPLICATION CLIENT")
		}
		r.age()
		bystander := r.watch(db, "bystander", "")
		r.behindALock("SELECT * FROM donor", "ALTER TABLE donor COMMENT ''", func() { bystander.expect("", "") })

		for _, a := range alters {
			w, blind := r.watch(db, a.table, ""), r.watch(blindDB, a.table, "")
			r.exec("ALTER TABLE donor COMMENT ?; ANALYZE TABLE `"+a.table+"`", a.table) // neither is a reason to scan
			w.expect("", "")
			blind.expect("", "")
			a.run(r, a.table, func() { r.eventually(w.feed.CatchUp); r.eventually(blind.feed.CatchUp) })
			if _, lost := w.take(); lost == nil {
				r.Errorf("%s went unnoticed", a.table)
			}
			if _, lost := blind.take(); lost == nil && (!a.needsProcess || !r.mariadb()) {
				r.Errorf("%s went unnoticed without PROCESS", a.table)
			}
			bystander.expect("", "")
			blind.Close()
		}
	})
}

// exchangeBehindALock lets a barrier pass between the count of an ALTER and its effect.
func exchangeBehindALock(r *rig, table string, barrier func()) {
	twin := r.schema + "hidden.twin"
	r.behindALock("DELETE FROM "+twin, "ALTER TABLE "+twin+" EXCHANGE PARTITION p0 WITH TABLE "+table, barrier)
}

// behindALock runs meanwhile while alter waits for a transaction that has run statement.
func (r *rig) behindALock(statement, alter string, meanwhile func()) {
	r.behind("BEGIN; "+statement, alter, "%metadata lock", "COMMIT", meanwhile)
}

// behind runs meanwhile while waiter is in a state of waiting for a session, between its hold and its release.
func (r *rig) behind(hold, waiter, state, release string, meanwhile func()) {
	holder := r.session()
	holder(hold)
	done := make(chan error, 1)
	go func() {
		_, err := r.admin.ExecContext(r.ctx, waiter)
		done <- err
	}()
	r.awaitValue("SELECT COUNT(*) > 0 FROM information_schema.processlist WHERE state LIKE '"+state+"'", "1")
	meanwhile()
	holder(release)
	r.must(<-done)
}

func TestAnAlterInTheSameSecondAsTheLastIsDetected(t *testing.T) {
	on(t, both, func(r *rig) {
		r.exec("CREATE TABLE t" + alterColumns + "; INSERT INTO t VALUES (7, 7)")
		r.install("t", "")
		dbs := []*mysql.DB{r.openTriggers(), r.openBlind()}
		created := func() string {
			return r.value("SELECT create_time FROM information_schema.tables WHERE table_schema = DATABASE() AND table_name = 't'")
		}
		// A slow machine may never fit both in a second, and then tests the time of creation.
		for tries, same := 0, false; !same && tries < 5; tries++ {
			statements(clearValues)(r, "t", nil)
			before := created()
			w, blind := r.watch(dbs[0], "t", ""), r.watch(dbs[1], "t", "")
			statements(clearValues)(r, "t", nil)
			same = created() == before
			w.expectLost()
			blind.expectLost()
		}
	})
}

func TestPartitionsAreFollowedOrRefused(t *testing.T) {
	on(t, both, func(r *rig) {
		r.exec("CREATE TABLE t (id INT PRIMARY KEY); CREATE DATABASE " + r.schema + "other")
		r.install("t", "")
		blindDB := r.openURL(r.user("SELECT, TRIGGER, INSERT, DELETE, EXECUTE ON "+r.schema+".*", "SELECT ON "+r.schema+"other.*"), mysql.WithTriggers())
		r.exec("CREATE TABLE " + r.schema + "other.twin (id INT PRIMARY KEY) PARTITION BY HASH (id) PARTITIONS 1")
		if r.mariadb() {
			r.refuses(blindDB, "t", "", "EXCHANGE PARTITION", "GRANT PROCESS")
		}

		r.exec("CREATE TABLE parts (id INT PRIMARY KEY) PARTITION BY HASH (id) PARTITIONS 1")
		defer r.exec("DROP TABLE parts") // other tests' accounts can see it
		r.install("parts", "")
		w := r.watch(r.openTriggers(), "parts", "")
		r.exec("INSERT INTO parts VALUES (1)")
		w.expect("1", "")
		r.exec("ALTER TABLE parts EXCHANGE PARTITION p0 WITH TABLE t")
		w.expectLost()
	})
}
