package filterstore

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/doorlist-go/doorlist/bloom"
)

func TestCrashKeepsWhatWasAcknowledged(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	s := open(t, t.TempDir())
	model := map[string][]string{}
	for step := range 400 {
		name, other := strconv.Itoa(random.IntN(4)), strconv.Itoa(random.IntN(4))
		items, exists := model[name]
		switch n := random.IntN(40); {
		case n == 0:
			must(t, update(s, (*Tx).Clear))
			clear(model)
		case n < 3:
			must(t, update(s, remove(name)))
			delete(model, name)
		case n < 6 && exists:
			must(t, update(s, func(tx *Tx) error { return tx.Rename(name, other) }))
			delete(model, name)
			model[other] = items
		case n < 9 && exists:
			must(t, update(s, func(tx *Tx) error { return tx.Expire(name, int64(n%2)*(1<<50+int64(step))) }))
		case n < 11:
			must(t, s.checkpoint())
		case n < 15:
			before := summary(s)
			if s = open(t, image(t, s.config.Dir)); summary(s) != before {
				t.Fatalf("step %d: a crash changed\n%s to\n%s", step, before, summary(s))
			}
		default:
			more := []string{strconv.Itoa(step), strconv.Itoa(step / 2), "\x00"}
			must(t, update(s, add(name, more...)))
			model[name] = append(items, more...)
		}
		for name, items := range model {
			for _, item := range items {
				if !has(s, name, item) {
					t.Fatalf("step %d: %s lost %q", step, name, item)
				}
			}
		}
	}
}

func TestCheckpointsAmidWriters(t *testing.T) {
	const writers, each = 8, 40
	s := open(t, t.TempDir())
	var running sync.WaitGroup
	for w := range writers {
		running.Go(func() {
			for i := range each {
				if err := update(s, add("k", fmt.Sprint(w, i))); err != nil {
					t.Error(err)
				}
			}
		})
	}
	for range 5 {
		must(t, s.checkpoint())
	}
	running.Wait()
	again := open(t, image(t, s.config.Dir))
	for n := range writers * each {
		if item := fmt.Sprint(n/each, n%each); !has(again, "k", item) {
			t.Fatalf("lost %q", item)
		}
	}
	if summary(again) != summary(s) {
		t.Fatalf("got %s, want %s", summary(again), summary(s))
	}
}

// The snapshot holds the bits of an add that its log holds too.
func TestAddDuringSnapshotIsCountedOnce(t *testing.T) {
	s := open(t, t.TempDir())
	must(t, update(s, add("k", "a")))
	snapshot, _, err := s.rotate()
	must(t, err)
	must(t, update(s, add("k", "b", "c", "d", "e")))
	beforeSnapshot := image(t, s.config.Dir)
	_, err = snapshot.save(s.config.Dir)
	must(t, err)
	for _, dir := range []string{beforeSnapshot, image(t, s.config.Dir)} {
		if got := summary(open(t, dir)); got != summary(s) {
			t.Errorf("got %s, want %s", got, summary(s))
		}
	}
}

// The second add changes nothing, yet its reply says that the item is there.
func TestRepeatedAddWaitsForTheFirst(t *testing.T) {
	s := open(t, t.TempDir())
	tx := s.Begin()
	must(t, add("k", "a")(&tx))
	tx.End()
	must(t, update(s, add("k", "a")))
	if s.log.dirty || !has(open(t, image(t, s.config.Dir)), "k", "a") {
		t.Fatal("acknowledged before it was synced")
	}
}

func TestFailedDisk(t *testing.T) {
	s := open(t, t.TempDir())
	must(t, update(s, add("kept", "a")))
	must(t, update(s, add("other", "b")))
	must(t, s.log.file.Close())

	err := update(s, func(tx *Tx) error {
		return errors.Join(add("kept", "refused")(tx), tx.Rename("other", "kept"), add("new")(tx), tx.Expire("kept", 1), tx.Clear())
	})
	if !errors.Is(err, ErrDisk) || strings.Contains(err.Error(), s.config.Dir) {
		t.Fatalf("got %v", err)
	}
	if !has(s, "kept", "a") || !has(s, "other", "b") || strings.Contains(summary(s), "new") {
		t.Fatalf("a failed write was not undone: %s", summary(s))
	}
	if err := update(s, add("kept", "refused")); !errors.Is(err, ErrDisk) {
		t.Fatalf("an item that is only in memory was acknowledged: %v", err)
	}

	// While the snapshot cannot be written either, retries pile up no logs.
	obstacle := s.config.Dir + "/" + draftName + "/x"
	must(t, os.MkdirAll(obstacle, 0o700))
	for range 3 {
		if !s.checkpointDue() || s.checkpoint() == nil || update(s, add("kept", "c")) == nil {
			t.Fatal("writes resumed with no snapshot")
		}
	}
	if logs, _ := listLogs(s.config.Dir); len(logs) != 2 {
		t.Fatalf("logs: %v", logs)
	}

	must(t, os.RemoveAll(s.config.Dir+"/"+draftName))
	must(t, s.checkpoint())
	must(t, update(s, add("kept", "refused")))
	if again := open(t, image(t, s.config.Dir)); !has(again, "kept", "refused") || summary(again) != summary(s) {
		t.Fatalf("got %s, want %s", summary(again), summary(s))
	}
}

func TestDiskFollowsSizeAndExpiryFreesMemory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, err := Open(Config{Dir: t.TempDir(), SyncEverySecond: true, Logger: slog.New(slog.DiscardHandler)})
		must(t, err)
		defer s.Close()
		expectSmallFolder := func() {
			t.Helper()
			time.Sleep(2 * time.Second)
			synctest.Wait()
			files, err := os.ReadDir(s.config.Dir)
			must(t, err)
			for _, file := range files {
				if info, _ := file.Info(); info.Size() > 4096 {
					t.Fatalf("%s has %d bytes", file.Name(), info.Size())
				}
			}
		}
		long := strings.Repeat("x", 1<<20)
		for range 17 {
			must(t, update(s, add("k", long)))
		}
		expectSmallFolder()

		before := summary(s)
		must(t, update(s, func(tx *Tx) error {
			_, err := tx.Create("big", Spec{Capacity: 15e6, Rate: 0.01})
			return errors.Join(err, tx.Expire("big", tx.Now()+500))
		}))
		must(t, s.checkpoint())
		expectSmallFolder()
		if summary(s) != before || !has(open(t, image(t, s.config.Dir)), "k", long) {
			t.Fatalf("got %s, want %s", summary(s), before)
		}
	})
}

func TestCountsLeaveOutExpiredFilters(t *testing.T) {
	must(t, update(open(t, t.TempDir()), func(tx *Tx) error {
		expect := func(filters, expiring int) {
			t.Helper()
			if tx.Len() != filters || tx.Expiring() != expiring {
				t.Errorf("%d filters, of which %d expire; want %d and %d", tx.Len(), tx.Expiring(), filters, expiring)
			}
		}
		must(t, errors.Join(add("a")(tx), add("b")(tx), add("c")(tx), tx.Expire("a", 1), tx.Expire("b", 1<<50)))
		expect(2, 1)
		must(t, errors.Join(add("a")(tx), tx.Rename("b", "d")))
		expect(3, 1)
		must(t, tx.Expire("d", 1))
		expect(2, 0)
		must(t, tx.Clear())
		expect(0, 0)
		return nil
	}))
}

// The replay adds in batches, which must not move an item to another stage.
func TestReplayGivesTheSameBits(t *testing.T) {
	s := open(t, t.TempDir())
	var items []string
	for i := range 20_000 {
		items = append(items, strconv.Itoa(i), strconv.Itoa(i/2))
	}
	must(t, update(s, func(tx *Tx) error { return errors.Join(add("a", items...)(tx), add("b", items[:9]...)(tx)) }))
	again := open(t, image(t, s.config.Dir))
	for name, e := range s.names.entries {
		for i, stage := range e.filter.stages {
			want, _ := stage.(*bloom.Filter).MarshalBinary()
			if got, _ := again.names.entries[name].filter.stages[i].(*bloom.Filter).MarshalBinary(); !bytes.Equal(got, want) {
				t.Errorf("stage %d of %s differs", i, name)
			}
		}
	}
}

func TestLoadTakesAFiltersMemoryOnce(t *testing.T) {
	s := open(t, t.TempDir())
	must(t, update(s, func(tx *Tx) error {
		_, err := tx.Create("k", Spec{Capacity: 10e6, Rate: 0.01})
		return err
	}))
	must(t, s.checkpoint())
	must(t, s.Close())
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	size := open(t, s.config.Dir).names.memory
	if runtime.ReadMemStats(&after); after.TotalAlloc-before.TotalAlloc > size+size/10 {
		t.Fatalf("it took %d bytes to load %d", after.TotalAlloc-before.TotalAlloc, size)
	}
}

func TestMemoryLimit(t *testing.T) {
	s, err := tryOpen(t, Config{Dir: t.TempDir(), MaxMemory: 4096})
	must(t, err)
	added := 0
	for ; err == nil; added++ {
		err = update(s, add("k", strconv.Itoa(added)))
	}
	if !errors.Is(err, ErrMemory) || s.names.memory > 4096 || added < 100 {
		t.Fatalf("after %d items and %d bytes: %v", added, s.names.memory, err)
	}
	must(t, update(s, add("k", "0")))

	lower, err := tryOpen(t, Config{Dir: image(t, s.config.Dir), MaxMemory: 1})
	must(t, err)
	if summary(lower) != summary(s) {
		t.Fatal("a lower limit lost filters")
	}
	must(t, update(s, remove("k")))
	if s.names.memory != 0 {
		t.Fatalf("%d bytes are left", s.names.memory)
	}
}

func TestChurnIsBounded(t *testing.T) {
	s, err := tryOpen(t, Config{Dir: t.TempDir(), MaxMemory: 8 << 20})
	must(t, err)
	churn := func(times int) error {
		return update(s, func(tx *Tx) (err error) {
			for i := 0; i < times && err == nil; i++ {
				_, err = tx.Create("k", Spec{Capacity: 3e6, Rate: 0.01})
				err = errors.Join(err, tx.Clear())
			}
			return err
		})
	}
	for range 3 {
		must(t, churn(2))
	}
	if !s.checkpointDue() {
		t.Error("a restart would make every deleted filter again")
	}
	if err := churn(10); !errors.Is(err, ErrMemory) {
		t.Errorf("one commit holds on to five times the limit: %v", err)
	}
}

func TestGrowthKeepsTheRate(t *testing.T) {
	const rate, probes = 0.01, 100_000
	for _, expansion := range []uint64{1, 2, 10} {
		f := &Filter{spec: Spec{Capacity: 500, Rate: rate, Expansion: expansion}, seed: 7}
		for i := range 10_000 {
			if f.full() {
				must(t, f.grow(1<<30))
			}
			f.last().InsertString(strconv.Itoa(i))
			f.items++
		}
		wrong := 0
		for i := range probes {
			if f.Has(strconv.Itoa(-1 - i)) {
				wrong++
			}
		}
		if float64(wrong) > 1.1*rate*probes {
			t.Errorf("expansion %d: %d false positives in %d", expansion, wrong, probes)
		}
	}
}

func TestFolderIsLocked(t *testing.T) {
	dir := t.TempDir() + "/made/here"
	s := open(t, dir)
	if _, err := tryOpen(t, Config{Dir: dir}); !errors.Is(err, errLocked) {
		t.Fatalf("got %v", err)
	}
	must(t, s.Close())
	if err := update(s, add("k")); !errors.Is(err, errClosed) {
		t.Fatalf("got %v", err)
	}
	open(t, dir)
}
