package postgres

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

func (f *logFeed) checkAccess(ctx context.Context, _ *table, r *review) error {
	var level, standbys string
	var replication, emit bool
	var slots, slotsUsed, senders, sendersUsed int
	err := f.db.control.QueryRowContext(ctx, `
		SELECT current_setting('wal_level'), current_setting('synchronous_standby_names'),
			EXISTS (SELECT FROM pg_roles WHERE rolname = current_user AND (rolreplication OR rolsuper)
				OR rolname = 'rds_replication' AND pg_has_role(oid, 'USAGE')),
			(SELECT bool_and(has_function_privilege(oid, 'EXECUTE')) FROM pg_proc
				WHERE proname = 'pg_logical_emit_message' AND proargtypes[2] = 'text'::regtype),
			current_setting('max_replication_slots')::int,
			(SELECT count(*) FROM pg_replication_slots WHERE NOT starts_with(slot_name, $1)),
			current_setting('max_wal_senders')::int,
			(SELECT count(*) FROM pg_stat_replication WHERE NOT EXISTS (
				SELECT FROM pg_replication_slots WHERE active_pid = pid AND starts_with(slot_name, $1)))`, f.slotPrefix,
	).Scan(&level, &standbys, &replication, &emit, &slots, &slotsUsed, &senders, &sendersUsed)
	if err != nil {
		return err
	}

	// Each of these needs a restart, so each fix lists them all.
	var restart string
	if level != "logical" {
		restart += "ALTER SYSTEM SET wal_level = logical;\n"
	}
	if slotsUsed >= slots {
		restart += fmt.Sprintf("ALTER SYSTEM SET max_replication_slots = %d;\n", slots+10)
	}
	if sendersUsed >= senders {
		restart += fmt.Sprintf("ALTER SYSTEM SET max_wal_senders = %d;\n", senders+10)
	}
	restart += "-- Then restart the server, once (raise any limit on its standbys first)." + orTriggersAfterSQL

	if level != "logical" {
		r.RefuseServer("wal_level", "it is "+level+", so the log does not say which rows changed", restart)
	} else {
		r.Pass("wal_level", level)
	}
	switch {
	case !replication:
		r.RefuseServer("replication rights", "the role may not read the log", "ALTER ROLE "+r.role+" REPLICATION;"+orTriggersAfterSQL)
	case !emit:
		r.RefuseServer("replication rights", "the role may not make the server flush its log",
			"GRANT EXECUTE ON FUNCTION "+f.db.server.Load().emitSignature()+" TO "+r.role+";")
	default:
		r.Pass("replication rights", "the role may read the log")
	}
	taken := fmt.Sprintf("%d of %d replication slots and %d of %d WAL senders are taken, and each doorlist process needs one of each",
		slotsUsed, slots, sendersUsed, senders)
	switch {
	case slots == 0 || senders == 0:
		r.RefuseServer("free slots", taken, restart)
	case slotsUsed >= slots || sendersUsed >= senders:
		r.Refuse("free slots", taken+": until one is free, lookups go to the database", restart)
		r.shortage = r.Report[len(r.Report)-1]
	default:
		r.Pass("free slots", fmt.Sprintf("%d of %d", min(slots-slotsUsed, senders-sendersUsed), slots))
	}
	if wouldBeSynchronous(standbys) {
		r.RefuseServer("synchronous standbys", errSynchronous.Error(),
			"-- Run these with the names of your own standbys:\n-- ALTER SYSTEM SET synchronous_standby_names = 'standby1, standby2';\n"+
				"-- SELECT pg_reload_conf();"+orTriggersAfterSQL)
	} else {
		r.Pass("synchronous standbys", "commits never wait for doorlist")
	}
	return nil
}

// wouldBeSynchronous reports whether a value of synchronous_standby_names
// matches the stream's connection.
func wouldBeSynchronous(standbys string) bool {
	names := strings.FieldsFunc(standbys, func(r rune) bool { return r <= ' ' || strings.ContainsRune(`,()"`, r) })
	return slices.ContainsFunc(names, func(name string) bool { return name == "*" || strings.EqualFold(name, applicationName) })
}
