// Package announcetest is a table in memory, and the processes of a fleet that
// announce their writes to it, for the tests of announce and its feeds and filters.
package announcetest

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/announce"
	"github.com/doorlist-go/doorlist/doorlisttest"
)

// Rows is the store that a fleet shares. The zero value is empty.
type Rows[K doorlist.Key] struct {
	// Fold, if set, says which keys are equal.
	Fold func(K) K

	mu     sync.Mutex
	values map[K]string
	scans  int
}

// Set returns a commit that gives keys a value, or deletes them if it is empty.
func (r *Rows[K]) Set(value string, keys ...K) func(context.Context) error {
	return func(context.Context) error {
		r.Put(value, keys...)
		return nil
	}
}

// Put is [Rows.Set], done at once.
func (r *Rows[K]) Put(value string, keys ...K) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.values == nil {
		r.values = map[K]string{}
	}
	for _, key := range keys {
		if r.values[r.fold(key)] = value; value == "" {
			delete(r.values, r.fold(key))
		}
	}
}

func (r *Rows[K]) fold(key K) K {
	if r.Fold == nil {
		return key
	}
	return r.Fold(key)
}

// Keys lists the keys as they were when it was called.
func (r *Rows[K]) Keys(_ context.Context, emit func(...K) error) error {
	r.mu.Lock()
	keys := slices.Collect(maps.Keys(r.values))
	r.scans++
	r.mu.Unlock()
	return emit(keys...)
}

// Scans counts the calls of Keys.
func (r *Rows[K]) Scans() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.scans
}

// Load is a [doorlist.LoadFunc].
func (r *Rows[K]) Load(_ context.Context, keys []K) (map[K]string, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	found := map[K]string{}
	for _, key := range keys {
		if value, ok := r.values[r.fold(key)]; ok {
			found[r.fold(key)] = value
		}
	}
	return found, nil
}

// A Process is one member of a fleet.
type Process[K doorlist.Key] struct {
	*announce.Table[K]
	Store *announce.Store
	Rows  *Rows[K]
}

// Start returns a process that has no guard yet. It fills in config's Name and Keys.
func Start[K doorlist.Key](t testing.TB, rows *Rows[K], options announce.Options, config announce.Config[K]) Process[K] {
	t.Helper()
	store, err := announce.Open(options)
	Must(t, err)
	t.Cleanup(func() { store.Close() })
	config.Name, config.Keys = "things", rows.Keys
	table, err := announce.NewTable(store, config)
	Must(t, err)
	return Process[K]{table, store, rows}
}

// Conform returns the store for the conformance suite in which p's guards
// follow the writes of writer.
func (p Process[K]) Conform(writer Process[K]) doorlisttest.Store[K] {
	return doorlisttest.Store[K]{
		Source: p.Table,
		Load:   p.Rows.Load,
		Insert: func(ctx context.Context, value string, keys ...K) error {
			if len(keys) > 1 {
				_, err := writer.InsertMany(ctx, func(ctx context.Context) ([]K, error) { return keys, p.Rows.Set(value, keys...)(ctx) })
				return err
			}
			return writer.WriteMany(ctx, keys, p.Rows.Set(value, keys...))
		},
		Update: func(ctx context.Context, key K, value string) error {
			return writer.Write(ctx, key, p.Rows.Set(value, key))
		},
		Delete: func(ctx context.Context, key K) error { return writer.Delete(ctx, key, p.Rows.Set("", key)) },
	}
}

// Hang announces a write, of an unknown key if none is given, whose second
// announcement never comes while the test runs: the writer has crashed.
func (p Process[K]) Hang(t testing.TB, keys ...K) {
	t.Helper()
	announced, crashed := make(chan error), errors.New("crashed")
	commit := func(context.Context) error {
		announced <- nil
		<-t.Context().Done()
		return crashed
	}
	var writer sync.WaitGroup
	t.Cleanup(writer.Wait)
	writer.Go(func() {
		var err error
		if len(keys) > 0 {
			err = p.WriteMany(t.Context(), keys, commit)
		} else {
			_, err = p.InsertMany(t.Context(), func(ctx context.Context) ([]K, error) { return nil, commit(ctx) })
		}
		if !errors.Is(err, crashed) {
			announced <- err
		}
	})
	Must(t, <-announced)
}

// A Guard is a guard with assertions.
type Guard[K doorlist.Key] struct {
	*doorlist.Guard[K, string]
	t testing.TB
}

// Guard starts a guard and waits until it is live. Its audit is off, since that
// would repair what the source gets wrong.
func (p Process[K]) Guard(t testing.TB) Guard[K] {
	t.Helper()
	g, err := doorlist.New(t.Context(), doorlist.Config[K, string]{
		Source: p.Table, Load: p.Rows.Load, Logger: slog.New(slog.DiscardHandler),
	})
	Must(t, err)
	t.Cleanup(func() { g.Close() })
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	Must(t, g.Ready(ctx))
	return Guard[K]{g, t}
}

// Expect looks key up now. An empty value stands for "not found".
func (g Guard[K]) Expect(key K, want string) {
	g.t.Helper()
	if r := g.Lookup(g.t.Context(), key); r.Value != want || r.Err != nil && !errors.Is(r.Err, doorlist.ErrNotFound) {
		g.t.Fatalf("Lookup(%v) = %+v, want %q", key, r, want)
	}
}

// Rejects reports whether the filter now rejects key.
func (g Guard[K]) Rejects(key K) bool {
	maybe, err := g.MayExist(g.t.Context(), key)
	return !maybe && err == nil
}

// AwaitRejecting waits until the filter rejects absent, and checks all the
// while that it rejects none of present.
func (g Guard[K]) AwaitRejecting(absent K, present ...K) {
	g.t.Helper()
	Eventually(g.t, "the guard rejects an absent key", func() bool {
		rejects := g.Rejects(absent)
		if i := slices.IndexFunc(present, g.Rejects); i >= 0 {
			g.t.Fatalf("the filter hides %v", present[i])
		}
		return rejects
	})
}

// Eventually waits up to a minute for a condition.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// Must ends the test if err is not nil.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
