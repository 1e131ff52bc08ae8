package doorlist

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"reflect"
)

// A listJoiner makes one list of those of several shards.
type listJoiner[V any] struct {
	join    func(lists []V) (joined V, rows int, err error)
	maxRows int
}

func newListJoiner[K Key, V any](guards []*Guard[K, V]) (*listJoiner[V], error) {
	j := &listJoiner[V]{maxRows: math.MaxInt}
	for _, g := range guards {
		if g.config.Load == nil {
			j.maxRows = min(j.maxRows, g.config.MaxRows)
		}
	}
	var isJSON bool
	if j.join, isJSON = any(joinArrays).(func([]V) (V, int, error)); isJSON {
		return j, nil
	}
	if list := reflect.TypeFor[V](); list.Kind() != reflect.Slice || list.Elem().Kind() == reflect.Uint8 {
		return nil, fmt.Errorf("lists of type %v cannot be joined: use a slice of rows, or json.RawMessage", list)
	}
	j.join = func(lists []V) (V, int, error) {
		joined, rows := joinSlices(lists)
		return joined, rows, nil
	}
	return j, nil
}

// joinLists returns a, which is one of the parts, with the rows of them all.
func joinLists[K Key, V any](j *listJoiner[V], parts []shardPart[K, V], a answer[K, V]) answer[K, V] {
	var lists []V
	for _, p := range parts {
		if p.row != nil {
			lists, a.stale = append(lists, p.row.Value), a.stale || p.stale
		}
	}
	if len(lists) == 1 {
		return a
	}
	joined, rows, err := j.join(lists)
	switch {
	case err != nil:
		return answer[K, V]{err: fmt.Errorf("join the lists of the shards: %w", err)}
	case rows > j.maxRows:
		return answer[K, V]{err: fmt.Errorf("%w: the shards have more than %d, the longest list that is served", ErrTooManyRows, j.maxRows)}
	}
	a.row = &entry[K, V]{Value: joined}
	return a
}

func joinSlices[V any](lists []V) (joined V, rows int) {
	whole := reflect.ValueOf(&joined).Elem()
	for _, list := range lists {
		whole.Set(reflect.AppendSlice(whole, reflect.ValueOf(list)))
	}
	return joined, whole.Len()
}

func joinArrays(lists []json.RawMessage) (json.RawMessage, int, error) {
	var all [][]byte
	for _, list := range lists {
		var rows []json.RawMessage
		if err := json.Unmarshal(list, &rows); err != nil {
			return nil, 0, err
		}
		for _, row := range rows {
			all = append(all, row)
		}
	}
	return fmt.Appendf(nil, "[%s]", bytes.Join(all, []byte(","))), len(all), nil
}
