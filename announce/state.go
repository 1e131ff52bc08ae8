package announce

import (
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/doorlist-go/doorlist"
)

// anyTable is the table of a write that the feed has forgotten.
const anyTable = ""

// maxExpiries bounds the writes that one request gives up on.
const maxExpiries = 4096

var (
	errRescan      = errors.New("an insert did not report its key, or a rescan was asked for")
	errOtherFilter = errors.New("another process does not add its keys to this filter: give them all the same Config.Filter and Fold")
	errWaitOver    = errors.New("any write that the feed had forgotten has ended")
)

// state is what this process knows of the feed, and the guards that follow it.
type state struct {
	lease time.Duration

	mu        sync.Mutex
	at        Position // with no Era while the feed has to be joined
	closed    bool
	pending   map[string]*pendingWrite
	filters   map[string]string // as in a Snapshot
	breaks    map[string]uint64
	followers map[*follower]struct{}
	nextCheck time.Time // for writes that are overdue
}

type pendingWrite struct {
	begin Announcement
	// since is when this process first saw the write. That is after the writer
	// began its lease, so no clock has to agree with another.
	since    time.Time
	releases []func()
}

// A follower is one guard's sink.
type follower struct {
	table  string
	filter string // the name of its shared filter, if it has one
	fold   fold
	sink   doorlist.Sink
	// label changes whenever a filter built earlier may lack keys.
	label string
	// waiting is set if writes that the feed has forgotten may yet commit. When
	// they no longer can, the sink is told Lost, so that its guard scans.
	waiting bool
}

func newState(lease time.Duration) *state {
	return &state{lease: lease, followers: map[*follower]struct{}{}}
}

func (s *state) position() Position {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.at
}

func (s *state) join(snapshot Snapshot) {
	s.mu.Lock()
	defer s.mu.Unlock()
	before := s.pending
	s.at, s.pending = snapshot.Position, map[string]*pendingWrite{}
	s.breaks, s.filters = map[string]uint64{}, map[string]string{}
	maps.Copy(s.breaks, snapshot.Breaks)
	maps.Copy(s.filters, snapshot.Filters)
	for _, begin := range snapshot.Pending {
		s.begin(begin)
		if known := before[begin.ID]; known != nil {
			s.pending[begin.ID].since = known.since
		}
	}
}

func (s *state) leave(reason error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.at = Position{}
	s.lose(anyTable, reason)
}

func (s *state) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	s.lose(anyTable, ErrClosed)
}

func (s *state) follow(table, filter string, fold fold, sink doorlist.Sink) (*follower, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.closed:
		return nil, ErrClosed
	case s.at.Era == "":
		return nil, ErrGap
	}
	f := &follower{table: table, filter: filter, fold: fold, sink: sink}
	f.label = fmt.Sprintf("%s/%d/%d/%q", s.at.Era, s.breaks[anyTable], s.breaks[table], table)
	for _, w := range s.pending {
		f.waiting = f.waiting || w.begin.Table == anyTable
		w.hold(f)
	}
	s.followers[f] = struct{}{}
	s.loseBypassed(table)
	return f, nil
}

// anyWaiting reports whether any follower waits for forgotten writes.
func (s *state) anyWaiting() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for f := range s.followers {
		if f.waiting {
			return true
		}
	}
	return false
}

func (s *state) unfollow(f *follower) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.followers, f)
}

func (s *state) apply(announcements []Announcement) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, a := range announcements {
		if s.at.Seq++; a.Op != Expire && a.Op != Rescan && a.Filter != s.filters[a.Table] {
			s.filters[a.Table], s.breaks[a.Table] = a.Filter, s.at.Seq
			s.loseBypassed(a.Table)
		}
		switch a.Op {
		case Begin:
			s.begin(a)
			continue
		case Rescan:
			s.breaks[a.Table] = s.at.Seq
			if a.Table == anyTable {
				s.lose(anyTable, errWaitOver)
			} else {
				s.lose(a.Table, errRescan)
			}
		default:
			s.deliverLocked(a)
		}
		// The hold ends last, so that no lookup falls between it and the keys.
		if w := s.pending[a.ID]; w != nil {
			delete(s.pending, a.ID)
			for _, release := range w.releases {
				release()
			}
		}
	}
}

func (s *state) begin(a Announcement) {
	if s.pending[a.ID] != nil { // a client's retry
		return
	}
	w := &pendingWrite{begin: a, since: time.Now()}
	s.pending[a.ID] = w
	for f := range s.followers {
		w.hold(f)
	}
}

func (w *pendingWrite) hold(f *follower) {
	if w.begin.Table == f.table {
		w.releases = append(w.releases, f.sink.Hold(f.fold.apply(w.begin.Keys)...))
	}
}

// deliver tells this process's guards of a commit, ahead of the feed.
func (s *state) deliver(a Announcement) {
	s.mu.Lock()
	defer s.mu.Unlock()
	a.Op = End // the feed's copy counts the deletion
	s.deliverLocked(a)
}

func (s *state) deliverLocked(a Announcement) {
	for f := range s.followers {
		switch {
		case f.table != a.Table || len(a.Keys) == 0:
		case a.Op == Delete:
			f.sink.Deleted(f.fold.apply(a.Keys)...)
		default:
			f.sink.Written(f.fold.apply(a.Keys)...)
		}
	}
}

func (s *state) lose(table string, reason error) {
	for f := range s.followers {
		if table == anyTable || table == f.table {
			f.sink.Lost(reason)
			delete(s.followers, f)
		}
	}
}

// loseBypassed reports Lost to the followers whose filter the table's last writer did not add to.
func (s *state) loseBypassed(table string) {
	for f := range s.followers {
		if f.table == table && f.filter != "" && f.filter != s.filters[table] {
			f.sink.Lost(errOtherFilter)
			delete(s.followers, f)
		}
	}
}

// overdue returns the announcements that give up on writes past their lease.
// It looks ten times a lease, since every barrier calls it.
func (s *state) overdue() (expiries []Announcement) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	if now.Before(s.nextCheck) {
		return nil
	}
	for id, w := range s.pending {
		if now.Sub(w.since) < s.lease {
			continue
		}
		expiry := Announcement{Op: Expire, ID: id, Table: w.begin.Table}
		if len(w.begin.Keys) == 0 {
			expiry.Op = Rescan
		}
		if expiries = append(expiries, expiry); len(expiries) == maxExpiries {
			return expiries
		}
	}
	s.nextCheck = now.Add(s.lease / 10)
	return expiries
}

func (s *state) pendingKeys(table string) (ids []doorlist.ID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, w := range s.pending {
		if w.begin.Table == table {
			ids = append(ids, w.begin.Keys...)
		}
	}
	return ids
}
