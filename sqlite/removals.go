package sqlite

import (
	"slices"
	"strings"
	"sync"
)

// unappliedRemovals remembers the removals planned since the last [DB.Apply]. A table's
// keys share its triggers, so each plan must allow for the earlier ones if several are
// to be printed and then run in order.
type unappliedRemovals struct {
	mu      sync.Mutex
	byTable map[string]removal
}

// A removal is what the plans for one table do.
type removal struct {
	keys    []string // that they stop recording; an empty one stands for all
	created []object // the triggers that they make for the other keys
}

// add notes the removal of a key, and returns the statements that replace a table's
// installed triggers by those that keep returns, whether or not the earlier plans have run.
func (u *unappliedRemovals) add(table, key string, installed []object, keep func(removed []string) ([]object, error)) (statements []string, wanted []object, err error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	table = strings.ToLower(table)
	r := u.byTable[table]
	r.keys = append(r.keys, key)
	if len(installed) > 0 && !slices.Contains(r.keys, "") {
		if wanted, err = keep(r.keys); err != nil {
			return nil, nil, err
		}
	}
	if slices.Equal(installed, wanted) {
		return nil, wanted, nil
	}
	stale := slices.DeleteFunc(slices.Concat(installed, r.created), func(o object) bool { return slices.Contains(wanted, o) })
	statements = replaceTriggers(stale, wanted) // all that are wanted, since an earlier plan may drop some
	for _, o := range wanted {
		if !slices.Contains(r.created, o) {
			r.created = append(r.created, o)
		}
	}
	if u.byTable == nil {
		u.byTable = map[string]removal{}
	}
	u.byTable[table] = r
	return statements, wanted, nil
}

func (u *unappliedRemovals) forget() {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.byTable = nil
}
