package filterstore

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/doorlist-go/doorlist/bloom"
	"github.com/doorlist-go/doorlist/internal/app/filterstore/dump"
)

// ErrLoading is the error of a filter whose dump has not all arrived.
var ErrLoading = errors.New("the filter is only partly loaded: send the rest with BF.LOADCHUNK, or delete it")

var (
	// These two have RedisBloom's texts.
	errOffset = errors.New("invalid offset - no link found")
	errTooBig = errors.New("invalid chunk - Too big for current filter")

	errOrder  = errors.New("an earlier chunk is missing: send the chunks in the order that BF.SCANDUMP gave them")
	errHash32 = errors.New("the filter has the 32-bit hashes of an early RedisBloom, which doorlist lacks: add its items again")
)

// Err returns [ErrLoading] while the filter lacks some of its bits. Until then
// it takes no item, and may have any.
func (f *Filter) Err() error {
	if f.missing > 0 {
		return ErrLoading
	}
	return nil
}

// LoadHeader makes the filter that a dump's header describes, without its bits.
func (tx *Tx) LoadHeader(name, header string) error {
	if err := tx.checkNewName(name); err != nil {
		return err
	}
	if tx.Filter(name) != nil {
		return ErrExists
	}
	f, err := filterOf(header, tx.room())
	if err != nil {
		return err
	}
	tx.Commit().allocated += f.size
	tx.set(name, entry{filter: f})
	tx.Commit().record(opHeader, name).text(header)
	return nil
}

// LoadChunk gives f, the filter of that name, the bits of its dump from a byte
// on. Chunks must come in order; one that comes again changes nothing.
func (tx *Tx) LoadChunk(name string, f *Filter, offset uint64, chunk string) error {
	if err := tx.Err(); err != nil {
		return err
	}
	before := f.missing
	if err := f.fill(offset, chunk); err != nil || f.missing == before {
		return err
	}
	c := tx.Commit()
	c.selected = nil
	c.record(opChunk, name).number(offset)
	c.text(chunk)
	return nil
}

// filterOf takes no memory for the bits until the whole header is found sound.
func filterOf(header string, room uint64) (*Filter, error) {
	h, err := dump.Parse([]byte(header))
	if err != nil {
		return nil, err
	}
	f := &Filter{spec: Spec{Capacity: h.Stages[0].Capacity, Rate: h.Own.Rate}, seed: h.Own.Seed, items: h.Items, missing: h.Bytes()}
	if h.Options&dump.NonScaling == 0 {
		f.spec.Expansion = uint64(h.Expansion)
	}
	var layouts []bloom.Layout
	switch {
	case h.IsOwn():
		layouts, err = f.layoutsOf(h)
	case h.Options&dump.Hash64 == 0:
		err = errHash32
	default:
		f.classic = h.Chain
	}
	if err == nil {
		err = checkRoom(h.Bytes()+stageOverhead*uint64(len(h.Stages)), room)
	}
	if err != nil {
		return nil, err
	}
	for i, shape := range h.Stages {
		if f.isClassic() {
			f.extend(newClassicStage(shape))
			continue
		}
		s, err := layouts[i].New()
		if err != nil {
			return nil, err
		}
		f.extend(s)
	}
	return f, nil
}

// layoutsOf returns the layouts of the stages in a header of doorlist's own, if
// they are what f could have grown.
func (f *Filter) layoutsOf(h dump.Header) (layouts []bloom.Layout, err error) {
	if !(f.spec.Rate > 0 && f.spec.Rate <= bloom.MaxRate) {
		return nil, dump.ErrBadData
	}
	var capacity uint64
	for i, shape := range h.Stages {
		plan, banks := f.planStage(uint64(i)+1, capacity), max(1, uint64(shape.Hashes/hashesPerBank))
		layout := bloom.Layout{Version: h.Own.Version, Seed: plan.Seed, Wide: shape.Log2 == wideLog2, Banks: banks, Lines: shape.Bytes / lineBytes / banks}
		if err := layout.Validate(); err != nil {
			return nil, fmt.Errorf("%w: %w", dump.ErrBadData, err)
		}
		if shape.Items = 0; shape != ownShape(plan, layout) {
			return nil, dump.ErrBadData
		}
		layouts, capacity = append(layouts, layout), plan.Capacity
	}
	return layouts, nil
}

// loaded returns the number of bytes of the dump that the filter has.
func (f *Filter) loaded() uint64 { return f.size - stageOverhead*uint64(len(f.stages)) - f.missing }

func (f *Filter) fill(offset uint64, chunk string) error {
	s, within := f.stageAt(offset)
	n := uint64(len(chunk))
	switch {
	case s == nil:
		return errOffset
	case n > s.Size()-within:
		return errTooBig
	case offset > f.loaded():
		return errOrder
	case offset == f.loaded():
		addBits(s, within, chunk)
		f.missing -= n
	case offset+n > f.loaded() || string(bitsOf(s, within, n)) != chunk:
		return dump.ErrBadData // writing over bits would lose items
	}
	return nil
}

func addBits(s stage, offset uint64, bits string) {
	for bits != "" {
		var bytes [lineBytes]byte
		n := copy(bytes[offset%lineBytes:], bits)
		line := bloom.Probe{Line: offset / lineBytes}
		for w := range line.Bits {
			line.Bits[w] = binary.LittleEndian.Uint64(bytes[8*w:])
		}
		s.AddLine(line)
		offset, bits = offset+uint64(n), bits[n:]
	}
}
