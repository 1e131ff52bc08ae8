package filterstore

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"math"
	"os"
	"runtime"
	"slices"
	"strconv"
	"testing"

	"github.com/doorlist-go/doorlist/internal/app/filterstore/dump"
)

// A sample is a dump that RedisBloom 8.8 made of the items prefix+0 to
// prefix+added-1, and the next numbers that it passed.
type sample struct {
	Prefix         string
	Added, Probed  int
	FalsePositives []int `json:"false_positives"`
	Chunks         [][2]json.RawMessage

	parts []string // the header, then the chunks
}

func samples(t testing.TB) (all []sample) {
	for line := range bytes.Lines(read(t, "testdata/redisbloom-dumps.jsonl")) {
		var s sample
		must(t, json.Unmarshal(line, &s))
		for _, chunk := range s.Chunks {
			data, err := base64.StdEncoding.DecodeString(string(bytes.Trim(chunk[1], `"`)))
			must(t, err)
			s.parts = append(s.parts, string(data))
		}
		all = append(all, s)
	}
	return all
}

func (s sample) items(n int) (items []string) {
	for i := range n {
		items = append(items, s.Prefix+strconv.Itoa(i))
	}
	return items
}

// load loads the header and chunks of a dump, or the first of them.
func load(name string, parts ...string) func(*Tx) error {
	return func(tx *Tx) error { return errors.Join(tx.LoadHeader(name, parts[0]), resume(name, parts[1:]...)(tx)) }
}

func resume(name string, chunks ...string) func(*Tx) error {
	return func(tx *Tx) (err error) {
		for f := tx.Filter(name); f != nil && err == nil && len(chunks) > 0; chunks = chunks[1:] {
			err = tx.LoadChunk(name, f, f.loaded(), chunks[0])
		}
		return err
	}
}

func dumpOf(s *Store, name string) []string {
	f := s.names.entries[name].filter
	parts := []string{string(f.Header().Encode())}
	for offset := uint64(0); offset < f.loaded(); offset += uint64(len(parts[len(parts)-1])) {
		parts = append(parts, string(f.Chunk(offset)))
	}
	return parts
}

// inEachLife checks the store, one restarted from its log, and one from a snapshot.
func inEachLife(t *testing.T, s *Store, check func(*Store)) {
	check(s)
	check(open(t, image(t, s.config.Dir)))
	must(t, s.checkpoint())
	check(open(t, image(t, s.config.Dir)))
}

func TestRedisBloomsDumpsAnswerBitForBit(t *testing.T) {
	for _, sample := range samples(t) {
		s := open(t, t.TempDir())
		must(t, update(s, load("k", sample.parts...)))
		inEachLife(t, s, func(s *Store) {
			items := sample.items(sample.Added + sample.Probed)
			found := make([]bool, len(items))
			s.names.entries["k"].filter.HasMany(items, found)
			for i, item := range items {
				if want := i < sample.Added || slices.Contains(sample.FalsePositives, i); found[i] != want || has(s, "k", item) != want {
					t.Fatalf("%s: got %v in a batch and %v alone", item, found[i], has(s, "k", item))
				}
			}
			if !slices.Equal(dumpOf(s, "k"), sample.parts) {
				t.Errorf("%s: it would go back as another dump", sample.Prefix)
			}
		})
	}
}

func TestALoadedFilterGrowsAsInRedisBloom(t *testing.T) {
	for _, sample := range samples(t) {
		empty, err := dump.Parse([]byte(sample.parts[0]))
		must(t, err)
		empty.Items, empty.StageCount, empty.Stages[0].Items, empty.Stages = 0, 1, 0, empty.Stages[:1]
		s := open(t, t.TempDir())
		must(t, update(s, load("k", string(empty.Encode()), string(make([]byte, empty.Bytes())))))
		must(t, update(s, add("k", sample.items(sample.Added)...)))
		inEachLife(t, s, func(s *Store) {
			if got := dumpOf(s, "k"); !slices.Equal(got, sample.parts) {
				t.Errorf("%s: the same adds give another dump, with the header %+v", sample.Prefix, s.names.entries["k"].filter.Header())
			}
		})
		if err := update(s, add("k", sample.items(2000)...)); errors.Is(err, ErrFull) != (empty.Options&dump.NonScaling != 0) {
			t.Errorf("%s: adding more gave %v", sample.Prefix, err)
		}
	}
}

func TestOwnFiltersMoveAndGoOnGrowing(t *testing.T) {
	items := sample{}.items(300)
	for _, spec := range []Spec{small, {Capacity: 400_000, Rate: 0.01}} {
		from, to := open(t, t.TempDir()), open(t, t.TempDir())
		must(t, update(from, func(tx *Tx) error {
			_, err := tx.Create("k", spec)
			return errors.Join(err, add("k", items[:50]...)(tx))
		}))
		must(t, update(to, load("k", dumpOf(from, "k")...)))
		must(t, errors.Join(update(from, add("k", items...)), update(to, add("k", items...))))
		inEachLife(t, to, func(to *Store) {
			if !slices.Equal(dumpOf(to, "k"), dumpOf(from, "k")) || summary(to) != summary(from) || !has(to, "k", items[0]) {
				t.Errorf("%+v: the copy is %s, not %s", spec, summary(to), summary(from))
			}
		})
	}
}

func TestAHalfLoadedFilterDeniesNothingAndCanBeFinished(t *testing.T) {
	own := open(t, t.TempDir())
	must(t, update(own, add("k", sample{}.items(20)...)))
	for _, parts := range [][]string{samples(t)[1].parts, dumpOf(own, "k")} {
		s := open(t, t.TempDir())
		// The other filter's adds on both sides of a chunk must find their filter in a replay.
		must(t, update(s, func(tx *Tx) error {
			return errors.Join(load("k", parts[0])(tx), add("other", "a")(tx), resume("k", parts[1], parts[2][:13])(tx), add("other", "b")(tx))
		}))
		var restarted []*Store
		inEachLife(t, s, func(s *Store) { restarted = append(restarted, s) })
		for _, s := range restarted {
			found := make([]bool, 2)
			s.names.entries["k"].filter.HasMany([]string{"x", "y"}, found)
			if err := update(s, add("k", "x")); !errors.Is(err, ErrLoading) || !has(s, "k", "x") || slices.Contains(found, false) {
				t.Fatalf("an add gave %v, and lookups %v", err, found)
			}
			must(t, update(s, resume("k", parts[2][13:], parts[3])))
			if has(s, "k", "x") || !slices.Equal(dumpOf(s, "k"), parts) {
				t.Error("the finished filter is not the one that was dumped")
			}
		}
	}
}

func TestBadHeadersTakeNoMemory(t *testing.T) {
	s := open(t, t.TempDir())
	must(t, update(s, add("own", sample{}.items(20)...)))
	for _, good := range []string{samples(t)[1].parts[0], dumpOf(s, "own")[0]} {
		for name, damage := range map[string]func(*dump.Header){
			"too large":      func(h *dump.Header) { h.Stages[2].Bytes = 1 << 39 },
			"overflowing":    func(h *dump.Header) { h.Stages[2].Bytes = math.MaxUint64 },
			"no bits":        func(h *dump.Header) { h.Stages[2].Bits = 0 },
			"bits past end":  func(h *dump.Header) { h.Stages[2].Bits += 64 },
			"no hashes":      func(h *dump.Header) { h.Stages[2].Hashes = 0 },
			"wrong power":    func(h *dump.Header) { h.Stages[2].Log2 = 30 },
			"no rate":        func(h *dump.Header) { h.Stages[2].Rate = math.NaN() },
			"wrong count":    func(h *dump.Header) { h.Items++ },
			"more stages":    func(h *dump.Header) { h.StageCount++ },
			"fewer stages":   func(h *dump.Header) { h.StageCount-- },
			"unknown option": func(h *dump.Header) { h.Options |= 16 },
			"32-bit hashes":  func(h *dump.Header) { h.Options = dump.Unrounded },
		} {
			h, err := dump.Parse([]byte(good))
			must(t, err)
			h.Stages[0].Bytes <<= 16 // so that making even the first stage would show
			h.Stages[0].Bits <<= 16
			h.Stages[0].BitsPerItem *= 1 << 16
			damage(&h)
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			err = update(s, load("k", string(h.Encode())))
			runtime.ReadMemStats(&after)
			if taken := after.TotalAlloc - before.TotalAlloc; err == nil || taken > 1<<20 {
				t.Errorf("%s: took %d bytes (error: %v)", name, taken, err)
			}
		}
	}
}

func TestGoldenFolderWithDumps(t *testing.T) {
	const golden = "testdata/v2"
	parts := samples(t)[1].parts
	if *writeGolden {
		must(t, os.RemoveAll(golden))
		s := open(t, golden)
		must(t, errors.Join(update(s, load("saved", parts...)), update(s, load("half", parts[:2]...)), s.checkpoint()))
		must(t, errors.Join(update(s, resume("half", parts[2:]...)), update(s, load("logged", parts...)), os.Remove(golden+"/lock")))
	}
	s := open(t, image(t, golden))
	for _, name := range []string{"saved", "half", "logged"} {
		if !slices.Equal(dumpOf(s, name), parts) {
			t.Errorf("%s is not the filter that was loaded", name)
		}
	}
}

// FuzzLoad checks that whatever header is taken makes a filter that works, and can be saved.
func FuzzLoad(f *testing.F) {
	own := &Filter{spec: small}
	must(f, own.grow(1<<20))
	f.Add(own.Header().Encode())
	for _, s := range samples(f) {
		f.Add([]byte(s.parts[0]))
	}
	f.Fuzz(func(t *testing.T, header []byte) {
		filter, err := filterOf(string(header), 1<<20)
		if err != nil {
			return
		}
		for filter.missing > 0 {
			must(t, filter.fill(filter.loaded(), string(filter.Chunk(filter.loaded()))))
		}
		if filter.full() && filter.grow(1<<20) != nil {
			return
		}
		filter.last().InsertString("item")
		filter.items++
		if _, err := filterOf(string(filter.Header().Encode()), 1<<22); err != nil || !filter.Has("item") {
			t.Fatalf("%+v: %v", filter.Header(), err)
		}
	})
}
