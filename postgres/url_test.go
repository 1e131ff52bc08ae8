package postgres

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/doorlist-go/doorlist/internal/testing/testserver"
)

func TestConnectionStrings(t *testing.T) {
	t.Parallel()
	for raw, want := range map[string]string{
		"postgres://u:s+cret@db/shop": "db:5432 may",
		"postgresql+psycopg2://u:s%2Bcret@db:6000/shop?sslmode=require&keepalives=1":        "db:6000 must",
		"postgresql+asyncpg://u:s+cret@db/shop?ssl=verify-full":                             "db:5432 verifies",
		"postgres://db/shop?user=u&password=s+cret&ssl=true&pool_max_conns=5":               "db:5432 must",
		"jdbc:postgresql://db/shop?user=u&password=s%2Bcret&ssl=true&ApplicationName=a+b":   "db:5432 verifies",
		"jdbc:postgresql://u:s+cret@db/shop?ssl=true&sslmode=require&prepareThreshold=0":    "db:5432 must",
		"jdbc:postgresql://u:s+cret@db/shop?ssl&sslfactory=org.postgresql.ssl.LibPQFactory": "db:5432 verifies",
		"jdbc:postgresql://u:s+cret@db/shop?currentSchema=a,b&connectTimeout=9":             "db:5432 may a,b",
		"postgresql://u:s+cret@db/shop?schema=My%20App&connection_limit=5&sslaccept=strict": `db:5432 verifies "My App", public`,
		"host=db port=6000 dbname=shop user=u password='s+cret' sslmode=disable pool=5":     "db:6000 never",
		"postgres://u:s+cret@/shop?host=/run/postgresql":                                    "/run/postgresql:5432 never",
		"postgres://u:s+cret@%2Frun%2Fpostgresql:6000/shop":                                 "/run/postgresql:6000 never",
		"jdbc:postgresql://u:s+cret@db/shop?sslfactory=com.example.Pinned":                  "sslfactory is not supported",
		"postgres://u:s+cret@db/shop?sslidentity=a.p12":                                     "sslidentity is not supported",
		"host=db password=s+cret gssencmode=require":                                        "gssencmode is not supported",
		"host=db password=s+cret ssl=true":                                                  "ssl is not supported",
		"postgres://u:s+cret@db/shop?sole-writer=perhaps":                                   "true or false",
		"host=db password='s+cret":                                                          "unterminated",
		"u:s+cret@db/shop":                                                                  "must begin with postgres://",
	} {
		config, err := parseConfig(raw, new(options))
		if err != nil {
			if !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "cret") {
				t.Errorf("%s: got the error %v, want %q", raw, err, want)
			}
			continue
		}
		tls := "verifies"
		switch {
		case config.TLSConfig == nil:
			tls = "never"
		case len(config.Fallbacks) > 0:
			tls = "may"
		case config.TLSConfig.InsecureSkipVerify:
			tls = "must"
		}
		got := strings.TrimSpace(fmt.Sprintf("%s:%d %s %s", config.Host, config.Port, tls, config.RuntimeParams["search_path"]))
		delete(config.RuntimeParams, "search_path")
		if got != want || config.User != "u" || config.Password != "s+cret" || config.Database != "shop" || len(config.RuntimeParams) != 6 {
			t.Errorf("%s: got %q, %s and %v, want %q", raw, got, address(config), config.RuntimeParams, want)
		}
	}
}

func TestMalformedSettingsAreRefusedAndNotQuoted(t *testing.T) {
	for _, raw := range []string{"host=db password=correct horse dbname=shop", "Server=db;Port=3306;Database=shop;Uid=u;Pwd=horse;"} {
		if _, err := parseConfig(raw, new(options)); err == nil || strings.Contains(err.Error(), "horse") {
			t.Errorf("%s: %v", raw, err)
		}
	}
}

func FuzzConnectionString(f *testing.F) {
	f.Add("s3 cr+t&=?#@%/", true)
	f.Fuzz(func(t *testing.T, password string, jdbc bool) {
		raw := "postgres://db/shop?password=" + strings.ReplaceAll(url.QueryEscape(password), "+", "%20")
		if jdbc {
			raw = "jdbc:postgresql://db/shop?password=" + url.QueryEscape(password)
		}
		if config, err := parseConfig(raw, new(options)); err == nil && password != "" && config.Password != password {
			t.Errorf("%s gave the password %q", raw, config.Password)
		}
	})
}

func TestSocketAndSchema(t *testing.T) {
	t.Parallel()
	server, err := testserver.StartPostgres(t.Context(), "unix_socket_directories = '.'")
	testserver.Require(t, err)
	defer server.Close()
	f := newFixtureOn(t, server, viaLog, "shop")
	f.exec(`CREATE SCHEMA "My App"; CREATE TABLE "My App".t (k int PRIMARY KEY)`)
	f.setUp("My App.t", "")
	f.db, err = Open(f.ctx, fmt.Sprintf("host=%s port=%d dbname=shop user=doorlist password=%s schema='My App'",
		server.Dir.Join("data"), server.Port, testserver.PostgresPassword))
	f.ok(err)
	defer f.db.Close()
	r := f.follow("t", "")
	f.exec(`INSERT INTO "My App".t VALUES (1)`)
	f.expect(r, "+1")
}

// A pooler that is told to ignore the connection's settings looks like this.
func TestPoolerIsRefused(t *testing.T) {
	t.Parallel()
	f := newFixture(t, viaTriggers)
	config := f.db.config.Copy()
	delete(config.RuntimeParams, "row_security")
	pooled := newPool(config, 1, f.db.admitControl)
	defer pooled.Close()
	if err := pooled.PingContext(f.ctx); err == nil || !strings.Contains(connectAdvice(err), "PgBouncer") {
		t.Errorf("got %v", err)
	}
}
