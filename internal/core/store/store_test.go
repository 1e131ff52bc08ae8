package store

import (
	"math/rand/v2"
	"sync"
	"testing"
	"time"
)

func TestStoreHoldsOnlyWhatWasPutLastAndStaysInItsLimit(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	s := Store[int, int]{Limit: 1000}
	latest := map[uint64]int{}
	for step := range 200_000 {
		hash := random.Uint64N(2000) << 32
		switch id := (Ident{Hash: hash}); random.IntN(4) {
		case 0:
			s.Put(&Entry[int, int]{Exact: true, ID: id, Value: step, Weight: random.Int64N(5)})
			if latest[hash] = step; s.Get(id, 0, true) == nil {
				t.Fatalf("step %d: the new entry is missing", step)
			}
		case 1:
			s.Drop(hash)
			delete(latest, hash)
		default:
			if en := s.Get(id, 0, true); en != nil && en.Value != latest[hash] {
				t.Fatalf("step %d: got the entry of step %d, want %d", step, en.Value, latest[hash])
			}
		}
	}
	var weight int64
	for hash := range latest {
		if en := s.Get(Ident{Hash: hash}, 0, true); en != nil {
			weight += en.Weight
		}
	}
	if weight != s.weight || weight > s.Limit || weight < s.Limit*9/10 {
		t.Errorf("the entries weigh %d, counted as %d", weight, s.weight)
	}
}

func TestStoreTellsApartKeysWithOneHash(t *testing.T) {
	s := Store[string, int]{Limit: 10}
	s.Put(&Entry[string, int]{Exact: true, ID: Ident{Hash: 1, Text: "ann"}})
	if s.Get(Ident{Hash: 1, Text: "bob"}, "bob", true) != nil {
		t.Error("bob got ann's entry")
	}
}

func TestHotEntriesOutliveAScanAndARefresh(t *testing.T) {
	s := Store[int, int]{Limit: 100}
	put := func(hash uint64) { s.Put(&Entry[int, int]{Exact: true, ID: Ident{Hash: hash}}) }
	for hash := range uint64(100) {
		put(hash)
	}
	for i := range uint64(10_000) {
		if s.Get(Ident{Hash: i % 50}, 0, true) == nil {
			t.Fatalf("hot key %d went after %d cold ones", i%50, i)
		}
		if i >= 50 {
			put(1000 + i)
		}
	}

	var refresher sync.WaitGroup
	defer refresher.Wait()
	refresher.Go(func() {
		for range 50_000 {
			put(1)
		}
	})
	for range 50_000 {
		if s.Get(Ident{Hash: 1}, 0, true) == nil {
			t.Fatal("a refresh left a gap")
		}
	}
}

func TestAnEntryIsFoundByItsSpellingOnlyWhileItIsStored(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	s := Store[int, int]{Limit: 300, BySpelling: true}
	// Each identity has four spellings, and spellings share hashes.
	identity := func(key int) Ident { return Ident{Hash: uint64(key / 4)} }
	spelling := func(key int) uint64 { return uint64(key % 1900) }
	hits := 0
	for step := range 200_000 {
		switch key := random.IntN(2000); random.IntN(4) {
		case 0:
			s.Put(&Entry[int, int]{Key: key, Spelling: spelling(key), ID: identity(key)})
		case 1:
			s.Drop(identity(key).Hash)
		default:
			if en := s.GetSpelled(key, spelling(key)); en != nil {
				if hits++; en.Key != key || en != s.Get(identity(key), key, false) {
					t.Fatalf("step %d: key %d found an entry that is gone, or another's", step, key)
				}
			}
		}
		if step%50_000 == 0 {
			s.Clear()
		}
	}
	if hits < 10_000 {
		t.Errorf("only %d reads found their entry", hits)
	}
}

func TestOnlyExactSpellingsShareAnEntryAndTheRestAreBounded(t *testing.T) {
	s, id := Store[int, int]{Limit: 100, BySpelling: true}, Ident{Hash: 1}
	s.Put(&Entry[int, int]{ID: id, Key: -1, Exact: true})
	for key := range 50 {
		if s.Get(id, key, false) != nil {
			t.Fatalf("spelling %d got the entry of another", key)
		}
		s.Put(&Entry[int, int]{ID: id, Key: key, Spelling: uint64(key), Read: time.Duration(key)})
	}
	if en := s.Get(id, -2, true); s.Len() != maxSpellings || en == nil || en.Key != -1 || s.Get(id, 49, false) == nil {
		t.Errorf("%d entries; an exact spelling got %v", s.Len(), en)
	}
	if s.Drop(id.Hash); s.Len() != 0 || s.GetSpelled(49, 49) != nil {
		t.Errorf("%d spellings outlived a change", s.Len())
	}
}
