package filterstore

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
)

// MaxName is the length of the longest name, in bytes.
const MaxName = 1024

// A Tx reads and writes the store, alone. Its writes reach the disk all or not
// at all, and may be acknowledged once [Store.Wait] has returned nil for its
// [Tx.Commit]. It does not keep the strings passed to it.
type Tx struct{ View }

// Begin begins to write.
func (s *Store) Begin() Tx {
	s.mu.Lock()
	return Tx{View{store: s}}
}

// End ends the transaction.
func (tx *Tx) End() { tx.store.mu.Unlock() }

// Commit returns the commit that holds the transaction's writes. It also covers
// what the transaction has read, so a write that changed nothing waits for it too.
func (tx *Tx) Commit() *Commit { return tx.store.open }

// Err returns why writes are refused, or nil.
func (tx *Tx) Err() error { return tx.store.failure }

// room returns the bytes that a new stage may take. A deleted filter is kept
// until its commit is saved, so a commit may make only so much, however much of
// that it deletes again.
func (tx *Tx) room() uint64 {
	limit := tx.store.config.MaxMemory
	return limit - min(limit, max(tx.store.names.memory, tx.Commit().allocated/2))
}

func (tx *Tx) set(name string, e entry) {
	name = strings.Clone(name)
	c := tx.store.open
	previous := tx.store.names.set(name, e)
	c.undo, c.selected = append(c.undo, namedEntry{name, previous}), nil
	if tx.counted {
		tx.tally(previous, -1)
		tx.tally(e, +1)
	}
}

func (tx *Tx) checkNewName(name string) error {
	if len(name) > MaxName {
		return fmt.Errorf("the name is %d bytes long, and the limit is %d", len(name), MaxName)
	}
	return tx.Err()
}

// Create makes an empty filter.
func (tx *Tx) Create(name string, spec Spec) (*Filter, error) {
	if err := tx.checkNewName(name); err != nil {
		return nil, err
	}
	if tx.Filter(name) != nil {
		return nil, ErrExists
	}
	f := &Filter{spec: spec, seed: rand.Uint64()}
	if err := f.grow(tx.room()); err != nil {
		return nil, err
	}
	tx.Commit().allocated += f.size
	tx.set(name, entry{filter: f})
	tx.Commit().record(opCreate, name).spec(spec, f.seed)
	return f, nil
}

// Add adds an item to f, the filter of that name, and reports whether the item
// was certainly new.
func (tx *Tx) Add(name string, f *Filter, item string) (added bool, err error) {
	if err := cmp.Or(tx.Err(), f.Err()); err != nil {
		return false, err
	}
	c := tx.Commit()
	if before := f.size; f.full() && !f.Has(item) {
		if err := tx.store.names.grow(f, tx.room()); err != nil {
			return false, err
		}
		c.allocated += f.size - before
	}
	if c.selected != f {
		c.selected = f
		c.record(opSelect, name)
	}
	if anyHas(f.older(), item) || !f.last().InsertString(item) {
		c.record(opSeen, item)
		return false, nil
	}
	f.items++
	c.record(opAdd, item)
	return true, nil
}

// Delete removes a filter, and reports whether there was one.
func (tx *Tx) Delete(name string) (bool, error) {
	if tx.Err() != nil || tx.Filter(name) == nil {
		return false, tx.Err()
	}
	tx.remove(name)
	return true, nil
}

func (tx *Tx) remove(name string) {
	tx.set(name, entry{})
	tx.Commit().record(opDelete, name)
}

// Clear removes all filters.
func (tx *Tx) Clear() error {
	if err := tx.Err(); err != nil {
		return err
	}
	for name := range tx.store.names.entries {
		tx.remove(name)
	}
	tx.store.names = newNamespace() // a map keeps its size, and takes that long to go through
	return nil
}

// Rename moves a filter and its expiry to another name, and replaces any there.
func (tx *Tx) Rename(from, to string) error {
	if err := tx.checkNewName(to); err != nil {
		return err
	}
	e := tx.find(from)
	if e.filter == nil {
		return errNotFound
	}
	tx.set(from, entry{})
	tx.set(to, e)
	tx.Commit().record(opRename, from).text(to)
	return nil
}

// Expire sets when a filter expires, in Unix milliseconds; 0 is never.
func (tx *Tx) Expire(name string, at int64) error {
	if err := tx.Err(); err != nil {
		return err
	}
	f := tx.Filter(name)
	if f == nil {
		return errNotFound
	}
	tx.set(name, entry{f, at})
	tx.Commit().record(opExpire, name).number(uint64(at))
	return nil
}

// reap removes the filters that have expired, and reports whether it looked.
func (tx *Tx) reap() bool {
	names := &tx.store.names
	if tx.Err() != nil || names.soonest > tx.Now() {
		return false
	}
	names.soonest = math.MaxInt64
	for name, e := range names.entries {
		if tx.expired(e) {
			tx.remove(name)
		} else if e.expires != 0 {
			names.soonest = min(names.soonest, e.expires)
		}
	}
	return true
}
