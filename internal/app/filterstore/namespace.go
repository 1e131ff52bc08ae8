package filterstore

import "math"

// An entry is what a name holds. The zero entry is no filter.
type entry struct {
	filter  *Filter
	expires int64 // Unix milliseconds, or 0 for never
}

// A namespace maps names to entries, and counts their memory. It knows no
// clock: an expired entry stays until it is removed, so that a replay at any
// later time does what the original did.
type namespace struct {
	entries  map[string]entry
	memory   uint64
	expiring int   // the entries that have an expiry
	soonest  int64 // no entry expires before this
}

func newNamespace() namespace {
	return namespace{entries: make(map[string]entry), soonest: math.MaxInt64}
}

// set keeps name, and returns the entry that it had.
func (n *namespace) set(name string, e entry) (previous entry) {
	if previous = n.entries[name]; previous.filter != nil {
		n.memory -= previous.filter.size + uint64(len(name))
	}
	if previous.expires != 0 {
		n.expiring--
	}
	if e.filter == nil {
		delete(n.entries, name)
		return previous
	}
	n.entries[name] = e
	n.memory += e.filter.size + uint64(len(name))
	if e.expires != 0 {
		n.expiring++
		n.soonest = min(n.soonest, e.expires)
	}
	return previous
}

// grow adds a stage to a filter of the namespace.
func (n *namespace) grow(f *Filter, room uint64) error {
	before := f.size
	err := f.grow(room)
	n.memory += f.size - before
	return err
}
