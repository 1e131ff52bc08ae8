package redisfilter

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"math/bits"
	"strconv"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/bloom"
)

const (
	lineBytes = 64
	// A segment is a line short of 64 KiB, so that with Redis's header it fits
	// that size class of the allocator. A whole 64 KiB would take 80.
	segmentLines = 1023
	segmentBytes = segmentLines * lineBytes

	clusterShards = 16
)

// A generation is one build of a filter on bitmaps: a sparse array of lines of
// 512 bits, cut into segments that are spread over shards.
type generation struct {
	ID     string `json:"id"`
	Shards uint64 `json:"shards"`
	// Layout is nil for an exact filter, whose bit N is key N.
	Layout *bloom.Layout `json:"layout,omitempty"`
	// Integers is set if keys are hashed as integers rather than as text.
	Integers bool `json:"integers,omitempty"`

	Capacity uint64 `json:"capacity,omitempty"`
	Keys     uint64 `json:"keys,omitempty"`
	Label    string `json:"label,omitempty"`
	Pushed   bool   `json:"pushed,omitempty"`
}

// parseGeneration returns nil for none, and for one that is damaged.
func parseGeneration(text string) *generation {
	var g generation
	if json.Unmarshal([]byte(text), &g) != nil || g.Shards < 1 || g.Shards > clusterShards ||
		g.Layout != nil && g.Layout.Validate() != nil {
		return nil
	}
	return &g
}

func (g *generation) String() string {
	text, _ := json.Marshal(g) // it holds nothing that can fail
	return string(text)
}

// accepts returns an error if keys of a kind have no place in the generation.
func (g *generation) accepts(kind doorlist.Kind) error {
	if kind == doorlist.Text && (g.Layout == nil || g.Integers) {
		return errors.New("it was built from integers, and is used with strings: use an integer key type")
	}
	return nil
}

// probes appends the bits of a key to dst.
func (g *generation) probes(dst []bloom.Probe, kind doorlist.Kind, id doorlist.ID) []bloom.Probe {
	switch n := uint64(id.Int); {
	case g.Layout == nil:
		p := bloom.Probe{Line: n / 512}
		p.Bits[n/64%8] = 1 << (n % 64)
		return append(dst, p)
	case g.Integers:
		return g.Layout.AppendUint64(dst, n)
	}
	return g.Layout.AppendString(dst, spell(kind, id))
}

// shardKeys returns the key of each shard's hash.
func (g *generation) shardKeys(prefix, name string) []string {
	keys := make([]string, g.Shards)
	for i := range keys {
		keys[i] = fmt.Sprintf("%s{%s:%s:%d}", prefix+format, name, g.ID, i)
	}
	return keys
}

func segmentKey(shardKey string, segment uint64) string {
	return shardKey + ":" + strconv.FormatUint(segment, 10)
}

// place returns a probe's segment, and the offset of its line there in bytes.
func place(p *bloom.Probe) (segment, offset uint64) {
	return p.Line / segmentLines, p.Line % segmentLines * lineBytes
}

// covers reports whether a line has all of a probe's bits. Redis cuts a line
// short where its segment ends.
func covers(line string, p *bloom.Probe) bool {
	var whole [lineBytes]byte
	copy(whole[:], line)
	for w, want := range p.Bits {
		if want&^binary.LittleEndian.Uint64(whole[8*w:]) != 0 {
			return false
		}
	}
	return true
}

// appendOffsets appends a probe's bits as Redis numbers them: from the top of
// each byte.
func appendOffsets(dst []any, p *bloom.Probe) []any {
	_, offset := place(p)
	for w, word := range p.Bits {
		for ; word != 0; word &= word - 1 {
			dst = append(dst, int(8*offset)+64*w+(bits.TrailingZeros64(word)^7))
		}
	}
	return dst
}

// An image is a generation's segments in this process's memory.
type image map[uint64]*[segmentBytes]byte

func (m image) set(p *bloom.Probe) {
	segment, offset := place(p)
	data := m[segment]
	if data == nil {
		data = new([segmentBytes]byte)
		m[segment] = data
	}
	for w, word := range p.Bits {
		if at := data[offset+8*uint64(w):]; word != 0 {
			binary.LittleEndian.PutUint64(at, binary.LittleEndian.Uint64(at)|word)
		}
	}
}
