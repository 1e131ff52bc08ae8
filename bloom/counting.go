package bloom

import (
	"math/bits"
	"sync/atomic"
)

const (
	counterBits     = 4
	countersPerWord = 64 / counterBits
	saturated       = 1<<counterBits - 1
)

// A Counting filter is a [Filter] with a 4-bit counter in place of each bit,
// so that keys can be removed. A key added twice needs removing twice. A
// counter that reaches 15 stays there: that can leave a false positive, never
// a false negative.
//
// The zero Counting is only good for ReadFrom and UnmarshalBinary.
type Counting struct {
	hasher   hasher
	shape    shape    // of the Filter that it stands for
	counters []uint64 // in the order of that filter's bits; accessed atomically
}

// NewCounting is [New] for a filter that can remove keys. Its capacity is the
// most keys that it will hold at one time.
func NewCounting(capacity uint64, rate float64) (*Counting, error) {
	return Plan{Capacity: capacity, Rate: rate}.NewCounting()
}

// NewCounting returns the plan's empty [Counting] filter.
func (p Plan) NewCounting() (*Counting, error) {
	if err := p.check(); err != nil {
		return nil, err
	}
	s := shapeFor(p.Capacity, p.Rate)
	if err := p.fits(counterBits * s.bytes()); err != nil {
		return nil, err
	}
	return &Counting{hasher: p.hasher(), shape: s, counters: newWords(counterBits * s.words())}, nil
}

// Add adds a key.
func (c *Counting) Add(key []byte) { c.add(c.hasher.text(asString(key))) }

// AddString adds a key.
func (c *Counting) AddString(key string) { c.add(c.hasher.text(key)) }

// AddUint64 adds an integer key.
func (c *Counting) AddUint64(key uint64) { c.add(c.hasher.integer(key)) }

// Has reports whether key may have been added. False is certain.
func (c *Counting) Has(key []byte) bool { return c.has(c.hasher.text(asString(key))) }

// HasString reports whether key may have been added. False is certain.
func (c *Counting) HasString(key string) bool { return c.has(c.hasher.text(key)) }

// HasUint64 reports whether an integer key may have been added. False is certain.
func (c *Counting) HasUint64(key uint64) bool { return c.has(c.hasher.integer(key)) }

// Remove undoes one Add of key. If key is certainly absent, it changes nothing
// and returns false.
//
// Remove only what was added. The filter cannot tell a false positive from a
// key, and removing one takes away counts that belong to other keys.
func (c *Counting) Remove(key []byte) bool { return c.remove(c.hasher.text(asString(key))) }

// RemoveString is [Counting.Remove] for a string.
func (c *Counting) RemoveString(key string) bool { return c.remove(c.hasher.text(key)) }

// RemoveUint64 is [Counting.Remove] for an integer key.
func (c *Counting) RemoveUint64(key uint64) bool { return c.remove(c.hasher.integer(key)) }

// AddMany is Add for each key.
func (c *Counting) AddMany(keys [][]byte) { eachKey(keys, c.Add) }

// HasMany sets found[i] to Has(keys[i]).
func (c *Counting) HasMany(keys [][]byte, found []bool) { askCounting(c, keys, found) }

// AddStrings is AddString for each key.
func (c *Counting) AddStrings(keys []string) { eachKey(keys, c.AddString) }

// HasStrings sets found[i] to HasString(keys[i]).
func (c *Counting) HasStrings(keys []string, found []bool) { askCounting(c, keys, found) }

// AddUint64s is AddUint64 for each key.
func (c *Counting) AddUint64s(keys []uint64) { eachKey(keys, c.AddUint64) }

// HasUint64s sets found[i] to HasUint64(keys[i]).
func (c *Counting) HasUint64s(keys []uint64, found []bool) { askCounting(c, keys, found) }

// Size returns the filter's memory in bytes.
func (c *Counting) Size() uint64 { return counterBits * c.shape.bytes() }

// Count estimates the number of distinct keys held. It reads the whole filter.
func (c *Counting) Count() uint64 { return c.shape.census(c.occupied).count }

// Fill returns the share of counters above zero. It reads the whole filter.
func (c *Counting) Fill() float64 { return c.shape.census(c.occupied).fill }

// Rate estimates the probability, as of now, that an absent key is reported
// present. It reads the whole filter.
func (c *Counting) Rate() float64 { return c.shape.census(c.occupied).rate }

// occupied returns a word with as many bits set as word i of the Filter would have.
func (c *Counting) occupied(i uint64) (set uint64) {
	for part := range uint64(counterBits) {
		word := atomic.LoadUint64(&c.counters[counterBits*i+part])
		word |= word >> 2
		set |= (word | word>>1) & 0x1111111111111111 << part
	}
	return set
}

// A counter is named by the number of the Filter's bit that it stands for.
func (c *Counting) locate(counter uint64) (word *uint64, shift uint64) {
	return &c.counters[counter/countersPerWord], counter % countersPerWord * counterBits
}

// countersOf returns the six counters of a hash in a bank.
func (c *Counting) countersOf(bank, hash uint64) (counters [6]uint64) {
	s := c.shape.locate(bank, hash)
	first, second := s.masks()
	for i := range 3 {
		counters[i] = 64*s.first + uint64(bits.TrailingZeros64(first))
		counters[i+3] = 64*s.second() + uint64(bits.TrailingZeros64(second))
		first, second = first&(first-1), second&(second-1)
	}
	return counters
}

func (c *Counting) count(counter uint64) uint64 {
	word, shift := c.locate(counter)
	return atomic.LoadUint64(word) >> shift & saturated
}

func (c *Counting) has(d digest) bool {
	for bank := range c.shape.banks {
		product := uint64(1) // avoids a branch on each counter
		for _, counter := range c.countersOf(bank, d.hash) {
			product *= c.count(counter)
		}
		if product == 0 {
			return false
		}
		d = d.next()
	}
	return true
}

func askCounting[K anyKey](c *Counting, keys []K, found []bool) {
	var b batch
	for i := 0; i < len(keys); i += batchKeys {
		c.hasBatch(hashBatch(&b, &c.hasher, keys[i:]), found[i:])
	}
}

// hasBatch first asks one counter of each key, with no branch on the answer. That
// stops half of the absent keys, before their second cache line.
func (c *Counting) hasBatch(digests []digest, found []bool) {
	var (
		words  [batchKeys]*uint64
		shifts [batchKeys]uint8
		passed [batchKeys]uint8
	)
	for i, d := range digests {
		s := c.shape.locate(0, d.hash)
		mask, _ := s.masks()
		word, shift := c.locate(64*s.first + uint64(bits.TrailingZeros64(mask)))
		words[i], shifts[i], found[i] = word, uint8(shift), false
	}
	prefetchWords(words[:len(digests)])
	var n uint64
	for i := range digests {
		passed[n] = uint8(i)
		n += min(atomic.LoadUint64(words[i])>>shifts[i]&saturated, 1)
	}
	for at, i := range passed[:n] {
		words[at], _ = c.locate(64 * c.shape.locate(0, digests[i].hash).second())
	}
	prefetchWords(words[:n])
	for _, i := range passed[:n] {
		found[i] = c.has(digests[i])
	}
}

func (c *Counting) add(d digest) { c.adjustAll(d, 1) }

func (c *Counting) remove(d digest) bool {
	if !c.has(d) {
		return false
	}
	c.adjustAll(d, -1)
	return true
}

func (c *Counting) adjustAll(d digest, by int64) {
	for bank := range c.shape.banks {
		for _, counter := range c.countersOf(bank, d.hash) {
			c.adjust(counter, by)
		}
		d = d.next()
	}
}

// adjust adds to a counter within its range, unless it is saturated: then its
// true count is unknown, and lowering it could take it to zero under a key.
func (c *Counting) adjust(counter uint64, by int64) {
	word, shift := c.locate(counter)
	for {
		old := atomic.LoadUint64(word)
		count := int64(old >> shift & saturated)
		adjusted := uint64(min(max(count+by, 0), saturated))
		if count == saturated || atomic.CompareAndSwapUint64(word, old, old&^(saturated<<shift)|adjusted<<shift) {
			return
		}
	}
}
