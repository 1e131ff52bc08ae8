package bloom

import (
	"math"
	"os"
	"syscall"
	"unsafe"
)

// machineMemory returns the bytes past which the kernel refuses an allocation.
func machineMemory() uint64 {
	var info syscall.Sysinfo_t
	if syscall.Sysinfo(&info) != nil {
		return math.MaxInt
	}
	return min((uint64(info.Totalram)+uint64(info.Totalswap))*uint64(info.Unit), math.MaxInt) //nolint:unconvert // 32 bits on some systems
}

// adviseHugePages avoids a TLB miss on nearly every access to a large filter.
func adviseHugePages(words []uint64) {
	const worthwhile = 4 << 20 // two huge pages, so that a whole one lies inside
	memory := unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(words))), 8*len(words))
	if len(memory) >= worthwhile {
		toPage := -uintptr(unsafe.Pointer(&memory[0])) % uintptr(os.Getpagesize())
		_ = syscall.Madvise(memory[toPage:], syscall.MADV_HUGEPAGE) // only advice
	}
}
