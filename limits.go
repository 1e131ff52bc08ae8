package doorlist

import (
	"cmp"
	"fmt"
)

// The default budget of one database: 12 connections.
const (
	// MaxLoads is how many loads run at once by default, over all tables.
	MaxLoads = 8
	// MaxFeedConns is how many connections a source may use for everything else:
	// its stream, CatchUp, Settle, checks and scans.
	MaxFeedConns = 4
)

// Limits bound what one process asks of one database. The zero value is the default.
type Limits struct {
	// MaxConnections is the most connections to open: 12 by default, and at
	// least 5. All but [MaxFeedConns] of them are for loads.
	MaxConnections int

	// BarrierRate is a hard ceiling on the barriers of one second, at least 10. By
	// default a flood gets 500, and only callers that loop on the barrier get more.
	BarrierRate int
}

// Validate says why l cannot be used, or returns nil.
func (l Limits) Validate() error {
	switch {
	case l.Loads() < 1:
		return fmt.Errorf("a limit of %d connections is too low: the feed takes %d, and loads at least one more", l.MaxConnections, MaxFeedConns)
	case l.BarrierRate != 0 && l.BarrierRate < 10:
		return fmt.Errorf("a barrier rate of %d is too low: it takes 10 a second to keep a feed confirmed", l.BarrierRate)
	}
	return nil
}

// Loads returns how many loads may run at once, which is the size of their pool.
func (l Limits) Loads() int { return cmp.Or(l.MaxConnections, MaxLoads+MaxFeedConns) - MaxFeedConns }

// A Failure is the kind of error that ended a load.
type Failure uint8

// The kinds of failure.
const (
	FailureOther Failure = iota
	FailureCut           // the connection was cut: the load is tried once more
	FailureBusy          // the server or the account has no connection to spare: the load waits its turn
)

// A FailureClassifier is a [Feed] that knows its driver's errors. It is asked
// about those of every load, from a user's Load too.
type FailureClassifier interface {
	Classify(err error) Failure
}
