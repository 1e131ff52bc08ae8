package mysql

import (
	"crypto/tls"
	"fmt"
	"strings"
	"testing"

	sqldriver "github.com/go-sql-driver/mysql"
)

func (a address) tlsMode() tlsMode {
	switch c := a.config.TLS; {
	case c == nil:
		return tlsDisabled
	case a.tlsOptional:
		return tlsPreferred
	case c.VerifyConnection != nil:
		return tlsVerifyCA
	case c.InsecureSkipVerify:
		return tlsRequired
	}
	return tlsVerifyIdentity
}

func TestConnectionStringsOfOtherClients(t *testing.T) {
	const usual, socket = "ann secret tcp db:3306 shop", "ann secret unix /run/my.sock shop"
	for raw, want := range map[string]string{
		"mysql://ann:secret@db/shop?charset=utf8mb4":                                   usual,
		"mysql+pymysql://ann:secret@db:3306/shop":                                      usual,
		"mariadb+mariadbconnector://ann:secret@db/shop":                                usual,
		"mysql2://ann:secret@db/shop?pool=5&encoding=utf8&reconnect=true":              usual,
		"mysql://ann:secret@db/shop?connection_limit=5&socket_timeout=3&schema=public": usual,
		"mysql://ann:secret@tcp(db:3306)/shop?x-migrations-table=m":                    usual,
		"ann:secret@tcp(db)/shop?parseTime=True&loc=Asia/Shanghai&strict=true":         usual,

		"jdbc:mysql://db/shop?user=ann&password=secret&serverTimezone=GMT%2B8&allowPublicKeyRetrieval=true": usual,
		"jdbc:mariadb://db/shop?user=ann&amp;password=secret&amp;sessionVariables=a=1;b=2":                  usual,

		"jdbc:mysql://db/shop?user=ann@db&password=p@ss#": "ann@db p@ss# tcp db:3306 shop",
		"mysql:p@/s?s:#%@tcp([::1]:7)/shop":               "mysql p@/s?s:#% tcp [::1]:7 shop",
		"ann@/shop":                                       "ann  tcp 127.0.0.1:3306 shop",

		"ann:secret@unix(/run/my.sock)/shop":                         socket,
		"mysql+mysqldb://ann:secret@/shop?unix_socket=/run/my.sock":  socket,
		"mysql://ann:secret@localhost/shop?socket=(/run/my.sock)":    socket,
		"mysql://ann:secret@%2Frun%2Fmy.sock/shop":                   socket,
		"jdbc:mariadb://ann:secret@db/shop?localSocket=/run/my.sock": socket,
	} {
		a, err := parseURL(raw)
		if err != nil {
			t.Errorf("%s: %v", raw, err)
		} else if c := a.config; fmt.Sprint(c.User, " ", c.Passwd, " ", c.Net, " ", c.Addr, " ", c.DBName) != want || strings.Contains(a.redacted, "secret") {
			t.Errorf("%s is read as %s, and shown as %s", raw, c.FormatDSN(), a.redacted)
		}
	}
}

func TestTLSIsNeverWeakerThanAnotherClientWouldMakeIt(t *testing.T) {
	if err := sqldriver.RegisterTLSConfig("ours", &tls.Config{}); err != nil {
		t.Fatal(err)
	}
	defer sqldriver.DeregisterTLSConfig("ours")
	const url, mariadb = "mysql://ann@db/shop?", "jdbc:mariadb://db/shop?user=ann&"
	for want, all := range map[tlsMode][]string{
		tlsDisabled:  {url + "useSSL=false", url + "tls=false", url + "ssl_disabled=True", url + "socket=/s", mariadb + "sslMode=disable"},
		tlsPreferred: {url, url + "tls=preferred", url + "verifyServerCertificate=false", "ann@tcp(db)/shop"},
		tlsRequired: {
			url + "useSSL=true", url + "useSSL=false&requireSSL=true", url + "tls=skip-verify", url + "sslaccept=accept_invalid_certs",
			url + `ssl={"rejectUnauthorized":false}`, url + "socket=/s&ssl-mode=REQUIRED", mariadb + "useSsl=true&trustServerCertificate=true",
		},
		tlsVerifyCA: {url + "useSSL=true&verifyServerCertificate=true", url + "tls=true&ssl-mode=VERIFY_CA", url + "ssl_verify_cert=1"},
		tlsVerifyIdentity: {
			"ann@tcp(db)/shop?tls=true", "ann@tcp(db)/shop?tls=ours", url + "sslMode=VERIFY_IDENTITY", url + "sslaccept=strict", url + "ssl=true",
			url + `ssl={"rejectUnauthorized":true}`, url + "ssl_mode=disabled&tls=true", mariadb + "useSsl=true", mariadb + "sslMode=verify-full",
		},
	} {
		for _, raw := range all {
			if a, err := parseURL(raw); err != nil {
				t.Errorf("%s: %v", raw, err)
			} else if got := a.tlsMode(); got != want || got == tlsVerifyIdentity && a.config.TLS.ServerName != "db" {
				t.Errorf("%s has the mode %d, want %d", raw, got, want)
			}
		}
	}
}

func TestConnectionStringsThatCannotBeHonoured(t *testing.T) {
	const url = "mysql://ann:secret@db/shop?"
	for raw, want := range map[string]string{
		url + "tls=custom":                                  "ssl-ca",
		url + "trustCertificateKeyStoreUrl=file:a":          "PEM files",
		url + "sslidentity=a.p12":                           "PEM files",
		url + "sslcert=missing.pem":                         "loading ssl-ca",
		url + `ssl={"ca":"a"}`:                              "unknown",
		url + "sll-mode=REQUIRED":                           "not supported",
		url + "ssl-mode=REQUIRED&sslMode=DISABLED":          "two values",
		url + "useSSL=perhaps":                              "useSSL is true or false",
		"jdbc:mysql://a,b/shop?user=ann&password=secret":    "primary alone",
		"jdbc:mysql:replication://a,b/shop?password=secret": "primary alone",
		"jdbc:mysql://db/shop?password=secret":              "needs a user",
		"jdbc:mysql://db/shop?user=ann&password=secret%":    "%25",
		"ann:secret@db:3306/shop":                           "tcp(host:port)",
		"mysql://ann:1/secret?password=x@db/shop":           "",
	} {
		if _, err := parseURL(raw); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s gives %v, want %q and no password", raw, err, want)
		}
	}
}

func FuzzPasswordsAreNotShown(f *testing.F) {
	f.Add("@", "/?#")
	f.Add("1/", "?a=b")
	f.Add("?user=", "")
	f.Fuzz(func(t *testing.T, before, after string) {
		password := before + "secret" + after
		if strings.Contains(before, "@") && strings.Contains(before, "/") { // it could be a whole URL
			t.Skip()
		}
		for _, raw := range []string{"mysql://ann:" + password + "@db/shop", "ann:" + password + "@tcp(db)/shop"} {
			if a, err := parseURL(raw); strings.Contains(fmt.Sprint(a.redacted, err), "secret") {
				t.Errorf("%s is shown as %s, %v", raw, a.redacted, err)
			}
		}
	})
}
