package filterstore

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"runtime"
	"slices"
	"sync/atomic"
	"time"

	"github.com/doorlist-go/doorlist/internal/core/wait"
)

// maxSpare is the size of the largest buffer that is kept between commits.
const maxSpare = 1 << 20

// A Commit is the writes that reach the disk together, as one frame of the log.
type Commit struct {
	encoder
	selected  *Filter      // by the last opSelect
	undo      []namedEntry // what the names held before, oldest first
	allocated uint64       // bytes of the stages that it made

	led  atomic.Bool // it needs no other waiter to write it
	done chan struct{}
	err  error
}

type namedEntry struct {
	name string
	entry
}

func newCommit(buf []byte) *Commit {
	return &Commit{encoder: beginFrame(buf), done: make(chan struct{})}
}

func (c *Commit) finish(err error) {
	c.led.Store(true)
	c.bytes, c.selected, c.undo, c.err = nil, nil, nil, err
	close(c.done)
}

// Wait returns nil once c is on disk. The caller must have no View or Tx open.
//
// The first waiter writes it. While that one waits for the previous commit's
// fsync, c stays open and gathers the writes of others.
func (s *Store) Wait(c *Commit) error {
	if c.led.CompareAndSwap(false, true) {
		s.lead(c)
	}
	<-c.done
	return c.err
}

func (s *Store) lead(c *Commit) {
	s.disk.Lock()
	defer s.disk.Unlock()
	runtime.Gosched() // lets the writers that are ready to run join c
	if s.open == c {  // or a checkpoint, a failure or Close has dealt with it
		s.saveOpen()
	}
}

// saveOpen finishes the open commit. It needs s.disk.
func (s *Store) saveOpen() {
	s.mu.Lock()
	c, failure := s.seal(), s.failure
	s.mu.Unlock()
	if failure != nil {
		c.finish(failure)
	} else {
		_ = s.save(c, !s.config.SyncEverySecond) // c carries the error
	}
}

// seal returns the open commit and opens the next. It needs both locks.
func (s *Store) seal() *Commit {
	c := s.open
	s.open, s.spare = newCommit(s.spare), nil
	return c
}

// save writes a sealed commit to the log and finishes it. It needs s.disk.
func (s *Store) save(c *Commit, sync bool) error {
	var frame []byte
	if !c.empty() {
		frame = c.endFrame()
	}
	if err := s.log.append(frame, sync); err != nil {
		err = s.fail(err, c.undo)
		c.finish(err)
		return err
	}
	s.usage.logs += uint64(len(frame)) + c.allocated
	if cap(c.bytes) <= maxSpare {
		s.spare = c.bytes
	}
	c.finish(nil)
	return nil
}

// fail refuses writes from now on, and undoes the changes to names that were
// not saved: a DEL that failed must not leave a filter answering "absent". The
// bits of failed adds stay, which is harmless. It needs s.disk.
func (s *Store) fail(cause error, undo []namedEntry) error {
	s.config.Logger.Error("filters cannot be saved: writes are refused until they can", "dir", s.config.Dir, "error", cause)
	if pathErr, ok := errors.AsType[*fs.PathError](cause); ok {
		cause = pathErr.Err // clients see this error, and the path is not their business
	}
	failure := fmt.Errorf("%w (%w): free or repair the disk; writes resume by themselves", ErrDisk, cause)

	s.mu.Lock()
	defer s.mu.Unlock()
	if s.failure == nil {
		s.failure = failure
	}
	later := s.seal()
	for _, was := range slices.Backward(slices.Concat(undo, later.undo)) {
		s.names.set(was.name, was.entry)
	}
	later.finish(failure)
	return failure
}

func (s *Store) syncEverySecond(ctx context.Context) {
	var synced logFile
	for wait.Sleep(ctx, time.Second) == nil {
		s.disk.Lock()
		log := *s.log
		s.disk.Unlock()
		if !log.dirty || log == synced {
			continue
		}
		synced = log
		// Writers go on meanwhile. A checkpoint that closes the log has synced it.
		if err := log.file.Sync(); err != nil && !errors.Is(err, fs.ErrClosed) {
			s.disk.Lock()
			_ = s.fail(err, nil) // later writes return it
			s.disk.Unlock()
		}
	}
}
