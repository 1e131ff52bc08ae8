package wire

import "strconv"

// Replies appends replies to a buffer, in the version of the protocol that the
// client speaks.
type Replies struct {
	Bytes []byte
	RESP3 bool
}

// Status appends a simple string, such as OK.
func (r *Replies) Status(text string) { r.line('+', text) }

// Error appends an error, which by custom begins with a code such as ERR.
func (r *Replies) Error(text string) { r.line('-', text) }

// line blanks control characters: a client's text in an error must not end the
// line and pose as the next reply.
func (r *Replies) line(kind byte, text string) {
	r.Bytes = append(r.Bytes, kind)
	for _, char := range []byte(text) {
		r.Bytes = append(r.Bytes, max(char, ' '))
	}
	r.raw("\r\n")
}

// Int appends an integer.
func (r *Replies) Int(n int64) { r.number(':', n) }

// Bool appends a boolean, which in RESP2 is 1 or 0.
func (r *Replies) Bool(b bool) {
	kind := byte(':')
	if r.RESP3 {
		kind = '#'
	}
	r.Bytes = append(r.Bytes, kind, spellBool(kind, b), '\r', '\n')
}

// SetBool changes the boolean that was appended when Bytes had the length at.
func (r *Replies) SetBool(at int, b bool) { r.Bytes[at+1] = spellBool(r.Bytes[at], b) }

// spellBool uses an index, since a filter's answers defeat branch prediction.
func spellBool(kind byte, b bool) byte {
	var i int
	if b {
		i = 1
	}
	if kind == '#' {
		i += 2
	}
	return "01ft"[i]
}

// Null appends the absence of a value.
func (r *Replies) Null() {
	if r.RESP3 {
		r.raw("_\r\n")
	} else {
		r.raw("$-1\r\n")
	}
}

// Text appends a bulk string.
func (r *Replies) Text(text string) { appendBulk(r, text) }

// Blob appends a bulk string.
func (r *Replies) Blob(blob []byte) { appendBulk(r, blob) }

// BlobHeader begins a bulk string, whose bytes and CRLF the caller sends.
func (r *Replies) BlobHeader(size int) { r.number('$', int64(size)) }

func appendBulk[T string | []byte](r *Replies, value T) {
	r.number('$', int64(len(value)))
	r.Bytes = append(append(r.Bytes, value...), '\r', '\n')
}

// Verbatim appends text for people to read, which in RESP2 is a bulk string.
func (r *Replies) Verbatim(text string) {
	if !r.RESP3 {
		r.Text(text)
		return
	}
	r.number('=', int64(len("txt:")+len(text)))
	r.raw("txt:" + text + "\r\n")
}

// Texts appends an array of bulk strings.
func (r *Replies) Texts(texts ...string) {
	r.Array(len(texts))
	for _, text := range texts {
		r.Text(text)
	}
}

// Array begins an array of the next n replies.
func (r *Replies) Array(n int) { r.number('*', int64(n)) }

// Map begins a map of the next n pairs of replies, which in RESP2 is an array.
func (r *Replies) Map(n int) {
	if r.RESP3 {
		r.number('%', int64(n))
	} else {
		r.Array(2 * n)
	}
}

// Set begins a set of the next n replies, which in RESP2 is an array.
func (r *Replies) Set(n int) {
	if r.RESP3 {
		r.number('~', int64(n))
	} else {
		r.Array(n)
	}
}

func (r *Replies) number(kind byte, n int64) {
	r.Bytes = append(strconv.AppendInt(append(r.Bytes, kind), n, 10), '\r', '\n')
}

func (r *Replies) raw(text string) { r.Bytes = append(r.Bytes, text...) }
