package mysql

import (
	"regexp"
	"slices"
	"strings"

	"github.com/doorlist-go/doorlist/internal/sql/sqldb"
)

// A keySet has the keys that a table was set up for, as by [keyDigest], in order.
// They share its triggers, which list them so that set-up can add or remove one.
type keySet []string

func columnDigest(name string) string { return sqldb.Digest(strings.ToLower(name)) }

// keyDigest stands for some columns, in any order.
func keyDigest(key []column) string {
	digests := make([]string, len(key))
	for i, c := range key {
		digests[i] = columnDigest(c.name)
	}
	slices.Sort(digests)
	return strings.Join(digests, "+")
}

func (keys keySet) with(others ...string) keySet {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(keys, others))))
}

func (keys keySet) without(others keySet) keySet {
	return slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return slices.Contains(others, key) })
}

// sql lists the keys in a trigger. It is no comment, which a restore may strip.
func (keys keySet) sql() string {
	return "\n  IF FALSE THEN DO 'keys " + strings.Join(keys, " ") + "'; END IF;"
}

var keyList = regexp.MustCompile(`IF FALSE THEN DO 'keys ([0-9a-f+ ]*)'`)

func listedKeys(g trigger) keySet {
	if m := keyList.FindStringSubmatch(g.body); m != nil {
		return strings.Fields(m[1])
	}
	return nil
}

// recordedKeys returns more, and the keys that any of t's triggers lists, but
// for those whose columns t has lost.
func (s *server) recordedKeys(t *table, installed []trigger, more ...string) (keys keySet) {
	for _, g := range s.triggersOf(t, installed) {
		keys = keys.with(listedKeys(g)...)
	}
	return slices.DeleteFunc(keys.with(more...), func(key string) bool { return keyDigest(keySet{key}.format(t).columns) != key })
}

// format returns that of the entries for these keys of t.
func (keys keySet) format(t *table) (f entryFormat) {
	all := strings.Join(keys, " ")
	for _, c := range t.columns {
		if strings.Contains(all, columnDigest(c.name)) {
			f.columns = append(f.columns, c)
		}
	}
	// By name, so that an ALTER that moves a column leaves the triggers right.
	slices.SortFunc(f.columns, func(a, b column) int { return strings.Compare(strings.ToLower(a.name), strings.ToLower(b.name)) })
	f.digest = sqldb.Digest(keyDigest(f.columns))
	return f
}
