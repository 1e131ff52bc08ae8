package keyfile

import (
	"bytes"
	"errors"
	"io"
	"sync"
)

// blockBytes is what a worker takes at a time: little enough to stay in its cache.
const blockBytes = 128 << 10

// A dealer deals blocks of whole lines to workers.
type dealer struct {
	mu      sync.Mutex
	text    io.Reader
	partial []byte // the start of a line whose end is yet to be read
	line    int    // that line's number
	ended   bool
	err     error
	errLine int // of the block that err came from
}

// A splitter finds the keys in a block, which begins at line and ends in a newline.
type splitter func(block []byte, line int, keys *batch) error

func (d *dealer) run(workers int, emit Emit, split splitter) error {
	least := blockBytes
	if workers == 1 {
		least = 1 // so that someone typing gets an answer
	}
	var group sync.WaitGroup
	for worker := range workers {
		group.Go(func() {
			keys := &batch{worker: worker, emit: emit}
			for block, line := d.next(nil, least); len(block) > 0; block, line = d.next(block, least) {
				err := split(block, line, keys)
				if err == nil {
					err = keys.flush()
				}
				if err != nil {
					d.mu.Lock()
					d.fail(line, err)
					d.mu.Unlock()
				}
			}
		})
	}
	group.Wait()
	return d.err
}

// fail keeps the error that is earliest in the file, whichever worker finds it first.
func (d *dealer) fail(line int, err error) {
	if d.err == nil || line < d.errLine {
		d.err, d.errLine = err, line
	}
}

// next reads whole lines into buffer and returns them with their first line.
// It returns none at the end or after an error.
func (d *dealer) next(buffer []byte, least int) (block []byte, line int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.ended || d.err != nil {
		return nil, 0
	}
	line = d.line
	block, err := d.fill(append(buffer[:0], d.partial...), least)
	if err != nil {
		d.fail(line, err)
	}
	d.line += bytes.Count(block, []byte{'\n'})
	return block, line
}

// fill extends block to the end of a line.
func (d *dealer) fill(block []byte, least int) ([]byte, error) {
	for {
		held := len(block)
		if cap(block)-held < blockBytes {
			block = append(make([]byte, 0, 2*(held+blockBytes)), block...)
		}
		n, err := readAtLeast(d.text, block[held:held+blockBytes], least)
		block = block[:held+n]
		switch end := bytes.LastIndexByte(block, '\n'); {
		case end < 0 && len(block) > maxRecord:
			return nil, &lineError{d.line, errTooLong}
		case errors.Is(err, io.EOF):
			d.ended = true
			return append(block, '\n'), nil
		case err != nil:
			return nil, err
		case end >= 0:
			d.partial = append(d.partial[:0], block[end+1:]...)
			return block[:end+1], nil
		}
	}
}

// readAtLeast is io.ReadAtLeast, but never takes the reader's own
// io.ErrUnexpectedEOF, which means lost keys, for the end of the file.
func readAtLeast(r io.Reader, p []byte, least int) (n int, err error) {
	for n < least && err == nil {
		var more int
		more, err = r.Read(p[n:])
		n += more
	}
	return n, err
}

// A batch gathers one worker's keys.
type batch struct {
	worker int
	emit   Emit
	keys   [][]byte
}

func (b *batch) add(key []byte) error {
	if b.keys = append(b.keys, key); len(b.keys) < batchKeys {
		return nil
	}
	return b.flush()
}

func (b *batch) flush() error {
	keys := b.keys
	b.keys = keys[:0]
	return b.emit(b.worker, keys)
}
