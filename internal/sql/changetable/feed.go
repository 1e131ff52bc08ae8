package changetable

import (
	"context"
	"errors"

	"golang.org/x/sync/semaphore"

	"github.com/doorlist-go/doorlist/internal/sql/sqldb"
)

// A Member is a subscription to a [Feed], which stands for its sink.
type Member interface {
	comparable
	Lost(reason error)
}

// A Feed is a doorlist.Feed with no stream: the barrier is a poll of the change
// table. Polls and joins take turns, so what they share
// needs no other lock.
type Feed[M Member] struct {
	poll    func(context.Context) error
	turn    *semaphore.Weighted
	members sqldb.Subscriptions[M]
}

// NewFeed returns a feed whose barrier is poll, which runs only while the feed
// has members. If it returns [ErrGap], they are all lost.
func NewFeed[M Member](poll func(context.Context) error) *Feed[M] {
	return &Feed[M]{poll: poll, turn: semaphore.NewWeighted(1)}
}

// Settle has nothing to wait for: a change and its entry are one commit.
func (*Feed[M]) Settle(context.Context) error { return nil }

// CatchUp polls.
func (f *Feed[M]) CatchUp(ctx context.Context) error {
	return f.InTurn(ctx, func() error { return f.catchUp(ctx) })
}

// InTurn runs do while no poll or join does.
func (f *Feed[M]) InTurn(ctx context.Context, do func() error) error {
	if err := f.turn.Acquire(ctx, 1); err != nil {
		return err
	}
	defer f.turn.Release(1)
	return do()
}

func (f *Feed[M]) catchUp(ctx context.Context) error {
	if len(f.Members()) == 0 {
		return nil
	}
	err := f.poll(ctx)
	if errors.Is(err, ErrGap) {
		f.LoseAll(err)
		return nil
	}
	return err
}

// Join adds m if prepare succeeds. It polls first, so that no earlier gap costs
// m its place. For the feed's only member, prepare must start a new cursor.
func (f *Feed[M]) Join(ctx context.Context, m M, prepare func(only bool) error) error {
	return f.InTurn(ctx, func() error {
		if err := f.catchUp(ctx); err != nil {
			return err
		}
		if err := prepare(len(f.Members()) == 0); err != nil {
			return err
		}
		f.Add(m)
		return nil
	})
}

// Add adds m with no poll. The caller has the turn.
func (f *Feed[M]) Add(m M) { f.members.Add(m) }

// Members returns the present ones. The caller must not change the slice.
func (f *Feed[M]) Members() []M { return f.members.All() }

// Leave removes m.
func (f *Feed[M]) Leave(m M) { f.members.Remove(m) }

// Lose removes m and tells it why, unless it has gone already.
func (f *Feed[M]) Lose(m M, reason error) {
	if f.members.Remove(m) {
		m.Lost(reason)
	}
}

// LoseAll loses every member.
func (f *Feed[M]) LoseAll(reason error) {
	for _, m := range f.Members() {
		f.Lose(m, reason)
	}
}

// Close waits for a poll or a join to end, and loses every member.
func (f *Feed[M]) Close() {
	_ = f.turn.Acquire(context.Background(), 1) // it fails only when its context ends
	defer f.turn.Release(1)
	f.LoseAll(errors.New("the database was closed"))
}
