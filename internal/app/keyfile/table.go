package keyfile

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"
)

const (
	delimiters = ",;\t|"

	// headerWithin is how many lines are searched for the header.
	headerWithin = 20

	// rivalsWithin is how many rows are searched for a second delimiter.
	rivalsWithin = 1000
)

// A layout is how a CSV file is arranged.
type layout struct {
	delimiter rune
	column    int // the key's, from 0
	columns   int
	above     int  // lines before the first row
	header    bool // the first row is one
}

// commonDelimiter returns a delimiter that most of the first lines hold, and
// the first line that does, or else zeros. The comma of 12,003 is not one.
func commonDelimiter(start []byte) (delimiter rune, firstLine int) {
	for _, delimiter := range delimiters {
		var holding []int
		var number, rows int
		for line := range bytes.Lines(start) {
			if number++; rows == headerWithin {
				break
			}
			if line = bytes.TrimSpace(line); len(line) > 0 {
				rows++
			}
			if bytes.ContainsRune(line, delimiter) && !isFormattedNumber(line) {
				holding = append(holding, number)
			}
		}
		if 2*len(holding) > rows {
			return delimiter, holding[0]
		}
	}
	return 0, 0
}

// findTable finds the first row, which is the header if the column has a name.
func (f Format) findTable(start []byte) (layout, error) {
	var first []byte
	for i, line := range bytes.SplitN(start, []byte{'\n'}, headerWithin+1) {
		if i == headerWithin {
			break
		}
		if isBlank(line) {
			continue
		}
		t, found, err := f.tableAt(line)
		if err != nil {
			return t, &lineError{i + 1, err}
		}
		if found {
			if t.above = i; first != nil && f.Notice != nil {
				f.Notice(fmt.Sprintf("skipped what is above the header on line %d, from %s on", i+1, quote(first)))
			}
			return t, nil
		}
		if first == nil {
			first = bytes.TrimSpace(line)
		}
	}
	if err := suspect(first); err != nil {
		return layout{}, fmt.Errorf("no header has a column %q, and %s %w", f.Column, quote(first), err)
	}
	return layout{}, fmt.Errorf("no header in the first %d lines has a column %q; the file begins %s: pass --column with a name from its header, or a number",
		headerWithin, f.Column, quote(first))
}

// tableAt reports whether line can be the first row, and under which delimiter.
func (f Format) tableAt(line []byte) (best layout, found bool, err error) {
	candidates := delimiters
	if f.Delimiter != 0 {
		candidates = string(f.Delimiter)
	}
	number, notNumber := strconv.Atoi(f.Column)
	strayQuote := !strings.ContainsFunc(candidates, func(delimiter rune) bool { return fieldsOf(line, delimiter) != nil })
	for _, delimiter := range candidates {
		row := fieldsOf(line, delimiter) // a row that cannot be read has no such column
		if strayQuote {
			row, _ = splitLoosely(line, delimiter)
		}
		t := layout{delimiter: delimiter, column: number - 1, columns: len(row), header: notNumber != nil}
		if t.header {
			if t.column, err = findName(row, f.Column); err != nil {
				return t, false, err
			}
		}
		switch {
		case t.column < 0 || t.column >= t.columns:
		case !found || best.columns == 1 && t.columns > 1:
			best, found = t, true
		case t.columns > 1:
			return t, false, fmt.Errorf("both %q and %q could separate the fields: pass --delimiter", best.delimiter, delimiter)
		}
	}
	if !found && notNumber == nil {
		return best, false, fmt.Errorf("%s has no column %d; they are numbered from 1", quote(bytes.TrimSpace(line)), number)
	}
	return best, found, nil
}

// findName returns the column with the name, or -1. The exact spelling wins over others.
func findName(header []string, name string) (int, error) {
	var same, similar []int
	for i, field := range header {
		if field == name {
			same = append(same, i)
		} else if strings.EqualFold(strings.TrimSpace(field), name) {
			similar = append(similar, i)
		}
	}
	if len(same) == 0 {
		same = similar
	}
	switch len(same) {
	case 0:
		return -1, nil
	case 1:
		return same[0], nil
	default:
		return -1, fmt.Errorf("columns %d and %d are both named %q: pass --column with a number", same[0]+1, same[1]+1, name)
	}
}

// confirmDelimiter refuses a delimiter that was taken from the first row if the
// rows below suggest another. That row may be a title, as in "Prices, March"
// above 1;3,50.
func (f Format) confirmDelimiter(t layout, start []byte) error {
	if f.Delimiter != 0 || f.Exact && t.columns == 1 {
		return nil
	}
	if other, line := commonDelimiter(start); t.columns == 1 && other != 0 && other != t.delimiter {
		return errorAt(line, "this and most lines near it hold %q, but the first row does not: remove any title above the table, "+
			"or pass --exact if whole lines are the keys", other)
	}
	if t.header { // a title would not have the column's name
		return nil
	}
	// A rival is believed once it splits any of the first rows, or as large a share of more.
	rows, split := newCSV(bytes.NewReader(start), t.delimiter), map[rune]int{}
	for n := 1; n <= rivalsWithin; n++ {
		from := rows.InputOffset()
		if _, err := rows.Read(); err != nil {
			return nil //nolint:nilerr // the end, or a fault that reading the keys will report
		}
		row := bytes.Trim(start[from:rows.InputOffset()], "\r\n")
		for _, rival := range delimiters {
			if rival == t.delimiter || !bytes.ContainsRune(bytes.TrimSpace(row), rival) || len(fieldsOf(row, rival)) < 2 {
				continue
			}
			if split[rival]++; split[rival]*headerWithin >= n {
				line, _ := rows.FieldPos(0)
				return errorAt(line, "%q could separate the fields of %s, but not those of the first row: "+
					"remove any title above the table, or pass --delimiter", rival, quote(row))
			}
		}
	}
	return nil
}

// fieldsOf returns the fields of one row, or none if it cannot be read with the delimiter.
func fieldsOf(row []byte, delimiter rune) []string {
	fields, err := newCSV(bytes.NewReader(row), delimiter).Read()
	if err != nil {
		return nil
	}
	return fields
}
