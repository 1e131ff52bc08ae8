package demo

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
)

const (
	callers = 500

	// realShare of requests are for rows that exist, a few popular ones above all.
	realShare = 0.2

	// One request in insertEvery inserts a row and looks it up at once.
	insertEvery = 200
)

// A request is the lookup of a row by its number.
type request struct {
	row    int64
	exists bool
	insert bool // the row is inserted just before
	eager  bool // and looked up just before that, as a sign-up form checks a name
}

// A mix draws popular rows among absent ones.
type mix struct {
	random  *rand.Rand
	popular *rand.Zipf
}

func newMix(t *table, seed uint64) mix {
	random := rand.New(rand.NewPCG(seed, 0))
	return mix{random, rand.NewZipf(random, 1.3, 1, uint64(t.rows-1))}
}

func (m mix) next() request {
	if m.random.Float64() < realShare {
		return request{row: int64(m.popular.Uint64()) + 1, exists: true}
	}
	return request{row: 1e9 + m.random.Int64N(1e12)}
}

// traffic returns the same n requests each time.
func traffic(t *table, n int) []request {
	requests, mix := make([]request, n), newMix(t, 1)
	for i := range requests {
		if inserts := int64(i / insertEvery); i%insertEvery == 0 {
			requests[i] = request{row: t.rows + 1 + inserts, exists: true, insert: true, eager: inserts%2 == 0}
		} else {
			requests[i] = mix.next()
		}
	}
	return requests
}

// A finder reports whether a key's row was found.
type finder func(ctx context.Context, key string) (bool, error)

// replay sends requests for products to find. It counts lookups, and those that
// missed a row that exists.
func (s *Shop) replay(ctx context.Context, requests []request, find finder, progress func(int)) (lookups, hidden uint64, err error) {
	var next, looked, missed atomic.Uint64
	group, ctx := errgroup.WithContext(ctx)
	lookUp := func(row int64, exists bool) error {
		looked.Add(1)
		found, err := find(ctx, s.products.key(row))
		switch {
		case err != nil:
			return err
		case found && !exists:
			return fmt.Errorf("found product %d, which does not exist", row)
		case exists && !found:
			missed.Add(1)
		}
		return nil
	}
	send := func(r request) error {
		if r.eager {
			if err := lookUp(r.row, false); err != nil {
				return err
			}
		}
		if r.insert {
			if err := s.insert(ctx, s.products, r.row, r.row); err != nil {
				return err
			}
			defer progress(insertEvery)
		}
		return lookUp(r.row, r.exists)
	}
	for range callers {
		group.Go(func() error {
			for i := next.Add(1); i <= uint64(len(requests)) && ctx.Err() == nil; i = next.Add(1) {
				if err := send(requests[i-1]); err != nil {
					return err
				}
			}
			return ctx.Err()
		})
	}
	err = group.Wait()
	return looked.Load(), missed.Load(), err
}
