package mysql

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/doorlist-go/doorlist/internal/sql/sqldb"
)

// Bounds on what is kept of XA transactions between PREPARE and COMMIT. Past
// them a commit costs a rescan.
const (
	maxPreparedBytes = 16 << 20
	maxPrepared      = 10_000
)

// A preparedSet holds back the rows of XA transactions, which are logged when
// they are prepared and commit any time later. Delivered early, they would be
// missing from a filter that was rebuilt in between.
type preparedSet struct {
	current *prepared // the one being read
	byXID   map[string]*prepared
	bytes   int // over byXID
}

type prepared struct {
	xid     string
	rows    []*rowsEvent
	bytes   int
	dropped map[tableName]bool // the tables whose rows did not fit
	unknown error              // set if it wrote in statement format
}

func (set *preparedSet) start() { set.current = &prepared{} }

func (set *preparedSet) name(xid string) {
	if set.current != nil {
		set.current.xid = xid
	}
}

func (set *preparedSet) add(rows *rowsEvent) {
	const overhead = 512
	p, size := set.current, len(rows.data)+overhead
	if set.bytes+p.bytes+size <= maxPreparedBytes {
		p.rows, p.bytes = append(p.rows, rows), p.bytes+size
		return
	}
	if p.dropped == nil {
		p.dropped = map[tableName]bool{}
	}
	p.dropped[rows.table()] = true
}

// prepare ends the transaction being read, which in one phase is its commit.
func (set *preparedSet) prepare(ctx context.Context, s *stream, onePhase bool) error {
	p := set.current
	set.current = nil
	switch {
	case p == nil:
		return gapf("an XA transaction was prepared that never started")
	case onePhase:
		return p.deliver(ctx, s)
	case set.byXID == nil:
		set.byXID = map[string]*prepared{}
	}
	set.forget(p.xid)
	s.forgetCommittedXA(p.xid)
	if len(set.byXID) < maxPrepared {
		set.byXID[p.xid] = p
		set.bytes += p.bytes
	}
	return nil
}

func (set *preparedSet) finish(ctx context.Context, s *stream, xid string, commit bool) error {
	if commit {
		s.noteCommittedXA(xid)
		p := set.byXID[xid]
		if p == nil {
			p = &prepared{unknown: errors.New("an XA transaction committed that was prepared before the feed started")}
		}
		if err := p.deliver(ctx, s); err != nil {
			return err
		}
	}
	set.forget(xid)
	return nil
}

func (set *preparedSet) forget(xid string) {
	if p := set.byXID[xid]; p != nil {
		set.bytes -= p.bytes
		delete(set.byXID, xid)
	}
}

func (p *prepared) deliver(ctx context.Context, s *stream) error {
	if p.unknown != nil {
		s.loseAll(p.unknown)
	}
	for name := range p.dropped {
		for _, sub := range s.subs.All() {
			if sub.watches(func(n tableName) bool { return s.server.same(n, name) }) {
				sub.lose(errors.New("an XA transaction was too large to keep until its commit"))
			}
		}
	}
	for _, rows := range p.rows {
		if err := s.deliver(ctx, rows); err != nil {
			return err
		}
	}
	return nil
}

// noteCommittedXA keeps an XA COMMIT for [stream.xaFinished].
func (s *stream) noteCommittedXA(xid string) {
	if !s.server.mariadb {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	// Nobody has settled for a long time, and the oldest have long since finished.
	if len(s.committedXA) >= maxPrepared {
		oldest := s.progress.commits - maxPrepared/2
		maps.DeleteFunc(s.committedXA, func(_ string, commit uint64) bool { return commit < oldest })
	}
	s.committedXA[xid] = s.progress.commits + 1
}

// xaFinished waits for MariaDB to finish the XA COMMITs up to p. It moves its
// snapshot first, but lists a transaction as prepared until it has done.
func (s *stream) xaFinished(p progress) condition {
	type listed struct {
		format       int64
		global, size int
		data         []byte
	}
	return func(ctx context.Context) (bool, error) {
		s.mu.Lock()
		none := len(s.committedXA) == 0
		s.mu.Unlock()
		if none {
			return true, nil
		}
		all, err := sqldb.Collect(ctx, s.server.control,
			func(l *listed) []any { return []any{&l.format, &l.global, &l.size, &l.data} }, "XA RECOVER")
		if err != nil {
			return false, err
		}
		still := map[string]bool{}
		for _, l := range all {
			still[fmt.Sprintf("x'%x',x'%x',%d", l.data[:l.global], l.data[l.global:], l.format)] = true
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		maps.DeleteFunc(s.committedXA, func(xid string, commit uint64) bool { return commit <= p.commits && !still[xid] })
		return !slices.ContainsFunc(slices.Collect(maps.Values(s.committedXA)), func(c uint64) bool { return c <= p.commits }), nil
	}
}

// forgetCommittedXA is for an id that is in use again, so its last commit has finished.
func (s *stream) forgetCommittedXA(xid string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.committedXA, xid)
}
