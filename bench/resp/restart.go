package main

import (
	"errors"
	"fmt"
	"hash/crc32"
	"log/slog"
	"os"
	"path/filepath"
	"runtime/debug"
	"strconv"
	"time"

	"github.com/doorlist-go/doorlist/bench/internal/report"
	"github.com/doorlist-go/doorlist/bloom"
	"github.com/doorlist-go/doorlist/internal/app/filterstore"
)

const (
	snapshotRow = "Restart, a large filter in a snapshot"
	logRow      = "Restart, with adds in the log as well"
)

// A folder is a data folder with one large filter, which holds the items from 0 up.
type folder struct {
	config   filterstore.Config
	capacity uint64
	items    int
}

// restart times the loading of a data folder, which is all that a server without
// tables does before it answers. The files are in the page cache.
func (b bench) restart() error {
	if !b.Wants(snapshotRow, logRow) {
		return nil
	}
	f := &folder{capacity: 200e6, config: filterstore.Config{Dir: b.dir.Join("large"), Logger: slog.New(slog.DiscardHandler)}}
	adds := 2_000_000
	if b.Quick {
		f.capacity, adds = 30e6, 200_000
	}
	if err := f.update(f.createAndAwaitSnapshot); err != nil {
		return err
	}
	if err := b.compareTimes(snapshotRow, "read and checksum", f.load, f.read); err != nil {
		return err
	}

	if err := f.update(func(s *filterstore.Store) error { return f.add(s, adds) }); err != nil {
		return err
	}
	items := make([]string, adds)
	for i := range items {
		items[i] = strconv.Itoa(i)
	}
	bare, err := bloom.New(f.capacity, rate)
	if err != nil {
		return err
	}
	return b.compareTimes(logRow, "reading and adding", f.load, func() error {
		bare.AddStrings(items)
		return f.read()
	})
}

func (b bench) compareTimes(name, peer string, ours, theirs func() error) error {
	timed := func(work func() error) report.Trial {
		return func() (float64, error) {
			debug.FreeOSMemory() // a new process has to fault its memory in
			start := time.Now()
			err := work()
			return time.Since(start).Seconds() * 1e3, err
		}
	}
	m, err := b.Medians(timed(ours), timed(theirs))
	if err == nil {
		b.Compare(report.Row{Name: name, Unit: "ms", Ours: m[0], Peer: peer, Theirs: m[1]}, report.AtMost(2))
	}
	return err
}

func (f *folder) update(work func(*filterstore.Store) error) error {
	s, err := filterstore.Open(f.config)
	if err != nil {
		return err
	}
	return errors.Join(work(s), s.Close())
}

// createAndAwaitSnapshot also makes and deletes a second filter, which is history
// enough for the store to want a snapshot.
func (f *folder) createAndAwaitSnapshot(s *filterstore.Store) error {
	tx := s.Begin()
	_, errLarge := tx.Create("large", filterstore.Spec{Capacity: f.capacity, Rate: rate})
	_, errGone := tx.Create("gone", filterstore.Spec{Capacity: 20e6, Rate: rate})
	_, errDelete := tx.Delete("gone")
	tx.End()
	if err := errors.Join(errLarge, errGone, errDelete, f.add(s, 1000)); err != nil {
		return err
	}
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		if _, err := os.Stat(filepath.Join(f.config.Dir, "snapshot")); err == nil {
			return nil
		}
	}
	return errors.New("the store made no snapshot")
}

// add adds the next items, in commits the size of a busy server's.
func (f *folder) add(s *filterstore.Store, items int) (err error) {
	for end := f.items + items; f.items < end && err == nil; {
		tx := s.Begin()
		large, commit := tx.Filter("large"), tx.Commit()
		for last := min(end, f.items+3000); f.items < last && err == nil; f.items++ {
			_, err = tx.Add("large", large, strconv.Itoa(f.items))
		}
		tx.End()
		err = errors.Join(err, s.Wait(commit))
	}
	return err
}

func (f *folder) load() error {
	return f.update(func(s *filterstore.Store) error {
		v := s.View()
		defer v.End()
		for item := 0; item < f.items; item += f.items / 1000 {
			if large := v.Filter("large"); large == nil || !large.Has(strconv.Itoa(item)) {
				return fmt.Errorf("the restart lost the item %d", item)
			}
		}
		return nil
	})
}

// read does the parts of a restart: it reads the files and checksums them.
func (f *folder) read() error {
	paths, err := filepath.Glob(filepath.Join(f.config.Dir, "*"))
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		crc32.Checksum(data, crc32.MakeTable(crc32.Castagnoli))
	}
	return err
}
