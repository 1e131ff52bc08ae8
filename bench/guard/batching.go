package main

import (
	"context"
	"sync"

	"github.com/doorlist-go/doorlist"
)

type batchRequest[K key] struct {
	key   K
	reply chan batchReply
}

type batchReply struct {
	product
	err error
}

// batchingLoader is the hardest peer that hides no row: no filter, two
// connections, and all waiting keys in one query of up to 1,000.
func (t *table[K]) batchingLoader(ctx context.Context) (get getter[K], stop func()) {
	const most = 1000
	requests := make(chan batchRequest[K], 2*most)
	var workers sync.WaitGroup
	for range 2 {
		workers.Go(func() {
			for first := range requests {
				t.answer(ctx, gather(first, requests, most))
			}
		})
	}
	replies := sync.Pool{New: func() any { return make(chan batchReply, 1) }}
	return func(_ context.Context, k K) (product, error) {
		reply := replies.Get().(chan batchReply)
		defer replies.Put(reply)
		requests <- batchRequest[K]{k, reply}
		r := <-reply
		return r.product, r.err
	}, func() { close(requests); workers.Wait() }
}

func gather[T any](first T, waiting <-chan T, most int) []T {
	batch := []T{first}
	for len(batch) < most {
		select {
		case next := <-waiting:
			batch = append(batch, next)
		default:
			return batch
		}
	}
	return batch
}

func (t *table[K]) answer(ctx context.Context, batch []batchRequest[K]) {
	keys := make([]K, len(batch))
	for i, r := range batch {
		keys[i] = r.key
	}
	rows, err := t.load(ctx, keys)
	for _, r := range batch {
		if p, ok := rows[r.key]; ok || err != nil {
			r.reply <- batchReply{p, err}
		} else {
			r.reply <- batchReply{err: doorlist.ErrNotFound}
		}
	}
}
