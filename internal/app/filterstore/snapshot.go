package filterstore

import (
	"bufio"
	"errors"
	"io"
	"math"
	"os"
	"path/filepath"

	"github.com/doorlist-go/doorlist/bloom"
)

const (
	snapshotName = "snapshot"
	draftName    = "snapshot.new"
)

// A snapshot is the filters as they stood when a generation's log began. Its
// file is a frame with the generation and the number of filters, then for each
// filter a frame that describes it and its stages in the format of package bloom.
// A filter from RedisBloom, or one half loaded, has no stages there: its frame ends
// with its dump's header and the number of bytes that it has, and a frame for
// each chunk of those follows.
type snapshot struct {
	generation uint64
	filters    []savedFilter
}

// A savedFilter shares its stages with the live filter. They may gain bits while
// they are written, but those are of items that the next log holds anyway.
type savedFilter struct {
	Filter
	name    string
	expires int64
}

func (n *namespace) snapshot(generation uint64) snapshot {
	filters := make([]savedFilter, 0, len(n.entries))
	for name, e := range n.entries {
		filters = append(filters, savedFilter{*e.filter, name, e.expires})
	}
	return snapshot{generation, filters}
}

// save replaces the snapshot in dir, atomically and durably, and returns its size.
func (s snapshot) save(dir string) (uint64, error) {
	draft := filepath.Join(dir, draftName)
	file, err := os.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return 0, err
	}
	defer os.Remove(draft)
	if err := s.write(bufio.NewWriterSize(file, 1<<16)); err != nil {
		file.Close()
		return 0, err
	}
	size, err := file.Seek(0, io.SeekCurrent)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return 0, err
	}
	if err := os.Rename(draft, filepath.Join(dir, snapshotName)); err != nil {
		return 0, err
	}
	return uint64(size), syncDir(dir)
}

func (s snapshot) write(w *bufio.Writer) error {
	e := beginFrame(nil)
	e.number(s.generation)
	e.number(uint64(len(s.filters)))
	_, _ = w.Write(e.endFrame()) // a bufio.Writer's error sticks
	for _, f := range s.filters {
		e = beginFrame(e.bytes)
		e.text(f.name)
		e.spec(f.spec, f.seed)
		e.number(uint64(f.expires))
		e.number(f.items)
		if f.isClassic() || f.missing > 0 {
			f.writeDump(w, e)
			continue
		}
		e.number(uint64(len(f.stages)))
		_, _ = w.Write(e.endFrame())
		for _, stage := range f.stages {
			if _, err := stage.(*bloom.Filter).WriteTo(w); err != nil {
				return err
			}
		}
	}
	return w.Flush()
}

// writeDump ends the filter's frame in e, and writes it and the chunks.
func (f *Filter) writeDump(w *bufio.Writer, e encoder) {
	e.hasDump = true
	e.number(0)
	e.text(string(f.Header().Encode()))
	e.number(f.loaded())
	_, _ = w.Write(e.endFrame()) // a bufio.Writer's error sticks
	for offset := uint64(0); offset < f.loaded(); {
		chunk := f.Chunk(offset)
		chunk = chunk[:min(uint64(len(chunk)), f.loaded()-offset)]
		e = beginFrame(e.bytes)
		e.bytes = append(e.bytes, chunk...)
		_, _ = w.Write(e.endFrame())
		offset += uint64(len(chunk))
	}
}

// loadSnapshot fills the namespace, and returns the snapshot's generation and
// size. The first generation has none: it began empty.
func (n *namespace) loadSnapshot(path string) (generation, size uint64, err error) {
	file, err := os.Open(path)
	if errors.Is(err, os.ErrNotExist) {
		return 1, 0, nil
	} else if err != nil {
		return 0, 0, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return 0, 0, err
	}
	r := sizedReader{bufio.NewReader(file), info.Size()}
	d := r.nextFrame()
	generation, count := d.number(), d.number()
	for err = d.err; err == nil && count > 0; count-- {
		err = n.loadFilter(r)
	}
	return generation, uint64(info.Size()), err
}

func (n *namespace) loadFilter(r sizedReader) error {
	d := r.nextFrame()
	name, f, expires := d.text(), d.filter(), int64(d.number())
	f.items = d.number()
	stages := d.number()
	if d.err != nil {
		return d.err
	}
	if stages == 0 {
		f, err := readDump(r, d)
		if err == nil {
			n.set(name, entry{f, expires})
		}
		return err
	}
	for range stages {
		stage := new(bloom.Filter)
		if _, err := stage.ReadFrom(r); err != nil {
			return err
		}
		f.extend(stage)
	}
	n.set(name, entry{f, expires})
	return nil
}

// readDump reads what writeDump wrote, from the header in d on.
func readDump(r sizedReader, d decoder) (*Filter, error) {
	header, loaded := d.text(), d.number()
	f, err := filterOf(header, math.MaxUint64)
	for err == nil && f.loaded() < loaded {
		chunk := r.nextFrame()
		if err = chunk.err; err == nil {
			err = f.fill(f.loaded(), chunk.rest)
		}
	}
	return f, err
}

// A sizedReader knows the size of its file.
type sizedReader struct {
	io.Reader
	size int64
}

// Len lets package bloom take a stage's memory at once. Of input that may be
// short, it takes more as the bytes arrive, and copies what it has.
func (r sizedReader) Len() int { return int(min(r.size, math.MaxInt)) }

func (r sizedReader) nextFrame() decoder {
	return newDecoder(readFrame(r, r.size))
}
