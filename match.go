package doorlist

import (
	"errors"
	"maps"
	"slices"
)

var (
	errStrayRow  = errors.New("load rows: Load returned a key that it was not asked for")
	errSplitList = errors.New("load rows: Load returned a key's list under several spellings: return it under the key that was asked for")
	errAmbiguous = errors.New("load rows: the database finds several rows equal to the key, and none is spelled the same")
)

// matchRows hands the rows of one query to its flights, and returns those whose
// outcome is now known, and the rest.
//
// Text keys come back as stored, which may be another spelling. A row is a
// flight's if it is spelled the same, if equality is proven for both, or if the
// flight was asked for alone. Only a query that returns no row at all proves
// a text key absent.
func matchRows[K Key, V any](e *epoch[K, V], part []*flight[K, V], rows map[K]V) (settled, left []*flight[K, V]) {
	if len(rows) > 1 && e.keys.folds() && e.guard.many {
		if rows = wholeLists(e, rows); len(part) == 1 && len(rows) == 0 {
			return failAll(part, errSplitList), nil
		} else if len(rows) == 0 {
			return nil, slices.Clone(part)
		}
	}
	complete := true
	for _, f := range part {
		f.entry.Value, f.found = rows[f.entry.Key]
		complete = complete && f.found
	}
	if complete || len(rows) == 0 || e.table.Kind != Text {
		return part, nil
	}
	matchExact(e, part, rows)
	if f := part[0]; len(part) == 1 && !f.found {
		adoptOnlyRow(e, f, rows)
		return part, nil
	}
	return partition(part, func(f *flight[K, V]) bool { return f.found })
}

// wholeLists leaves out the lists that may lack rows, which came under another spelling of their key.
func wholeLists[K Key, V any](e *epoch[K, V], rows map[K]V) map[K]V {
	whole, first := maps.Clone(rows), make(map[string]K, len(rows))
	for key := range rows {
		identity, judged := e.keys.stored(key)
		if !judged || e.lost() != nil { // it may equal any other
			return nil
		}
		if other, seen := first[identity]; seen {
			delete(whole, key)
			delete(whole, other)
		}
		first[identity] = key
	}
	return whole
}

func matchExact[K Key, V any](e *epoch[K, V], part []*flight[K, V], rows map[K]V) {
	if e.table.Exact == nil || e.lost() != nil { // the collation may have changed
		return
	}
	byIdentity := make(map[string]V, len(rows))
	for key, row := range rows {
		if identity, judged := e.keys.stored(key); judged && e.keys.exact(key) {
			byIdentity[identity] = row
		}
	}
	for _, f := range part {
		if !f.found && f.entry.Exact {
			f.entry.Value, f.found = byIdentity[f.entry.ID.Text]
		}
	}
}

// adoptOnlyRow takes the database's word that the row it returned for one key
// is that key's, unless their identities show that it cannot be.
func adoptOnlyRow[K Key, V any](e *epoch[K, V], f *flight[K, V], rows map[K]V) {
	f.err = errStrayRow
	for key, row := range rows {
		identity, judged := e.keys.stored(key)
		switch {
		case judged && !f.entry.ID.Unjudged && identity != f.entry.ID.Text && e.lost() == nil:
		case f.found:
			f.found, f.err = false, errAmbiguous
			return
		default:
			f.entry.Value, f.found, f.err = row, true, nil
		}
	}
}
