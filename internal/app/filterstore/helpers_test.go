package filterstore

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"testing"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var small = Spec{Capacity: 4, Rate: 1e-9, Expansion: 2}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// tryOpen opens a store that does nothing in the background.
func tryOpen(t testing.TB, config Config) (*Store, error) {
	config.Logger = slog.New(slog.DiscardHandler)
	s, err := Open(config)
	if err == nil {
		s.stop()
		s.workers.Wait()
		t.Cleanup(func() { _ = s.Close() }) // some tests have broken its files
	}
	return s, err
}

func open(t testing.TB, dir string) *Store {
	t.Helper()
	s, err := tryOpen(t, Config{Dir: dir})
	must(t, err)
	return s
}

// update runs a transaction and waits for its commit.
func update(s *Store, change func(tx *Tx) error) error {
	tx := s.Begin()
	commit, err := tx.Commit(), change(&tx)
	tx.End()
	if err != nil {
		return err
	}
	return s.Wait(commit)
}

// add adds items to a filter, and makes a small one if there is none.
func add(name string, items ...string) func(*Tx) error {
	return func(tx *Tx) (err error) {
		f := tx.Filter(name)
		if f == nil {
			f, err = tx.Create(name, small)
		}
		for i := 0; i < len(items) && err == nil; i++ {
			_, err = tx.Add(name, f, items[i])
		}
		return err
	}
}

func remove(name string) func(*Tx) error {
	return func(tx *Tx) error {
		_, err := tx.Delete(name)
		return err
	}
}

func has(s *Store, name, item string) bool {
	v := s.View()
	defer v.End()
	return v.Filter(name) != nil && v.Filter(name).Has(item)
}

// summary describes all that a restart must keep, apart from the bits.
func summary(s *Store) string {
	v := s.View()
	defer v.End()
	filters := map[string]string{}
	for name := range v.Names() {
		filters[name] = fmt.Sprint(v.Filter(name).Info(), v.Expiry(name))
	}
	return fmt.Sprint(filters, v.Status().Memory)
}

// image copies a data folder as a crash would leave it.
func image(t testing.TB, dir string) string {
	t.Helper()
	copied := t.TempDir()
	files, err := os.ReadDir(dir)
	must(t, err)
	for _, file := range files {
		if file.Name() != "lock" {
			write(t, filepath.Join(copied, file.Name()), read(t, filepath.Join(dir, file.Name())))
		}
	}
	return copied
}

func read(t testing.TB, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	return data
}

func write(t testing.TB, path string, data []byte) {
	t.Helper()
	must(t, os.WriteFile(path, data, 0o600))
}
