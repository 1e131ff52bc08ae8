package sqldb

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/core/keytext"
	"github.com/doorlist-go/doorlist/internal/sql/rowfilter"
)

// An Index is one that can find a table's rows.
type Index struct {
	// Columns, at least one, are in the index's order. One may be an expression that the source
	// takes as a part of a key, such as lower(email).
	Columns []string
	Unique  bool
	// Where is the predicate of a partial index, as the catalog prints it.
	Where string
}

// A NotUniqueError refuses a lookup that is no list, and whose key may have several rows.
type NotUniqueError struct {
	Table string
	Key   []string
	// Advice says what can be guarded instead.
	Advice string
}

func (e *NotUniqueError) Error() string {
	return fmt.Sprintf("no index keeps %s of table %q unique: %s", strings.Join(e.Key, "+"), e.Table, e.Advice)
}

// Key returns the table's spelling of the key's columns, or says why they cannot be the key.
func (s Schema) Key(lookup doorlist.Lookup) (key []string, err error) {
	if lookup.Key == "" && len(s.Primary) == 0 {
		return nil, fmt.Errorf("table %q has no primary key: %s", s.Table, s.advice("COLUMN"))
	}
	if key = s.Primary; lookup.Key != "" {
		if key, err = s.split(lookup.Key); err != nil {
			return nil, err
		}
	}
	filter, err := s.Filter(lookup)
	switch {
	case err != nil:
		return nil, err
	case len(key) > keytext.MaxParts:
		return nil, fmt.Errorf("the key of table %q has %d columns: name at most %d", s.Table, len(key), keytext.MaxParts)
	case len(slices.Compact(slices.Sorted(slices.Values(key)))) < len(key):
		return nil, fmt.Errorf("the key %s of table %q repeats a column: name each once", lookup.Key, s.Table)
	case !lookup.Many && !s.unique(key, filter):
		return nil, &NotUniqueError{s.Table, key, s.advice(strings.Join(key, "+"))}
	}
	return key, nil
}

// split reads columns that are joined by "+", and may hold one too.
func (s Schema) split(joined string) (key []string, _ error) {
	for names := strings.Split(joined, "+"); len(names) > 0; {
		n := len(names)
		column, err := s.keyColumn(strings.Join(names, "+"))
		for ; err != nil && n > 1; column, err = s.keyColumn(strings.Join(names[:n], "+")) {
			n--
		}
		if err != nil {
			return nil, err
		}
		key, names = append(key, column), names[n:]
	}
	return key, nil
}

func (s Schema) keyColumn(name string) (string, error) {
	if slices.ContainsFunc(s.Indexes, func(i Index) bool { return slices.Contains(i.Columns, name) }) {
		return name, nil
	}
	return s.column(name)
}

func (s Schema) uniqueIndexes() []Index {
	indexes := slices.DeleteFunc(slices.Clone(s.Indexes), func(i Index) bool { return !i.Unique })
	if len(s.Primary) > 0 {
		indexes = append(indexes, Index{Columns: s.Primary, Unique: true})
	}
	return indexes
}

func (s Schema) unique(key []string, filter rowfilter.Filter) bool {
	return slices.ContainsFunc(s.uniqueIndexes(), func(i Index) bool { return covers(key, i.Columns) && s.HoldsAll(i, key, filter) })
}

func covers(columns, others []string) bool {
	return !slices.ContainsFunc(others, func(c string) bool { return !slices.Contains(columns, c) })
}

// Indexed reports whether some index begins with one of the key's columns.
func (s Schema) Indexed(key []string) bool {
	return slices.ContainsFunc(slices.Concat(s.Indexes, s.uniqueIndexes()), func(i Index) bool { return covers(key, i.Columns[:1]) })
}

// Paging returns the columns by which a scan goes through the table: the key's own, in
// the order of a whole index that begins with them, or else the primary key. With
// neither it is the key, and each chunk sorts the table.
func (s Schema) Paging(key []string) []string {
	for _, i := range slices.Concat(s.uniqueIndexes(), s.Indexes) {
		if i.Where == "" && len(i.Columns) >= len(key) && covers(i.Columns[:len(key)], key) {
			return i.Columns[:len(key)]
		}
	}
	if len(s.Primary) > 0 {
		return s.Primary
	}
	return key
}

var shellWord = regexp.MustCompile(`^[\w.:+]+$`)

func (s Schema) advice(key string) string {
	var keys []string
	partial := ""
	for _, i := range s.uniqueIndexes() {
		if name := strings.Join(i.Columns, "+"); s.HoldsAll(i, i.Columns, rowfilter.Filter{}) {
			keys = append(keys, name)
		} else if predicate, ok := s.predicate(i); ok {
			keys = append(keys, name+" where "+predicate.String())
			partial = ", with its row filter as where: in the configuration file or Where in Go"
		}
	}
	flag := s.Table + ":" + key
	if !shellWord.MatchString(flag) {
		flag = ShellQuote(flag)
	}
	list := fmt.Sprintf("guard it as a list (--list %s, or List in Go), which serves a key that is unique in practice too", flag)
	if len(keys) == 0 {
		return list
	}
	return fmt.Sprintf("%s; or name one of its unique keys%s (%s)", list, partial, strings.Join(slices.Compact(slices.Sorted(slices.Values(keys))), ", "))
}
