package filterstore

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

const logPrefix = "log."

// A logFile holds the commits of one generation, a frame each.
type logFile struct {
	file       *os.File
	generation uint64
	size       int64 // of the commits that were saved
	dirty      bool  // written since the last fsync
	touched    bool  // a write was tried, whether or not it succeeded
}

func logPath(dir string, generation uint64) string {
	return filepath.Join(dir, fmt.Sprintf("%s%08d", logPrefix, generation))
}

// listLogs returns the generations of the logs in dir, oldest first.
func listLogs(dir string) (generations []uint64, err error) {
	files, err := os.ReadDir(dir)
	for _, file := range files {
		generation, err := strconv.ParseUint(strings.TrimPrefix(file.Name(), logPrefix), 10, 64)
		if err == nil && file.Name() == filepath.Base(logPath(dir, generation)) {
			generations = append(generations, generation)
		}
	}
	slices.Sort(generations)
	return generations, err
}

// openLog opens or makes a log, and durably cuts it to size.
func openLog(dir string, generation uint64, size int64) (*logFile, error) {
	file, err := os.OpenFile(logPath(dir, generation), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(file.Truncate(size), file.Sync(), syncDir(dir)); err != nil {
		file.Close()
		return nil, err
	}
	return &logFile{file: file, generation: generation, size: size, touched: size > 0}, nil
}

// append writes a frame, if there is one. If that fails it tries to take the
// frame back, so that a restart does not apply a write that was refused.
func (l *logFile) append(frame []byte, sync bool) (err error) {
	if len(frame) > 0 {
		l.dirty, l.touched = true, true
		_, err = l.file.WriteAt(frame, l.size)
	}
	if err == nil && sync && l.dirty {
		l.dirty = false
		err = l.file.Sync()
	}
	if err != nil {
		_ = l.file.Truncate(l.size) // what stays is a torn or unacknowledged last frame
		return err
	}
	l.size += int64(len(frame))
	return nil
}

// replayLog applies a log's commits, and returns the bytes that it applied.
// The error is errTorn if part of a frame follows them.
func (n *namespace) replayLog(path string) (applied int64, err error) {
	file, err := os.Open(path)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	end, err := endOfData(file)
	if err != nil {
		return 0, err
	}
	r := bufio.NewReaderSize(io.NewSectionReader(file, 0, end), 1<<16)
	replay := replayer{namespace: n}
	for applied < end {
		records, err := readFrame(r, end-applied)
		if err == nil {
			err = replay.apply(records)
		}
		if err != nil {
			return applied, err
		}
		applied += int64(headerSize + len(records) + trailerSize)
	}
	return applied, nil
}

// endOfData returns the size of a file without the zeros at its end.
func endOfData(file *os.File) (int64, error) {
	end, err := file.Seek(0, io.SeekEnd)
	buf := make([]byte, 1<<16)
	for err == nil && end > 0 {
		block := buf[:min(end, int64(len(buf)))]
		end -= int64(len(block))
		_, err = file.ReadAt(block, end)
		if data := bytes.TrimRight(block, "\x00"); len(data) > 0 {
			return end + int64(len(data)), err
		}
	}
	return 0, err
}
