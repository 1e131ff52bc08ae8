package guava_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/doorlist-go/doorlist/bloom/guava"
)

// A sample is a file that Guava 31.1 wrote, and what Guava said of it.
type sample struct {
	File                    string
	ExpectedInsertions      uint64
	Fpp, ExpectedFpp        float64
	ApproximateElementCount uint64
	Keys, FalsePositives    []string
	Absent                  struct {
		Prefix      string
		From, Count int
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestGuavasOwnFiles(t *testing.T) {
	var manifest struct{ Filters []sample }
	if err := json.Unmarshal(must(os.ReadFile("testdata/manifest.json")), &manifest); err != nil {
		t.Fatal(err)
	}
	named := func(file string) sample {
		return manifest.Filters[slices.IndexFunc(manifest.Filters, func(s sample) bool { return s.File == file })]
	}
	text := func(key string) string { return key }
	checkSample(t, named("string-utf8.bin"), guava.String, text)
	checkSample(t, named("unencoded-chars.bin"), guava.Chars, text)
	checkSample(t, named("long.bin"), guava.Long, func(key string) int64 { return must(strconv.ParseInt(key, 10, 64)) })
	checkSample(t, named("integer.bin"), guava.Int, func(key string) int32 { return int32(must(strconv.ParseInt(key, 10, 32))) })
}

func checkSample[K any](t *testing.T, s sample, funnel guava.Funnel[K], parse func(string) K) {
	t.Run(s.File, func(t *testing.T) {
		path := filepath.Join("testdata", s.File)
		theirs, ours := must(guava.ReadFile(path, funnel)), must(guava.New(funnel, s.ExpectedInsertions, s.Fpp))
		var writers sync.WaitGroup
		for keys := range slices.Chunk(s.Keys, 250) {
			writers.Go(func() {
				for _, key := range keys {
					if ours.Add(parse(key)); !theirs.Has(parse(key)) || theirs.Add(parse(key)) {
						t.Errorf("%q is not in Guava's file", key)
					}
				}
			})
		}
		writers.Wait()
		var file bytes.Buffer
		if n := must(ours.WriteTo(&file)); n != int64(file.Len()) || !bytes.Equal(file.Bytes(), must(os.ReadFile(path))) {
			t.Error("the same keys give other bytes")
		}

		var positives []string
		for i := range s.Absent.Count {
			if key := s.Absent.Prefix + strconv.Itoa(s.Absent.From+i); theirs.Has(parse(key)) {
				positives = append(positives, key)
			}
		}
		if !slices.Equal(positives, s.FalsePositives) {
			t.Errorf("%d false positives, not Guava's %d", len(positives), len(s.FalsePositives))
		}
		if theirs.Count() != s.ApproximateElementCount || math.Abs(theirs.ExpectedFpp()-s.ExpectedFpp) > 1e-12 {
			t.Errorf("count %d and rate %v, want %d and %v", theirs.Count(), theirs.ExpectedFpp(), s.ApproximateElementCount, s.ExpectedFpp)
		}
	})
}

func TestLargeFilterSurvivesAFile(t *testing.T) {
	f := must(guava.New(guava.Long, 200_000, 0.01))
	for key := range int64(1000) {
		if !f.Add(key) {
			t.Fatalf("adding %d changed nothing", key)
		}
	}
	var first, second bytes.Buffer
	must(f.WriteTo(&first))
	must(must(guava.Read(bytes.NewReader(first.Bytes()), guava.Long)).WriteTo(&second))
	if !bytes.Equal(first.Bytes(), second.Bytes()) {
		t.Error("changed on its way through a file")
	}
}

func TestBadFilesAreRefused(t *testing.T) {
	good := string(must(os.ReadFile("testdata/long.bin")))
	for name, content := range map[string]string{
		"empty":            "",
		"cut":              good[:len(good)-1],
		"extended":         good + "\n",
		"obsolete":         "\x00" + good[1:],
		"unknown strategy": "\x02" + good[1:],
		"no hashes":        "\x01\x00" + good[2:],
		"no words":         "\x01\x07\x00\x00\x00\x00",
		"negative size":    "\x01\x07\xff\xff\xff\xff",
		"claims 16 GiB":    "\x01\x07\x7f\xff\xff\xff",
	} {
		path := filepath.Join(t.TempDir(), "filter")
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := guava.ReadFile(path, guava.Long)
		runtime.ReadMemStats(&after)
		if taken := after.TotalAlloc - before.TotalAlloc; !errors.Is(err, guava.ErrCorrupt) || taken > 1<<20 {
			t.Errorf("%s: took %d bytes (error: %v)", name, taken, err)
		}
	}
}

func TestNewRefusesWhatGuavaDoes(t *testing.T) {
	for _, rate := range []float64{0, 1, math.NaN(), 0.99, 1e-100} {
		if _, err := guava.New(guava.Long, 1, rate); err == nil {
			t.Errorf("accepted rate %v", rate)
		}
	}
	if _, err := guava.New(guava.Long, 1<<40, 0.01); err == nil {
		t.Error("accepted more words than a Java array holds")
	}
}

func FuzzRead(f *testing.F) {
	f.Add([]byte("\x01\x03\x00\x00\x00\x01abcdefgh"))
	f.Fuzz(func(t *testing.T, data []byte) {
		filter, err := guava.Read(bytes.NewReader(data), guava.String)
		if err != nil {
			return
		}
		var again bytes.Buffer
		if must(filter.WriteTo(&again)); !bytes.HasPrefix(data, again.Bytes()) {
			t.Fatal("written back as other bytes")
		}
		if filter.Add("key"); !filter.Has("key") {
			t.Fatal("lost a key")
		}
	})
}

func Example() {
	// Java wrote this file from a BloomFilter.create(Funnels.longFunnel(), 1000, 0.01).
	ids, err := guava.ReadFile("testdata/long.bin", guava.Long)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(ids.Has(890), ids.Has(1_000_000))
	// Output: true false
}
