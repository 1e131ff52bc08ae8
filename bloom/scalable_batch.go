package bloom

import "slices"

// AddMany is [Scalable.Add] for each key, but faster.
func (s *Scalable) AddMany(keys [][]byte) { addToScalable(s, keys) }

// AddStrings is [Scalable.AddString] for each key, but faster.
func (s *Scalable) AddStrings(keys []string) { addToScalable(s, keys) }

// AddUint64s is [Scalable.AddUint64] for each key, but faster.
func (s *Scalable) AddUint64s(keys []uint64) { addToScalable(s, keys) }

// HasMany sets found[i] to Has(keys[i]). It panics if found is shorter than keys.
func (s *Scalable) HasMany(keys [][]byte, found []bool) { askScalable(s, keys, found) }

// HasStrings sets found[i] to HasString(keys[i]). It panics if found is shorter than keys.
func (s *Scalable) HasStrings(keys []string, found []bool) { askScalable(s, keys, found) }

// HasUint64s sets found[i] to HasUint64(keys[i]). It panics if found is shorter than keys.
func (s *Scalable) HasUint64s(keys []uint64, found []bool) { askScalable(s, keys, found) }

func addToScalable[K anyKey](s *Scalable, keys []K) {
	var b batch
	for i := 0; i < len(keys); i += batchKeys {
		s.addBatch(hashBatch(&b, &s.hasher, keys[i:]))
	}
}

func askScalable[K anyKey](s *Scalable, keys []K, found []bool) {
	var b batch
	for i := 0; i < len(keys); i += batchKeys {
		s.hasBatch(hashBatch(&b, &s.hasher, keys[i:]), found[i:])
	}
}

func (s *Scalable) hasBatch(digests []digest, found []bool) {
	var open, passed shortlist // not found yet, and found in this stage
	open.n = copy(open.digests[:], digests)
	for i := range digests {
		open.origin[i], found[i] = uint8(i), false
	}
	for _, stage := range slices.Backward(*s.stages.Load()) { // the newest holds the most keys
		passed.sift(stage.filter.first, open.digests[:open.n])
		passed.confirm(stage.filter)
		for _, i := range slices.Backward(passed.origin[:passed.n]) {
			found[open.origin[i]] = true
			open.n--
			open.digests[i], open.origin[i] = open.digests[open.n], open.origin[open.n]
		}
	}
}

func (s *Scalable) addBatch(digests []digest) {
	var found [batchKeys]bool
	s.hasBatch(digests, found[:])
	for digests = fresh(digests, found[:]); len(digests) > 0; {
		filter, n := s.reserve(uint64(len(digests)))
		filter.addBatch(digests[:n])
		digests = digests[n:]
	}
}

// fresh keeps, in place, one of each digest that was not found, so that a key
// repeated within a batch takes one place.
func fresh(digests []digest, found []bool) []digest {
	const slots = 16 * batchKeys
	var seen [slots / 64]uint64 // a clear bit rules out a repeat without a search
	kept := digests[:0]
	for i, d := range digests {
		word, bit := &seen[d.hash%slots/64], uint64(1)<<(d.hash%64)
		if !found[i] && (*word&bit == 0 || !slices.Contains(kept, d)) {
			*word |= bit
			kept = append(kept, d)
		}
	}
	return kept
}
