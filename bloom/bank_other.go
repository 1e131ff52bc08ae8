//go:build !amd64 || purego

package bloom

import (
	"sync/atomic"
	"unsafe"
)

func addAll(b bank, digests []digest) { addAllGo(b, digests) }

func buildAll(b bank, digests []digest) { buildAllGo(b, digests) }

func hasAll(b bank, digests []digest, found []bool) { hasAllGo(b, digests, found) }

func prefetchTexts(unsafe.Pointer, int, uintptr) {}

func prefetchWords(words []*uint64) {
	for _, word := range words {
		atomic.LoadUint64(word)
	}
}
