package mysql

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"
)

const (
	// watchEvery is how often a stream looks for what its log leaves out.
	watchEvery = 500 * time.Millisecond
	// alertFor is how long the catalog is read after the server has counted DDL,
	// which may wait for a lock before it changes anything.
	alertFor = time.Minute
	// A restore is over once it has paused for refillPause, or lasted for refillLimit.
	refillPause, refillLimit = time.Minute, time.Hour
	// commitLag allows for the time from a write's logging to its commit.
	commitLag = 500 * time.Millisecond
)

var (
	errUnloggedDDL = errors.New("a statement that is not in the binary log changed the table, " +
		"or may have, as a restore with sql_log_bin = 0 does")
	errUnloggedRefill = errors.New("the table may still be filling from a restore that is not in the binary log")
)

// An unloggedWatch notices tables that are dropped, made again or truncated under
// sql_log_bin = 0, and then refilled. It polls the server's counts of DDL, and
// reads the catalog only for a while after they have moved.
type unloggedWatch struct {
	stream *stream

	mu        sync.Mutex
	logged    ddlCounts             // of the statements that the stream has passed
	lastWrite map[string]*time.Time // the last logged one of each followed table, by canonical name
	anyWrite  time.Time             // the same of any table

	// The rest is for tick alone.
	counts           ddlCounts
	countedAt        [2]time.Time // the last two ticks, latest first
	movedAt          time.Time
	lookedAt         time.Time
	truncates, drops excess
	truncatedAt      time.Time // of the last unlogged TRUNCATE
	restores         map[string]*restore
}

// A baseline is a subscription's table as it was last seen.
type baseline struct {
	storage
	since time.Time // the start of the subscription
}

// A restore is a table that was replaced off the log, and may be refilled so too.
type restore struct {
	began, active time.Time
	// rescanAt is for when logged writes make it impossible to tell.
	rescanAt time.Time
}

// An excess is how many more statements of a kind the server has counted than logged.
type excess int64

// grew reports whether a statement went unlogged. One that is counted now may just
// be running, so it goes by those that were counted a tick ago.
func (e *excess) grew(countedBefore, counted, loggedBefore, logged int64) bool {
	certain, possible := excess(countedBefore-logged), excess(counted-loggedBefore)
	grew := certain > *e
	*e = min(max(*e, certain), possible)
	return grew
}

func newUnloggedWatch(ctx context.Context, s *stream) (*unloggedWatch, error) {
	now := time.Now()
	counts, err := s.server.readDDLCounts(ctx)
	return &unloggedWatch{
		stream: s, lastWrite: map[string]*time.Time{}, restores: map[string]*restore{},
		counts: counts, countedAt: [2]time.Time{now, now}, truncates: excess(counts.truncates), drops: excess(counts.drops),
	}, err
}

// begin must come before the table is described, so that a later change differs from it.
func (w *unloggedWatch) begin(ctx context.Context, name string) (baseline, error) {
	server, since := w.stream.server, time.Now()
	w.mu.Lock()
	if w.lastWrite[server.canonical(name)] == nil {
		w.lastWrite[server.canonical(name)] = new(time.Time)
	}
	w.mu.Unlock()
	found, err := server.readStorage(ctx, name)
	return baseline{found[server.canonical(name)], since}, err
}

// noteWrite leaves out the table's database: a namesake only makes a rescan later.
func (w *unloggedWatch) noteWrite(table []byte) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.anyWrite = time.Now()
	last := w.lastWrite[string(table)]
	if last == nil && w.stream.server.foldCase {
		last = w.lastWrite[w.stream.server.canonical(string(table))]
	}
	if last != nil {
		*last = w.anyWrite
	}
}

func (w *unloggedWatch) noteStatement(s statement) {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch s.verb {
	case "TRUNCATE":
		w.logged.truncates++
	case "DROP":
		w.logged.drops++
	}
}

func (w *unloggedWatch) loggedCounts() ddlCounts {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.logged
}

// explained reports whether the log may account for a table's last write.
func (w *unloggedWatch) explained(sub *subscription, written span) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	last := *w.lastWrite[w.stream.server.canonical(sub.name.table)]
	if len(sub.parents) > 0 { // a cascade is logged as a write to another table
		last = w.anyWrite
	}
	return written.earliest.Before(last.Add(commitLag))
}

// evidence is what the counts say of the time since from.
type evidence struct {
	from               time.Time
	truncated, dropped bool // some table was, off the log
	// habitual says that TRUNCATEs often go unlogged, as those of temporary tables do.
	habitual bool
}

// tick changes nothing if it fails, so the next one sees the same evidence.
func (w *unloggedWatch) tick(ctx context.Context) error {
	s, now, loggedBefore := w.stream, time.Now(), w.loggedCounts()
	counts, err := s.server.readDDLCounts(ctx)
	if err != nil {
		return err
	}
	if counts != w.counts {
		w.movedAt = now
	}
	maps.DeleteFunc(w.restores, func(_ string, r *restore) bool {
		return now.Sub(r.active) > refillPause || now.Sub(r.began) > refillLimit
	})
	subs := w.due(now)
	var found map[string]storage
	if len(subs) > 0 {
		if found, err = w.look(ctx, subs); err != nil {
			return err
		}
	}

	logged := w.loggedCounts()
	e := evidence{
		from:      w.countedAt[1],
		truncated: w.truncates.grew(w.counts.truncates, counts.truncates, loggedBefore.truncates, logged.truncates),
		dropped:   w.drops.grew(w.counts.drops, counts.drops, loggedBefore.drops, logged.drops),
		habitual:  now.Sub(w.truncatedAt) < alertFor,
	}
	w.counts, w.countedAt = counts, [2]time.Time{now, w.countedAt[0]}
	if e.truncated {
		w.truncatedAt = now
	}
	live := s.subs.All() // logged DDL has ended the others
	for _, sub := range subs {
		if slices.Contains(live, sub) {
			w.judge(sub, found, e, now)
		}
	}
	return nil
}

// due returns the subscriptions whose tables are to be looked at: all on the tick
// that sees DDL counted and the next, then every other tick while alert.
func (w *unloggedWatch) due(now time.Time) []*subscription {
	all := w.stream.subs.All()
	if !w.movedAt.Before(w.countedAt[0]) || now.Sub(w.movedAt) < alertFor && w.lookedAt.Before(w.countedAt[0]) {
		w.lookedAt = now
		return all
	}
	return slices.DeleteFunc(slices.Clone(all), func(sub *subscription) bool {
		return w.restores[w.stream.server.canonical(sub.name.table)] == nil
	})
}

// look reads the catalog, and then lets the stream pass all that it may show.
func (w *unloggedWatch) look(ctx context.Context, subs []*subscription) (map[string]storage, error) {
	names := make([]string, len(subs))
	for i, sub := range subs {
		names[i] = sub.name.table
	}
	found, err := w.stream.server.readStorage(ctx, names...)
	if err != nil {
		return nil, err
	}
	return found, w.stream.reachEnd(ctx)
}

func (w *unloggedWatch) judge(sub *subscription, found map[string]storage, e evidence, now time.Time) {
	name := w.stream.server.canonical(sub.name.table)
	seen, exists := found[name]
	if exists && seen.created == 0 && sub.baseline.created != 0 {
		return // it is locked
	}
	explained := w.explained(sub, seen.written)
	if !exists || sub.baseline.replacedBy(seen, e, explained) {
		w.restores[name] = &restore{began: now, active: now}
		sub.lose(errUnloggedDDL)
		return
	}
	sub.baseline.storage = seen
	if r := w.restores[name]; r != nil && r.overtook(sub.baseline, explained, now) {
		sub.lose(errUnloggedRefill)
	}
}

// replacedBy reports whether the table has been made again, altered or truncated.
// explained says that the log may account for its last write.
func (b baseline) replacedBy(seen storage, e evidence, explained bool) bool {
	if seen.created != b.created || b.space != 0 {
		return seen.created != b.created || seen.space != b.space
	}
	// With no id, the time of creation misses a TRUNCATE, and a DROP in its own second.
	unwritten := seen.written.isZero()
	switch {
	case e.dropped && b.made.latest.After(e.from) && b.made.latest.After(b.since):
		return true
	case unwritten && (!b.written.isZero() || seen.rows == 0 && b.rows > 0):
		return true
	case !e.truncated:
		return false
	case unwritten: // it may have been filled and truncated between two looks
		return seen.rows == 0 && !e.habitual
	}
	// A table that was written meanwhile cannot be cleared. But to rescan all such
	// tables for each TRUNCATE of a temporary one would keep their guards open.
	return seen.written.latest.After(e.from) && (!e.habitual || !explained || seen.rows < b.rows/2)
}

// overtook reports whether the restore may have added rows since the subscription
// began, which its scan could have missed.
func (r *restore) overtook(b baseline, explained bool, now time.Time) bool {
	switch {
	case b.written.isZero(): // some tools make every table long before they fill it
		r.active = now
		return false
	case b.written.latest.Before(b.since):
		return false
	case !explained:
		r.active = now
	case now.Before(r.rescanAt):
		return false
	}
	r.rescanAt = now.Add(now.Sub(r.active)) // so the pauses double
	return true
}
