package postgres

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/doorlist-go/doorlist"
)

// compareInterval is how often fingerprints are compared even with no sign of DDL.
// It finds what leaves none, such as a change to the role.
const compareInterval = 10 * time.Second

var errAltered = errors.New("the table, its partitions, its types, its subscriptions or what setup installed for it were altered")

// A survey is the part of a barrier that both feeds share: it verifies that the
// server and the tables are still the ones that were subscribed to.
//
// Comparing fingerprints costs a query of the catalog for each partition, so a
// barrier only looks for a sign of DDL. The server parses a prepared statement
// again after DDL on any relation that it names, before that DDL returns. The
// barrier's statement names them all, in a column that is never computed, and
// holds the literal 'now', which is the time of parsing. So while it returns a
// time that was followed by a comparison, there has been no DDL since.
type survey struct {
	db   *DB
	subs []*subscription
	// columns and from are the parts of the barrier's query that fill a [reading].
	// Its $1 is snapshot.
	columns, from string

	snapshot string // of the last barrier
	// What had been read before the last comparisons: a stamp for each connection.
	stamps []string
	rows   string
	// When the last comparison was, by the clock and by the server's snapshot.
	comparedAt time.Time
	comparedIn string
}

// A reading is what one barrier finds.
type reading struct {
	now   snapshot
	pulse string
	stamp string
	// rows digests the catalog's rows whose changes cause no parsing. It is NULL
	// if nothing has committed since the last barrier.
	rows sql.NullString
}

func (r *reading) fields() []any { return []any{&r.now, &r.pulse, &r.stamp, &r.rows} }

// covers reports whether v, which may be nil, is the survey of these subscriptions.
func (v *survey) covers(subs []*subscription) bool { return v != nil && slices.Equal(v.subs, subs) }

func newSurvey(db *DB, subs []*subscription) *survey {
	oids := map[string][]uint32{}
	var relations []uint32
	for _, s := range subs {
		relations = append(relations, s.oids...)
		for _, d := range s.dependencies {
			oids[d.kind] = append(oids[d.kind], d.oid)
		}
	}
	over := func(kind, query string) string {
		if len(oids[kind]) == 0 {
			return ""
		}
		return ", (" + fmt.Sprintf(query, oidArray(oids[kind], "oid")) + ")"
	}
	rows := over(onEnum, "SELECT sum(xmin::text::int8) FROM pg_enum WHERE enumtypid = ANY (%s)") +
		over(onFunction, "SELECT sum(xmin::text::int8) FROM pg_proc WHERE oid = ANY (%s)")
	if !db.options.triggers {
		rows += ", (SELECT xmin FROM pg_publication WHERE pubname = '" + publication + "')"
	}
	if !db.options.soleWriter {
		rows += ", (SELECT sum(srsubid::int8 + srrelid::int8) FROM pg_subscription_rel)"
	}
	return &survey{
		db:   db,
		subs: subs,
		columns: `pg_current_snapshot()::text, ` + pulseSQL + `,
			concat_ws(' ', pg_backend_pid(), extract(epoch FROM parsed)` +
			over(onPath, "SELECT bool_and(pg_table_is_visible(o)) FROM unnest(%s) o") + `),
			CASE WHEN pg_current_snapshot()::text <> $1 THEN concat_ws(' ', ''` + rows + `) END`,
		from: "(SELECT 'now'::timestamptz, " + oidArray(append(relations, oids[onComposite]...), "regclass") + ") named(parsed, relations)",
	}
}

// oidArray returns SQL for an array with one constant of a type for each oid.
func oidArray(oids []uint32, as string) string {
	var constants []string
	for _, oid := range slices.Compact(slices.Sorted(slices.Values(oids))) {
		constants = append(constants, fmt.Sprintf("'%d'::%s", oid, as))
	}
	return "ARRAY[" + strings.Join(constants, ",") + "]::" + as + "[]"
}

// conclude takes the outcome of the query, and tells the subscriptions that are lost.
func (v *survey) conclude(ctx context.Context, r *reading, err error) error {
	current := v.db.server.Load()
	switch {
	case err != nil:
	case r.pulse != current.pulse:
		v.db.control.retire() // the next connection finds out what the server is now
		err = errOtherServer
	case v.suspects(r):
		err = v.compare(ctx, r)
	}
	for _, s := range v.subs {
		if s.server != v.db.server.Load() {
			s.lose(errOtherServer)
		}
	}
	if err == nil {
		v.snapshot = r.now.text
	}
	return err
}

func (v *survey) suspects(r *reading) bool {
	return !slices.Contains(v.stamps, r.stamp) || r.rows.Valid && r.rows.String != v.rows ||
		r.now.text != v.comparedIn && time.Since(v.comparedAt) > compareInterval
}

func (v *survey) compare(ctx context.Context, r *reading) error {
	var found []string
	err := v.db.control.ask(ctx, func(ctx context.Context) (err error) {
		found, err = v.db.fingerprints(ctx, v.subs...)
		return err
	})
	if err != nil {
		return err
	}
	for _, s := range v.subs {
		if !slices.Equal(s.fingerprints, found[:len(s.oids)]) {
			s.lose(errAltered)
		}
		found = found[len(s.oids):]
	}
	if !slices.Contains(v.stamps, r.stamp) {
		v.stamps = append(v.stamps[max(0, len(v.stamps)-2*doorlist.MaxFeedConns):], r.stamp)
	}
	if r.rows.Valid {
		v.rows = r.rows.String
	}
	v.comparedAt, v.comparedIn = time.Now(), r.now.text
	return nil
}
