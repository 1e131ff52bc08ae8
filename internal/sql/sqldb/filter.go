package sqldb

import (
	"fmt"
	"slices"
	"strings"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/sql/rowfilter"
)

// Filter returns the lookup's row filter, with its columns as the table spells them.
func (s Schema) Filter(lookup doorlist.Lookup) (rowfilter.Filter, error) {
	filter, err := rowfilter.Parse(lookup.Where)
	if err != nil {
		return filter, err
	}
	return s.spellFilter(filter)
}

func (s Schema) spellFilter(filter rowfilter.Filter) (rowfilter.Filter, error) {
	for _, name := range filter.Columns() {
		if _, err := s.column(name); err != nil {
			return rowfilter.Filter{}, fmt.Errorf("row filter %q: %w", filter, err)
		}
	}
	return filter.Rename(func(name string) string { return s.spell([]string{name})[0] }), nil
}

// predicate returns the row filter that says which rows an index holds, if there is one.
func (s Schema) predicate(i Index) (rowfilter.Filter, bool) {
	filter, ok := rowfilter.ParsePredicate(i.Where)
	filter, err := s.spellFilter(filter)
	return filter, ok && err == nil
}

// HoldsAll reports whether the index holds every row that has a key and passes the filter.
func (s Schema) HoldsAll(i Index, key []string, filter rowfilter.Filter) bool {
	predicate, ok := s.predicate(i)
	notNull := slices.Clone(key)
	for _, part := range key {
		if column, isLowered := strings.CutPrefix(part, "lower("); isLowered && !slices.Contains(s.Columns, part) {
			notNull = append(notNull, strings.TrimSuffix(column, ")"))
		}
	}
	return ok && filter.Implies(predicate, notNull)
}
