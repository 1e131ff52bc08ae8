package keyfile

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
)

func (f Format) readColumn(text io.Reader, emit Emit) error {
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
	return f.readRows(newRowReader(buffered, t), t, &batch{emit: emit})
}

func (f Format) readRows(rows *rowReader, t layout, keys *batch) error {
	for isHeader := t.header; ; isHeader = false {
		r, err := rows.next()
		if errors.Is(err, io.EOF) {
			return keys.flush()
		} else if err != nil {
			return err
		}
		if isHeader {
			t.columns = max(t.columns, len(r.fields)) // more if a name holds a line break
		}
		if !f.Exact {
			if err := refuseHiddenRows(r, t); err != nil {
				return err
			}
		}
		if isHeader || !slices.ContainsFunc(r.fields, f.isFilled) {
			continue
		}
		key, err := f.keyOfRow(r, t)
		if err != nil {
			return &lineError{r.line, err}
		}
		if err := keys.add(key); err != nil {
			return err
		}
	}
}

// refuseHiddenRows refuses a record of which several lines could each be a row.
// Two stray quotes make such a record, and the keys between them would be lost.
func refuseHiddenRows(r row, t layout) error {
	text := bytes.TrimRight(r.text, "\r\n")
	breaks := bytes.Count(text, []byte{'\n'})
	if breaks == 0 || t.columns == 1 { // then the line break is in the key, which is refused
		return nil
	}
	numbered := t.column < len(r.fields) && isDigits(r.fields[t.column])
	rows := 0
	for line := range bytes.Lines(text) {
		fields, _ := splitLoosely(line, t.delimiter)
		if len(fields) != t.columns || strings.TrimSpace(fields[t.column]) == "" {
			continue
		}
		// Among numbers, the "Springfield, IL" of an address is no row.
		if prose := numbered && !isDigits(fields[t.column]) && bytes.Contains(line, []byte(", ")); !prose {
			rows++
		}
	}
	if rows < 2 {
		return nil
	}
	return errorAt(r.line, "a quoted field runs on to line %d, over lines that look like rows, whose keys would be lost: "+
		"remove the stray quotes, or pass --exact if it is one field", r.line+breaks)
}

func isDigits(field string) bool { return field != "" && strings.Trim(field, "0123456789") == "" }

func (f Format) isFilled(field string) bool {
	return f.Exact && field != "" || strings.TrimSpace(field) != ""
}

func (f Format) keyOfRow(r row, t layout) ([]byte, error) {
	// A stray delimiter or line break moves the key, unless the key is first.
	// But a first field that holds a delimiter may be a whole row that was not split.
	short := len(r.fields) < t.columns && (t.column > 0 || !f.Exact && strings.ContainsAny(r.fields[0], delimiters+string(t.delimiter)))
	long := len(r.fields) > t.columns && slices.ContainsFunc(r.fields[t.columns:], f.isFilled)
	switch {
	case slices.Contains(r.misquoted, t.column):
		return nil, fmt.Errorf("the key %s opens a quote that does not close at its end: put it in quotes, and double those within",
			quote([]byte(r.fields[t.column])))
	case len(r.misquoted) > 0 && r.misquoted[0] > t.column:
		// The count of the fields is unknown, but the key comes before the doubt.
	case short || long:
		return nil, fmt.Errorf("%d fields where the first row has %d: put a field that holds %q, a quote or a line break in quotes, and remove any title",
			len(r.fields), t.columns, t.delimiter)
	}
	field := r.fields[t.column]
	if !f.Exact && (!f.isFilled(field) || field == `=""`) {
		return nil, errors.New("the key is empty: remove the row, or pass --exact to add the empty key")
	}
	return f.clean([]byte(field))
}
