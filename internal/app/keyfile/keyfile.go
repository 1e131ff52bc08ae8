// Package keyfile reads keys from text as people save it: a key a line, or a
// column of CSV. A key that is dropped or altered here is a false negative
// later, so whatever could be read in two ways is an error that names the line.
package keyfile

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"unicode"
	"unicode/utf8"

	textunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"golang.org/x/text/unicode/norm"
)

const (
	// maxRecord is the length in bytes up to which a line or CSV record is sure to be read.
	maxRecord = 1 << 20

	// batchKeys is the most keys in one call of Emit.
	batchKeys = 1024
)

// A Format says where a file's keys are. Its errors name the command-line flag
// of each field.
type Format struct {
	// Column selects CSV, and the column: by its header, in any letter case, or
	// by its number from 1, in which case no row is taken for a header.
	Column string
	// Delimiter separates CSV fields. Zero finds it from the header.
	Delimiter rune

	// Trim removes white space around keys, which is otherwise an error.
	Trim bool
	// Exact takes keys as they are, however odd.
	Exact bool
	// DecimalMark, '.' or ',', has whole numbers such as 1001.0 and 12,003 read
	// as their digits. With zero they are errors.
	DecimalMark byte

	// Validate, if set, may refuse a key. It is called concurrently.
	Validate func(key []byte) error
	// Notice, if set, is told of lines skipped above a CSV header.
	Notice func(message string)
}

// Emit receives keys, which are valid until it returns. Calls with different
// worker numbers run concurrently.
type Emit func(worker int, keys [][]byte) error

// Read passes every key of r to emit. With one worker, keys come in order, and
// lines as soon as they arrive. CSV is read by one worker.
func (f Format) Read(r io.Reader, workers int, emit Emit) error {
	text, err := withLineFeeds(transform.NewReader(bufio.NewReaderSize(r, 64<<10), textunicode.BOMOverride(transform.Nop)))
	if err != nil {
		return err
	}
	if f.Column != "" {
		return f.readColumn(text, emit)
	}
	return f.readLines(text, workers, emit)
}

// A lineError is a fault of the input.
type lineError struct {
	line int
	err  error
}

func (e *lineError) Error() string { return fmt.Sprintf("line %d: %v", e.line, e.err) }
func (e *lineError) Unwrap() error { return e.err }

func errorAt(line int, format string, args ...any) error {
	return &lineError{line, fmt.Errorf(format, args...)}
}

// Key returns the key that text stands for when it is given by itself, after the
// checks that a line gets.
func (f Format) Key(text []byte) ([]byte, error) {
	if !f.Exact && inQuotes(text) {
		return nil, errors.New(quote(text) + " is in quotes: remove them, or pass --exact to keep them")
	}
	return f.clean(text)
}

// clean returns the key that text stands for.
func (f Format) clean(text []byte) ([]byte, error) {
	if f.Trim {
		text = bytes.TrimSpace(text)
	}
	if !f.Exact {
		var err error
		if text, err = f.meant(text); err != nil {
			return nil, err
		}
	}
	if f.Validate != nil {
		return text, f.Validate(text)
	}
	return text, nil
}

// meant undoes a spreadsheet's formatting of a key, or says why it cannot.
func (f Format) meant(text []byte) (key []byte, err error) {
	key, isText := cutFormula(text)
	if !isText && mayBeFormatted(key) {
		key, err = f.plainNumber(key)
	}
	if err == nil && skipOrdinary(key, 0) < len(key) {
		err = suspect(key)
	}
	if err != nil {
		return nil, fmt.Errorf("%s %w", quote(text), err)
	}
	return key, nil
}

const orExact = ", or pass --exact to keep it"

var (
	errCarriageReturn = errors.New("holds a carriage return, though other lines end in LF: save the file with one kind of line end")
	errTooLong        = errors.New("longer than 1 MiB: is this a text file with a key or a row on each line?")
)

// suspect says why key is probably not what the application will look up.
func suspect(key []byte) error {
	for _, r := range string(key) {
		switch {
		case r == 0:
			return errors.New("holds a NUL, as UTF-16 without a byte-order mark and binary files do: save the file as UTF-8 text" + orExact)
		case r == utf8.RuneError:
			return errors.New("is not valid UTF-8, or was damaged by a conversion: save the file as UTF-8" + orExact)
		case r == '\r':
			return fmt.Errorf("%w"+orExact, errCarriageReturn)
		case r == '\uFEFF' || r == '\u200B' || r != '\t' && unicode.IsControl(r):
			return fmt.Errorf("holds the invisible character %U: remove it"+orExact, r)
		}
	}
	if len(key) > 0 && len(bytes.TrimLeft(key, "０１２３４５６７８９")) == 0 {
		return errors.New("is a number in full-width digits: type it in ordinary ones" + orExact)
	}
	if !norm.NFC.IsNormal(key) {
		return errors.New("is not in Unicode's composed form, so the same text as typed would not match: convert the file to NFC" + orExact)
	}
	if len(bytes.TrimSpace(key)) < len(key) {
		return errors.New("begins or ends with white space: pass --trim to remove it" + orExact)
	}
	if mark := []byte{'"'}; bytes.Count(key, mark)%2 == 1 && (bytes.HasPrefix(key, mark) || bytes.HasSuffix(key, mark)) {
		return errors.New("begins or ends with a quote that has no partner, as when a quoted field is cut in two: remove it" + orExact)
	}
	return nil
}

func inQuotes(text []byte) bool {
	text = bytes.TrimSpace(text)
	return len(text) > 1 && text[0] == '"' && text[len(text)-1] == '"'
}

func isBlank(text []byte) bool { return len(bytes.TrimSpace(text)) == 0 }

// quote shows the start of text in an error.
func quote(text []byte) string {
	const shown = 60
	if len(text) > shown {
		return fmt.Sprintf("%.*q...", shown, text)
	}
	return fmt.Sprintf("%q", text)
}
