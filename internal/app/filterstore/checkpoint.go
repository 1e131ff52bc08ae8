package filterstore

import (
	"context"
	"os"
	"path/filepath"
	"time"

	"github.com/doorlist-go/doorlist/internal/core/wait"
)

const (
	// diskSlack is how far the files may outgrow the filters, so that small
	// filters are not saved over and over.
	diskSlack = 16 << 20

	maxRetryDelay = 30 * time.Second
)

// diskUsage is the bytes that a restart works through. Those of the logs include
// the stages that a replay would make, even if they have been deleted since.
type diskUsage struct{ snapshot, logs uint64 }

// maintain removes expired filters and makes checkpoints until ctx ends.
func (s *Store) maintain(ctx context.Context) {
	for delay := time.Second; wait.Sleep(ctx, delay) == nil; {
		s.reap()
		if !s.checkpointDue() {
			continue
		}
		if err := s.checkpoint(); err != nil {
			delay = min(2*delay, maxRetryDelay)
			s.config.Logger.Error("cannot save a snapshot of the filters", "error", err, "retry_in", delay)
		} else {
			delay = time.Second
		}
	}
}

func (s *Store) reap() {
	tx := s.Begin()
	reaped, commit := tx.reap(), tx.Commit()
	tx.End()
	if reaped {
		_ = s.Wait(commit) // a failure is logged, and refuses later writes
	}
}

func (s *Store) checkpointDue() bool {
	s.disk.Lock()
	defer s.disk.Unlock()
	s.mu.RLock()
	defer s.mu.RUnlock()
	memory := s.names.memory
	return s.failure != nil || s.usage.logs > memory+diskSlack || s.usage.snapshot > 2*memory+diskSlack
}

// checkpoint starts a new log, saves the filters as of that moment, and removes
// the logs before. Reads and writes go on meanwhile.
//
// It is also the only way out of a failure. After a failed fsync nothing can be
// assumed of a file, so the filters are saved afresh from memory.
func (s *Store) checkpoint() error {
	snapshot, repairs, err := s.rotate()
	if err != nil {
		return err
	}
	size, err := snapshot.save(s.config.Dir)
	if err != nil {
		return err
	}
	s.removeBefore(snapshot.generation)

	s.disk.Lock()
	defer s.disk.Unlock()
	s.usage = diskUsage{snapshot: size, logs: uint64(s.log.size)}
	if repairs {
		s.mu.Lock()
		s.seal().finish(s.failure) // it holds no record, only writes that were refused
		s.failure = nil
		s.mu.Unlock()
		s.config.Logger.Info("filters are saved again: writes resume", "dir", s.config.Dir)
	}
	return nil
}

// rotate moves to an empty log, and returns the filters as they were just then
// and whether writes were being refused.
func (s *Store) rotate() (_ snapshot, failed bool, err error) {
	s.disk.Lock()
	defer s.disk.Unlock()
	next, err := openLog(s.config.Dir, s.log.generation+1, 0)
	if err != nil {
		return snapshot{}, false, err
	}

	s.mu.Lock()
	last, failure, filters := s.seal(), s.failure, s.names.snapshot(next.generation)
	s.mu.Unlock()

	if failure != nil {
		last.finish(failure)
	} else if err := s.save(last, true); err != nil {
		next.file.Close()
		return snapshot{}, false, err // filters holds changes that are now undone
	}
	if !s.log.touched { // as when a checkpoint is tried again: do not pile up empty logs
		next.file.Close()
		filters.generation = s.log.generation
		return filters, failure != nil, os.Remove(next.file.Name())
	}
	s.log.file.Close()
	s.log = next
	return filters, failure != nil, nil
}

// removeBefore removes the files that the snapshot of a generation has made
// obsolete. Any that stay are ignored, and tried again the next time.
func (s *Store) removeBefore(generation uint64) {
	_ = os.Remove(filepath.Join(s.config.Dir, draftName))
	logs, _ := listLogs(s.config.Dir)
	for _, old := range logs {
		if old < generation {
			_ = os.Remove(logPath(s.config.Dir, old))
		}
	}
}
