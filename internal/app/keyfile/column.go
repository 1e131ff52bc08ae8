package keyfile

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
)

// What spreadsheets and data frames make of an integer: 1.23457E+15, or 1001.0.
var floated = regexp.MustCompile(`^-?(\d([.,]\d+)?[Ee]\+\d+|\d+[.,]0+)$`)

func (f Format) readColumn(text io.Reader, workers int, emit Emit) error {
	buffered := bufio.NewReaderSize(text, maxRecord)
	start, err := buffered.Peek(maxRecord)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	if isBlank(start) && err != nil {
		return nil
	}
	t, err := f.findTable(start)
	if err != nil {
		return err
	}
	if err := f.confirmDelimiter(t, start); err != nil {
		return err
	}
	for range t.above {
		if _, err := buffered.ReadSlice('\n'); err != nil {
			return err
		}
	}
	d := &dealer{text: buffered, line: t.above + 1, lastEnd: lastRowEnd}
	return d.run(workers, emit, func(block []byte, line int, keys *batch) error { return f.splitRows(t, block, line, keys) })
}

// lastRowEnd finds the last newline outside quotes, which is one that an even
// number of them precede. A stray quote misleads it, but only past that quote,
// whose own error is the one reported.
func lastRowEnd(block []byte) int {
	quotes := bytes.Count(block, []byte{'"'})
	for {
		end := bytes.LastIndexByte(block, '\n')
		if quotes -= bytes.Count(block[end+1:], []byte{'"'}); end < 0 || quotes%2 == 0 {
			return end
		}
		block = block[:end]
	}
}

func newCSV(r io.Reader, delimiter rune) *csv.Reader {
	rows := csv.NewReader(r)
	rows.Comma, rows.FieldsPerRecord, rows.ReuseRecord = delimiter, -1, true
	return rows
}

func (f Format) splitRows(t table, block []byte, line int, keys *batch) error {
	rows := newCSV(bytes.NewReader(block), t.delimiter)
	for isHeader := t.header && line == t.above+1; ; isHeader = false {
		row, err := rows.Read()
		if bad, ok := errors.AsType[*csv.ParseError](err); ok {
			return errorAt(line+bad.StartLine-1, "%w: put a field that holds quotes in quotes, and double them", bad.Err)
		} else if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if isHeader || !slices.ContainsFunc(row, f.isFilled) {
			continue
		}
		key, err := f.keyOfRow(row, t)
		if err != nil {
			within, _ := rows.FieldPos(0)
			return &lineError{line + within - 1, err}
		}
		if err := keys.add(key); err != nil {
			return err
		}
	}
}

func (f Format) isFilled(field string) bool {
	return f.Exact && field != "" || strings.TrimSpace(field) != ""
}

func (f Format) keyOfRow(row []string, t table) ([]byte, error) {
	// A stray delimiter or line break moves the key, unless the key is first.
	// But a first field that holds a delimiter may be a whole row that was not split.
	short := len(row) < t.columns && (t.column > 0 || !f.Exact && strings.ContainsAny(row[0], delimiters+string(t.delimiter)))
	long := len(row) > t.columns && slices.ContainsFunc(row[t.columns:], f.isFilled)
	if short || long {
		return nil, fmt.Errorf("%d fields where the first row has %d: put a field that holds %q or a line break in quotes, and remove any title",
			len(row), t.columns, t.delimiter)
	}
	field := row[t.column]
	switch {
	case f.Exact:
	case !f.isFilled(field):
		return nil, errors.New("the key is empty: remove the row, or pass --exact to add the empty key")
	case strings.ContainsAny(field, ".,+") && floated.MatchString(field):
		return nil, fmt.Errorf("%q looks like an integer that was saved as a float: export the column as text, or pass --exact to keep it", field)
	}
	return f.clean([]byte(field))
}
