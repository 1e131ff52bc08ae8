package filterstore

import (
	"errors"
	"fmt"
	"math"
	"strings"
)

// A replayer applies commits to a namespace. The memory limit does not apply:
// what was acknowledged is loaded.
type replayer struct {
	*namespace
	selected *Filter
	pending  []string // for its last stage, in one batch whose cache misses overlap
}

func (r *replayer) apply(records []byte) error {
	d := newDecoder(records, nil)
	defer r.choose(nil)
	for d.rest != "" && d.err == nil {
		o, text := op(d.number()), d.text()
		switch {
		case d.err != nil:
		case o == opSelect:
			r.choose(r.entries[text].filter)
		case o == opAdd || o == opSeen:
			d.err = r.applyItem(o, text)
		default:
			r.choose(nil)
			if err := r.applyName(o, text, &d); err != nil {
				return err
			}
		}
	}
	return d.err
}

func (r *replayer) choose(f *Filter) {
	r.flush()
	r.selected = f
}

func (r *replayer) flush() {
	if len(r.pending) > 0 {
		r.selected.last().AddStrings(r.pending)
		r.pending = r.pending[:0]
	}
}

// applyItem trusts the record on whether the item was new, since a snapshot
// may hold bits of adds made while it was written. An item that was only a
// false positive is added if it no longer is one, as when another version
// shapes a stage differently.
func (r *replayer) applyItem(o op, item string) error {
	const batch = 4096
	switch f := r.selected; {
	case f == nil:
		return errors.New("an item belongs to no filter")
	case o == opSeen && anyHas(f.older(), item):
		return nil
	case o == opAdd:
		if f.full() {
			r.flush()
			if err := r.grow(f, math.MaxUint64); err != nil {
				return err
			}
		}
		f.items++
	}
	if r.pending = append(r.pending, item); len(r.pending) == batch {
		r.flush()
	}
	return nil
}

func (r *replayer) applyName(o op, name string, d *decoder) error {
	e := r.entries[name]
	switch {
	case o == opCreate:
		e = entry{filter: d.filter()}
		if err := e.filter.grow(math.MaxUint64); err != nil {
			return err
		}
	case o == opHeader:
		f, err := filterOf(d.text(), math.MaxUint64)
		if err != nil {
			return err
		}
		e = entry{filter: f}
	case e.filter == nil:
		return fmt.Errorf("a record changes the filter %q, which does not exist", name)
	case o == opDelete:
		e = entry{}
	case o == opRename:
		r.set(name, entry{})
		name = d.text()
	case o == opChunk:
		return e.filter.fill(d.number(), d.text())
	case o == opExpire:
		e.expires = int64(d.number())
	default:
		return fmt.Errorf("a record is of the unknown kind %d", o)
	}
	r.set(strings.Clone(name), e) // or the name would pin the whole commit
	return nil
}
