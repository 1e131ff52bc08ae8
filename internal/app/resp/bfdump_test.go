package resp

import (
	"strconv"
	"strings"
	"testing"

	"github.com/doorlist-go/doorlist/internal/app/filterstore/dump"
)

// scanDump returns the reply to BF.SCANDUMP of the filter a.
func (c *testClient) scanDump(iterator string) (next, data string) {
	c.t.Helper()
	c.send(encode("BF.SCANDUMP", "a", iterator))
	parts := strings.SplitN(c.read(), "\r\n", 4)
	return parts[1][1:], strings.TrimSuffix(parts[3], "\r\n")
}

func (c *testClient) loadChunk(name, iterator, data, want string) {
	c.t.Helper()
	c.send(encode("bf.loadchunk", name, iterator, data))
	c.expect("BF.LOADCHUNK "+name+" "+iterator, want)
}

func TestDumpAndLoad(t *testing.T) {
	c := start(t, testConfig{}).dial()
	c.script("BF.RESERVE a 1e-9 2 => +OK", "BF.MADD a x y z => *3 :1 :1 :1")
	first, header := c.scanDump("0")
	second, one := c.scanDump(first)
	third, two := c.scanDump(second)
	if end, rest := c.scanDump(third); first != "1" || end != "0" || rest != "" {
		t.Fatalf("the iterators go from %s to %s", first, end)
	}

	c.loadChunk("b", second, one, "-ERR not found")
	c.loadChunk("b", first, header[1:], "-ERR received bad data")
	c.loadChunk("a", first, header, "-ERR item exists")
	c.loadChunk("b", first, header, "+OK")
	c.loadChunk("b", third, two, "-ERR an earlier chunk is missing...")
	c.loadChunk("b", third, one+two, "-ERR invalid chunk - Too big...")
	c.loadChunk("b", second, one, "+OK")
	c.script("BF.EXISTS b z => -UNAVAILABLE ...", "BF.MEXISTS b x z => -UNAVAILABLE ...",
		"BF.ADD b z => -UNAVAILABLE ...", "BF.SCANDUMP b 0 => -UNAVAILABLE ...")
	c.loadChunk("b", third, two, "+OK")
	c.loadChunk("b", third, two, "+OK") // as a client sends it that lost the reply
	c.loadChunk("b", third, strings.Repeat("\x00", len(two)), "-ERR received bad data")
	c.loadChunk("b", "-9223372036854775808", "1", "-ERR received bad data")
	c.loadChunk("b", "922337203685477588", "1", "-ERR invalid offset - no link found")
	c.script(
		"BF.MEXISTS b x z w => *3 :1 :1 :0",
		"BF.DEBUG b => *3 $6 size:3 $... hashwidth:128 capacity:2 size:2 ratio:5e-10 $... capacity:4 size:1 ratio:1.66667e-10",
		"BF.DEBUG c => -ERR not found",
		"BF.SCANDUMP b x => -Second argument must be numeric",
		"BF.SCANDUMP b -5 => *2 :0 $0",
		"MEMORY USAGE b SAMPLES 0 => :"+strconv.Itoa(len(one+two)+2*256+len("b")),
		"MEMORY USAGE c => $-1",
	)
}

func TestAChunkOfRedisBloomsSizeIsTaken(t *testing.T) {
	const size = 16 << 20
	header := dump.Header{
		Chain:  dump.Chain{StageCount: 1, Options: dump.Unrounded | dump.Hash64, Expansion: 2},
		Stages: []dump.Stage{{Bytes: size, Bits: 8 * size, Rate: 0.005, BitsPerItem: 11, Hashes: 8, Capacity: 12e6}},
	}
	c := start(t, testConfig{}).dial()
	c.loadChunk("k", "1", string(header.Encode()), "+OK")
	c.loadChunk("k", strconv.Itoa(1+size), strings.Repeat("\x00", size), "+OK")
	c.script("BF.ADD k a => :1", "BF.MEXISTS k a b => *2 :1 :0")
}
