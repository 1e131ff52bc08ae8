package guava

import (
	"math"
	"math/rand/v2"
	"slices"
)

// Guava's formulas take a key's bits to be independent, but they are a start and
// a step. About one step in m comes back to the same few of the m bits, so a
// filter of 10 keys that was made for 1e-7 passes 5e-4.

// Rate returns the probability, as of now, that an absent key is reported
// present. It measures where it can, which takes up to a tenth of a second.
func (f *Filter[K]) Rate() float64 {
	const trials, enoughHits = 1 << 22, 400
	fill := f.Fill()
	rate := shape{uint64(len(f.words)), f.hashes}.rate(fill)
	if rate*trials < enoughHits || rate < 1.01*math.Pow(fill, float64(f.hashes)) {
		return rate
	}
	random, hits, tried := rand.NewPCG(1, 2), 0, 0
	for ; tried < trials && hits < 100*enoughHits; tried++ {
		if f.has(random.Uint64(), random.Uint64()) {
			hits++
		}
	}
	return float64(hits) / float64(tried)
}

type shape struct {
	words  uint64
	hashes uint8
}

// within returns s, or a larger shape if s cannot keep rate with so many keys.
func (s shape) within(keys uint64, rate float64) shape {
	excess := s.rate(s.highFill(keys)) / rate
	if excess <= 1.1 {
		return s
	}
	for excess > 1 && s.words <= math.MaxInt32 {
		// The rate falls about as the square of the size, or as its power of
		// hashes while the filter is dense. An odd size repeats fewest bits.
		growth := min(math.Pow(excess, 0.25), 1.5)
		s.words = uint64(math.Ceil(float64(s.words)*max(growth, 1.02))) | 1
		excess = s.rate(s.highFill(keys)) / rate
	}
	return s
}

// highFill returns the share of bits that keys set, two deviations above its mean.
func (s shape) highFill(keys uint64) float64 {
	m := float64(64 * s.words)
	load := float64(keys) * float64(s.hashes) / m
	unset := math.Exp(-load)
	return min(load, 1-unset+2*math.Sqrt(max(0, unset*(1-(1+load)*unset))/m))
}

// rate estimates the false-positive rate with a share fill of the bits set.
func (s shape) rate(fill float64) float64 {
	if fill == 0 || fill >= 1 {
		return min(fill, 1)
	}
	m, k := float64(64*s.words), float64(s.hashes)
	// An absent key may also step along the bits of a present one, either way.
	keys := -m * math.Log1p(-fill) / k
	along := 2 * keys / (m * m) * (1 + fill) / (1 - fill)
	if s.words&(s.words-1) != 0 {
		along /= k // their hashes must then overflow at the same steps too
	}
	return min(1, math.Pow(fill, k)+s.repeatRate(fill)+along)
}

// repeatRate returns what the keys whose bits repeat add to the rate.
//
// Modulo m, bit i of a key is start + i*step, less 2^63 for each time that its
// hash has overflowed. So for an even spread of overflow patterns, this goes
// through the few steps that can return to a bit.
func (s shape) repeatRate(fill float64) float64 {
	const patterns, longestLag = 1024, 8
	m, k := 64*s.words, uint64(s.hashes)
	overflow, independent := 1<<63%m, math.Pow(fill, float64(k))
	var sum float64
	var steps, bits []uint64
	for pattern := range patterns {
		// The hash and its step, as shares of 2^63.
		_, first := math.Modf(float64(pattern) * math.Phi)
		slope := (float64(pattern) + 0.5) / patterns

		steps = steps[:0]
		for lag := uint64(1); lag < k && lag <= longestLag; lag++ {
			least := uint64(float64(lag) * slope)
			steps = appendQuotients(steps, least*overflow, lag, m)
			steps = appendQuotients(steps, (least+1)*overflow, lag, m)
		}
		slices.Sort(steps)
		for _, step := range slices.Compact(steps) {
			bits = bits[:0]
			for i := range k {
				bits = append(bits, (i*step+uint64(first+float64(i)*slope)*(m-overflow))%m)
			}
			slices.Sort(bits)
			sum += math.Pow(fill, float64(len(slices.Compact(bits)))) - independent
		}
	}
	return sum / patterns / float64(m)
}

// appendQuotients appends each x below m for which x*divisor is n modulo m.
func appendQuotients(dst []uint64, n, divisor, m uint64) []uint64 {
	for i := range divisor {
		if product := n%m + i*m; product%divisor == 0 {
			dst = append(dst, product/divisor)
		}
	}
	return dst
}
