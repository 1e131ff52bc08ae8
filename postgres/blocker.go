package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// blockPatience is how long following waits for a transaction before it says so.
const blockPatience = 500 * time.Millisecond

// errWaiting marks a table that will be followed once others have moved on.
var errWaiting = errors.New("waiting")

// A blocker is an open transaction that keeps a table from being followed.
type blocker struct {
	xid            uint32
	pid            int // zero if it is prepared, or has just ended
	role, database string
	prepared       string // its name, as SQL
}

// detail leaves out the transaction's age, so that it stays the same from one attempt to the next.
func (b blocker) detail() string {
	switch {
	case b.pid != 0:
		return fmt.Sprintf("transaction %d (pid %d, role %q, database %q) has written and is still open", b.xid, b.pid, b.role, b.database)
	case b.prepared != "":
		return fmt.Sprintf("transaction %d (role %q, database %q) is prepared as %s", b.xid, b.role, b.database, b.prepared)
	}
	return fmt.Sprintf("transaction %d has written and is still open", b.xid)
}

func (b blocker) fix() string {
	const wait = "none is needed: the table is followed once it ends"
	switch {
	case b.pid != 0:
		// By its id, so that this ends nothing else if it is run late.
		return fmt.Sprintf("-- None is needed: the table is followed once it ends. To roll it back instead, run:\n"+
			"-- SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE backend_xid = '%d';", b.xid)
	case b.prepared != "":
		return wait + ". Have its transaction manager commit it or roll it back"
	}
	return wait
}

func (b blocker) err() error {
	return fmt.Errorf("%w: %s\n  fix: %s", errWaiting, b.detail(), strings.ReplaceAll(b.fix(), "\n", "\n       "))
}

// findBlocker says whose a transaction is, from what every role may see.
func (db *DB) findBlocker(ctx context.Context, xid uint32) (*blocker, error) {
	b := &blocker{xid: xid}
	_, err := optional(db.control.askRow(ctx, `
		SELECT pid, concat(usename), concat(datname), '' FROM pg_stat_activity WHERE backend_xid::text::int8 = $1
		UNION ALL SELECT 0, concat(owner), concat(database), quote_literal(gid) FROM pg_prepared_xacts WHERE transaction::text::int8 = $1`,
		[]any{int64(xid)}, &b.pid, &b.role, &b.database, &b.prepared))
	return b, err
}

// awaitBriefly returns nil once the transactions have ended, or else one that
// has not. Many tables may stand behind one, so it is waited for only once.
func (db *DB) awaitBriefly(ctx context.Context, on *server, xids []uint32) (*blocker, error) {
	giveUp := time.Now()
	if !slices.Contains(xids, db.lastBlocker.Load()) {
		giveUp = giveUp.Add(blockPatience)
	}
	open, err := db.awaitEnd(ctx, on, slices.Clone(xids), func(snapshot) bool { return time.Now().Before(giveUp) })
	if err != nil || len(open) == 0 {
		return nil, err
	}
	oldest := slices.Min(open)
	db.lastBlocker.Store(oldest)
	return db.findBlocker(ctx, oldest)
}

// checkBlockers names a transaction that would hold up a process that started now.
func (db *DB) checkBlockers(ctx context.Context, t *table, r *review) error {
	var oids []uint32 // a new slot waits for the writers of every table
	if db.options.triggers {
		oids = t.oids()
	}
	xids, err := db.listWriters(ctx, oids)
	if err != nil {
		return err
	}
	b, err := db.awaitBriefly(ctx, db.server.Load(), xids)
	if b != nil {
		r.Warn("open transactions", b.detail()+": until it ends, a doorlist that starts sends every lookup to the database", b.fix())
	}
	return err
}
