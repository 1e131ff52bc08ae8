package mysql

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"database/sql/driver"
	"errors"
	"net"
	"slices"
	"strings"

	wire "github.com/go-mysql-org/go-mysql/mysql"
	sqldriver "github.com/go-sql-driver/mysql"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/sql/sqldb"
	"github.com/doorlist-go/doorlist/setup"
)

// A problem is a finding that ends the checks.
type problem struct{ check, detail, fix string }

func (p problem) Error() string { return p.Unwrap().Error() }

// Unwrap returns the problem as a [setup.RefusalError].
func (p problem) Unwrap() error { return problems{p}.Unwrap() }

// problems are to be mended in order.
type problems []problem

func (ps problems) Error() string { return ps.Unwrap().Error() }

// Unwrap returns the problems as one [setup.RefusalError].
func (ps problems) Unwrap() error { return setup.Refusal(ps.report()) }

func (ps problems) report() (r sqldb.Report) {
	for _, p := range ps {
		r.Refuse(p.check, p.detail, p.fix)
	}
	return r
}

// hasCode reports whether err is one of the given errors from the server,
// through either client.
func hasCode(err error, codes ...uint16) bool {
	if e, ok := errors.AsType[*sqldriver.MySQLError](err); ok {
		return slices.Contains(codes, e.Number)
	}
	e, ok := errors.AsType[*wire.MyError](err)
	return ok && slices.Contains(codes, e.Code)
}

func denied(err error) bool {
	return hasCode(err, wire.ER_ACCESS_DENIED_ERROR, wire.ER_DBACCESS_DENIED_ERROR, wire.ER_TABLEACCESS_DENIED_ERROR,
		wire.ER_COLUMNACCESS_DENIED_ERROR, wire.ER_SPECIFIC_ACCESS_DENIED_ERROR)
}

// full reports whether the server, or the account, has no connection to spare.
func full(err error) bool {
	return hasCode(err, wire.ER_CON_COUNT_ERROR, wire.ER_TOO_MANY_USER_CONNECTIONS) ||
		hasCode(err, wire.ER_USER_LIMIT_REACHED) && strings.Contains(err.Error(), "max_user_connections")
}

// cut reports whether a connection ended under its query.
func cut(err error) bool {
	const killed = 1927 // MariaDB's last word to a connection
	failed, _ := errors.AsType[*net.OpError](err)
	return errors.Is(err, sqldriver.ErrInvalidConn) || errors.Is(err, driver.ErrBadConn) ||
		failed != nil && failed.Op != "dial" || hasCode(err, killed, wire.ER_SERVER_SHUTDOWN)
}

// A classifyingFeed makes either feed a [doorlist.FailureClassifier].
type classifyingFeed struct{ doorlist.Feed }

func (classifyingFeed) Classify(err error) doorlist.Failure {
	switch {
	case full(err):
		return doorlist.FailureBusy
	case cut(err):
		return doorlist.FailureCut
	}
	return doorlist.FailureOther
}

// adviceOnLogin returns what to append to the error of a first connection.
func adviceOnLogin(err error) string {
	_, unreachable := errors.AsType[*net.OpError](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, unsigned := errors.AsType[x509.UnknownAuthorityError](err)
	switch {
	case hasCode(err, wire.ER_ACCESS_DENIED_ERROR):
		return "\n  fix: check the user and the password, and that the account may connect from this host"
	case hasCode(err, wire.ER_BAD_DB_ERROR, wire.ER_DBACCESS_DENIED_ERROR):
		return "\n  fix: check the database's name, and that the account has SELECT on it"
	case full(err):
		return "\n  fix: close some connections, or raise max_connections or the account's MAX_USER_CONNECTIONS"
	case errors.Is(err, sqldriver.ErrNoTLS):
		return "\n  fix: give the server a certificate, or take the ssl parameters out of the URL"
	case noCommonTLS(err):
		return "\n  fix: the server has no TLS 1.2 with AES, or wants a client certificate: upgrade it (MySQL to 5.7.28), or set ssl-cert and ssl-key; " +
			"ssl-mode=PREFERRED accepts TLS 1.1, unverified"
	case untrusted, unsigned:
		return "\n  fix: set ssl-ca to the certificate of the server's authority; " +
			"if the server's certificate names another host, add ssl-mode=VERIFY_CA"
	case unreachable, errors.Is(err, sqldriver.ErrInvalidConn), errors.Is(err, context.DeadlineExceeded):
		return "\n  fix: check the host and the port, and that the server is running"
	}
	return ""
}

// adviceOn returns what to append to the error of a set-up statement.
func adviceOn(err error) string {
	switch {
	case hasCode(err, wire.ER_BINLOG_CREATE_ROUTINE_NEED_SUPER):
		return "\n  fix: run the set-up as an administrator, or have one run:\n    SET GLOBAL log_bin_trust_function_creators = 1;"
	case hasCode(err, wire.ER_LOCK_WAIT_TIMEOUT):
		return "\n  fix: a long transaction is using the table; run the set-up again when it has ended"
	case denied(err):
		return "\n  fix: run the set-up as an account with CREATE, DROP, TRIGGER, SELECT, INSERT and DELETE on the database, and on MariaDB CREATE ROUTINE, ALTER ROUTINE and EXECUTE"
	}
	return ""
}
