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
	"github.com/doorlist-go/doorlist/internal/sql/sqldb"
)

const (
	// compareInterval is how often fingerprints are compared even with no sign of DDL.
	// It finds what leaves none, such as a change to the role.
	compareInterval = 10 * time.Second
	// A new survey compares every table, so while tables are joining one after
	// another the old one is kept: for this long after the last, and for this many
	// relations that it does not name. Those are compared at each barrier.
	surveyGrace, maxUnnamed = time.Second, 8
)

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
	db *DB
	// named is what the query watches. Unless exact is set, that is not just what subs need.
	named map[dependency]bool
	exact bool
	// subs is the present subscriptions, as of changed. Those that joined after the
	// survey was made are pending: for one comparison if it watches all that they
	// need, and otherwise for each barrier's.
	subs, pending []*subscription
	changed       time.Time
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

// successor returns the survey of subs: v, which may be nil, unless a new one is due.
// When many tables are joining, that names all that are set up, so that it can stay.
func (v *survey) successor(ctx context.Context, db *DB, subs []*subscription) *survey {
	if v == nil {
		return newSurvey(db, subs, nil)
	}
	if !slices.Equal(v.subs, subs) {
		v.pending = slices.DeleteFunc(slices.Clone(subs), func(s *subscription) bool {
			return slices.Contains(v.subs, s) && !slices.Contains(v.pending, s)
		})
		v.subs, v.changed, v.exact = subs, time.Now(), false
	}
	unnamed := slices.DeleteFunc(slices.Clone(v.pending), v.watches)
	if v.exact || time.Since(v.changed) < surveyGrace && len(relationsOf(unnamed)) <= maxUnnamed {
		return v
	}
	var spare []uint32
	if len(unnamed) > maxUnnamed {
		_ = db.control.ask(ctx, func(ctx context.Context) (err error) { // the survey is right without them
			spare, err = sqldb.Collect(ctx, db.control, sqldb.One[uint32], db.feed.setUpRelations())
			return err
		})
	}
	return newSurvey(db, subs, spare)
}

func (v *survey) watches(s *subscription) bool {
	return !slices.ContainsFunc(s.dependencies, func(d dependency) bool { return !v.named[d] })
}

func relationsOf(subs []*subscription) (oids []uint32) {
	for _, s := range subs {
		oids = append(oids, s.oids...)
	}
	return oids
}

func newSurvey(db *DB, subs []*subscription, spare []uint32) *survey {
	named := map[dependency]bool{}
	for _, s := range subs {
		for _, d := range s.dependencies {
			named[d] = true
		}
	}
	for _, oid := range spare {
		named[dependency{onRelation, oid}] = true
	}
	oids := map[string][]uint32{}
	for d := range named {
		oids[d.kind] = append(oids[d.kind], d.oid)
	}
	over := func(kind, query string) string {
		if len(oids[kind]) == 0 {
			return ""
		}
		return ", (" + fmt.Sprintf(query, oidArray(oids[kind])) + ")"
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
		db: db, named: named, exact: len(spare) == 0, subs: subs, changed: time.Now(),
		columns: `pg_current_snapshot()::text, ` + pulseSQL + `,
			concat_ws(' ', pg_backend_pid(), extract(epoch FROM parsed)` +
			over(onPath, "SELECT bool_and(pg_table_is_visible(o)) FROM unnest(%s) o") + `),
			CASE WHEN pg_current_snapshot()::text <> $1 THEN concat_ws(' ', ''` + rows + `) END`,
		from: "(SELECT 'now'::timestamptz, " + oidArray(oids[onRelation]) + ") named(parsed, relations)",
	}
}

// oidArray returns SQL for an array in which each oid is a constant of its own:
// those are what the server takes as naming a relation.
func oidArray(oids []uint32) string {
	var constants []string
	for _, oid := range slices.Sorted(slices.Values(oids)) {
		constants = append(constants, fmt.Sprintf("oid'%d'", oid))
	}
	return "ARRAY[" + strings.Join(constants, ",") + "]::oid[]"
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
		if err = v.compare(ctx, v.subs); err == nil {
			v.accept(r)
		}
	case len(v.pending) > 0:
		err = v.compare(ctx, v.pending)
	}
	for _, s := range v.subs {
		if s.server != v.db.server.Load() {
			s.lose(errOtherServer)
		}
	}
	if err == nil {
		v.snapshot, v.pending = r.now.text, slices.DeleteFunc(v.pending, v.watches)
	}
	return err
}

func (v *survey) suspects(r *reading) bool {
	return !slices.Contains(v.stamps, r.stamp) || r.rows.Valid && r.rows.String != v.rows ||
		r.now.text != v.comparedIn && time.Since(v.comparedAt) > compareInterval
}

func (v *survey) compare(ctx context.Context, subs []*subscription) error {
	var found []string
	err := v.db.control.ask(ctx, func(ctx context.Context) (err error) {
		found, err = v.db.fingerprints(ctx, subs...)
		return err
	})
	if err != nil {
		return err
	}
	for _, s := range subs {
		if !slices.Equal(s.fingerprints, found[:len(s.oids)]) {
			s.lose(errAltered)
		}
		found = found[len(s.oids):]
	}
	return nil
}

// accept notes a reading that was followed by a comparison of every table.
func (v *survey) accept(r *reading) {
	if !slices.Contains(v.stamps, r.stamp) {
		v.stamps = append(v.stamps[max(0, len(v.stamps)-2*doorlist.MaxFeedConns):], r.stamp)
	}
	if r.rows.Valid {
		v.rows = r.rows.String
	}
	v.comparedAt, v.comparedIn = time.Now(), r.now.text
}
