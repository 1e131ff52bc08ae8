package mysql_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/doorlist-go/doorlist/internal/testing/testserver"
	"github.com/doorlist-go/doorlist/mysql"
	"github.com/doorlist-go/doorlist/setup"
)

func TestBadURLs(t *testing.T) {
	r := &rig{T: t}
	const base = "mysql://ann:" + testserver.MySQLPassword + "@127.0.0.1:1"
	for url, want := range map[string]string{
		base:                                   "needs a user, a host and a database",
		"mysql:///shop":                        "needs a user, a host and a database",
		"ann:open-sesame@127.0.0.1:1/app":      "malformed",
		"mysql://ann:open-sesame#@127.0.0.1/a": "percent-encoded",
		base + "/shop?tls=custom":              "ssl-mode",
		base + "/shop?ssl-mode=maybe":          "VERIFY_IDENTITY",
		base + "/shop?ssl-ca=missing.pem":      "missing.pem",
		base + "/shop?ssl-ca=url.go":           "holds no certificate",
		base + "/shop?ssl-cert=url.go":         "ssl-key",
	} {
		_, err := mysql.Open(t.Context(), url)
		r.refused(err, want)
	}
}

func TestBadLogins(t *testing.T) {
	on(t, both, func(r *rig) {
		for url, want := range map[string]string{
			strings.Replace(r.url(), "@", "x@", 1): "check the user and the password",
			r.url() + "x":                          "check the database's name",
			r.urlAt(r.proxyToNowhere()):            "check the host and the port",
		} {
			_, err := mysql.Open(r.ctx, url)
			r.refused(err, want)
		}
	})
}

func TestTablesThatCannotBeGuarded(t *testing.T) {
	on(t, both, func(r *rig) {
		r.exec("CREATE TABLE parent (id INT PRIMARY KEY)")
		db := r.open()
		cases := [][3]string{
			{"", "", "does not exist"},
			{"TABLE {} (id INT PRIMARY KEY)", "nope", "no column"},
			{"TABLE {} (a INT, b INT, UNIQUE (a, b))", "a", "as a list"},
			{"TABLE {} (a INT)", "", "no primary key"},
			{"TABLE {} (a VARCHAR(99), INDEX (a(9)))", "a", "ADD UNIQUE (`a`);"},
			{"TABLE {} (a ENUM('😀') CHARSET utf8mb4 PRIMARY KEY)", "", "enum"},
			{"TABLE {} (a DECIMAL(5, 2) PRIMARY KEY)", "", "decimal"},
			{"TABLE {} (a INT, b INT AS (a + 1) VIRTUAL UNIQUE)", "b", "virtual"},
			{"TABLE {} (a INT PRIMARY KEY) ENGINE = MyISAM", "", "ENGINE = InnoDB"},
			{"VIEW {} AS SELECT * FROM parent", "id", "view"},
		}
		if r.mariadb() {
			cases = append(cases, [3]string{"TABLE {} (v TEXT COMPRESSED, a INT PRIMARY KEY)", "", "cannot be read from the binary log"},
				[3]string{"TABLE {} (a INT PRIMARY KEY) WITH SYSTEM VERSIONING", "", "SYSTEM VERSIONED"})
		}
		for i, c := range cases {
			table := fmt.Sprint("t", i)
			if c[0] != "" {
				r.exec("CREATE " + strings.Replace(c[0], "{}", table, 1))
			}
			r.refuses(db, table, c[1], c[2])
		}
	})
}

func TestMissingRights(t *testing.T) {
	on(t, both, func(r *rig) {
		r.exec(`CREATE TABLE parent (id INT PRIMARY KEY);
			CREATE TABLE t (id INT PRIMARY KEY, up INT, FOREIGN KEY (up) REFERENCES parent (id) ON DELETE CASCADE)`)
		const slave, client = "REPLICATION SLAVE ON *.*", "REPLICATION CLIENT ON *.*"
		everything := "SELECT ON " + r.schema + ".*"
		r.refuses(r.openURL(r.user(everything, slave)), "t", "", "GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO `user")
		r.refuses(r.openURL(r.user(everything, client)), "t", "", "GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO `user")
		r.refuses(r.openURL(r.user("SELECT (id) ON t", slave, client)), "t", "", "GRANT SELECT ON `"+r.schema+"`.`t`")
		r.refuses(r.openURL(r.user("SELECT ON t", slave, client)), "t", "", "GRANT SELECT ON `"+r.schema+"`.`parent`")

		findings, err := r.openURL(r.user("SELECT ON t", "SELECT ON parent", slave, client)).Check(r.ctx, "t", "")
		r.must(err)
		r.must(setup.Refusal(findings))
	})
}

func TestServerSettingsThatHideWrites(t *testing.T) {
	on(t, all, func(r *rig) {
		r.exec("CREATE TABLE t (id INT PRIMARY KEY)")
		r.run("format", func(r *rig) {
			r.exec("CREATE TABLE t (id INT PRIMARY KEY); SET GLOBAL binlog_format = 'MIXED'")
			defer r.exec("SET GLOBAL binlog_format = 'ROW'")
			r.refuses(r.open(), "t", "", "SET GLOBAL binlog_format = 'ROW'")
		})
		if r.server.Flavor == testserver.MySQL8 {
			r.global("binlog_order_commits", "OFF")
			r.refuses(r.open(), "t", "", "binlog_order_commits")
		}
	})
}

func TestServerOptionsThatHideWrites(t *testing.T) {
	t.Parallel()
	for option, want := range map[string]string{"--skip-log-bin": "log_bin", "--binlog-ignore-db=scratch": "binlog-ignore-db"} {
		t.Run(option, func(t *testing.T) {
			r := ownServer(t, testserver.MariaDB, option)
			r.exec("CREATE TABLE t (id INT PRIMARY KEY)")
			r.refuses(r.open(), "t", "", want, "--feed triggers")

			r.install("t", "")
			w := r.watch(r.openTriggers(), "t", "")
			r.exec("INSERT INTO t VALUES (1)")
			w.expect("1", "")
		})
	}
}

func TestServerDefaultsDoNotChangeWhatIsRead(t *testing.T) {
	on(t, both, func(r *rig) {
		r.exec("CREATE TABLE t (k CHAR(5) COLLATE " + r.pick("utf8mb4_nopad_bin", "utf8mb4_0900_bin") + " PRIMARY KEY)")
		write := r.session()
		write("DO 0")
		r.global("autocommit", "OFF")
		r.global("sql_select_limit", "1")
		r.global("sql_mode", "'ANSI,PAD_CHAR_TO_FULL_LENGTH,NO_BACKSLASH_ESCAPES'")
		db := r.open()
		w := r.watch(db, "t", "")
		load, err := db.JSONLoader(r.ctx, "t", "", nil)
		r.must(err)
		for want := range 2 {
			rows, err := load(r.ctx, []string{"a", `'\`})
			r.must(err)
			if len(rows) != 2*want {
				r.Fatalf("loaded %s", rows)
			}
			write(`REPLACE INTO t VALUES ('a'), ('''\\')`)
		}
		w.same("scanned", w.scan(), w.ids("a", `'\`))
	})
}

func TestAwkwardNames(t *testing.T) {
	const table, key = "se`le.ct 'é?\"", "or`der?"
	on(t, both, func(r *rig) {
		r.session()("CREATE TABLE `se``le.ct 'é?\"` (`or``der?` VARCHAR(9) PRIMARY KEY, `*` INT)")
		r.session()("INSERT INTO `se``le.ct 'é?\"` SELECT n, 0 FROM " + numbers(20_001))
		r.install(table, "OR`DER?")
		watchers := []*watcher{r.watch(r.open(), table, key), r.watch(r.openTriggers(), table, "")}
		r.session()("INSERT INTO `se``le.ct 'é?\"` VALUES ('new', 0)")
		for _, w := range watchers {
			w.expect("new", "")
		}
		if n := len(watchers[0].scan()); n != 20_002 {
			r.Errorf("scanned %d keys", n)
		}
		load, err := r.open().JSONLoader(r.ctx, table, key, []string{"*"})
		r.must(err)
		rows, err := load(r.ctx, []string{"7"})
		r.must(err)
		if got := string(rows["7"]); got != "{\"or`der?\":\"7\",\"*\":0}" {
			r.Error(got)
		}
		r.session()("ALTER TABLE `se``le.ct 'é?\"` ADD v INT")
		for _, w := range watchers {
			w.expectLost()
		}
	})
}

func TestTLSOnEveryConnection(t *testing.T) {
	on(t, []*flavor{mysql9}, func(r *rig) {
		r.exec("CREATE TABLE t (id INT PRIMARY KEY)")
		url := r.user("SELECT ON t", "REPLICATION SLAVE, REPLICATION CLIENT ON *.*")
		name, _, _ := strings.Cut(strings.TrimPrefix(url, "mysql://"), "@")
		r.exec("ALTER USER " + name + " REQUIRE X509")
		// The server has made these for itself. Its certificate names no host.
		data := r.server.Dir.Join("data/")
		client := "&ssl-cert=" + data + "/client-cert.pem&ssl-key=" + data + "/client-key.pem"
		w := r.watch(r.openURL(url+"?ssl-mode=VERIFY_CA&ssl-ca="+data+"/ca.pem"+client), "t", "")
		r.exec("INSERT INTO t VALUES (1)")
		w.expect("1", "")
		r.must(w.db.SQL().PingContext(r.ctx))

		for params, want := range map[string]string{
			"?ssl-ca=" + data + "/ca.pem" + client:                             "ssl-mode=VERIFY_CA",
			"?ssl-mode=VERIFY_CA&ssl-ca=" + data + "/client-cert.pem" + client: "set ssl-ca",
			"?ssl-mode=REQUIRED&ssl-ca=" + data + "/ca.pem":                    "would ignore ssl-ca",
			"?ssl-mode=DISABLED":                                               "Access denied",
		} {
			_, err := mysql.Open(r.ctx, url+params)
			r.refused(err, want)
		}
	})
}

func TestRequiredTLSIsRefusedByAServerWithNone(t *testing.T) {
	on(t, []*flavor{mariadb}, func(r *rig) {
		if r.value("SELECT @@have_ssl") != "YES" {
			_, err := mysql.Open(r.ctx, r.url()+"?ssl-mode=REQUIRED")
			r.refused(err, "give the server a certificate")
		}
	})
}
