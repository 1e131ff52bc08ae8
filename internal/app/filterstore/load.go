package filterstore

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// load reads the snapshot and replays the logs since, in order. It changes no
// file until all have been found sound.
func (s *Store) load() error {
	dir := s.config.Dir
	first, size, err := s.names.loadSnapshot(filepath.Join(dir, snapshotName))
	if err != nil {
		return damaged(snapshotName, err, "restore the folder from a backup, or move it away to start with no filters")
	}
	s.usage.snapshot = size

	logs, err := listLogs(dir)
	if err != nil {
		return err
	}
	if len(logs) == 0 && size == 0 { // a new folder
		s.log, err = openLog(dir, first, 0)
		return err
	}
	last := slices.Max(append(logs, first))
	var sound []int64 // the bytes to keep of each log
	for generation := first; generation <= last; generation++ {
		path := logPath(dir, generation)
		applied, err := s.names.replayLog(path)
		// A checkpoint makes the next log before it ends this one.
		if errors.Is(err, errTorn) && allEmpty(dir, generation+1, last) {
			s.config.Logger.Warn("dropped a half-written last record", "file", path, "offset", applied)
		} else if err != nil {
			return damaged(filepath.Base(path), err, fmt.Sprintf(
				"restore the folder from a backup, or move it away to start with no filters (the file is sound up to byte %d)", applied))
		}
		sound = append(sound, applied)
	}
	return s.resume(first, sound)
}

// resume cuts the logs to their sound parts, and opens the last for writing.
func (s *Store) resume(first uint64, sound []int64) (err error) {
	for i, size := range sound {
		if s.log != nil {
			s.log.file.Close()
		}
		if s.log, err = openLog(s.config.Dir, first+uint64(i), size); err != nil {
			return err
		}
		s.usage.logs += uint64(size)
	}
	s.removeBefore(first)
	return nil
}

func allEmpty(dir string, first, last uint64) bool {
	for generation := first; generation <= last; generation++ {
		if info, err := os.Stat(logPath(dir, generation)); err != nil || info.Size() > 0 {
			return false
		}
	}
	return true
}

// damaged explains why a file cannot be loaded. Not every reason is damage.
func damaged(name string, err error, remedy string) error {
	_, unreadable := errors.AsType[*fs.PathError](err)
	_, otherVersion := errors.AsType[versionError](err)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("%w: %s is missing, or the snapshot that replaced it: restore the folder from a backup", errDamaged, name)
	case unreadable || otherVersion:
		return fmt.Errorf("reading %s: %w", name, err)
	}
	return fmt.Errorf("%w: %s: %w: %s", errDamaged, name, err, remedy)
}
