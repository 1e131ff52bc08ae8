//go:build !purego

package bloom

import "unsafe"

//go:noescape
func addAll(b bank, digests []digest)

//go:noescape
func buildAll(b bank, digests []digest)

//go:noescape
func hasAll(b bank, digests []digest, found []bool)

// prefetchTexts starts loading both ends of n > 0 strings or byte slices, whose
// headers have the given size, and the n headers that may follow them.
//
//go:noescape
func prefetchTexts(headers unsafe.Pointer, n int, size uintptr)

// prefetchWords starts loading the line of each word.
//
//go:noescape
func prefetchWords(words []*uint64)
