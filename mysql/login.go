package mysql

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"regexp"
	"strings"

	wire "github.com/go-mysql-org/go-mysql/mysql"
	sqldriver "github.com/go-sql-driver/mysql"
)

// negotiate makes the first connection, with the best TLS that the server has.
// tlsOptional says that even none would do.
func (s *server) negotiate(ctx context.Context, tlsOptional bool) error {
	err := s.introduce(ctx)
	switch {
	case tlsOptional && errors.Is(err, sqldriver.ErrNoTLS):
		s.config.TLS = nil
	case s.config.TLS != nil && noCommonTLS(err):
		// MySQL 5.7 has no key exchange that Go offers by default, and its builds
		// before 5.7.28 have no TLS 1.2.
		s.config.TLS.MaxVersion = tls.VersionTLS12
		s.config.TLS.CipherSuites = []uint16{
			tls.TLS_RSA_WITH_AES_256_GCM_SHA384, tls.TLS_RSA_WITH_AES_128_GCM_SHA256,
			tls.TLS_RSA_WITH_AES_256_CBC_SHA, tls.TLS_RSA_WITH_AES_128_CBC_SHA,
		}
		if tlsOptional {
			s.config.TLS.MinVersion = tls.VersionTLS11
		}
	default:
		return err
	}
	return s.introduce(ctx)
}

// noCommonTLS recognises a failure to agree on a version or a cipher.
func noCommonTLS(err error) bool {
	_, plain := errors.AsType[tls.RecordHeaderError](err) // old servers refuse in their own protocol
	return plain || err != nil && (strings.Contains(err.Error(), "tls: handshake failure") || strings.Contains(err.Error(), "protocol version"))
}

// A loginError is the failure of the log's client to log in. It has fewer ways to
// than the driver of the pools, which has logged in as the same account.
type loginError struct{ error }

func (e loginError) Unwrap() error { return e.error }

var unknownPlugin = regexp.MustCompile(`auth plugin '(\w+)' is not supported`)

// loginAdvice explains a [loginError] that another try would not mend.
func (s *server) loginAdvice(ctx context.Context, err error) (detail, fix string, ok bool) {
	if _, ok := errors.AsType[loginError](err); !ok {
		return "", "", false
	}
	switch plugin := unknownPlugin.FindStringSubmatch(err.Error()); {
	case plugin != nil:
		return fmt.Sprintf("the account logs in with %s, which the reader of the binary log cannot", plugin[1]), s.changeLoginSQL(ctx), true
	case denied(err) && s.config.TLS == nil && !s.mariadb:
		// go-mysql takes the byte that ends the server's salt for part of it.
		return "the reader of the binary log was refused the login: with sha256_password and no TLS, it cannot send a long password",
			"check that the password is still right, and connect with TLS (ssl-mode=REQUIRED)" + orTriggers, true
	case denied(err):
		return "the reader of the binary log was refused the login", "check that the password in the URL is still the account's", true
	}
	return "", "", false
}

// changeLoginSQL moves the account to a login that the log's client has. Pasted
// as it is, it is a syntax error, and so cannot set a password that nobody chose.
func (s *server) changeLoginSQL(ctx context.Context) string {
	install, login := "", "WITH caching_sha2_password BY <password>"
	if s.mariadb {
		install, login = "INSTALL SONAME 'auth_ed25519';\n", "VIA ed25519 USING PASSWORD(<password>)"
	}
	return "-- For <password> put the account's own, in quotes. Its other clients will log in this way too.\n" +
		install + "ALTER USER " + s.account(ctx, s.admin) + " IDENTIFIED " + login + ";" + orTriggersAfterSQL
}

// plainLoginAdvice returns what to add to the advice on a login that was denied.
// The server answers a want of TLS as it does a wrong password.
func (s *server) plainLoginAdvice(err error) string {
	if s.config.TLS != nil || !hasCode(err, wire.ER_ACCESS_DENIED_ERROR) {
		return ""
	}
	return "; this connection has no TLS, which an account with REQUIRE SSL needs, as does sha256_password on MySQL 5.7 before 5.7.28"
}
