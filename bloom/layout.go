package bloom

import (
	"fmt"
	"sync/atomic"
)

// A Layout says where a [Filter] puts each key's bits, for those who keep the
// bits elsewhere, such as in Redis. The bits are Banks*Lines lines of 512.
type Layout struct {
	// Version is that of the file format, which changes with the hashes.
	Version uint64 `json:"version"`
	Seed    uint64 `json:"seed"`
	Wide    bool   `json:"wide"` // text is hashed to 128 bits
	Banks   uint64 `json:"banks"`
	Lines   uint64 `json:"lines"` // in each bank
}

// A Probe is the bits that a key sets in one line. A key has one in each bank,
// and may be present only if the bits of all are set.
type Probe struct {
	Line uint64
	Bits [wordsPerLine]uint64
}

// Layout returns the layout of the plan's [Filter], without making it.
func (p Plan) Layout() (Layout, error) {
	if err := p.check(); err != nil {
		return Layout{}, err
	}
	return layoutOf(p.hasher(), shapeFor(p.Capacity, p.Rate)), nil
}

// Layout returns the filter's layout.
func (f *Filter) Layout() Layout { return layoutOf(f.hasher, f.shape) }

func layoutOf(h hasher, s shape) Layout {
	return Layout{Version: version, Seed: h.seed, Wide: h.wide, Banks: s.banks, Lines: s.lines}
}

// Line returns the bits that are set in a line.
func (f *Filter) Line(i uint64) Probe {
	p := Probe{Line: i}
	for w := range p.Bits {
		p.Bits[w] = f.word(i*wordsPerLine + uint64(w))
	}
	return p
}

// AddLine sets the bits of a probe, or of a line that [Filter.Line] returned.
func (f *Filter) AddLine(p Probe) {
	for w, bits := range p.Bits {
		atomic.OrUint64(&f.words[p.Line*wordsPerLine:][w], bits)
	}
}

// New returns an empty filter with the layout, for [Filter.AddLine] to fill.
func (l Layout) New() (*Filter, error) {
	if err := l.Validate(); err != nil {
		return nil, err
	}
	s := shape{l.Banks, l.Lines}
	if exceedsMemory(s.bytes()) {
		return nil, fmt.Errorf("bloom: the filter needs %d MiB, more than this machine has", s.bytes()>>20)
	}
	return newFilter(newHasher(l.Seed, l.Wide), s), nil
}

// Validate returns an error for a layout that no filter of this version has.
// Call it on one that was stored, before asking it for probes.
func (l Layout) Validate() error {
	if l.Version != version {
		return fmt.Errorf("%w: "+otherVersion, ErrCorrupt, l.Version, version)
	}
	if l.Banks < 1 || l.Banks > maxBanks || l.Lines < 1 || l.Lines > maxLines {
		return fmt.Errorf("%w: it has %d banks of %d lines", ErrCorrupt, l.Banks, l.Lines)
	}
	return nil
}

// AppendString appends the probes of a text key to dst.
func (l Layout) AppendString(dst []Probe, key string) []Probe {
	h := newHasher(l.Seed, l.Wide)
	return l.append(dst, h.text(key))
}

// AppendUint64 appends the probes of an integer key to dst.
func (l Layout) AppendUint64(dst []Probe, key uint64) []Probe {
	h := newHasher(l.Seed, l.Wide)
	return l.append(dst, h.integer(key))
}

func (l Layout) append(dst []Probe, d digest) []Probe {
	for bank := range l.Banks {
		s := shape{l.Banks, l.Lines}.locate(bank, d.hash)
		p := Probe{Line: s.first / wordsPerLine}
		p.Bits[s.first%wordsPerLine], p.Bits[s.second()%wordsPerLine] = s.masks()
		dst, d = append(dst, p), d.next()
	}
	return dst
}
