package mysql_test

import (
	"fmt"
	"testing"

	"github.com/doorlist-go/doorlist/internal/testing/testserver"
)

func TestOtherClientsConnectionStringsFollowATable(t *testing.T) {
	on(t, bothOlder, func(r *rig) {
		r.exec("CREATE TABLE t (k INT PRIMARY KEY)")
		for i, form := range []string{
			"%[1]s:%[2]s@unix(%[5]s)/%[4]s",
			"%[1]s:%[2]s@tcp(%[3]s)/%[4]s?charset=latin1&parseTime=True&loc=Local",
			"jdbc:mysql://%[3]s/%[4]s?useSSL=false&serverTimezone=UTC&user=%[1]s&password=%[2]s",
		} {
			url := fmt.Sprintf(form, testserver.MySQLUser, testserver.MySQLPassword, r.server.Addr(), r.schema, r.server.Dir.Join("socket"))
			w := r.watch(r.openURL(url), "t", "")
			r.exec("INSERT INTO t VALUES (?)", i)
			w.expect(fmt.Sprint(i), "")
			r.must(w.db.SQL().PingContext(r.ctx))
		}
	})
}
