package bloom

import "unsafe"

// Batches are hashed this many keys at a time, into a buffer on the stack, so
// that their cache misses can overlap. Handing the buffer to a func value or an
// interface would move it to the heap, so each kind has its own short loop.
const batchKeys = 256

// cachedWords is the size, 2 MiB, up to which a bank is likely to be in a cache,
// where a prefetch costs more than it saves.
const cachedWords = 1 << 18

// A batch is that buffer.
type batch [batchKeys]digest

type anyKey interface{ uint64 | string | []byte }

// hashBatch returns the digests of as many of the first keys as b holds.
func hashBatch[K anyKey](b *batch, h *hasher, keys []K) []digest {
	digests := b[:min(len(keys), batchKeys)]
	switch keys := any(keys).(type) {
	case []uint64:
		hashIntegers(digests, *h, keys)
	case []string:
		hashTexts(digests, *h, keys)
		prefetchNext(keys[len(digests):])
	case [][]byte:
		hashTexts(digests, *h, keys)
		prefetchNext(keys[len(digests):])
	}
	return digests
}

func hashIntegers(digests []digest, h hasher, keys []uint64) {
	for i, key := range keys[:len(digests)] {
		digests[i] = h.integer(key)
	}
}

func hashTexts[K string | []byte](digests []digest, h hasher, keys []K) {
	keys = keys[:len(digests)]
	text := func(i int) string { return *(*string)(unsafe.Pointer(&keys[i])) } // a slice begins as a string does
	if h.wide {
		for i := range keys {
			digests[i] = h.text(text(i))
		}
		return
	}
	for i := 0; i < len(keys); {
		// A run of short keys has no call, so everything stays in registers.
		for ; i < len(keys) && isShort(text(i)); i++ {
			digests[i] = digest{h.short(text(i)), golden}
		}
		for ; i < len(keys) && !isShort(text(i)); i++ {
			digests[i] = digest{h.other(text(i)), golden}
		}
	}
}

// prefetchNext has the next batch's bytes arrive while this one is probed. Keys
// that lie all over the heap would otherwise cost more than the filter does.
func prefetchNext[K string | []byte](keys []K) {
	if len(keys) > 0 {
		prefetchTexts(unsafe.Pointer(&keys[0]), min(len(keys), batchKeys), unsafe.Sizeof(keys[0]))
	}
}

// advance moves digests on to the next bank, in place.
func advance(digests []digest) []digest {
	for i, d := range digests {
		digests[i] = d.next()
	}
	return digests
}

// A shortlist is some of the digests of a batch.
type shortlist struct {
	n       int
	digests batch
	origin  [batchKeys]uint8 // each digest's place in the batch
	found   [batchKeys]bool
}

// gather lists the digests that were found.
func (s *shortlist) gather(digests []digest, found []bool) {
	n := 0
	for i, answer := range found[:len(digests)] {
		if answer {
			s.digests[n], s.origin[n] = digests[i], uint8(i)
			n++
		}
	}
	s.n = n
}

// sift lists the digests that b passes.
func (s *shortlist) sift(b bank, digests []digest) {
	if len(b) > cachedWords {
		hasAll(b, digests, s.found[:])
		s.gather(digests, s.found[:])
		return
	}
	n := 0
	for i := range digests {
		if at := b.locate(digests[i].hash); at.matches(b.load(at)) {
			s.origin[uint8(n)] = uint8(i)
			n++
		}
	}
	for i, origin := range s.origin[:n] {
		s.digests[i] = digests[origin]
	}
	s.n = n
}

// confirm keeps, in order, the digests that the later banks of f pass too.
func (s *shortlist) confirm(f *Filter) {
	for bank := uint64(1); bank < f.shape.banks && s.n > 0; bank++ {
		hasAll(f.bank(bank), advance(s.digests[:s.n]), s.found[:])
		n := 0
		for i, answer := range s.found[:s.n] {
			if answer {
				s.digests[n], s.origin[n] = s.digests[i], s.origin[i]
				n++
			}
		}
		s.n = n
	}
}

// eachKey and eachAnswer are the batch forms that do not overlap their misses.

func eachKey[K any](keys []K, add func(K)) {
	for _, key := range keys {
		add(key)
	}
}

func eachAnswer[K any](keys []K, found []bool, has func(K) bool) {
	for i, key := range keys {
		found[i] = has(key)
	}
}
