package bloom

import "testing"

// Filters too large for a cache take other paths through a batch than small ones.
func TestLargeBatchesAgreeWithSingleLookups(t *testing.T) {
	const capacity, added = 4_000_000, 1000
	keys, _, _ := sampleKeys(0, 2*added)
	for _, set := range []Set{must(NewScalable(capacity, 0.01)), must(NewSharded(capacity, 0.001, 4))} {
		for i := 0; i < len(keys); i += 2 {
			set.AddUint64(keys[i])
		}
		found := make([]bool, len(keys))
		set.HasUint64s(keys, found)
		for i, key := range keys {
			if found[i] != set.HasUint64(key) || i%2 == 0 && !found[i] {
				t.Fatalf("%v: the batch says %v of key %d", set.Kind(), found[i], i)
			}
		}
	}
}
