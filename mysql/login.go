package mysql

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"regexp"
	"strings"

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
func (s *server) loginAdvice(err error) (detail, fix string, ok bool) {
	if _, ok := errors.AsType[loginError](err); !ok {
		return "", "", false
	}
	const another = "give doorlist an account that logs in with "
	usable := "caching_sha2_password"
	if s.mariadb {
		usable = "ed25519 or mysql_native_password"
	}
	switch plugin := unknownPlugin.FindStringSubmatch(err.Error()); {
	case plugin != nil:
		return fmt.Sprintf("the account logs in with %s, which the reader of the binary log cannot", plugin[1]), another + usable + orTriggers, true
	case denied(err) && s.config.TLS == nil && !s.mariadb:
		// go-mysql takes the byte that ends the server's salt for part of it.
		return "the reader of the binary log was refused the login: with sha256_password and no TLS, it cannot send a long password",
			"check that the password is still right, and connect with TLS (ssl-mode=REQUIRED); or " + another + usable + orTriggers, true
	case denied(err):
		return "the reader of the binary log was refused the login", "check that the password in the URL is still the account's", true
	}
	return "", "", false
}
