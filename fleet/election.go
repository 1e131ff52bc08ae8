package fleet

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"time"

	"github.com/doorlist-go/doorlist/internal/core/wait"
	"github.com/doorlist-go/doorlist/setup"
)

const (
	wantedReaders = 2
	leaseLife     = 3 * time.Second

	// probation is how long a new reader has to follow a table, and trialPoll how
	// often it looks. One that fails rests, for twice as long each time.
	probation, trialPoll = 5 * time.Second, 10 * time.Millisecond
	firstRest, lastRest  = time.Second, 30 * time.Second

	// maxLag is how far behind a reader may be and keep its lease.
	maxLag = 3 * time.Second
	// keepTable is how long a reader follows a table that no member names.
	keepTable = 5 * time.Minute
)

// A standing is what a reader's beacon says of it.
type standing struct {
	Built  bool // it follows the database, and has a filter of each table that it can follow
	Leased bool
	Lag    time.Duration
	Size   int
	Failed []topic // the tables that it cannot follow

	heard time.Time
}

func (s standing) following() bool { return s.Lag < maxLag }

// campaign makes this process a reader whenever the fleet lacks one.
func (f *Fleet) campaign() {
	rest := firstRest
	for term, pause := 1, time.Duration(0); wait.Sleep(f.ctx, pause) == nil; {
		if pause = tick; f.countReaders(standing.following) >= wantedReaders {
			continue
		}
		id := fmt.Sprintf("%s/%d", f.id, term)
		held, err := f.transport.lease(f.ctx, id)
		if f.note(&f.cannotLease, "it could not ask Redis for a lease", err); err != nil {
			pause = leaseLife // once Redis is back, the readers that there are go first
		}
		if !held {
			continue
		}
		term++
		err = f.read(id)
		if f.note(&f.cannotRead, "it cannot be one itself", err); err == nil {
			rest = firstRest
		} else {
			pause, rest = rest+rand.N(rest/2), min(2*rest, lastRest)
		}
	}
}

// read is one term as a reader. It fails if the process cannot follow any table.
func (f *Fleet) read(id string) error {
	r := startReader(f, id)
	defer r.stop()
	defer f.transport.release(context.WithoutCancel(f.ctx), id)
	if needed, err := r.prove(); !needed {
		return err
	}
	f.log.Info("this process is a reader of its fleet", "id", id)
	f.reader.Store(r)
	defer f.reader.Store(nil)

	// A reader that falls behind gives up its lease, but not its members until others
	// have taken over: if the database is down for all, they keep their values.
	for leased, n := true, 0; f.ctx.Err() == nil; n++ {
		s, _ := r.survey(n%4 == 0)
		s.Leased = leased
		f.hear(id, s)
		_ = f.transport.publish(f.ctx, toAll, single(id, message{kind: beacon, data: toJSON(s)})) // there will be another
		if !leased && f.countReaders(func(s standing) bool { return s.Leased && s.Built }) >= wantedReaders {
			f.log.Info("this process leaves the reading to others", "id", id)
			break
		}
		if s.following() {
			held, err := f.transport.lease(f.ctx, id)
			leased = held || leased && err != nil
		} else if leased {
			f.transport.release(f.ctx, id)
			leased = false
		}
		_ = wait.Sleep(f.ctx, tick) // the loop ends with ctx
	}
	return nil
}

// awaitsSuccessor reports whether this reader alone has the filters, and another soon will.
func (f *Fleet) awaitsSuccessor() bool {
	r := f.reader.Load()
	return r != nil && f.readers()[r.id].Built && f.countReaders(standing.following) > 1 &&
		f.countReaders(func(s standing) bool { return s.Built }) == 1
}

// prove waits until the reader follows a table, or is not needed after all.
func (r *reader) prove() (needed bool, _ error) {
	f := r.fleet
	for began, renewed := time.Now(), time.Now(); ; {
		if time.Since(renewed) > tick { // or others would begin too, and take the server's slots
			_, _ = f.transport.lease(f.ctx, r.id) // it is only a hint
			renewed = time.Now()
		}
		s, err := r.survey(false)
		_, refused := errors.AsType[*setup.RefusalError](err)
		switch {
		case f.countReaders(standing.following) >= wantedReaders:
			return false, nil // the database is back for them too, and they have the filters
		case s.following():
			return true, nil
		case refused, err != nil && time.Since(began) > probation:
			return false, err
		case time.Since(began) > 2*probation:
			return false, errors.New("the database does not answer")
		}
		if err := wait.Sleep(f.ctx, trialPoll); err != nil {
			return false, err
		}
	}
}

// survey returns the reader's standing and, if every table has failed, one reason.
// It forgets the members and tables that have gone, and may report on the rest.
func (r *reader) survey(report bool) (s standing, obstacle error) {
	r.greet(r.fleet.id, r.fleet.topics())
	r.mu.Lock()
	defer r.mu.Unlock()
	maps.DeleteFunc(r.members, func(_ string, p peer) bool { return time.Since(p.heard) > keepTable })
	maps.DeleteFunc(r.aliases, func(_ topic, a alias) bool { return a.ended() })
	for _, p := range r.members {
		s.Size += int(flag(time.Since(p.heard) <= 3*helloEvery))
	}
	failed, building := 0, 0
	s.Lag = maxLag
	for name, rel := range r.relays {
		t, err := rel.tee.Load(), rel.failure.Load()
		if err != nil {
			obstacle, failed = *err, failed+1
			if t == nil || t.sink.Progress().Lag >= maxLag {
				s.Failed = append(s.Failed, name)
			}
		} else if t == nil || t.sink.Progress().Builds == 0 {
			building++
		}
		if t != nil {
			p := t.sink.Progress()
			s.Lag = min(s.Lag, p.Lag)
			if report {
				r.stream.send(message{kind: progress, ref: t.ref, data: toJSON(p)})
			}
		}
		if time.Since(rel.wanted) > keepTable {
			rel.cancel()
			delete(r.relays, name)
		}
	}
	if failed < len(r.relays) {
		obstacle = nil
	}
	s.Built = s.following() && building == 0
	return s, obstacle
}
