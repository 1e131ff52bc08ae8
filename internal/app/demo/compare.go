package demo

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/bloom"
	"github.com/doorlist-go/doorlist/internal/app/database"
	"github.com/doorlist-go/doorlist/internal/app/tables"
)

// maxRequests is how many each contender gets, besides the early looks at new
// rows. A small table gets five for each row.
const maxRequests = 50_000

// A Result is what one contender did with the traffic.
type Result struct {
	Name     string
	Requests uint64
	Queries  uint64 // on the database, barriers included
	Barriers uint64
	Inserted int64  // rows, meanwhile
	Hidden   uint64 // "not found" for a row that existed
}

// A Progress starts a step of the given size, and returns what to call as parts of it are done.
type Progress func(step string, size int) (done func(part int))

// RunPeers sends the traffic to the usual defences, and leaves the products as it found them.
func (s *Shop) RunPeers(ctx context.Context, progress Progress) ([]Result, error) {
	db, err := database.Open(ctx, s.url(), database.Triggers)
	if err != nil {
		return nil, err
	}
	defer db.Close()
	byID, err := db.SQL().PrepareContext(ctx, "SELECT name FROM products WHERE id = ?")
	if err != nil {
		return nil, err
	}
	defer byID.Close()
	var queries atomic.Uint64
	query := func(ctx context.Context, key string) (bool, error) {
		queries.Add(1)
		rows, err := byID.QueryContext(context.WithoutCancel(ctx), key)
		if err != nil {
			return false, err
		}
		defer rows.Close()
		return rows.Next(), rows.Err()
	}

	filter, err := bloom.New(uint64(s.products.rows), 0.01)
	if err != nil {
		return nil, err
	}
	if err := db.Keys(ctx, s.products.name, "", func(key string) error { filter.AddString(key); return nil }); err != nil {
		return nil, err
	}

	var results []Result
	for _, peer := range []struct {
		name string
		find finder
	}{
		{"no guard", query},
		{"cache + not-found markers", cached(query)},
		{"cache + filter, never updated", filtered(filter, cached(query))},
	} {
		queries.Store(0)
		result, err := s.run(ctx, peer.name, peer.find, progress)
		if err != nil {
			return nil, err
		}
		result.Queries = queries.Load()
		results = append(results, result)
		if _, err := s.writer.ExecContext(ctx, "DELETE FROM products WHERE id > ?", s.products.rows); err != nil {
			return nil, err
		}
	}
	return results, nil
}

// RunGuard sends the same traffic to the guard of the products, once it is live.
func (s *Shop) RunGuard(ctx context.Context, served *tables.Registry, progress Progress) (Result, error) {
	guard := served.Find(s.products.name).Guard
	if err := guard.Ready(ctx); err != nil {
		return Result{}, err
	}
	before := guard.Stats()
	result, err := s.run(ctx, "doorlist", func(ctx context.Context, key string) (bool, error) {
		_, err := guard.Get(ctx, key)
		if errors.Is(err, doorlist.ErrNotFound) {
			return false, nil
		}
		return err == nil, err
	}, progress)
	after := guard.Stats()
	result.Barriers = after.Database.Barriers.Count - before.Database.Barriers.Count
	result.Queries = after.Loads.Count - before.Loads.Count + result.Barriers
	s.products.last.Add(result.Inserted)
	return result, err
}

func (s *Shop) run(ctx context.Context, name string, find finder, progress Progress) (r Result, err error) {
	r.Name = name
	requests := traffic(s.products, int(min(maxRequests, 5*s.products.rows)))
	r.Requests, r.Hidden, err = s.replay(ctx, requests, find, progress(name, len(requests)))
	if err != nil {
		return r, fmt.Errorf("send the traffic with %s: %w", name, err)
	}
	err = s.writer.QueryRowContext(ctx, "SELECT count(*) FROM products WHERE id > ?", s.products.rows).Scan(&r.Inserted)
	return r, err
}

// cached remembers each answer, "not found" included, and asks once per key.
func cached(find finder) finder {
	var mu sync.Mutex
	answers := make(map[string]func() (bool, error))
	return func(ctx context.Context, key string) (bool, error) {
		mu.Lock()
		answer := answers[key]
		if answer == nil {
			answer = sync.OnceValues(func() (bool, error) { return find(ctx, key) })
			answers[key] = answer
		}
		mu.Unlock()
		return answer()
	}
}

func filtered(filter *bloom.Filter, find finder) finder {
	return func(ctx context.Context, key string) (bool, error) {
		if !filter.HasString(key) {
			return false, nil
		}
		return find(ctx, key)
	}
}
