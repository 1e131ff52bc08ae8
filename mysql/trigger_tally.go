package mysql

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// A tally counts statements on any table of the server, as they begin.
type tally struct {
	truncates, alters, drops int64
	ddl                      int64     // all that can replace a table or a trigger
	prepares                 int64     // of XA transactions
	alone                    bool      // no other statement was running
	at, booted               time.Time // by the server's clock; at is before the counts were read
}

// readTally verifies the server too.
func (s *server) readTally(ctx context.Context) (t tally, _ error) {
	if err := s.watchReplication(ctx); err != nil {
		return t, err
	}
	err := s.batch(ctx, s.tallySQL(), func(r *results) { t = s.scanTally(r) })
	return t, err
}

func (s *server) tallySQL() []string {
	idleThreads := "1"
	if !s.mariadb { // MySQL 8 counts its event scheduler as running
		idleThreads += " /*!80000 + (@@event_scheduler = 'ON') */"
	}
	return []string{
		"SELECT " + s.roleSQL() + ", FLOOR(UNIX_TIMESTAMP(NOW(3)) * 1000), " + idleThreads,
		`SHOW GLOBAL STATUS WHERE variable_name IN ('Uptime', 'Threads_running', 'Com_xa_prepare',
			'Com_truncate', 'Com_alter_table', 'Com_drop_table', 'Com_drop_db', 'Com_create_table', 'Com_rename_table',
			'Com_create_trigger', 'Com_drop_trigger', 'Com_create_index', 'Com_drop_index', 'Com_create_procedure', 'Com_drop_procedure')`,
	}
}

// scanTally reads the results of [server.tallySQL], and verifies the server.
func (s *server) scanTally(r *results) tally {
	var role, name, value string
	var millis, idleThreads int64
	r.each(nil, &role, &millis, &idleThreads)
	status := map[string]string{}
	r.each(func() { status[strings.ToLower(name)] = value }, &name, &value)
	if r.err == nil {
		r.err = s.primary.verify(role)
	}
	count := func(names ...string) (sum int64) {
		for _, name := range names {
			n, unreadable := strconv.ParseInt(status[name], 10, 64)
			if sum += n; unreadable != nil && r.err == nil {
				r.err = fmt.Errorf("reading the server's %s: %w", name, unreadable)
			}
		}
		return sum
	}
	t := tally{
		truncates: count("com_truncate"), alters: count("com_alter_table"), drops: count("com_drop_table", "com_drop_db"),
		prepares: count("com_xa_prepare"), alone: count("threads_running") <= idleThreads, at: time.UnixMilli(millis),
	}
	t.ddl = t.truncates + t.alters + t.drops + count("com_create_table", "com_rename_table", "com_create_trigger", "com_drop_trigger",
		"com_create_index", "com_drop_index", "com_create_procedure", "com_drop_procedure")
	t.booted = t.at.Add(-time.Duration(count("uptime")) * time.Second)
	return t
}

// sameDDL reports whether no DDL has begun since an earlier tally.
func (t tally) sameDDL(earlier tally) bool { return t.ddl == earlier.ddl && t.continues(earlier) }

// continues reports whether t's counts go on from earlier ones, with no restart.
func (t tally) continues(earlier tally) bool {
	const rounding = time.Second + connectTimeout // of the uptime, and of the time between its two queries
	return t.booted.Sub(earlier.booted).Abs() < rounding && t.alters >= earlier.alters
}
