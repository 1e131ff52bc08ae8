package guava

import "testing"

// measure fills f and returns the share of absent keys that it passes.
func measure(f *Filter[int64], keys uint64, trials int64) float64 {
	for key := range int64(keys) {
		f.Add(-1 - key)
	}
	var passed float64
	for key := range trials {
		if f.Has(key) {
			passed++
		}
	}
	return passed / float64(trials)
}

func TestRateIsWhatAbsentKeysMeet(t *testing.T) {
	for _, c := range []struct {
		keys uint64
		rate float64
	}{{10, 1e-7}, {15, 1e-7}, {1, 1e-3}, {10, 0.01}, {30, 1e-9}, {100, 1e-6}, {244, 1e-7}, {300, 1e-4}} {
		f, err := New(Long, c.keys, c.rate)
		if err != nil {
			t.Fatal(err)
		}
		measured := measure(f, c.keys, 2e6)
		estimated := shape{uint64(len(f.words)), f.hashes}.rate(f.Fill())
		if ratio := estimated / measured; ratio < 0.6 || ratio > 1.5 {
			t.Errorf("%+v: the estimate is %.3g, but %.3g pass", c, estimated, measured)
		}
		if ratio := f.Rate() / measured; ratio < 0.75 || ratio > 1.33 {
			t.Errorf("%+v: Rate is %.3g, but %.3g pass", c, f.Rate(), measured)
		}
	}
}

func TestNewWithinMeetsItsRate(t *testing.T) {
	for _, c := range []struct {
		keys uint64
		rate float64
	}{{10, 0.01}, {1, 1e-4}, {10, 1e-5}, {100, 1e-4}, {200, 1e-5}, {10, 1e-7}} {
		f, err := NewWithin(Long, c.keys, c.rate)
		if err != nil {
			t.Fatal(err)
		}
		const trials, noise = 1e7, 3
		measured := measure(f, c.keys, trials)
		if measured > 1.2*c.rate+noise/trials || f.Rate() > 1.1*c.rate || f.Size() > 4096 {
			t.Errorf("%+v: %.3g pass %d bytes, and Rate is %.3g", c, measured, f.Size(), f.Rate())
		}
	}
}

func TestNewWithinKeepsGuavasSizeWhereThatIsEnough(t *testing.T) {
	for _, keys := range []uint64{1000, 1e6} {
		theirs, _ := New(Long, keys, 0.01)
		ours, err := NewWithin(Long, keys, 0.01)
		if err != nil || ours.Size() != theirs.Size() || ours.Hashes() != theirs.Hashes() {
			t.Errorf("%d keys: another shape than Guava's (error: %v)", keys, err)
		}
	}
}
