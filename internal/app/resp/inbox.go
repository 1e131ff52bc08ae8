package resp

import (
	"io"

	"github.com/doorlist-go/doorlist/internal/app/resp/wire"
)

// An inbox holds a connection's input. Commands are views of its buffer, so it
// must be filled only between rounds.
type inbox struct {
	allowance  *allowance
	parser     wire.Parser
	buf        []byte
	start, end int // of the bytes not yet parsed
}

// peek returns the next whole command and its size in bytes, or nil.
func (in *inbox) peek() (args []string, size int, err error) {
	for {
		args, size, err = in.parser.Parse(in.buf[in.start:in.end])
		if len(args) > 0 {
			return args, size, nil
		}
		if size == 0 {
			return nil, 0, err
		}
		in.skip(size) // a blank command
	}
}

func (in *inbox) skip(size int) { in.start += size }

// partial reports whether there is input that has not run, such as part of a command.
func (in *inbox) partial() bool { return in.start < in.end }

// makeRoom prepares for a read, and reports whether there is room for one. The
// buffer doubles when a read fills it: up to roundBytes for a pipeline, and
// further only for a single command. So memory follows the bytes that have
// arrived, never a length that was merely announced.
func (in *inbox) makeRoom(mayGrow bool) bool {
	size, held := len(in.buf), in.end-in.start
	switch {
	case size == 0:
		size = firstBuffer
	case in.end == size && size < smallBuffer:
		size = smallBuffer
	case size > roundBytes && held < roundBytes:
		size = roundBytes
	case mayGrow && in.end == size && (held == size || size < roundBytes):
		size = min(2*size, wire.MaxCommand+smallBuffer)
	}
	in.resize(size)
	return in.end < len(in.buf)
}

// resize moves the unparsed bytes to the front of a buffer of the given size,
// or of the present one if the allowance is spent.
func (in *inbox) resize(size int) {
	held := in.buf[in.start:in.end]
	if more := max(size, smallBuffer) - max(len(in.buf), smallBuffer); size != len(in.buf) && in.allowance.take(more) {
		in.buf = make([]byte, size)
		in.parser.Release()
	} else if in.start == 0 {
		return
	}
	in.start, in.end = 0, copy(in.buf, held)
}

func (in *inbox) fill(r io.Reader) error {
	n, err := r.Read(in.buf[in.end:])
	if in.end += n; n > 0 {
		return nil // the next read repeats any error
	}
	return err
}
