package torture

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	"github.com/doorlist-go/doorlist"
)

// Two more lookups of the table read the columns g and shown. Both follow from a row's
// key and value, so the one history judges them. g is NULL but in the hot rows that
// have been written, so its index keeps their scans short.
var (
	byKey   = doorlist.Lookup{Table: "t", Key: "k"}
	byPair  = doorlist.Lookup{Table: "t", Key: "g+k", Where: "shown = 1"}
	byGroup = doorlist.Lookup{Table: "t", Key: "g", Many: true}
)

const (
	groups  = hotKeys / 2
	noGroup = -1
)

// group returns column g. About every other update moves a row between two groups.
func (r *run) group(key int, v value) int {
	if hot := key - r.firstHot(); hot >= 0 && hot < hotKeys && v > initial {
		return (hot + int(v%2)) % groups
	}
	return noGroup
}

// members returns the keys that can be in a group.
func (r *run) members(group int) []int {
	first, second := r.firstHot()+group, r.firstHot()+(group+groups-1)%groups
	return []int{first, first + groups, second, second + groups}
}

func shown(v value) bool { return v%3 != 0 }

// columns returns the literals of v, g and shown.
func (r *run) columns(key int, v value) []any {
	literals := []any{v, "NULL", 0}
	if g := r.group(key, v); g != noGroup {
		literals[1] = g
	}
	if shown(v) {
		literals[2] = 1
	}
	return literals
}

func (r *run) assignments(key int, v value) string {
	return fmt.Sprintf("v = %v, g = %v, shown = %v", r.columns(key, v)...)
}

func (r *run) insertion(table string, key int, v value) string {
	return fmt.Sprintf("INSERT INTO %s (k, v, g, shown) VALUES (%s, %v, %v, %v)", append([]any{table, r.literal(key)}, r.columns(key, v)...)...)
}

// lookUpShapes checks both pairs and both lists that each hot key among keys can be in.
func (in *instance) lookUpShapes(ctx context.Context, keys []int, random *rand.Rand) error {
	var hot, inGroups []int
	var lists []string
	for _, key := range keys {
		for v := initial + 1; v <= initial+2 && in.group(key, v) != noGroup; v++ {
			g := in.group(key, v)
			hot, inGroups, lists = append(hot, key), append(inGroups, g), append(lists, strconv.Itoa(g))
		}
	}
	pairs := in.spellAll(hot, random)
	for i := range pairs {
		pairs[i] = doorlist.JoinKey(lists[i], pairs[i])
	}
	return errors.Join(
		in.check(ctx, byPair, pairs, func(i int, a reading) error {
			return in.history.judgeWhere(hot[i], a.value(), a.oldest, a.ended, func(v value) bool { return in.group(hot[i], v) == inGroups[i] && shown(v) })
		}),
		in.check(ctx, byGroup, lists, func(i int, a reading) error { return in.judgeList(inGroups[i], a) }))
}

func (r *run) judgeList(group int, a reading) (wrong error) {
	type row struct {
		K json.RawMessage
		V value
	}
	var rows []row
	if a.json != nil && (json.Unmarshal(a.json, &rows) != nil || len(rows) == 0) {
		return fmt.Errorf("list %d is %s", group, a.json)
	}
	for _, key := range r.members(group) {
		answer := absent
		if i := slices.IndexFunc(rows, func(row row) bool { return strings.Trim(string(row.K), `"`) == r.spelling(key) }); i >= 0 {
			answer = rows[i].V
			rows = slices.Delete(rows, i, i+1)
		}
		wrong = errors.Join(wrong, r.history.judgeWhere(key, answer, a.oldest, a.ended, func(v value) bool { return r.group(key, v) == group }))
	}
	if len(rows) > 0 {
		return fmt.Errorf("list %d has a row twice, or another's: %s", group, a.json)
	}
	return wrong
}
