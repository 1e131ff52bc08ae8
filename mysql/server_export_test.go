package mysql

import (
	"context"

	"github.com/doorlist-go/doorlist"
)

// Classify is what db's guards are told of an error.
func Classify(db *DB, err error) doorlist.Failure { return classifyingFeed{db.feed}.Classify(err) }

// MultiPrimary judges a server by its global variables.
var MultiPrimary = multiPrimary

// Connections counts the sockets that db has open.
func Connections(db *DB) int {
	db.server.primary.mu.Lock()
	defer db.server.primary.mu.Unlock()
	return len(db.server.primary.conns)
}

// SettleTooEarly makes db's stream take the server's snapshot as visible, as it
// would if a commit stalled where no status shows it.
func SettleTooEarly(ctx context.Context, db *DB) (bool, error) {
	at, err := db.server.readSnapshot(ctx)
	return db.feed.(*binlog).stream.Load().assume(at), err
}

// CheckDoubts does at once what the stream does twice a second.
func CheckDoubts(ctx context.Context, db *DB) error {
	return db.feed.(*binlog).stream.Load().checkDoubts(ctx)
}
