package bloom

import (
	"math/bits"
	"sync/atomic"
	"unsafe"
)

// A bank is the words of one or more 64-byte lines; the allocator aligns a
// slice of that size. Its words are accessed atomically.
//
// A key has one line of a bank, one word in each half of that line, and three
// bits in each of those words. So a bank costs one cache miss, two loads to look
// up and two atomic ORs to add.
type bank []uint64

// masks holds 256 of the 651 ways, up to rotation, to set three bits of a word.
// A load and a rotation are faster than three shifts. Files depend on the table.
var masks = func() (table [256]uint64) {
	var all []uint64
	for a := 1; 3*a < 64; a++ { // the gaps between the bits, with the smallest first
		for b := a; a < 64-a-b; b++ {
			all = append(all, 1|1<<a|1<<(a+b))
		}
	}
	for i := range table {
		table[i] = all[i*len(all)/len(table)]
	}
	return table
}()

// A spot is where a key's bits are in a bank. The top of its pattern has:
//
//	56-63  the mask, and in 56-57 which word of the line's other half is the second
//	50-55  how far the mask is rotated right in the first word
//	44-49  and in the second
type spot struct{ first, pattern uint64 }

// locate returns the spot of a hash in a bank of so many words.
func locate(hash, words uint64) (s spot) {
	s.first, s.pattern = bits.Mul64(hash, words)
	return s
}

func (s spot) second() uint64 { return s.first ^ (s.pattern>>56&3 | 4) }

// masks returns the key's bits in its first and second word.
func (s spot) masks() (first, second uint64) {
	mask := masks[s.pattern>>56]
	return bits.RotateLeft64(mask, -int(s.pattern>>50)), bits.RotateLeft64(mask, -int(s.pattern>>44))
}

// matches reports whether the spot's two words have all its bits. Rotating them
// back takes fewer instructions than rotating the mask twice.
func (s spot) matches(first, second uint64) bool {
	return masks[s.pattern>>56]&^(bits.RotateLeft64(first, int(s.pattern>>50))&bits.RotateLeft64(second, int(s.pattern>>44))) == 0
}

func (b bank) locate(hash uint64) spot { return locate(hash, uint64(len(b))) }

// word is &b[i] for a word of a spot in b, without the bounds check, which
// would bring a stack frame to every lookup.
func (b bank) word(i uint64) *uint64 {
	return (*uint64)(unsafe.Add(unsafe.Pointer(unsafe.SliceData(b)), 8*i))
}

// load returns the two words of a spot. Together with matches it is too long to inline.
func (b bank) load(s spot) (first, second uint64) {
	return atomic.LoadUint64(b.word(s.first)), atomic.LoadUint64(b.word(s.second()))
}

func (b bank) set(s spot) {
	first, second := s.masks()
	atomic.OrUint64(b.word(s.first), first)
	atomic.OrUint64(b.word(s.second()), second)
}

// The functions below are the portable versions of those in assembly.

func addAllGo(b bank, digests []digest) {
	touch(b, digests)
	for _, d := range digests {
		b.set(b.locate(d.hash))
	}
}

// buildAllGo is addAllGo for a bank that no other goroutine can reach.
func buildAllGo(b bank, digests []digest) {
	touch(b, digests)
	for _, d := range digests {
		s := b.locate(d.hash)
		first, second := s.masks()
		b[s.first] |= first
		b[s.second()] |= second
	}
}

func hasAllGo(b bank, digests []digest, found []bool) {
	touch(b, digests)
	for i, d := range digests {
		s := b.locate(d.hash)
		found[i] = s.matches(b.load(s))
	}
}

// touch stands in for a prefetch: its loop is short enough for the processor
// to have many of its misses in flight.
func touch(b bank, digests []digest) {
	for _, d := range digests {
		atomic.LoadUint64(&b[b.locate(d.hash).first])
	}
}
