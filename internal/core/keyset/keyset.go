// Package keyset is the filter that a guard builds in its own memory.
package keyset

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/doorlist-go/doorlist/bloom"
)

const (
	// TargetRate is the false-positive rate of a guard's Bloom filter.
	TargetRate = 0.001

	// sizingKeys is how many keys a scan collects before it picks a filter. A
	// table this small is sized exactly, a larger one from its row estimate.
	sizingKeys = 1 << 18
)

// denseEnough reports whether a bitmap of n keys is no larger than their Bloom
// filter, give or take a little.
func denseEnough(bitmap *bloom.Bitmap, n uint64) bool { return bitmap.Size() <= 2*n+64<<10 }

// A Set is the add-only set of a table's key hashes. Dense integers go in
// an exact bitmap and all else in a Bloom filter; it has both if the integers
// stop being dense. Lookups may run beside one writer.
type Set struct {
	bitmap *bloom.Bitmap
	bloom  atomic.Pointer[bloom.Scalable]

	Scanned uint64        // keys at the end of the scan
	Deleted atomic.Uint64 // deletes since, which it still holds
}

// Has reports whether the set may hold a key.
func (f *Set) Has(hash uint64) bool {
	if f.bitmap != nil && f.bitmap.HasInt64(int64(hash)) {
		return true
	}
	b := f.bloom.Load()
	return b != nil && b.HasUint64(hash)
}

// Add adds a key.
func (f *Set) Add(hash uint64) {
	if f.Has(hash) {
		return
	}
	if b := f.bloom.Load(); b != nil {
		b.AddUint64(hash)
		return
	}
	f.bitmap.AddInt64(int64(hash))
	f.spillIfSparse()
}

func (f *Set) addAll(hashes []uint64) {
	if b := f.bloom.Load(); b != nil {
		b.AddUint64s(hashes)
		return
	}
	f.bitmap.AddUint64s(hashes)
	f.spillIfSparse()
}

func (f *Set) spillIfSparse() {
	if n := f.bitmap.Count(); !denseEnough(f.bitmap, n) {
		f.startBloom(n)
	}
}

func (f *Set) startBloom(keys uint64) {
	const maxPlanned = 1 << 28 // an estimate is not trusted with more; the filter grows if need be
	b, err := bloom.NewScalable(min(keys+keys/8+4096, maxPlanned), TargetRate)
	if err != nil {
		panic(err) // the arguments are always in range
	}
	f.bloom.Store(b)
}

// Stats describe a set.
type Stats struct {
	Kind                 string
	Keys, Deleted, Bytes uint64
	Fill, PredictedRate  float64
}

// Stats returns the set's present size and use.
func (f *Set) Stats() Stats {
	s := Stats{Kind: "bitmap", Deleted: f.Deleted.Load()}
	if f.bitmap != nil {
		s.Keys, s.Bytes = f.bitmap.Count(), f.bitmap.Size()
	}
	if b := f.bloom.Load(); b != nil {
		s.Kind, s.Fill, s.PredictedRate = "bloom", b.Fill(), b.Rate()
		s.Keys += b.Count()
		s.Bytes += b.Size()
	}
	return s
}

// A Builder makes a Set from a scan and the feed, with no count
// given beforehand.
type Builder struct {
	integers bool
	estimate uint64

	mu     sync.Mutex
	first  []uint64 // until the filter is picked
	filter *Set
}

// NewBuilder returns a builder for about estimate keys, which may be far off.
func NewBuilder(integers bool, estimate uint64) *Builder {
	return &Builder{integers: integers, estimate: estimate}
}

// Add adds keys. It is safe for concurrent use.
func (b *Builder) Add(hashes ...uint64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.filter != nil {
		b.filter.addAll(hashes)
	} else if b.first = append(b.first, hashes...); len(b.first) >= sizingKeys {
		b.pick(max(b.estimate, uint64(len(b.first))))
	}
}

// Finish returns the set. Later calls of Add still reach it.
func (b *Builder) Finish() *Set {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.filter == nil {
		b.pick(uint64(len(b.first)))
	}
	return b.filter
}

func (b *Builder) pick(expected uint64) {
	b.filter = &Set{}
	if b.integers {
		b.filter.bitmap = denseBitmap(b.first)
	}
	if b.filter.bitmap == nil {
		b.filter.startBloom(expected)
		b.filter.addAll(b.first)
	}
	b.first = nil
}

// denseBitmap returns a bitmap of keys, or nil as soon as it proves too large.
func denseBitmap(keys []uint64) *bloom.Bitmap {
	bitmap := bloom.NewBitmap()
	for chunk := range slices.Chunk(keys, 1024) {
		bitmap.AddUint64s(chunk)
		if !denseEnough(bitmap, uint64(len(keys))) {
			return nil
		}
	}
	return bitmap
}
