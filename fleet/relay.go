package fleet

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/core/wait"
)

const (
	// retryTable is the pause before a reader tries a table again that it could not guard.
	retryTable = 2 * time.Second
	// maxRescans bounds the tickets that a relay remembers.
	maxRescans = 256
)

var errHold = errors.New("the source holds keys, which a fleet cannot pass on")

// A relay is a reader's guard of one table, which answers no lookups. It scans,
// sweeps and rebuilds, and is its own source so as to copy the changes to the stream.
type relay struct {
	addressable
	name   topic
	reader *reader
	cancel context.CancelFunc

	// These are under the reader's lock.
	wanted  time.Time // when a member last named the table
	rescans []rescan  // the latest that were asked for
	missed  bool      // an invalidation came while it had no subscription

	waiting chan request  // for the outcome of Follow
	started chan struct{} // closed once guard is set
	guard   *doorlist.Guard[string, struct{}]
	tee     atomic.Pointer[tee]   // of the latest subscription
	failure atomic.Pointer[error] // of the latest try to get one
}

// run guards the table until ctx ends.
func (rel *relay) run(ctx context.Context, f *Fleet) {
	config := doorlist.Config[string, struct{}]{
		Source: rel, NoAudit: true, Logger: f.log.With("role", roleReader),
		Load: func(context.Context, []string) (map[string]struct{}, error) { return nil, errors.ErrUnsupported },
	}
	for pause := time.Duration(0); wait.Sleep(ctx, pause) == nil; pause = retryTable {
		guard, err := doorlist.New(ctx, config)
		if err != nil {
			rel.failure.Store(&err)
			continue
		}
		rel.guard = guard
		close(rel.started)
		<-ctx.Done()
		_ = guard.Close() // it never fails
	}
}

// A rescan is one that a member has asked for.
type rescan struct {
	ticket uint64
	done   chan struct{}
}

// rescan begins the scan of a ticket, unless it has been begun: a member asks again
// whenever its copy fails. The channel is closed once the scan has succeeded. The
// caller holds the lock.
func (r *reader) rescan(rel *relay, ticket uint64) <-chan struct{} {
	if i := slices.IndexFunc(rel.rescans, func(s rescan) bool { return s.ticket == ticket }); i >= 0 {
		return rel.rescans[i].done
	}
	done := make(chan struct{})
	rel.rescans = append(rel.rescans[max(len(rel.rescans)-maxRescans, 0):], rescan{ticket, done})
	r.workers.Go(func() {
		if wait.Closed(r.ctx, rel.started) == nil && rel.guard.Rebuild(r.ctx) == nil {
			close(done)
		}
	})
	return done
}

func (rel *relay) Follow(ctx context.Context, sink doorlist.Sink) (_ doorlist.Subscription, err error) {
	defer func() {
		for range len(rel.waiting) {
			rel.admit(<-rel.waiting)
		}
	}()
	t := &tee{stream: rel.reader.stream, sink: sink.(doorlist.RelaySink), ref: rand.Uint64(), changesOnly: rel.name.ChangesOnly}
	t.ctx, t.cancel = context.WithCancel(context.Background())
	if t.Subscription, err = rel.addressable.Follow(ctx, t); err != nil {
		t.cancel()
		rel.failure.Store(&err)
		return nil, err
	}
	t.fingerprint = fingerprint(t.Table())
	if !rel.reader.install(rel, t) {
		t.Close()
		return nil, errSameLookup
	}
	rel.failure.Store(nil)
	return t, nil
}

// admit answers an askFollow, or keeps it while the table is about to be followed.
func (rel *relay) admit(q request) {
	if t := rel.tee.Load(); t != nil && t.admit(q) {
		return
	}
	if err := rel.failure.Load(); err != nil {
		q.fail(*err)
	} else {
		offer(rel.waiting, q) // or the member asks again
	}
}

// A tee is a relay's subscription and its sink. It passes each change to the
// relay's guard and only then to the stream, so a copy of the filter has every key
// that a member has been sent.
type tee struct {
	doorlist.Subscription
	sink        doorlist.RelaySink
	stream      *stream
	ref         uint64
	fingerprint string
	changesOnly bool

	mu     sync.Mutex      // keeps any member's answer ahead of the loss, and changes in order
	count  uint64          // of the changes sent
	ctx    context.Context // ends once the loss is in the stream
	cancel context.CancelFunc
}

func (t *tee) Table() doorlist.Table {
	table := t.Subscription.Table()
	if t.changesOnly {
		table.Filter = noFilter{}
	}
	return table
}

// noFilter keeps a guard from scanning and sweeping.
type noFilter struct{}

func (noFilter) Prepare(context.Context, bool) error { return nil }

func (noFilter) Has(context.Context, []doorlist.ID, []bool) error { return errors.ErrUnsupported }

func (t *tee) admit(q request) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.ctx.Err() != nil {
		return false
	}
	q.reply(message{kind: answer, ref: t.ref, n: t.sink.Seed(), data: []byte(t.fingerprint)})
	return true
}

func (t *tee) Written(ids ...doorlist.ID) {
	t.sink.Written(ids...)
	t.send(written, ids)
}

func (t *tee) Deleted(ids ...doorlist.ID) {
	t.sink.Deleted(ids...)
	t.send(deleted, ids)
}

func (t *tee) DropValues() { t.send(dropValues, nil) }

func (t *tee) Hold(...doorlist.ID) (release func()) {
	t.Lost(errHold)
	return func() {}
}

func (t *tee) Lost(reason error) {
	t.end(message{kind: lost, data: fmt.Append(nil, reason)})
	t.sink.Lost(reason)
}

// Close tells the members before the changes stop. Unless they have heard of a loss
// or of the reader's leaving, it is the sweep that has ended the subscription.
func (t *tee) Close() {
	t.end(message{kind: unlogged})
	t.Subscription.Close()
}

func (t *tee) send(k kind, ids []doorlist.ID) {
	own := make([]doorlist.ID, len(ids))
	for i, id := range ids {
		own[i] = doorlist.ID{Int: id.Int, Text: strings.Clone(id.Text)}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.count++
	t.stream.send(message{kind: k, ref: t.ref, n: t.count, ids: own})
}

func (t *tee) end(last message) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if last.ref = t.ref; t.ctx.Err() == nil {
		t.stream.send(last)
	}
	t.cancel()
}
