// Package filterstore keeps named Bloom filters in memory, and on disk so that
// an acknowledged write survives a crash.
//
// A write changes memory and appends a record to the open [Commit]. Whoever
// first waits for that commit writes it to the log for all who share it.
// A checkpoint replaces the log with a snapshot whenever the
// log outgrows the filters. If the disk fails, what was not acknowledged is
// undone, and writes are refused until a checkpoint succeeds.
package filterstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"sync"

	"github.com/gofrs/flock"
)

// DefaultMaxMemory is the default of [Config.MaxMemory].
const DefaultMaxMemory = 1 << 30

// The errors that a caller may want to tell apart, with errors.Is.
var (
	ErrExists = errors.New("the filter exists")
	ErrFull   = errors.New("the filter is full")
	ErrMemory = errors.New("not enough filter memory")
	ErrDisk   = errors.New("filters cannot be saved")
)

var (
	errNotFound = errors.New("no such filter")
	errDamaged  = errors.New("the data is damaged")
	errLocked   = errors.New("another process is using it")
	errClosed   = errors.New("the filter store is closed")
)

// Config describes a store. All of it is optional.
type Config struct {
	// Dir is the data folder. It is made if need be. The default is
	// doorlist in the user's state directory.
	Dir string

	// MaxMemory bounds the bytes of all filters together.
	MaxMemory uint64

	// SyncEverySecond acknowledges a write once the operating system has it. It
	// then survives the death of the process, but a power cut can lose a second.
	SyncEverySecond bool

	// Logger hears of recoveries and disk failures. The default is [slog.Default].
	Logger *slog.Logger
}

// A Store is a set of named filters. It is safe for concurrent use.
type Store struct {
	config  Config
	lock    *flock.Flock
	stop    context.CancelFunc
	workers sync.WaitGroup

	// disk is held to write the log, and is taken before mu.
	disk  sync.Mutex
	log   *logFile
	usage diskUsage
	spare []byte // the buffer of the last commit, for the next

	mu      sync.RWMutex
	names   namespace
	open    *Commit // replaced only under both locks
	failure error   // why writes are refused
}

// Open locks the data folder and loads its filters.
func Open(config Config) (_ *Store, err error) {
	if config.Dir == "" {
		if config.Dir, err = defaultDir(); err != nil {
			return nil, err
		}
	}
	config.MaxMemory = cmp.Or(config.MaxMemory, DefaultMaxMemory)
	config.Logger = cmp.Or(config.Logger, slog.Default())
	s := &Store{config: config, names: newNamespace(), open: newCommit(nil)}
	if err := s.lockAndLoad(); err != nil {
		return nil, fmt.Errorf("opening the data folder %s: %w", config.Dir, err)
	}
	var ctx context.Context
	ctx, s.stop = context.WithCancel(context.Background())
	s.workers.Go(func() { s.maintain(ctx) })
	if config.SyncEverySecond {
		s.workers.Go(func() { s.syncEverySecond(ctx) })
	}
	return s, nil
}

// Closed returns a store with no filters, which refuses writes for the given reason.
func Closed(reason error) *Store {
	return &Store{names: newNamespace(), open: newCommit(nil), failure: reason}
}

func (s *Store) lockAndLoad() error {
	if err := makeDir(s.config.Dir); err != nil {
		return err
	}
	s.lock = flock.New(filepath.Join(s.config.Dir, "lock"))
	switch locked, err := s.lock.TryLock(); {
	case err != nil:
		return err
	case !locked:
		return fmt.Errorf("%w: stop that process, or give this one a folder of its own with --data", errLocked)
	}
	if err := s.load(); err != nil {
		return errors.Join(err, s.lock.Unlock())
	}
	return nil
}

// Close saves what is pending and unlocks the folder. Later writes fail.
func (s *Store) Close() error {
	if s.lock == nil { // it was never open
		return nil
	}
	s.stop()
	s.workers.Wait()
	s.disk.Lock()
	defer s.disk.Unlock()

	s.mu.Lock()
	failure := s.failure
	s.failure = errClosed
	last := s.seal()
	s.mu.Unlock()
	if errors.Is(failure, errClosed) {
		return nil
	}
	if failure == nil {
		failure = s.save(last, true)
	}
	return errors.Join(failure, s.log.file.Close(), s.lock.Unlock())
}
