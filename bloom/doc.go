// Package bloom provides sets that answer "certainly absent" or "maybe
// present" from a few bits a key. All are safe for concurrent use, and their
// lookups neither lock nor allocate.
//
//   - [Filter] is the fastest and smallest. Use it when the key count is known.
//   - [Scalable] grows without bound and keeps its rate.
//   - [Counting] can remove keys, for four times the memory.
//   - [Sharded] is made of filters that are built, saved and replaced apart.
//   - [Layered] verifies a small filter's "maybe" with an independent second.
//   - [Bitmap] is exact, and smaller than any of them for dense integers.
//
// # Keys
//
// A key is text or an integer. Add and AddString are interchangeable, but
// integers are hashed differently: AddUint64(42) does not add the string "42".
// Text is hashed byte for byte, with no case folding.
//
// The methods for many keys, such as [Filter.HasStrings], overlap their cache
// misses, and in a large filter are several times faster than a loop. A
// [Builder] is the fastest way to fill a new one. On amd64 batches prefetch in
// assembly; the build tag purego selects Go code that sets the same bits.
//
// # Sizing
//
// A constructor takes the number of keys and the share of absent keys that may
// be reported present. A [Plan] is the same with a seed, and tells a filter's
// size before it is made. Filters of one plan can be merged with [Union].
//
//	Rate                     10%   1%    0.1%  1e-6  1e-12
//	Bits a key of Filter     5.4   10.2  15.1  30.6  63.8
//	Cache lines for an add   1     1     2     3     5
//
// The memory is allocated at once. On Linux, making or reading a filter that is
// larger than the machine's memory is an error.
//
// # Files
//
// Every kind has the standard WriteTo, ReadFrom, MarshalBinary and
// UnmarshalBinary methods. [Read], [ReadFile] and [WriteFile] work on any kind.
package bloom
