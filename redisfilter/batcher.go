package redisfilter

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/doorlist-go/doorlist"
)

const (
	// sharedKeys is the size from which a call has a round trip to itself.
	sharedKeys = 256
	// Two requests at a time keep Redis busy while this process reads a reply.
	maxSenders = 2
	maxBatches = 256
	// batchTimeout bounds a request, whatever its callers allow.
	batchTimeout = 3 * time.Second
)

var errBacklog = errors.New("too many calls are waiting for Redis")

// A batcher lets concurrent lookups, or adds, share a round trip. None joins a
// request that has been sent: that may have read the filter before an add that
// the call has to see. Its goroutines end when no call is waiting.
type batcher struct {
	request func(ctx context.Context, label string, ids []doorlist.ID, found []bool) error

	mu      sync.Mutex
	unsent  []*batch
	senders int
}

type batch struct {
	label string
	ids   []doorlist.ID

	done  chan struct{} // closed once found and err are set
	found []bool
	err   error
}

func (b *batcher) ask(ctx context.Context, label string, ids []doorlist.ID, found []bool) error {
	if b.idle() { // a goroutine would cost half as much as the round trip
		defer b.handOver()
		ctx, cancel := context.WithTimeout(ctx, batchTimeout)
		defer cancel()
		return b.request(ctx, label, ids, found)
	}
	joined, offset := b.join(label, ids)
	if joined == nil {
		return errBacklog
	}
	select {
	case <-joined.done:
		copy(found, joined.found[offset:offset+len(ids)])
		return joined.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// idle makes the caller a sender, if there is no other.
func (b *batcher) idle() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.senders > 0 {
		return false
	}
	b.senders++
	return true
}

// handOver ends a caller's turn as a sender.
func (b *batcher) handOver() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.unsent) > 0 {
		go b.send()
	} else {
		b.senders--
	}
}

func (b *batcher) join(label string, ids []doorlist.ID) (joined *batch, offset int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if n := len(b.unsent); n > 0 && b.unsent[n-1].label == label && len(b.unsent[n-1].ids) < sharedKeys {
		joined = b.unsent[n-1]
	} else if n == maxBatches {
		return nil, 0
	} else {
		joined = &batch{label: label, done: make(chan struct{})}
		if b.unsent = append(b.unsent, joined); b.senders < maxSenders {
			b.senders++
			go b.send()
		}
	}
	offset, joined.ids = len(joined.ids), append(joined.ids, ids...)
	return joined, offset
}

func (b *batcher) send() {
	for next := b.take(); next != nil; next = b.take() {
		ctx, cancel := context.WithTimeout(context.Background(), batchTimeout)
		next.found = make([]bool, len(next.ids))
		next.err = b.request(ctx, next.label, next.ids, next.found)
		cancel()
		close(next.done)
		if next.err != nil && !errors.Is(next.err, ErrUnbuilt) {
			b.failBacklog(next.err)
		}
	}
}

// take returns the oldest batch, or nil to retire the sender.
func (b *batcher) take() (next *batch) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.unsent) == 0 {
		b.senders--
		return nil
	}
	next, b.unsent = b.unsent[0], b.unsent[1:]
	return next
}

// failBacklog fails the batches that waited behind a failure, so that each need not time out.
func (b *batcher) failBacklog(err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, waiting := range b.unsent {
		waiting.found, waiting.err = make([]bool, len(waiting.ids)), err
		close(waiting.done)
	}
	b.unsent = nil
}
