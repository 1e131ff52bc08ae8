package keyfile

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math/bits"
)

func (f Format) readLines(text io.Reader, workers int, emit Emit) error {
	d := &dealer{text: text, line: 1}
	return d.run(workers, emit, func(block []byte, line int, keys *batch) error {
		if line == 1 && !f.Exact {
			if err := refuseTable(block); err != nil {
				return err
			}
		}
		return f.splitLines(block, line, keys)
	})
}

func refuseTable(block []byte) error {
	if delimiter, line := commonDelimiter(block); delimiter != 0 {
		return errorAt(line, "this and most lines near it hold %q, like rows of a table: "+
			"pass --column with the key's name or number, or --exact if whole lines are the keys", delimiter)
	}
	return nil
}

func (f Format) splitLines(block []byte, line int, keys *batch) error {
	numbers := !f.Exact && hasNumberMark(block)
	for start := 0; start < len(block); line++ {
		if f.Validate == nil {
			held := len(keys.keys)
			keys.keys, start = appendOrdinary(keys.keys, block, start, numbers)
			if line += len(keys.keys) - held; start == len(block) {
				break
			}
		}
		end := skipOrdinary(block, start)
		key := block[start:end]
		if block[end] == '\r' {
			end++
		}
		if block[end] != '\n' || f.Validate != nil || numbers && mayBeFormatted(key) {
			end += bytes.IndexByte(block[end:], '\n')
			var err error
			if key, err = f.keyOfLine(bytes.TrimSuffix(block[start:end], []byte{'\r'})); err != nil {
				return &lineError{line, err}
			}
		}
		start = end + 1
		if len(key) == 0 {
			continue
		}
		if err := keys.add(key); err != nil {
			return err
		}
	}
	return nil
}

// appendOrdinary appends the lines from start on that need no second look, until
// keys lacks just one of a batch. It returns where it stopped. If the block may
// hold formatted numbers, a line that ends in a digit needs that look.
func appendOrdinary(keys [][]byte, block []byte, start int, numbers bool) ([][]byte, int) {
	for len(keys) < batchKeys-1 {
		end := skipOrdinary(block, start)
		if end == start || block[end] != '\n' || numbers && isDigit(block[end-1]) {
			break
		}
		keys, start = append(keys, block[start:end]), end+1
	}
	return keys, start
}

// skipOrdinary skips ASCII from '#' to '~', which can raise no doubt unless
// it spells a number, eight bytes at a time. Most lines are nothing else.
func skipOrdinary(block []byte, i int) int {
	const ones, tops = 0x0101010101010101, 0x8080808080808080
	for ; i+8 <= len(block); i += 8 {
		word := binary.LittleEndian.Uint64(block[i : i+8])
		if odd := ((word - '#'*ones) | (word + ones)) & tops; odd != 0 {
			return i + bits.TrailingZeros64(odd)/8
		}
	}
	for i < len(block) && block[i] >= '#' && block[i] <= '~' {
		i++
	}
	return i
}

// keyOfLine returns no key for a blank line.
func (f Format) keyOfLine(line []byte) ([]byte, error) {
	if len(line) == 0 || !f.Exact && isBlank(line) {
		return nil, nil
	}
	if !f.Exact && inQuotes(line) {
		return nil, errors.New(quote(bytes.TrimSpace(line)) + " is in quotes: pass --column 1 to read it as CSV, or --exact to keep the quotes")
	}
	return f.clean(line)
}
