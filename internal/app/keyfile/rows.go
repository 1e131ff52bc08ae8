package keyfile

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"io"
	"regexp"
	"strings"
)

// A row is a record of CSV.
type row struct {
	line      int
	text      []byte // as in the file
	fields    []string
	misquoted []int // the fields that open a quote and do not end by closing it
}

// A rowReader is a [csv.Reader] that gets past a stray quote. LazyQuotes would
// too, but after "Big" disk it takes the following rows for part of the field,
// and their keys are lost without a word.
type rowReader struct {
	delimiter rune
	input     rewinder
	buffer    *bufio.Reader
	csv       *csv.Reader
	line      int // of the first byte that input holds
}

func newRowReader(text io.Reader, t layout) *rowReader {
	r := &rowReader{delimiter: t.delimiter, input: rewinder{text: text}, line: t.above + 1}
	r.buffer = bufio.NewReader(&r.input)
	r.csv = newCSV(r.buffer, r.delimiter)
	return r
}

func newCSV(r io.Reader, delimiter rune) *csv.Reader {
	rows := csv.NewReader(r)
	rows.Comma, rows.FieldsPerRecord, rows.ReuseRecord = delimiter, -1, true
	return rows
}

// next returns a row, which is valid until the next call, or [io.EOF].
func (r *rowReader) next() (row, error) {
	from := r.csv.InputOffset()
	fields, err := r.csv.Read()
	if err == nil {
		text, line := r.take(int(r.csv.InputOffset() - from))
		return row{line: line, text: text, fields: fields}, nil
	}
	if _, stray := errors.AsType[*csv.ParseError](err); stray || errors.Is(err, errTooLong) {
		return r.nextLine()
	}
	return row{}, err
}

// nextLine takes the first line of a record that is not CSV for a whole row,
// and has the CSV reader start again below it.
func (r *rowReader) nextLine() (row, error) {
	held := r.input.held.Bytes()
	_, below, ended := bytes.Cut(bytes.TrimLeft(held, "\r\n"), []byte{'\n'})
	text, line := r.take(len(held) - len(below))
	if !ended && len(held) > maxRecord {
		return row{}, &lineError{line, errTooLong}
	}
	r.input.served = 0
	r.buffer.Reset(&r.input)
	r.csv = newCSV(r.buffer, r.delimiter)
	fields, misquoted := splitLoosely(text, r.delimiter)
	return row{line, text, fields, misquoted}, nil
}

// take consumes n bytes, and returns their text and line after any empty lines.
func (r *rowReader) take(n int) (text []byte, line int) {
	taken := r.input.held.Next(n)
	r.input.served -= n
	r.line += bytes.Count(taken, []byte{'\n'})
	text = bytes.TrimLeft(taken, "\r\n")
	return text, r.line - bytes.Count(text, []byte{'\n'})
}

// A rewinder holds what it has served, so that it can serve it again.
type rewinder struct {
	text   io.Reader
	held   bytes.Buffer
	served int
}

func (r *rewinder) Read(p []byte) (n int, err error) {
	switch {
	case r.served < r.held.Len():
		n = copy(p, r.held.Bytes()[r.served:])
	case r.served > maxRecord:
		return 0, errTooLong
	default:
		n, err = r.text.Read(p)
		r.held.Write(p[:n])
	}
	r.served += n
	return n, err
}

var quotedField = regexp.MustCompile(`^"(?:[^"]|"")*"`)

// splitLoosely splits a line in which only quotes around a whole field count.
func splitLoosely(line []byte, delimiter rune) (fields []string, misquoted []int) {
	rest, separator := strings.TrimRight(string(line), "\r\n"), string(delimiter)
	for more := true; more; {
		var field, unquoted string
		quoted := quotedField.FindString(rest)
		unquoted, rest, more = strings.Cut(rest[len(quoted):], separator)
		if quoted != "" && unquoted == "" {
			field = unquote(quoted)
		} else if field = quoted + unquoted; strings.HasPrefix(field, `"`) {
			misquoted = append(misquoted, len(fields))
		}
		fields = append(fields, field)
	}
	return fields, misquoted
}

func unquote(quoted string) string { return strings.ReplaceAll(quoted[1:len(quoted)-1], `""`, `"`) }
