package postgres

import (
	"database/sql"
	"encoding/json"
	"slices"
)

// A changeOrigin is the trigger that wrote a row of the change table: see [keysTrigger].
type changeOrigin struct {
	relation uint32
	columns  string
}

// A changeRow is a row of the change table.
type changeRow struct {
	changeOrigin
	before, after sql.NullString
}

// followers returns the subscriptions whose keys the trigger records. One has no
// places if the trigger is for its column alone.
func (o changeOrigin) followers(subs []*subscription) (found []follower) {
	var names []string
	_ = json.Unmarshal([]byte(o.columns), &names) // or else it is one column's name
	for _, s := range subs {
		if !slices.Contains(s.oids, o.relation) {
			continue
		}
		if name, ok := s.table.soleColumn(); ok && name == o.columns {
			found = append(found, follower{subscription: s})
		} else if places := s.table.placesIn(names); places != nil {
			found = append(found, follower{s, places})
		}
	}
	return found
}

func (c *changeRow) deliver(followers []follower) {
	var before, after []*string
	decoded := false
	for _, f := range followers {
		if f.places == nil {
			f.deliver(soleValue(c.before), soleValue(c.after))
			continue
		}
		if !decoded {
			before, decoded = decodeValues(c.before), true
			if after = before; c.after != c.before {
				after = decodeValues(c.after)
			}
		}
		if last := slices.Max(f.places); c.before.Valid && last >= len(before) || c.after.Valid && last >= len(after) {
			f.lose(errNoKey)
		} else {
			f.deliver(pick(before, f.places), pick(after, f.places))
		}
	}
}

func soleValue(text sql.NullString) []string {
	if !text.Valid {
		return nil
	}
	return []string{text.String}
}

func decodeValues(text sql.NullString) (values []*string) {
	if !text.Valid || json.Unmarshal([]byte(text.String), &values) != nil {
		return nil
	}
	return values
}

// pick returns a key, or nil if there is no row or a part is NULL.
func pick(values []*string, places []int) []string {
	if values == nil {
		return nil
	}
	key := make([]string, len(places))
	for i, place := range places {
		if values[place] == nil {
			return nil
		}
		key[i] = *values[place]
	}
	return key
}
