package fleet

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/doorlist-go/doorlist/internal/core/wait"
	"github.com/doorlist-go/doorlist/internal/redis/redisnode"
)

const (
	// tick is how often a reader shows that it is alive, and silence how long
	// until it is presumed dead.
	tick, silence = 250 * time.Millisecond, time.Second
	helloEvery    = time.Second
	// sessionWait is how long Follow waits for a reader, from when there last was one.
	sessionWait, sessionPoll = 2 * time.Second, 5 * time.Millisecond
)

var (
	errNoReader = errors.New("the fleet has no reader that this process can hear")
	errSilent   = errors.New("the fleet's reader, or Redis, has gone silent")
	errMoved    = errors.New("this process is moving to another reader")
	errClosed   = errors.New("the fleet is closed")
)

// hear records a reader's beacon.
func (f *Fleet) hear(reader string, s standing) {
	f.mu.Lock()
	defer f.mu.Unlock()
	s.heard = time.Now()
	f.beacons[reader] = s
	offer(f.wake, struct{}{})
}

func (f *Fleet) receiveBeacon(from string, m message) {
	if s, ok := fromJSON[standing](m.data); ok && m.kind == beacon {
		f.hear(from, s)
	} else if m.kind == leaving {
		f.forget(from)
	}
}

// forget drops a reader's beacon, until its next.
func (f *Fleet) forget(reader string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	delete(f.beacons, reader)
}

// readers returns those that were heard lately.
func (f *Fleet) readers() map[string]standing {
	own := f.reader.Load()
	f.mu.Lock()
	defer f.mu.Unlock()
	maps.DeleteFunc(f.beacons, func(id string, s standing) bool {
		return time.Since(s.heard) > silence && (own == nil || id != own.id)
	})
	return maps.Clone(f.beacons)
}

func (f *Fleet) countReaders(test func(standing) bool) (n int) {
	for _, s := range f.readers() {
		n += int(flag(test(s)))
	}
	return n
}

// attend keeps this process in a session with a reader, until the fleet is closed.
func (f *Fleet) attend() {
	ticker := time.NewTicker(tick / 2)
	defer ticker.Stop()
	for f.ctx.Err() == nil {
		f.review()
		select {
		case <-f.wake:
		case <-ticker.C:
		case <-f.ctx.Done():
		}
	}
	if s := f.session.Load(); s != nil {
		s.end(errClosed)
	}
}

// review ends a session that is no good, and begins one if there is none. The old
// one has always ended first, so one barrier covers all the process's guards.
func (f *Fleet) review() {
	s, own := f.session.Load(), f.reader.Load()
	isOwn := func(id string) bool { return own != nil && own.id == id }
	if s != nil && !isOwn(s.reader) && s.silentFor() > silence {
		s.end(errSilent)
	}
	if s != nil && s.ctx.Err() != nil {
		f.session.Store(nil)
		f.forget(s.reader)
		f.mu.Lock()
		f.alone = time.Now()
		f.mu.Unlock()
		s = nil
	}

	readers := f.readers()
	failed := func(id string) (n int) {
		for _, name := range readers[id].Failed {
			n += int(flag(slices.Contains(f.topics(), name)))
		}
		return n
	}
	rank := func(id string) []int {
		return []int{int(flag(readers[id].following())), -failed(id), int(flag(readers[id].Built)), int(flag(isOwn(id)))}
	}
	best := ""
	for id := range readers { // in random order, which spreads the members
		if best == "" || slices.Compare(rank(id), rank(best)) > 0 {
			best = id
		}
	}
	if best == "" {
		return
	}
	if s != nil {
		// A move costs the local cache, so it takes a reader that has lost its database or a table,
		// one in this process, which needs no Redis, or one that saves waiting for a scan.
		current, heard := readers[s.reader]
		worse := !current.following() || readers[best].Built && failed(best) < failed(s.reader)
		cutOff := heard && worse && readers[best].Lag < maxLag/3 // and not both, in turn
		home := isOwn(best) && readers[best].Built
		sooner := heard && !current.Built && readers[best].Built && !s.copied.Load()
		if best == s.reader || !cutOff && !home && !sooner {
			return
		}
		s.end(errMoved)
	}
	if isOwn(best) {
		f.session.Store(f.joinOwn(own))
	} else {
		f.session.Store(f.join(best))
	}
}

func (f *Fleet) joinOwn(r *reader) *session {
	s := newSession(r.id)
	s.local = true
	s.send = func(m message) { r.handle(f.id, request{m, s.deliver}) }
	r.stream.attach(s)
	context.AfterFunc(r.ctx, func() { s.end(errLeft) })
	return s
}

func (f *Fleet) join(reader string) *session {
	s, id := newSession(reader), rand.Text()
	s.send = func(m message) { _ = f.transport.publish(s.ctx, toOne+reader, single(id, m)) } // ask sends it again
	receiveChunk := each(s.receiveChunk)
	f.workers.Go(func() {
		f.transport.listen(s.ctx, func(channel string, b []byte) {
			if channel == streamOf+reader {
				s.receive(b)
			} else {
				receiveChunk(b)
			}
		}, streamOf+reader, toOne+id)
		offer(f.wake, struct{}{})
	})
	return s
}

// awaitSession waits only while a reader can be expected soon.
func (f *Fleet) awaitSession(ctx context.Context) (*session, error) {
	for {
		s := f.session.Load()
		if s != nil && s.ctx.Err() == nil {
			return s, nil
		}
		f.mu.Lock()
		alone, obstacle := f.alone, cmp.Or(f.cannotPublish, f.cannotLease, f.cannotRead)
		f.mu.Unlock()
		switch {
		case f.ctx.Err() != nil:
			return nil, errClosed
		case (s != nil || time.Since(alone) < sessionWait) && wait.Sleep(ctx, sessionPoll) == nil:
		case obstacle != nil: // as text: a refusal of this process is none of the table
			return nil, fmt.Errorf("%w, and %s", errNoReader, obstacle.Error())
		default:
			return nil, errNoReader
		}
	}
}

// note sets an obstacle, or clears it if err is nil.
func (f *Fleet) note(obstacle *error, what string, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if *obstacle = nil; err != nil {
		*obstacle = fmt.Errorf("%s: %w", what, redisnode.Explain(err))
	}
}
