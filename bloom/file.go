package bloom

import (
	"bufio"
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// Read reads one file of any kind from r, and not a byte more. Input that is
// cut short or damaged gives an error that wraps [ErrCorrupt].
func Read(r io.Reader) (Set, error) { return newDecoder(r).file(nil, false) }

// ReadFile reads a file of any kind. Assert the result to [TextSet] or to its type.
func ReadFile(path string) (Set, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	d := newDecoder(file)
	d.r = bufio.NewReader(file)
	set, err := d.file(nil, true)
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", path, err)
	}
	return set, nil
}

// WriteFile writes a filter to path atomically and durably: whatever happens,
// path holds the old file or the whole new one.
func WriteFile(path string, filter io.WriterTo) error {
	if err := replaceFile(path, filter); err != nil {
		return fmt.Errorf("writing %s: %w", path, err)
	}
	return nil
}

func replaceFile(path string, content io.WriterTo) (err error) {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	old, _ := os.Lstat(path) // nil for a new file
	mode := fs.FileMode(0o666)
	if old != nil {
		if !old.Mode().IsRegular() {
			return errors.New("it exists and is not a regular file")
		}
		mode = old.Mode().Perm() // from the start: whoever opens a file keeps it through a chmod
	}
	dir := filepath.Dir(path)
	temp, err := os.OpenFile(filepath.Join(dir, "."+rand.Text()+".tmp"), os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return errors.Unwrap(err) // without the temporary name
	}
	defer os.Remove(temp.Name()) // gone already if all went well
	if old != nil {
		err = temp.Chmod(mode) // undoes the umask
	}
	if err == nil {
		_, err = content.WriteTo(temp)
	}
	if err := errors.Join(err, temp.Sync(), temp.Close()); err != nil {
		return err
	}
	if err := os.Rename(temp.Name(), path); err != nil {
		return err
	}
	if parent, err := os.Open(dir); err == nil {
		_ = parent.Sync() // not every system can sync a directory
		parent.Close()
	}
	return nil
}

func readInto(set Set, r io.Reader) (int64, error) {
	d := newDecoder(r)
	_, err := d.file(set, false)
	return d.read, err
}

func marshal(set Set) ([]byte, error) {
	const header = 1024 // a guess, which avoids a second allocation for most files
	buffer := bytes.NewBuffer(make([]byte, 0, set.Size()+header))
	_, err := write(buffer, set)
	return buffer.Bytes(), err
}

func unmarshal(set Set, data []byte) error {
	_, err := newDecoder(bytes.NewReader(data)).file(set, true)
	return err
}
