package bloom

func newWords(n uint64) []uint64 {
	words := make([]uint64, n)
	adviseHugePages(words)
	return words
}

// exceedsMemory reports whether allocating so many bytes would end the process.
func exceedsMemory(bytes uint64) bool {
	const anyMachineHas = 64 << 20 // avoids a system call for small filters
	return bytes > anyMachineHas && bytes > machineMemory()
}
