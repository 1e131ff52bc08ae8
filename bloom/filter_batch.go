package bloom

// AddMany is [Filter.Add] for each key, but faster.
func (f *Filter) AddMany(keys [][]byte) { addToFilter(f, keys) }

// AddStrings is [Filter.AddString] for each key, but faster.
func (f *Filter) AddStrings(keys []string) { addToFilter(f, keys) }

// AddUint64s is [Filter.AddUint64] for each key, but faster.
func (f *Filter) AddUint64s(keys []uint64) { addToFilter(f, keys) }

// HasMany sets found[i] to Has(keys[i]). It panics if found is shorter than keys.
func (f *Filter) HasMany(keys [][]byte, found []bool) { askFilter(f, keys, found) }

// HasStrings sets found[i] to HasString(keys[i]). It panics if found is shorter than keys.
func (f *Filter) HasStrings(keys []string, found []bool) { askFilter(f, keys, found) }

// HasUint64s sets found[i] to HasUint64(keys[i]). It panics if found is shorter than keys.
func (f *Filter) HasUint64s(keys []uint64, found []bool) { askFilter(f, keys, found) }

func addToFilter[K anyKey](f *Filter, keys []K) {
	var b batch
	for i := 0; i < len(keys); i += batchKeys {
		f.addBatch(hashBatch(&b, &f.hasher, keys[i:]))
	}
}

func askFilter[K anyKey](f *Filter, keys []K, found []bool) {
	var b batch
	for i := 0; i < len(keys); i += batchKeys {
		f.hasBatch(hashBatch(&b, &f.hasher, keys[i:]), found[i:])
	}
}

// addBatch adds digests, and overwrites them.
func (f *Filter) addBatch(digests []digest) {
	addAll(f.first, digests)
	for i := uint64(1); i < f.shape.banks; i++ {
		addAll(f.bank(i), advance(digests))
	}
}

func (f *Filter) hasBatch(digests []digest, found []bool) {
	_ = found[len(digests)-1] // the assembly does not check
	hasAll(f.first, digests, found)
	if f.shape.banks > 1 {
		f.confirmBatch(digests, found)
	}
}

// confirmBatch looks up in the later banks those digests that the first one passed.
func (f *Filter) confirmBatch(digests []digest, found []bool) {
	var passed shortlist
	passed.gather(digests, found)
	passed.confirm(f)
	clear(found[:len(digests)])
	for _, i := range passed.origin[:passed.n] {
		found[i] = true
	}
}
