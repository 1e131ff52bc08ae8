package postgres

import (
	"context"
	"database/sql/driver"
	"errors"
	"io"
	"net"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/doorlist-go/doorlist"
)

// The SQLSTATE codes that are told apart.
const (
	codeLockNotAvailable   = "55P03"
	codeNoPrivilege        = "42501"
	codeUndefinedTable     = "42P01"
	codeUnknownDatabase    = "3D000"
	codeWrongPassword      = "28P01"
	codeNotAuthorized      = "28000"
	codeTooManyConnections = "53300"
	codeConnectionFailure  = "08006"
	codeTerminated         = "57P01"
	codeCrashed            = "57P02"
	codeIdleTooLong        = "57P05"
)

func sqlState(err error) string {
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok {
		return failure.Code
	}
	return ""
}

// A classifier makes a feed a [doorlist.FailureClassifier].
type classifier struct{}

func (classifier) Classify(err error) doorlist.Failure {
	switch sqlState(err) {
	case codeTooManyConnections:
		return doorlist.FailureBusy
	case codeConnectionFailure, codeTerminated, codeCrashed, codeIdleTooLong:
		return doorlist.FailureCut
	}
	// A second try would only double the attempts on a server that is down or slow.
	_, unreachable := errors.AsType[*pgconn.ConnectError](err)
	if unreachable || pgconn.Timeout(err) || errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return doorlist.FailureOther
	}
	if _, broken := errors.AsType[*net.OpError](err); broken {
		return doorlist.FailureCut
	}
	for _, cut := range []error{io.EOF, io.ErrUnexpectedEOF, driver.ErrBadConn, pgconn.ErrConnClosed} {
		if errors.Is(err, cut) {
			return doorlist.FailureCut
		}
	}
	return doorlist.FailureOther
}
