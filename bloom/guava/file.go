package guava

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sync/atomic"
)

// ErrCorrupt is wrapped by every error about input that is not a whole Guava
// filter. The format has no checksum, so a flipped bit goes unnoticed.
var ErrCorrupt = errors.New("not a whole Guava filter")

const (
	mitz32, mitz64 = 0, 1 // Guava's strategies
	blockWords     = 4096
)

// A header is followed by its number of words. All is big-endian.
type header struct {
	Strategy, Hashes uint8
	Words            int32
}

// Read is BloomFilter.readFrom: it reads one filter from r, and not a byte
// more. The funnel must be the one that the filter was made with.
func Read[K any](r io.Reader, funnel Funnel[K]) (*Filter[K], error) {
	var h header
	if err := read(r, &h); err != nil {
		return nil, err
	}
	switch {
	case h.Strategy == mitz32:
		return nil, fmt.Errorf("%w: its first byte names the obsolete MURMUR128_MITZ_32 strategy; rebuild it with a current Guava", ErrCorrupt)
	case h.Strategy != mitz64 || h.Hashes == 0 || h.Words <= 0:
		return nil, fmt.Errorf("%w: its header has strategy %d, %d hashes and %d words", ErrCorrupt, h.Strategy, h.Hashes, h.Words)
	}
	// The header is not trusted: memory is taken as the words arrive.
	var words []uint64
	for total := int(h.Words); len(words) < total; {
		done, n := len(words), min(total-len(words), blockWords)
		if done+n > cap(words) {
			words = slices.Grow(words, min(total-done, max(n, 3*done)))
		}
		words = words[:done+n]
		if err := read(r, words[done:]); err != nil {
			return nil, err
		}
	}
	return &Filter[K]{funnel: funnel, hashes: h.Hashes, words: words}, nil
}

func read(r io.Reader, into any) error {
	err := binary.Read(r, binary.BigEndian, into)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return fmt.Errorf("%w: it ends too soon", ErrCorrupt)
	}
	return err
}

// ReadFile is [Read] for a file that holds one filter and nothing else.
func ReadFile[K any](path string, funnel Funnel[K]) (*Filter[K], error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	r := bufio.NewReader(file)
	f, err := Read(r, funnel)
	if more, _ := r.Peek(1); err == nil && len(more) > 0 {
		err = fmt.Errorf("%w: more follows its end", ErrCorrupt)
	}
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", path, err)
	}
	return f, nil
}

// WriteTo is writeTo. It may run beside adds. To write a file atomically, pass
// the filter to bloom.WriteFile.
func (f *Filter[K]) WriteTo(w io.Writer) (written int64, err error) {
	block := binary.BigEndian.AppendUint32([]byte{mitz64, f.hashes}, uint32(len(f.words)))
	for words := range slices.Chunk(f.words, blockWords) {
		for i := range words {
			block = binary.BigEndian.AppendUint64(block, atomic.LoadUint64(&words[i]))
		}
		n, err := w.Write(block)
		if written += int64(n); err != nil {
			return written, err
		}
		block = block[:0]
	}
	return written, nil
}
