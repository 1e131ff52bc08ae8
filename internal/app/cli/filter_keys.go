package cli

import (
	"bufio"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"sync/atomic"

	"github.com/spf13/cobra"

	"github.com/doorlist-go/doorlist/internal/app/keyfile"
)

// A keySource is the keys of a build. Unless it was opened for one pass, it
// can be read twice: to count them, and then to add them.
type keySource struct {
	name  string
	read  func(workers int, emit keyfile.Emit) error
	close func()
}

// pass reads the source on all cores, and returns the number of keys that it gave to use.
func (s keySource) pass(cmd *cobra.Command, doing string, expected int64, use func(worker int, keys [][]byte)) (uint64, error) {
	bar := newFilterProgress(cmd, doing, expected)
	defer bar.finish()
	var count atomic.Uint64
	err := s.read(buildWorkers(), func(worker int, keys [][]byte) error {
		use(worker, keys)
		count.Add(uint64(len(keys)))
		bar.add(len(keys))
		return context.Cause(cmd.Context())
	})
	if err != nil {
		return 0, fmt.Errorf("reading %s: %w", s.name, err)
	}
	return count.Load(), nil
}

// openKeyFile opens a file or, for "-", standard input. What cannot be read
// twice is first copied to a temporary file.
func openKeyFile(cmd *cobra.Command, path string, format keyfile.Format, onePass bool) (keySource, error) {
	name, input, release := "standard input", cmd.InOrStdin(), func() {}
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return keySource{}, err
		}
		name, input, release = path, file, func() { file.Close() }
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
			return keySource{name, rereadText(file, format), release}, nil
		}
	}

	stream := interruptible(cmd.Context(), input)
	closeAll := func() { stream.Close(); release() }
	if onePass {
		read := func(workers int, emit keyfile.Emit) error { return format.Read(stream, workers, emit) }
		return keySource{name, read, closeAll}, nil
	}
	defer closeAll()
	bar := newFilterProgress(cmd, "Reading bytes", -1)
	defer bar.finish()
	copied, remove, err := spool(func(w io.Writer) error {
		_, err := io.Copy(io.MultiWriter(w, bar), stream)
		return err
	})
	if err != nil {
		return keySource{}, fmt.Errorf("reading %s: %w", name, err)
	}
	return keySource{name, rereadText(copied, format), remove}, nil
}

func rereadText(file *os.File, format keyfile.Format) func(int, keyfile.Emit) error {
	return func(workers int, emit keyfile.Emit) error {
		if _, err := file.Seek(0, io.SeekStart); err != nil {
			return err
		}
		return format.Read(file, workers, emit)
	}
}

// openKeyTable copies a table's keys to a temporary file, so that the database
// is scanned once.
func openKeyTable(cmd *cobra.Command, validate func([]byte) error) (keySource, error) {
	c, err := loadTables(cmd)
	if err != nil {
		return keySource{}, err
	}
	if len(c.Tables) > 1 {
		return keySource{}, errors.New("a filter holds the keys of one table: pass --table once")
	}
	db, err := c.Open(cmd.Context(), c.Databases()[0].Target)
	if err != nil {
		return keySource{}, err
	}
	defer db.Close()
	table := c.Tables[0]
	name := fmt.Sprintf("table %q", table.Name)

	bar := newFilterProgress(cmd, "Reading keys", -1)
	defer bar.finish()
	copied, remove, err := spool(func(w io.Writer) error {
		const batchKeys = 1024
		encoder, batch := gob.NewEncoder(w), make([][]byte, 0, batchKeys)
		flush := func() error {
			bar.add(len(batch))
			defer func() { batch = batch[:0] }()
			return encoder.Encode(batch)
		}
		err := db.Keys(cmd.Context(), table.Name, string(table.Key), func(key string) error {
			if batch = append(batch, []byte(key)); validate != nil {
				if err := validate(batch[len(batch)-1]); err != nil {
					return err
				}
			}
			if len(batch) < batchKeys {
				return nil
			}
			return flush()
		})
		return errors.Join(err, flush())
	})
	if err != nil {
		return keySource{}, fmt.Errorf("reading %s: %w", name, err)
	}
	return keySource{name, rereadBatches(copied), remove}, nil
}

func rereadBatches(file *os.File) func(int, keyfile.Emit) error {
	return func(_ int, emit keyfile.Emit) error {
		_, err := file.Seek(0, io.SeekStart)
		for decoder := gob.NewDecoder(bufio.NewReader(file)); err == nil; {
			var batch [][]byte
			if err = decoder.Decode(&batch); errors.Is(err, io.EOF) {
				return nil
			} else if err == nil {
				err = emit(0, batch)
			}
		}
		return err
	}
}

// spool returns a temporary file with what fill wrote, and the function that removes it.
func spool(fill func(io.Writer) error) (*os.File, func(), error) {
	file, err := os.CreateTemp("", "doorlist-keys-")
	if err != nil {
		return nil, nil, fmt.Errorf("%w; set TMPDIR to a folder with room for the keys", err)
	}
	// Where an open file can lose its name, not even a kill leaves keys behind.
	_ = os.Remove(file.Name())
	remove := func() {
		file.Close()
		_ = os.Remove(file.Name())
	}
	if err := fill(file); err != nil {
		remove()
		return nil, nil, err
	}
	return file, remove, nil
}
