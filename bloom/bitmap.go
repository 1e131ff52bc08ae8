package bloom

import (
	"math/bits"
	"slices"
	"sync"
	"sync/atomic"
	"unsafe"
)

// The integers are cut into spans of 2^15. A span with few keys lists them,
// and one with more has a page, a bit for each integer.
const (
	spanBits  = 15
	spanKeys  = 1 << spanBits
	pageWords = spanKeys / 64
	pageBytes = spanKeys / 8
	maxListed = 128 // so that a new page costs at most 32 bytes a key
)

type page [pageWords]atomic.Uint64

// A span is a slot of a spanTable. Its page, once set, stays, and its list is then ignored.
type span struct {
	id   atomic.Uint64 // from split; zero in a free slot
	page atomic.Pointer[page]
	list atomic.Pointer[[]uint16] // sorted; replaced, never changed
}

// A Bitmap is an exact set of integers: it has no false positives. Keys that
// lie close together cost a little over a bit for each integer in their range,
// wherever the ranges are, and a key far from all others under 100 bytes.
//
// Lookups never lock, and one that begins after an add or a removal has
// returned sees it. The zero Bitmap is only good for ReadFrom and UnmarshalBinary.
type Bitmap struct {
	table atomic.Pointer[spanTable]
	_     [lineBytes]byte // keeps the counters off the line that lookups read

	mu    sync.Mutex // held to change the table or a list
	count atomic.Int64
	size  atomic.Int64
}

// NewBitmap returns an empty bitmap.
func NewBitmap() *Bitmap {
	b := new(Bitmap)
	b.rehash(nil)
	return b
}

func split(key int64) (id uint64, offset uint16) {
	// The top bit tells an id from a free slot.
	return uint64(key)>>spanBits | 1<<63, uint16(key & (spanKeys - 1))
}

func firstKey(id uint64) int64 { return int64(id << spanBits) }

func (p *page) has(key int64) bool { return p[uint64(key)/64%pageWords].Load()&(1<<(key&63)) != 0 }

// HasInt64 reports whether key is in the bitmap.
func (b *Bitmap) HasInt64(key int64) bool {
	id, offset := split(key)
	table := b.table.Load()
	// Dense keys are in a page at the first probe. A separate path for that saves a
	// third of the instructions, and so of the time when the pages are not in cache.
	if span := table.slot(id); span.id.Load() == id {
		if page := span.page.Load(); page != nil {
			return page.has(key)
		}
	}
	span, ok := table.find(id)
	if !ok {
		return false
	}
	page := span.page.Load()
	if page == nil {
		// A list is dropped after its page is set, so looking for the page
		// again after reading the list cannot miss both.
		list := span.listed()
		if page = span.page.Load(); page == nil {
			return slices.Contains(list, offset) // inlined: a call here would slow every lookup
		}
	}
	return page.has(key)
}

// AddInt64 adds a key.
func (b *Bitmap) AddInt64(key int64) {
	id, offset := split(key)
	if page := b.pageFor(id, offset); page != nil {
		b.set(page, offset/64, 1<<(offset%64))
	}
}

// AddInt64s adds keys. It is fastest when neighbouring keys come together.
func (b *Bitmap) AddInt64s(keys []int64) { addRuns(b, keys) }

// addRuns sets each run of keys that share a word at once.
func addRuns[K int64 | uint64](b *Bitmap, keys []K) {
	for len(keys) > 0 {
		first := keys[0]
		keys = keys[1:]
		id, offset := split(int64(first))
		page := b.pageFor(id, offset)
		if page == nil {
			continue
		}
		run := uint64(1) << (first & 63)
		for ; len(keys) > 0 && keys[0]>>6 == first>>6; keys = keys[1:] {
			run |= 1 << (keys[0] & 63)
		}
		b.set(page, offset/64, run)
	}
}

func (b *Bitmap) set(page *page, word uint16, mask uint64) {
	if fresh := mask &^ page[word].Or(mask); fresh != 0 {
		b.count.Add(int64(bits.OnesCount64(fresh)))
	}
}

// AddUint64 is AddInt64 of the same 64 bits.
func (b *Bitmap) AddUint64(key uint64) { b.AddInt64(int64(key)) }

// AddUint64s is AddInt64s of the same 64 bits.
func (b *Bitmap) AddUint64s(keys []uint64) { addRuns(b, keys) }

// HasUint64 is HasInt64 of the same 64 bits.
func (b *Bitmap) HasUint64(key uint64) bool { return b.HasInt64(int64(key)) }

// HasInt64s sets found[i] to HasInt64(keys[i]).
func (b *Bitmap) HasInt64s(keys []int64, found []bool) { eachAnswer(keys, found, b.HasInt64) }

// HasUint64s sets found[i] to HasUint64(keys[i]).
func (b *Bitmap) HasUint64s(keys []uint64, found []bool) { eachAnswer(keys, found, b.HasUint64) }

// RemoveInt64 removes a key and reports whether it was there. A range that
// was once dense keeps its memory.
func (b *Bitmap) RemoveInt64(key int64) bool {
	id, offset := split(key)
	b.mu.Lock()
	defer b.mu.Unlock()
	span, ok := b.table.Load().find(id)
	if !ok {
		return false
	}
	var found bool
	if page := span.page.Load(); page != nil {
		bit := uint64(1) << (offset % 64)
		found = page[offset/64].And(^bit)&bit != 0
	} else {
		list := span.listed()
		var i int
		if i, found = slices.BinarySearch(list, offset); found {
			b.setList(span, slices.Concat(list[:i], list[i+1:]))
		}
	}
	if found {
		b.count.Add(-1)
	}
	return found
}

// Count returns the number of keys, from a counter.
func (b *Bitmap) Count() uint64 {
	return uint64(max(b.count.Load(), 0)) // a removal can be counted before the add that it undid
}

// Size returns the bitmap's memory in bytes, from a counter.
func (b *Bitmap) Size() uint64 { return uint64(b.size.Load()) }

// Fill returns the keys held for each bit of memory.
func (b *Bitmap) Fill() float64 { return float64(b.Count()) / float64(8*b.Size()) }

// Rate returns zero: a bitmap has no false positives.
func (b *Bitmap) Rate() float64 { return 0 }

// pageFor returns the page on which to set a key, or nil if it has listed the key.
func (b *Bitmap) pageFor(id uint64, offset uint16) *page {
	if span, ok := b.table.Load().find(id); ok {
		if page := span.page.Load(); page != nil {
			return page
		}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	span := b.claim(id)
	list := span.listed()
	i, found := slices.BinarySearch(list, offset)
	switch {
	case found:
	case span.page.Load() != nil || len(list) == maxListed:
		return b.promote(span)
	default:
		b.setList(span, slices.Concat(list[:i], []uint16{offset}, list[i:]))
		b.count.Add(1)
	}
	return nil
}

// mergePage adds the keys of a page to a span.
func (b *Bitmap) mergePage(id uint64, from *page) {
	b.mu.Lock()
	page := b.promote(b.claim(id))
	b.mu.Unlock()
	for word := range uint16(pageWords) {
		b.set(page, word, from[word].Load())
	}
}

// promote returns a span's page, made from its list if need be. b.mu is held.
func (b *Bitmap) promote(span *span) *page {
	if page := span.page.Load(); page != nil {
		return page
	}
	page := new(page)
	for _, offset := range span.listed() {
		page[offset/64].Or(1 << (offset % 64))
	}
	span.page.Store(page)
	b.size.Add(pageBytes)
	b.setList(span, nil)
	return page
}

func (s *span) listed() []uint16 {
	if list := s.list.Load(); list != nil {
		return *list
	}
	return nil
}

func (s *span) occupied() bool { return s.page.Load() != nil || s.list.Load() != nil }

// setList replaces a span's list. b.mu is held.
func (b *Bitmap) setList(span *span, list []uint16) {
	b.size.Add(listBytes(list) - listBytes(span.listed()))
	if len(list) == 0 {
		span.list.Store(nil)
	} else {
		span.list.Store(&list)
	}
}

func listBytes(list []uint16) int64 {
	if len(list) == 0 {
		return 0
	}
	return int64(unsafe.Sizeof(list)) + 2*int64(cap(list))
}
