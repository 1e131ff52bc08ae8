package mysql

import "sync"

// unappliedPlans remembers the keys of the plans made since the last [DB.Apply].
// A table's keys share its triggers, so each plan must include the earlier ones
// if several are to be printed and then run in order.
type unappliedPlans struct {
	mu             sync.Mutex
	added, removed map[string]keySet // by table
}

// add notes a set-up, and returns all the keys that are to be added to t's triggers.
func (u *unappliedPlans) add(t *table) keySet { return u.note(&u.added, t) }

// remove is add for a removal.
func (u *unappliedPlans) remove(t *table) keySet { return u.note(&u.removed, t) }

func (u *unappliedPlans) note(byTable *map[string]keySet, t *table) keySet {
	u.mu.Lock()
	defer u.mu.Unlock()
	if *byTable == nil {
		*byTable = map[string]keySet{}
	}
	(*byTable)[t.name.table] = (*byTable)[t.name.table].with(keyDigest(t.key))
	return (*byTable)[t.name.table]
}

func (u *unappliedPlans) forget() {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.added, u.removed = nil, nil
}
