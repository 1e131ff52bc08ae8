package filterstore

import (
	"encoding/binary"

	"github.com/doorlist-go/doorlist/bloom"
	"github.com/doorlist-go/doorlist/internal/app/filterstore/dump"
)

const (
	// chunkBytes is the most that a dump sends at a time. Writers wait while it is copied.
	chunkBytes = 256 << 10

	lineWords = 8
	lineBytes = 8 * lineWords

	// How the header of a dump gives a layout of package bloom.
	hashesPerBank        = 6
	narrowLog2, wideLog2 = 6, 7
)

// Header returns the first part of the filter's dump.
func (f *Filter) Header() dump.Header {
	h := dump.Header{Chain: f.classic}
	if !f.isClassic() {
		h.Options, h.Expansion = dump.Doorlist, uint32(f.spec.Expansion)
	}
	h.Items, h.StageCount = f.items, uint32(len(f.stages))

	earlier, uncounted := Filter{spec: f.spec, seed: f.seed}, f.items
	for _, s := range f.stages {
		var shape dump.Stage
		switch s := s.(type) {
		case *classicStage:
			shape = s.Stage
		case *bloom.Filter:
			shape = ownShape(earlier.nextStage(), s.Layout())
			h.Own = dump.Own{Version: s.Layout().Version, Seed: f.seed, Rate: f.spec.Rate}
		}
		shape.Items = min(uncounted, shape.Capacity) // only the last stage has room
		uncounted -= shape.Items
		h.Stages = append(h.Stages, shape)
		earlier.extend(s)
	}
	return h
}

func ownShape(plan bloom.Plan, layout bloom.Layout) dump.Stage {
	bytes := layout.Banks * layout.Lines * lineBytes
	shape := dump.Stage{
		Bytes: bytes, Bits: 8 * bytes, Hashes: uint32(hashesPerBank * layout.Banks), Log2: narrowLog2,
		Capacity: plan.Capacity, Rate: plan.Rate, BitsPerItem: float64(8*bytes) / float64(plan.Capacity),
	}
	if layout.Wide {
		shape.Log2 = wideLog2
	}
	return shape
}

// Chunk returns some of the filter's bits from a byte on, or none past their end.
func (f *Filter) Chunk(offset uint64) []byte {
	s, offset := f.stageAt(offset)
	if s == nil {
		return nil
	}
	return bitsOf(s, offset, min(chunkBytes, s.Size()-offset))
}

// stageAt returns the stage that holds a byte of the dump and the byte's place in it, or nil.
func (f *Filter) stageAt(offset uint64) (stage, uint64) {
	for _, s := range f.stages {
		if offset < s.Size() {
			return s, offset
		}
		offset -= s.Size()
	}
	return nil, 0
}

func bitsOf(s stage, offset, n uint64) []byte {
	lines := make([]byte, 0, n+2*lineBytes)
	for line := offset / lineBytes; line*lineBytes < offset+n; line++ {
		for _, word := range s.Line(line).Bits {
			lines = binary.LittleEndian.AppendUint64(lines, word)
		}
	}
	return lines[offset%lineBytes:][:n]
}
