package bloom

import (
	"fmt"
	"math"
	"math/bits"
	"sync/atomic"
)

// MaxShards is the most shards that a [Sharded] filter can have.
const MaxShards = 1 << 16

// A Sharded filter sends each key, by its hash, to one of several filters. Each
// shard is an ordinary [Filter] that can be built, saved and replaced on its
// own, so a rebuild needs spare memory for one shard rather than for all.
//
// The zero Sharded is only good for ReadFrom and UnmarshalBinary.
type Sharded struct {
	hasher hasher
	shards []atomic.Pointer[Filter]
}

// NewSharded is [New] for a filter of several shards, which share the capacity.
func NewSharded(capacity uint64, rate float64, shards int) (*Sharded, error) {
	return Plan{Capacity: capacity, Rate: rate}.NewSharded(shards)
}

// NewSharded returns the plan's empty [Sharded] filter.
func (p Plan) NewSharded(shards int) (*Sharded, error) {
	if err := p.check(); err != nil {
		return nil, err
	}
	if shards < 1 || shards > MaxShards {
		return nil, fmt.Errorf("bloom: %d shards is out of range: use 1 to %d", shards, MaxShards)
	}
	s := &Sharded{hasher: p.hasher(), shards: make([]atomic.Pointer[Filter], shards)}
	shape := p.shardShape(shards)
	if err := p.fits(uint64(shards) * shape.bytes()); err != nil {
		return nil, err
	}
	for i := range s.shards {
		s.shards[i].Store(newFilter(s.hasher, shape))
	}
	return s, nil
}

// shardShape leaves room for four standard deviations over an even share,
// since a full shard raises the rate more than an empty one lowers it.
func (p Plan) shardShape(shards int) shape {
	share := float64(p.Capacity) / float64(shards)
	return shapeFor(min(uint64(share+4*math.Sqrt(share))+4, p.Capacity), p.Rate)
}

// Shards returns the number of shards.
func (s *Sharded) Shards() int { return len(s.shards) }

// Shard returns shard i itself, not a copy.
func (s *Sharded) Shard(i int) *Filter { return s.shards[i].Load() }

// ShardOf returns the number of the shard that key belongs to.
func (s *Sharded) ShardOf(key []byte) int { return s.index(s.hasher.text(asString(key))) }

// ShardOfString is [Sharded.ShardOf] for a string.
func (s *Sharded) ShardOfString(key string) int { return s.index(s.hasher.text(key)) }

// ShardOfUint64 is [Sharded.ShardOf] for an integer key.
func (s *Sharded) ShardOfUint64(key uint64) int { return s.index(s.hasher.integer(key)) }

// Replace makes f shard i, at once. f may have any size but needs the shards'
// hashing: make it with [Filter.Empty], or from a [Plan] with their seed and rate.
//
// Keys added to the old shard are gone unless f has them too, so a key that
// arrives while f is being built must be added to both.
func (s *Sharded) Replace(i int, f *Filter) error {
	if i < 0 || i >= len(s.shards) {
		return fmt.Errorf("bloom: there is no shard %d: use 0 to %d", i, len(s.shards)-1)
	}
	if err := sameHashing(s.hasher, f.hasher); err != nil {
		return fmt.Errorf("bloom: replacing shard %d: %w", i, err)
	}
	s.shards[i].Store(f)
	return nil
}

// Add adds a key.
func (s *Sharded) Add(key []byte) { s.add(s.hasher.text(asString(key))) }

// AddString adds a key.
func (s *Sharded) AddString(key string) { s.add(s.hasher.text(key)) }

// AddUint64 adds an integer key.
func (s *Sharded) AddUint64(key uint64) { s.add(s.hasher.integer(key)) }

// Has reports whether key may have been added. False is certain.
func (s *Sharded) Has(key []byte) bool { return s.has(s.hasher.text(asString(key))) }

// HasString reports whether key may have been added. False is certain.
func (s *Sharded) HasString(key string) bool { return s.has(s.hasher.text(key)) }

// HasUint64 reports whether an integer key may have been added. False is certain.
func (s *Sharded) HasUint64(key uint64) bool { return s.has(s.hasher.integer(key)) }

// AddMany is Add for each key.
func (s *Sharded) AddMany(keys [][]byte) { eachKey(keys, s.Add) }

// HasMany sets found[i] to Has(keys[i]).
func (s *Sharded) HasMany(keys [][]byte, found []bool) { askSharded(s, keys, found) }

// AddStrings is AddString for each key.
func (s *Sharded) AddStrings(keys []string) { eachKey(keys, s.AddString) }

// HasStrings sets found[i] to HasString(keys[i]).
func (s *Sharded) HasStrings(keys []string, found []bool) { askSharded(s, keys, found) }

// AddUint64s is AddUint64 for each key.
func (s *Sharded) AddUint64s(keys []uint64) { eachKey(keys, s.AddUint64) }

// HasUint64s sets found[i] to HasUint64(keys[i]).
func (s *Sharded) HasUint64s(keys []uint64, found []bool) { askSharded(s, keys, found) }

// Size returns the filter's memory in bytes.
func (s *Sharded) Size() (bytes uint64) {
	for i := range s.shards {
		bytes += s.Shard(i).Size()
	}
	return bytes
}

// Count estimates the number of distinct keys added. It reads the whole filter.
func (s *Sharded) Count() uint64 { return s.census().count }

// Fill returns the mean share of bits set in a shard. It reads the whole filter.
func (s *Sharded) Fill() float64 { return s.census().fill }

// Rate estimates the probability, as of now, that an absent key is reported
// present. It reads the whole filter.
func (s *Sharded) Rate() float64 { return s.census().rate }

func (s *Sharded) census() (all census) {
	for i := range s.shards {
		shard := s.Shard(i).census()
		all.count += shard.count
		all.fill += shard.fill / float64(len(s.shards))
		all.rate += shard.rate / float64(len(s.shards))
	}
	return all
}

// index mixes the hash again, or a shard's keys would crowd into a few of its lines.
func (s *Sharded) index(d digest) int {
	i, _ := bits.Mul64(mix(d.hash), uint64(len(s.shards)))
	return int(i)
}

func (s *Sharded) add(d digest)      { s.Shard(s.index(d)).add(d) }
func (s *Sharded) has(d digest) bool { return s.Shard(s.index(d)).has(d) }

func askSharded[K anyKey](s *Sharded, keys []K, found []bool) {
	var b batch
	for i := 0; i < len(keys); i += batchKeys {
		s.hasBatch(hashBatch(&b, &s.hasher, keys[i:]), found[i:])
	}
}

func (s *Sharded) hasBatch(digests []digest, found []bool) {
	var shards [batchKeys]*Filter
	for i, d := range digests {
		shards[i] = s.Shard(s.index(d))
	}
	if len(s.shards)*len(shards[0].first) > cachedWords {
		var words [batchKeys]*uint64
		for i, d := range digests {
			words[i] = shards[i].first.word(shards[i].first.locate(d.hash).first)
		}
		prefetchWords(words[:len(digests)])
	}
	for i, d := range digests {
		f := shards[i]
		at := f.first.locate(d.hash)
		passed := at.matches(f.first.load(at))
		if f.shape.banks > 1 && passed {
			passed = f.has(d)
		}
		found[i] = passed
	}
}
