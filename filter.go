package doorlist

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/doorlist-go/doorlist/internal/core/changes"
	"github.com/doorlist-go/doorlist/internal/core/keyset"
)

// A filter is an epoch's add-only set of keys, in its own memory or elsewhere.
// Each kind answers what it can, and says "maybe" to the rest.
type filter interface {
	// lacks and holds answer at once, with no request.
	lacks(hash uint64) bool
	holds(hash uint64) bool

	// has sets found[i] for ids[i], and may make a request.
	has(ctx context.Context, ids []ID, found []bool) error

	// build makes the filter whole, while the one before serves. The ticket of a
	// request renews even one that is whole already.
	build(ctx context.Context, job buildJob, ticket uint64) error

	// keys returns the set in memory, or nil.
	keys() *keyset.Set
	// kind is [FilterStats.Kind] while there is no set in memory.
	kind() string
}

// A buildJob is what it takes to build a filter of a table that is being written.
type buildJob struct {
	table Table
	scan  func(ctx context.Context, emit func([]ID) error) error
	// around runs read between a settle and a barrier. Then each key is in
	// what read saw, or has come through the feed since around was called.
	around func(read func() error) error
}

// A localFilter is a filter in the guard's own memory.
type localFilter struct {
	seed    uint64
	changes *changes.Log

	// Until the first build, set is that of the epoch before. It only ranks loads.
	set atomic.Pointer[keyset.Set]

	mu       sync.Mutex // orders changes against the swap of the set
	own      bool       // set was built here
	building *keyset.Builder
	arrived  *[]uint64 // the keys written since a copy was asked for
}

func (f *localFilter) keys() *keyset.Set { return f.set.Load() }

func (*localFilter) kind() string { return "none" }

func (f *localFilter) lacks(hash uint64) bool {
	set := f.set.Load()
	return set != nil && !set.Has(hash)
}

func (f *localFilter) holds(hash uint64) bool {
	set := f.set.Load()
	return set != nil && set.Has(hash)
}

func (f *localFilter) has(_ context.Context, ids []ID, found []bool) error {
	for i, id := range ids {
		found[i] = !f.lacks(identOf(id, f.seed).Hash)
	}
	return nil
}

func (f *localFilter) add(ids []ID) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, id := range ids {
		hash := identOf(id, f.seed).Hash
		if f.own {
			f.set.Load().Add(hash)
		}
		if f.building != nil {
			f.building.Add(hash)
		}
		if f.arrived != nil {
			*f.arrived = append(*f.arrived, hash)
		}
	}
}

func (f *localFilter) countDeleted(n int) {
	if set := f.set.Load(); set != nil {
		set.Deleted.Add(uint64(n))
	}
}

func (f *localFilter) build(ctx context.Context, job buildJob, _ uint64) error {
	builder := f.begin(job.table)
	err := job.around(func() error { return f.scanInto(ctx, builder, job) })
	var set *keyset.Set
	if err == nil {
		set = builder.Finish()
	}

	f.mu.Lock()
	defer f.mu.Unlock()
	if f.building = nil; err == nil {
		set.Scanned, f.own = set.Stats().Keys, true
		f.set.Store(set)
	}
	return err
}

// begin returns a builder that the feed fills from now on.
func (f *localFilter) begin(table Table) *keyset.Builder {
	f.mu.Lock()
	defer f.mu.Unlock()
	expected := uint64(max(table.Rows, 0))
	if f.own {
		s := f.set.Load().Stats()
		expected = s.Keys - min(s.Deleted, s.Keys)
	}
	f.building = keyset.NewBuilder(table.Kind != Text, expected)
	f.building.Add(f.changes.Held()...) // their commits may come after the scan
	return f.building
}

func (f *localFilter) scanInto(ctx context.Context, builder *keyset.Builder, job buildJob) error {
	// A chunk goes into the filter while the next one is read.
	var adding sync.WaitGroup
	defer adding.Wait()
	var hashes []uint64
	return job.scan(ctx, func(ids []ID) error {
		adding.Wait()
		hashes = hashes[:0]
		for _, id := range ids {
			hashes = append(hashes, identOf(id, f.seed).Hash)
		}
		adding.Go(func() { builder.Add(hashes...) })
		return ctx.Err()
	})
}

// A copiedFilter is a local filter that begins as a copy of another guard's.
type copiedFilter struct {
	*localFilter
	from RelayedSubscription
}

// build misses no key: the other guard adds each to its own filter before it
// passes it on, so one that is not in the copy arrives after the request.
func (f copiedFilter) build(ctx context.Context, job buildJob, ticket uint64) error {
	var arrived []uint64
	f.mu.Lock()
	f.arrived = &arrived
	f.mu.Unlock()

	var set *keyset.Set
	err := job.around(func() error {
		r, err := f.from.CopyFilter(ctx, ticket)
		if err == nil {
			set, err = keyset.Read(r)
		}
		return err
	})

	f.mu.Lock()
	defer f.mu.Unlock()
	if f.arrived = nil; err == nil {
		for _, hash := range arrived {
			set.Add(hash)
		}
		f.own = true
		f.set.Store(set)
	}
	return err
}

// A remoteFilter is a filter that the source keeps.
type remoteFilter struct{ RemoteFilter }

func (remoteFilter) keys() *keyset.Set { return nil }
func (remoteFilter) kind() string      { return "remote" }
func (remoteFilter) lacks(uint64) bool { return false }
func (remoteFilter) holds(uint64) bool { return false }

func (f remoteFilter) has(ctx context.Context, ids []ID, found []bool) error {
	return f.Has(ctx, ids, found)
}

func (f remoteFilter) build(ctx context.Context, job buildJob, ticket uint64) error {
	return job.around(func() error { return f.Prepare(ctx, ticket != 0) })
}
