package bloom

import "sync/atomic"

// A Filter is a Bloom filter of fixed size. Past its capacity it still finds
// every key, but its false-positive rate climbs.
//
// A lookup that begins after an add has returned finds that key. The zero
// Filter is only good for ReadFrom and UnmarshalBinary.
type Filter struct {
	hasher hasher
	shape  shape
	words  bank // all banks, one after the other
	first  bank
	plain  bool // one bank and a narrow hash: a lookup needs no loop and no further call
}

// New returns an empty filter that reports at most the given share of absent
// keys as present (0.01 is 1%) while it holds up to capacity keys.
func New(capacity uint64, rate float64) (*Filter, error) {
	return Plan{Capacity: capacity, Rate: rate}.New()
}

// New returns the plan's empty [Filter].
func (p Plan) New() (*Filter, error) {
	if err := p.check(); err != nil {
		return nil, err
	}
	s := shapeFor(p.Capacity, p.Rate)
	if err := p.fits(s.bytes()); err != nil {
		return nil, err
	}
	return newFilter(p.hasher(), s), nil
}

func newFilter(h hasher, s shape) *Filter { return filterOf(h, s, newWords(s.words())) }

func filterOf(h hasher, s shape, words []uint64) *Filter {
	f := &Filter{hasher: h, shape: s, words: words, plain: s.banks == 1 && !h.wide}
	f.first = f.bank(0)
	return f
}

// Add adds a key.
func (f *Filter) Add(key []byte) { f.AddString(asString(key)) }

// AddString adds a key.
func (f *Filter) AddString(key string) {
	switch {
	case !f.plain:
		f.add(f.hasher.text(key))
	case isShort(key):
		f.first.set(f.first.locate(f.hasher.short(key)))
	default:
		f.first.set(f.first.locate(f.hasher.other(key)))
	}
}

// AddUint64 adds an integer key.
func (f *Filter) AddUint64(key uint64) {
	if f.plain {
		f.first.set(f.first.locate(f.hasher.integer(key).hash))
		return
	}
	// As in HasUint64, a call would cost the adds above a stack frame.
	for i, d := uint64(0), f.hasher.integer(key); i < f.shape.banks; i, d = i+1, d.next() {
		f.words.set(f.shape.locate(i, d.hash))
	}
}

// Has reports whether key may have been added. False is certain.
func (f *Filter) Has(key []byte) bool { return f.HasString(asString(key)) }

// HasString reports whether key may have been added. False is certain.
func (f *Filter) HasString(key string) bool {
	var hash uint64
	switch {
	case !f.plain:
		return f.has(f.hasher.text(key))
	case isShort(key):
		hash = f.hasher.short(key)
	default:
		hash = f.hasher.other(key)
	}
	s := f.first.locate(hash)
	return s.matches(f.first.load(s))
}

// HasUint64 reports whether an integer key may have been added. False is certain.
func (f *Filter) HasUint64(key uint64) bool {
	if f.plain {
		s := f.first.locate(f.hasher.integer(key).hash)
		return s.matches(f.first.load(s))
	}
	// Calling f.has would cost the lookups above a stack frame, a tenth of their time.
	for i, d := uint64(0), f.hasher.integer(key); i < f.shape.banks; i, d = i+1, d.next() {
		if s := f.shape.locate(i, d.hash); !s.matches(f.words.load(s)) {
			return false
		}
	}
	return true
}

// Insert adds a key and reports whether that changed the filter, which means
// that the key was certainly absent. Of several goroutines that insert one new
// key at once, at least one gets true.
func (f *Filter) Insert(key []byte) bool { return f.insert(f.hasher.text(asString(key))) }

// InsertString is [Filter.Insert] for a string.
func (f *Filter) InsertString(key string) bool { return f.insert(f.hasher.text(key)) }

// InsertUint64 is [Filter.Insert] for an integer key.
func (f *Filter) InsertUint64(key uint64) bool { return f.insert(f.hasher.integer(key)) }

// Empty returns an empty filter with f's size and seed, and so fit for [Union]
// with it or for [Sharded.Replace].
func (f *Filter) Empty() *Filter { return newFilter(f.hasher, f.shape) }

// Seed returns the seed of the filter's hashes.
func (f *Filter) Seed() uint64 { return f.hasher.seed }

// Size returns the filter's memory in bytes.
func (f *Filter) Size() uint64 { return f.shape.bytes() }

// Count estimates the number of distinct keys added. It reads the whole filter.
func (f *Filter) Count() uint64 { return f.census().count }

// Fill returns the share of bits that are set. It reads the whole filter.
func (f *Filter) Fill() float64 { return f.census().fill }

// Rate estimates the probability, as of now, that an absent key is reported
// present. It reads the whole filter.
func (f *Filter) Rate() float64 { return f.census().rate }

func (f *Filter) census() census { return f.shape.census(f.word) }

func (f *Filter) word(i uint64) uint64 { return atomic.LoadUint64(&f.words[i]) }

func (f *Filter) bank(i uint64) bank { return f.words[i*f.shape.bankWords():][:f.shape.bankWords()] }

func (f *Filter) add(d digest) {
	for i := range f.shape.banks {
		f.words.set(f.shape.locate(i, d.hash))
		d = d.next()
	}
}

func (f *Filter) has(d digest) bool {
	s := f.first.locate(d.hash)
	found := s.matches(f.first.load(s))
	// Asking first whether there is another bank avoids a branch on the answer.
	for i := uint64(1); i < f.shape.banks && found; i++ {
		d = d.next()
		s = f.shape.locate(i, d.hash)
		found = s.matches(f.words.load(s))
	}
	return found
}

func (f *Filter) insert(d digest) bool {
	if f.has(d) {
		return false
	}
	f.add(d)
	return true
}
