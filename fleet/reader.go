package fleet

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/doorlist-go/doorlist/internal/core/wait"
	"github.com/doorlist-go/doorlist/setup"
)

const (
	// The barriers of members whose callers do not loop stay under 500 in any second,
	// with room for the source's own checks.
	barrierRate, barrierBurst = 460, 8
	// roundTimeout ends the wait for a database that has no guard, or no answer.
	roundTimeout = 3 * time.Second
	// maxWaiting bounds the requests for one round. The rest are sent again.
	maxWaiting = 1 << 14
)

// A reader follows tables for the fleet, for one term.
type reader struct {
	fleet             *Fleet
	id                string
	began             time.Time
	stream            *stream
	barriers, settles chan request
	ctx               context.Context
	cancel            context.CancelFunc
	workers           sync.WaitGroup

	mu      sync.Mutex
	relays  map[topic]*relay
	aliases map[topic]alias
	uploads map[uint64]*upload
	members map[string]peer
}

// A request is a member's message, with the way back.
type request struct {
	message
	back func(message)
}

func (q request) reply(m message) {
	m.nonce = q.nonce
	q.back(m)
}

func (q request) fail(err error) {
	if r, ok := errors.AsType[*setup.RefusalError](err); ok {
		q.reply(message{kind: refusal, data: toJSON(r.Problems)})
		return
	}
	q.reply(message{kind: failure, data: []byte(err.Error())})
}

func startReader(f *Fleet, id string) *reader {
	r := &reader{
		fleet: f, id: id, began: time.Now(), stream: &stream{reader: id, wake: make(chan struct{}, 1)},
		barriers: make(chan request, maxWaiting), settles: make(chan request, maxWaiting),
		relays: map[topic]*relay{}, aliases: map[topic]alias{}, uploads: map[uint64]*upload{}, members: map[string]peer{},
	}
	r.ctx, r.cancel = context.WithCancel(context.Background())
	db, receive := f.origin.Database(), each(r.receive)
	r.workers.Go(func() { r.stream.run(r.ctx, f.transport) })
	r.workers.Go(func() { r.answerInRounds(r.barriers, db.CatchUp, rate.NewLimiter(barrierRate, barrierBurst)) })
	r.workers.Go(func() { r.answerInRounds(r.settles, db.Settle, rate.NewLimiter(rate.Inf, 0)) })
	r.workers.Go(func() { f.transport.listen(r.ctx, func(_ string, b []byte) { receive(b) }, toReaders, toOne+id) })
	return r
}

// stop tells the members first, so that they do not take the end of the relays for a fault.
func (r *reader) stop() {
	r.stream.send(message{kind: leaving})
	r.mu.Lock()
	r.cancel() // under the lock, so that no worker starts after it
	clear(r.relays)
	r.mu.Unlock()
	r.workers.Wait()
	_ = r.fleet.transport.publish(context.WithoutCancel(r.ctx), toAll, single(r.id, message{kind: leaving})) // or its beacon expires
}

// receive takes a message from another process.
func (r *reader) receive(from string, m message) {
	r.handle(from, request{m, func(reply message) {
		if reply.kind != chunk {
			r.stream.send(reply)
		} else {
			_ = r.fleet.transport.publish(r.ctx, toOne+from, single(r.id, reply)) // the member asks again
		}
	}})
}

// handle never waits.
func (r *reader) handle(from string, q request) {
	switch q.kind {
	case askCatchUp:
		offer(r.barriers, q)
	case askSettle:
		offer(r.settles, q)
	case askCopy:
		r.beginCopy(q)
	case askChunk:
		r.continueCopy(q)
	case hello:
		topics, _ := fromJSON[[]topic](q.data)
		r.checkInvalidations(from, q.n, topics)
		r.greet(from, topics)
	case invalidate:
		r.countInvalidation(from, q.n)
		r.handleForTable(q)
	default:
		r.handleForTable(q)
	}
}

func (r *reader) handleForTable(q request) {
	name, ok := fromJSON[topic](q.data)
	r.mu.Lock()
	defer r.mu.Unlock()
	if !ok || r.ctx.Err() != nil {
		return
	}
	switch rel := r.relay(name); q.kind {
	case askFollow:
		rel.admit(q)
	case invalidate:
		rel.invalidate(invalidated, q.ids)
	case rebuild:
		r.rescan(rel, q.n)
	default:
	}
}

func offer[T any](queue chan<- T, item T) bool {
	select {
	case queue <- item:
		return true
	default:
		return false
	}
}

// answerInRounds answers requests, each after a query that began once it had
// arrived. By then the changes that the query covers are in the stream.
func (r *reader) answerInRounds(queue chan request, query func(context.Context) error, pace *rate.Limiter) {
	take := func(round []request) []request {
		for range len(queue) {
			round = append(round, <-queue)
		}
		return round
	}
	for {
		var round []request
		select {
		case q := <-queue:
			round = take(append(round, q))
		case <-r.ctx.Done():
			return
		}
		// Members keep one request in flight each, so any would pass for a tight loop.
		if !slices.ContainsFunc(round, func(q request) bool { return q.n == 1 }) {
			_ = wait.Sleep(r.ctx, pace.Reserve().Delay()) // the query reports the end of ctx
			round = take(round)
		}
		ctx, cancel := context.WithTimeout(r.ctx, roundTimeout)
		err := query(ctx)
		cancel()
		r.stream.together(func() {
			for _, q := range round {
				if err != nil {
					q.fail(err)
				} else {
					q.reply(message{kind: answer})
				}
			}
		})
	}
}

// greet follows the tables of every member, so that it can switch to this reader with no scan.
func (r *reader) greet(member string, topics []topic) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ctx.Err() != nil {
		return
	}
	r.members[member] = peer{time.Now(), r.members[member].invalidations}
	for _, name := range topics {
		r.relay(name)
	}
}

// relay returns a table's relay, which it starts if need be. The caller holds the lock.
func (r *reader) relay(name topic) *relay {
	rel := r.relays[name]
	if a, ok := r.aliases[name]; ok && !a.ended() {
		rel = a.relay
	}
	if rel == nil {
		ctx, cancel := context.WithCancel(r.ctx)
		rel = &relay{
			addressable: r.fleet.origin.Sibling(name.Address).(addressable), name: name, reader: r, cancel: cancel,
			waiting: make(chan request, 64), started: make(chan struct{}),
		}
		r.relays[name] = rel
		r.workers.Go(func() { rel.run(ctx, r.fleet) })
	}
	rel.wanted = time.Now()
	return rel
}
