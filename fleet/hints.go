package fleet

import (
	"context"
	"slices"
	"time"

	"github.com/doorlist-go/doorlist"
)

// A process numbers its invalidations, and its hello has the last number. A reader
// that has missed one drops all values of that process's tables.

const (
	// maxHints bounds the calls of Invalidate and Rebuild that wait for Redis.
	maxHints = 1 << 14
	hintIDs  = 4096
)

func (f *Fleet) invalidate(name topic, ids []doorlist.ID) {
	for part := range slices.Chunk(ids, hintIDs) {
		if !offer(f.hints, message{kind: invalidate, ids: part, data: toJSON(name)}) {
			f.invalidations.Add(1)
		}
	}
}

// speak publishes hints and hellos, until the fleet is closed.
func (f *Fleet) speak() {
	publish := func(h message) error {
		if h.kind == invalidate {
			h.n = f.invalidations.Add(1)
		}
		err := f.transport.publish(context.WithoutCancel(f.ctx), toReaders, single(f.id, h))
		f.note(&f.cannotPublish, "it cannot publish to Redis", err)
		return err
	}
	greet := func() error {
		return publish(message{kind: hello, n: f.invalidations.Load(), data: toJSON(f.topics())})
	}
	ticker := time.NewTicker(helloEvery)
	defer ticker.Stop()
	for err := greet(); ; {
		select {
		case h := <-f.hints:
			err = publish(h)
		case <-ticker.C:
			err = greet()
		case <-f.ctx.Done():
			for err == nil && len(f.hints) > 0 {
				err = publish(<-f.hints)
			}
			if err == nil && f.invalidations.Load() > 0 {
				_ = greet() // there is nothing more to try
			}
			return
		}
	}
}

// A peer is what a reader knows of another process.
type peer struct {
	heard         time.Time
	invalidations uint64 // that have come with none missing
}

// countInvalidation notes that one has come.
func (r *reader) countInvalidation(from string, n uint64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if p, known := r.members[from]; n == p.invalidations+1 && known {
		p.invalidations = n
		r.members[from] = p
	}
}

// checkInvalidations holds a hello's number against those that have come.
func (r *reader) checkInvalidations(from string, n uint64, topics []topic) {
	r.mu.Lock()
	defer r.mu.Unlock()
	p, known := r.members[from]
	// What a process sent before this reader began concerns none of its members.
	missed := n > p.invalidations && (known && from != r.fleet.id || time.Since(r.began) > 2*helloEvery)
	p.invalidations = max(p.invalidations, n)
	r.members[from] = p
	for _, name := range topics {
		if missed && r.ctx.Err() == nil {
			r.relay(name).invalidate(dropValues, nil)
		}
	}
}
