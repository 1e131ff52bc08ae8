// Package wire reads the commands and writes the replies of the Redis
// protocol, RESP2 and RESP3. It does no I/O.
package wire

import (
	"errors"
	"fmt"
	"strings"
	"unsafe"
)

// The limits of one command.
const (
	MaxArgs    = 1 << 20  // arguments, with the command's name
	MaxArg     = 1 << 20  // bytes in an argument
	MaxCommand = 64 << 20 // bytes in all
	MaxInline  = 64 << 10 // bytes in an inline command
)

// ErrHTTP means that the input is an HTTP request, which a web page can make a
// browser send to any port, with commands in its body.
var ErrHTTP = errors.New("an HTTP request on the Redis-protocol port")

// A Parser splits a stream into commands. The zero Parser is ready for use.
type Parser struct {
	args []string

	// How far an incomplete command has been checked, and the arguments still to
	// come. Resuming there keeps the work linear, however the bytes trickle in.
	checked, missing int
}

// Parse returns the first command in input, and its size in bytes. The size is
// zero if the command is incomplete: call again with the same bytes and more.
// A blank command has a size and no arguments. After an error the stream cannot
// be read further.
//
// Nothing is copied. The slice is valid until the next call, and its strings
// for as long as those bytes of input are left alone.
func (p *Parser) Parse(input []byte) (args []string, size int, err error) {
	text := unsafe.String(unsafe.SliceData(input), len(input))
	if text == "" {
		return nil, 0, nil
	}
	if text[0] != '*' {
		return p.parseInline(text)
	}
	if p.missing > 0 {
		p.checked, p.missing, err = p.readArgs(text, p.checked, p.missing, false)
		if p.missing > 0 || err != nil {
			return nil, 0, err
		}
	}
	p.checked = 0

	count, at := readLength(text, 1)
	if at < 0 && strings.HasPrefix(text, "*-") { // a null array is a blank command
		if count, at = readLength(text, 2); at > 0 && count > 0 {
			return nil, at, nil
		} else if at > 0 {
			at = malformed
		}
	}
	switch {
	case at == incomplete:
		return nil, 0, nil
	case at == malformed:
		return nil, 0, errors.New("invalid multibulk length")
	case count > MaxArgs:
		return nil, 0, fmt.Errorf("a command has %d arguments, and the limit is %d", count, MaxArgs)
	}
	p.args = p.args[:0]
	if at, p.missing, err = p.readArgs(text, at, count, true); p.missing > 0 || err != nil {
		p.checked = at
		return nil, 0, err
	}
	return p.args, at, nil
}

// Release drops the memory that a large command took, and all views of the input.
func (p *Parser) Release() { p.args = nil }

// readArgs reads up to count bulk strings from text[at:]. It returns where it
// stopped, and how many were not there yet.
func (p *Parser) readArgs(text string, at, count int, keep bool) (end, missing int, err error) {
	args := p.args
	for ; count > 0 && at < len(text); count-- {
		if text[at] != '$' {
			return 0, 0, fmt.Errorf("expected '$', got %q", text[at])
		}
		length, start := readLength(text, at+1)
		if start == incomplete {
			break
		}
		end := start + length
		if start == malformed || length > MaxArg && (count != 1 || !isLoadChunk(text)) || end+2 > MaxCommand {
			return 0, 0, lengthError(start, length)
		}
		if end+2 > len(text) {
			break
		}
		if text[end:end+2] != "\r\n" {
			return 0, 0, errors.New("an argument is longer than its stated length")
		}
		if keep {
			args = append(args, text[start:end])
		}
		at = end + 2
	}
	p.args = args
	return at, count, nil
}

// isLoadChunk reports whether a command is the one whose last argument may be
// longer than MaxArg: RedisBloom dumps 16 MiB at a time.
func isLoadChunk(command string) bool {
	const start = "*4\r\n$12\r\nBF.LOADCHUNK\r\n"
	return len(command) >= len(start) && strings.EqualFold(command[:len(start)], start)
}

func lengthError(start, length int) error {
	switch {
	case start == malformed:
		return errors.New("invalid bulk length")
	case length > MaxArg:
		return fmt.Errorf("an argument has %d bytes, and the limit is %d", length, MaxArg)
	}
	return fmt.Errorf("a command is over the limit of %d bytes", MaxCommand)
}

// What readLength returns in place of a position.
const (
	incomplete = -1
	malformed  = -2
)

// readLength reads digits and a CRLF from text[at:], and returns the number and
// the position after them.
func readLength(text string, at int) (n, next int) {
	const maxDigits = 9 // so that n fits in 32 bits
	i := at
	for ; i < len(text) && text[i]-'0' <= 9; i++ {
		n = n*10 + int(text[i]-'0')
	}
	switch {
	case i-at > maxDigits:
		return 0, malformed
	case i+2 > len(text):
		return 0, incomplete
	case i == at || text[i:i+2] != "\r\n" || text[at] == '0' && i > at+1:
		return 0, malformed
	}
	return n, i + 2
}
