package torture

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"
)

// Keys are numbered. The table starts with those below size.rows. Hot keys lie
// on both sides of that number, warm ones below them, and fresh ones, which no
// filter has seen, count up from above them. Writers leave all others alone.
const (
	writers  = 3
	hotKeys  = 240
	warmKeys = 3000
)

// maxWrite is the longest that a write may take, whatever happens to the guards.
const maxWrite = time.Second

// writes is what the writers share.
type writes struct {
	gate   sync.RWMutex // read-locked by each transaction
	values atomic.Int64
	fresh  atomic.Int64
}

func (r *run) firstHot() int  { return r.rows - hotKeys/2 }
func (r *run) firstWarm() int { return r.firstHot() - warmKeys }
func (r *run) lastFresh() int { return r.firstHot() + hotKeys + int(r.writes.fresh.Load()) }

func (r *run) newValue() value { return initial + value(r.writes.values.Add(1)) }
func (r *run) newKey() int     { return r.firstHot() + hotKeys + int(r.writes.fresh.Add(1)) }

func (r *run) spelling(key int) string {
	if r.textKeys {
		return fmt.Sprintf("key%010d", key)
	}
	return strconv.Itoa(key)
}

func (r *run) literal(key int) string {
	if r.textKeys {
		return "'" + r.spelling(key) + "'"
	}
	return r.spelling(key)
}

func (r *run) keyToRead(random *rand.Rand) int {
	switch n := random.IntN(100); {
	case n < 40:
		return r.firstHot() + random.IntN(hotKeys)
	case n < 55: // just inserted, or about to be
		return r.lastFresh() - 20 + random.IntN(30)
	case n < 57:
		return r.firstWarm() + random.IntN(r.lastFresh()-r.firstWarm())
	case n < 58:
		return random.IntN(r.rows)
	}
	return 2*r.rows + 1e6 + random.IntN(1e9) // the flood
}

// keyToWrite returns a key that no other writer uses.
func (r *run) keyToWrite(writer int, random *rand.Rand) int {
	switch n := random.IntN(10); {
	case n < 6:
		return r.firstHot() + random.IntN(hotKeys/writers)*writers + writer
	case n < 7:
		return r.firstWarm() + random.IntN(warmKeys/writers)*writers + writer
	}
	return r.newKey()
}

// A transaction is some statements, and the value in which they leave each key.
type transaction struct {
	statements []string
	keys       []int
	values     []value
}

func (tx *transaction) add(format string, args ...any) {
	tx.statements = append(tx.statements, fmt.Sprintf(format, args...))
}

func (tx *transaction) leaves(key int, v value) {
	tx.keys, tx.values = append(tx.keys, key), append(tx.values, v)
}

// put sets a key's value in a table, whatever it held.
func (r *run) put(tx *transaction, table string, key int) {
	v := r.newValue()
	tx.add("%s %s %s", r.insertion(table, key, v), r.server.onConflict, r.assignments(key, v))
	tx.leaves(key, v)
}

// change inserts, updates or deletes key, or moves its row to other.
func (r *run) change(tx *transaction, key, other int, random *rand.Rand) {
	held, sure := r.history.current(key)
	otherHeld, otherSure := r.history.current(other)
	switch v, n := r.newValue(), random.IntN(10); {
	case !sure || n == 0:
		r.put(tx, "t", key)
	case held == absent:
		tx.add("%s", r.insertion("t", key, v))
		tx.leaves(key, v)
	case n < 3:
		tx.add("DELETE FROM t WHERE k = %s", r.literal(key))
		tx.leaves(key, absent)
	case n < 6 && otherSure && otherHeld == absent:
		tx.add("UPDATE t SET k = %s, %s WHERE k = %s", r.literal(other), r.assignments(other, held), r.literal(key))
		tx.leaves(key, absent)
		tx.leaves(other, held)
	default:
		tx.add("UPDATE t SET %s WHERE k = %s", r.assignments(key, v), r.literal(key))
		tx.leaves(key, v)
	}
}

// write makes one transaction, and now and then rolls it back.
func (r *run) write(writer int, random *rand.Rand) {
	r.writes.gate.RLock()
	defer r.writes.gate.RUnlock()
	var tx transaction
	for range 1 + random.IntN(3) {
		key, other := r.keyToWrite(writer, random), r.keyToWrite(writer, random)
		if !slices.Contains(tx.keys, key) && !slices.Contains(tx.keys, other) {
			r.change(&tx, key, other, random)
		}
	}
	spell, began := r.writersSpell.Load(), r.now()
	err := r.commit(tx, random.IntN(20) == 0)
	took := r.now() - began
	if err != nil {
		r.report.failedWrites.Add(1)
	}
	if spell%2 == 0 || r.writersSpell.Load() != spell {
		return
	}
	r.report.watchWrite(took)
	if err == nil && took > maxWrite && r.strict {
		err = fmt.Errorf("it took %v", took)
	}
	if err != nil {
		r.report.fail(&r.report.harmedWrites, fmt.Errorf("a write, with no fault in the database: %w", err))
	}
}

// commit uses no context: a write that its client had given up on could commit
// after the next one.
func (r *run) commit(tx transaction, rollBack bool) error {
	open, err := r.server.app.Begin()
	if err != nil {
		return err
	}
	for _, statement := range tx.statements {
		if _, err := open.Exec(statement); err != nil {
			return errors.Join(err, open.Rollback())
		}
	}
	if rollBack {
		return open.Rollback()
	}
	return r.record(tx, open.Commit)
}

// record enters in the history what commit makes visible.
func (r *run) record(tx transaction, commit func() error) error {
	for i, key := range tx.keys {
		r.history.send(key, tx.values[i], r.now())
	}
	if err := commit(); err != nil {
		return err
	}
	now := r.now()
	for _, key := range tx.keys {
		r.history.acknowledge(key, now)
	}
	r.report.commits.Add(1)
	for _, in := range r.instances {
		select {
		case in.commits <- tx.keys:
		default:
		}
	}
	return nil
}
