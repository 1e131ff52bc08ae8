package mysql_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/doorlist-go/doorlist/internal/testing/testserver"
	"github.com/doorlist-go/doorlist/mysql"
)

func TestALoginFollowsTheLogOrSaysWhyNot(t *testing.T) {
	on(t, []*flavor{mysql9}, func(r *rig) {
		r.exec("CREATE TABLE t (id INT PRIMARY KEY)")
		logins := []string{"WITH sha256_password BY '%s'", "WITH caching_sha2_password BY '%s'"}
		const password = "longer-than-the-salt-of-twenty-bytes"
		for _, login := range logins {
			for _, mode := range []string{"DISABLED", "PREFERRED"} {
				r.Run(strings.Fields(login)[1]+" "+mode, func(t *testing.T) {
					r := &rig{T: t, ctx: r.ctx, server: r.server, schema: r.schema, admin: r.admin}
					url := r.user("SELECT ON t", "REPLICATION SLAVE, REPLICATION CLIENT ON *.*")
					name, _, _ := strings.Cut(strings.TrimPrefix(url, "mysql://"), "@")
					r.exec("ALTER USER " + name + " IDENTIFIED " + fmt.Sprintf(login, password))
					db := r.openURL(r.urlAs(name+":"+password) + "?ssl-mode=" + mode)
					if mode == "DISABLED" && strings.Contains(login, " sha256") {
						r.refuses(db, "t", "", "sha256_password", "ssl-mode=REQUIRED")
						return
					}
					w := r.watch(db, "t", "")
					r.exec("REPLACE INTO t VALUES (?)", databases.Add(1))
					if len(w.changes().written) != 1 {
						r.Error("the write was not delivered")
					}
				})
			}
		}
	})
}

func TestALoginDeniedForWantOfTLSSaysSo(t *testing.T) {
	on(t, []*flavor{mysql9}, func(r *rig) {
		url := r.user("SELECT ON *")
		name, _, _ := strings.Cut(strings.TrimPrefix(url, "mysql://"), "@")
		r.exec("ALTER USER " + name + " REQUIRE SSL")
		if _, err := mysql.Open(r.ctx, url+"?ssl-mode=DISABLED"); err == nil || !strings.Contains(err.Error(), "has no TLS") {
			r.Errorf("the error is %v", err)
		}
		r.openURL(url)
	})
}

func TestAWritableOldPrimaryIsLeft(t *testing.T) {
	on(t, []*flavor{mariadb}, func(r *rig) {
		other, err := testserver.StartMySQL(r.ctx, r.server.Flavor)
		r.must(err)
		r.Cleanup(func() { other.Close() })
		second := rigOn(r.T, other, r.schema)
		r.exec("CREATE TABLE t (id INT PRIMARY KEY)")
		second.exec("CREATE TABLE t (id INT PRIMARY KEY)")
		p := r.proxy()
		db := r.openURL(r.urlAt(p.Addr()))
		w := r.watch(db, "t", "")
		p.Redirect(other.Addr()) // and no load opens a connection
		w.losesSoon("another server")

		// The new primary keeps a link to the old, for failing back.
		second.exec(fmt.Sprintf("CHANGE MASTER TO MASTER_HOST = '127.0.0.1', MASTER_PORT = %d, MASTER_USER = 'root', MASTER_LOG_FILE = '%s'; START SLAVE",
			r.server.Port, r.freshLogFile()))
		r.eventually(func(context.Context) error {
			if second.status("Slaves_running") == 0 {
				return errors.New("replication is not running")
			}
			return nil
		})
		r.refuses(r.openURL(second.url()), "t", "", "sole-writer=true")
		for _, db := range []*mysql.DB{r.openURL(second.url(), mysql.WithSoleWriter()), r.openURL(second.url() + "?sole-writer=true")} {
			w := r.watch(db, "t", "")
			second.exec("DELETE FROM t; INSERT INTO t VALUES (1)")
			w.same("written", w.changes().written, w.ids("1"))
			r.must(db.SQL().PingContext(r.ctx))
		}
		second.exec("SET GLOBAL read_only = ON")
		r.refuses(r.openURL(second.url(), mysql.WithSoleWriter()), "t", "", "read-only")
	})
}
