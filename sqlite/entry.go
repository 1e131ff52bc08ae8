package sqlite

import (
	"encoding/hex"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/core/keytext"
	"github.com/doorlist-go/doorlist/internal/sql/changetable"
)

// label returns the source of a table's entries in the change table, such as
// `items`.`id`,`sku`+`tenant`: the table, then each key that is recorded.
func label(table string, keys [][]string) string {
	text, separator := name(table), "."
	for _, key := range keys {
		for _, column := range key {
			text, separator = text+separator+name(column), "+"
		}
		separator = ","
	}
	return text
}

var labelPart = regexp.MustCompile("([.,+]?)`((?:[^`]|``)*)`")

// labelKeys returns the keys that a label names.
func labelKeys(text string) (keys [][]string) {
	for _, match := range labelPart.FindAllStringSubmatch(text, -1) {
		switch name := strings.ReplaceAll(match[2], "``", "`"); {
		case match[1] == "": // the table
		case match[1] == "+" && len(keys) > 0:
			keys[len(keys)-1] = append(keys[len(keys)-1], name)
		default:
			keys = append(keys, []string{name})
		}
	}
	return keys
}

// packValues returns the SQL for an entry's k. One column is stored as it is. Several
// are SQL literals joined by commas, but for text, which quote() would cut at a NUL:
// that is T and its bytes in hexadecimal.
func packValues(row string, columns []keyColumn) string {
	if len(columns) == 1 {
		return row + "." + quote(columns[0].name)
	}
	values := make([]string, len(columns))
	for i, c := range columns {
		values[i] = fmt.Sprintf("CASE typeof(%s) WHEN 'text' THEN 'T' || hex(%[1]s) ELSE quote(%[1]s) END", row+"."+quote(c.name))
	}
	return strings.Join(values, " || ',' || ")
}

// unpackValue returns nil for NULL.
func unpackValue(literal string) (any, error) {
	switch {
	case literal == "NULL":
		return nil, nil
	case strings.HasPrefix(literal, "T"), strings.HasPrefix(literal, "X"):
		text, err := hex.DecodeString(strings.Trim(literal[1:], "'"))
		return string(text), err
	case strings.ContainsAny(literal, ".eI"):
		n, _ := strconv.ParseFloat(literal, 64) // it is infinite if out of range, as SQLite means it
		return n, nil
	}
	return strconv.ParseInt(literal, 10, 64)
}

// entryID returns the ID of the subscription's key in an entry, or false if no lookup can equal it.
func (s *subscription) entryID(k any) (id doorlist.ID, ok bool, err error) {
	stored := [keytext.MaxParts]any{k}
	if s.width > 1 {
		text, _ := k.(string)
		literals := strings.Split(text, ",")
		if len(literals) != s.width {
			return id, false, fmt.Errorf("it has %d values, not %d", len(literals), s.width)
		}
		for i, place := range s.places {
			if stored[i], err = unpackValue(literals[place]); err != nil {
				return id, false, err
			}
		}
	}
	id, ok = s.lookup.id(stored[:])
	return id, ok, nil
}

// deliver passes on entries that have the subscription's label.
func (s *subscription) deliver(entries []changetable.Entry[any]) error {
	for i, e := range entries {
		if e.Op == changetable.DropValues {
			s.DropValues()
			continue
		}
		id, ok, err := s.entryID(e.Key)
		if err != nil {
			return fmt.Errorf("entry %d of %s cannot be read: %w", e.Seq, changes, err)
		}
		if ok && e.Op == changetable.Deleted && i+1 < len(entries) && entries[i+1].Op == changetable.Written {
			// An update of another lookup's key deletes nothing here, and should not count towards a rebuild.
			next, written, _ := s.entryID(entries[i+1].Key)
			ok = !written || next != id
		}
		if ok {
			e.Op.Deliver(s.Sink, id)
		}
	}
	return nil
}
