package bloom

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"slices"
	"sync/atomic"
	"unsafe"
)

// ErrCorrupt is wrapped by every error about input that is not a whole,
// undamaged filter file.
var ErrCorrupt = errors.New("not an intact doorlist filter")

// blockWords is how much is read or written at a time.
const blockWords = 4096

// A checksum is a running CRC-32C.
type checksum uint32

func (c *checksum) update(p []byte) {
	*c = checksum(crc32.Update(uint32(*c), crc32.MakeTable(crc32.Castagnoli), p))
}

// An encoder writes a file as little-endian words. It keeps its first error.
type encoder struct {
	w       io.Writer
	pending []byte
	sum     checksum
	written int64
	err     error
}

func (e *encoder) put(words ...uint64) {
	for _, word := range words {
		e.pending = binary.LittleEndian.AppendUint64(e.pending, word)
	}
	e.flushIfFull()
}

// words writes words that other goroutines may be changing.
func (e *encoder) words(words []uint64) {
	for block := range slices.Chunk(words, blockWords) {
		for i := range block {
			e.pending = binary.LittleEndian.AppendUint64(e.pending, atomic.LoadUint64(&block[i]))
		}
		e.flushIfFull()
	}
}

func (e *encoder) flushIfFull() {
	if len(e.pending) >= 8*blockWords {
		e.flush()
	}
}

func (e *encoder) flush() {
	if e.err == nil {
		e.sum.update(e.pending)
		var n int
		n, e.err = e.w.Write(e.pending)
		e.written += int64(n)
	}
	e.pending = e.pending[:0]
}

// seal writes the checksum of all that came before.
func (e *encoder) seal() {
	e.flush()
	e.put(uint64(e.sum))
	e.flush()
}

// A decoder reads what an encoder wrote, and not a byte more. It keeps its first
// error, and from then on it returns zeros.
type decoder struct {
	r     io.Reader
	block []byte
	sum   checksum
	read  int64
	known int64 // the bytes that r is known to hold, or 0
	err   error
}

func newDecoder(r io.Reader) *decoder {
	d := &decoder{r: r}
	switch r := r.(type) {
	case interface{ Len() int }:
		d.known = int64(r.Len())
	case fs.File:
		if info, err := r.Stat(); err == nil {
			d.known = info.Size()
		}
	}
	return d
}

func (d *decoder) corrupt(format string, args ...any) {
	d.fail(fmt.Errorf("%w: %s", ErrCorrupt, fmt.Sprintf(format, args...)))
}

func (d *decoder) fail(err error) {
	if d.err == nil {
		d.err = err
	}
}

// next returns the next n bytes, valid until the next call.
func (d *decoder) next(n int) []byte {
	if len(d.block) < n {
		d.block = make([]byte, n)
	}
	return d.fill(d.block[:n])
}

func (d *decoder) fill(block []byte) []byte {
	if d.err == nil {
		got, err := io.ReadFull(d.r, block)
		d.read += int64(got)
		d.sum.update(block[:got])
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			d.corrupt("it ends too soon, after %d bytes", d.read)
		} else {
			d.err = err
		}
	}
	if d.err != nil {
		clear(block)
	}
	return block
}

func (d *decoder) word() uint64 { return binary.LittleEndian.Uint64(d.next(8)) }

// within reads a word that must be from low to high. After an error it returns low.
func (d *decoder) within(name string, low, high uint64) uint64 {
	word := d.word()
	if word < low || word > high {
		d.corrupt("%s is %d, outside %d to %d", name, word, low, high)
		return low
	}
	return word
}

// words reads n words. A header is not trusted: unless the input is known to
// be long enough, memory is taken only as the bytes arrive.
func (d *decoder) words(n uint64) []uint64 {
	if d.err != nil {
		return nil
	}
	var words []uint64
	for done := uint64(0); done < n; {
		count := min(n-done, blockWords)
		if done+count > uint64(len(words)) {
			justified := min(n, max(4*(done+count), uint64(d.known/8)))
			if exceedsMemory(8 * justified) {
				d.fail(fmt.Errorf("the filter needs %d MiB, more than this machine has", 8*n>>20))
				return nil
			}
			grown := newWords(justified)
			copy(grown, words)
			words = grown
		}
		if d.fillWords(words[done : done+count]); d.err != nil {
			return nil
		}
		done += count
	}
	return words
}

// fillWords reads straight into words, which saves a second pass over a large filter.
func (d *decoder) fillWords(words []uint64) {
	block := d.fill(unsafe.Slice((*byte)(unsafe.Pointer(&words[0])), 8*len(words)))
	if binary.NativeEndian.Uint16([]byte{1, 0}) != 1 {
		for i := range words {
			words[i] = binary.LittleEndian.Uint64(block[8*i:])
		}
	}
}

// verify reads what seal wrote.
func (d *decoder) verify() {
	if want := uint64(d.sum); d.word() != want {
		d.corrupt("its checksum does not match")
	}
}
