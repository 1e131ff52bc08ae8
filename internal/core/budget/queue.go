package budget

import "sync"

// MaxBatch is the most items that a queue hands over at once.
const MaxBatch = 256

// A Queue merges the items that wait for a budget into batches. It uses no
// timer: an item goes at once when there is room, and batches grow only while
// there is none.
type Queue[T any] struct {
	share    *Share
	priority Priority
	handle   func(batch []T)

	mu    sync.Mutex
	items []T // while there are any, one call of drain is submitted
}

// NewQueue returns a queue whose batches are handled inside share.
func NewQueue[T any](share *Share, p Priority, handle func(batch []T)) *Queue[T] {
	return &Queue[T]{share: share, priority: p, handle: handle}
}

// Push adds items.
func (q *Queue[T]) Push(items ...T) {
	if len(items) == 0 {
		return
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.items) == 0 {
		q.share.Submit(q.priority, q.drain)
	}
	q.items = append(q.items, items...)
}

// PushOrHandle is Push, except that a lone batch is handled before it returns.
func (q *Queue[T]) PushOrHandle(items []T) {
	if len(items) == 0 || len(items) > MaxBatch || !q.share.enter(q.priority) {
		q.Push(items...)
		return
	}
	defer q.share.finish(q.priority)
	q.handle(items)
}

func (q *Queue[T]) drain() {
	q.mu.Lock()
	n := min(len(q.items), MaxBatch)
	batch := append([]T(nil), q.items[:n]...)
	clear(q.items[:n]) // or a busy queue would pin the rows of those that have left
	if q.items = q.items[n:]; len(q.items) > 0 {
		q.share.Submit(q.priority, q.drain)
	} else {
		q.items = nil
	}
	q.mu.Unlock()
	q.handle(batch)
}
