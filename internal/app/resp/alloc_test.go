//go:build !race

package resp

import (
	"io"
	"strings"
	"testing"
)

func TestPipelinedReadsDoNotAllocate(t *testing.T) {
	const depth = 64
	c := openShop(t).serve(t)
	c.script("BF.INSERT own CAPACITY 10 ITEMS a => *1 :1")
	for _, command := range []string{"BF.EXISTS own a", "BF.MEXISTS own a b", "BF.EXISTS products 1", "GET products:1"} {
		request := encode(strings.Fields(command)...)
		c.send(request)
		pipeline, replies := []byte(strings.Repeat(request, depth)), make([]byte, depth*len(c.read()))
		allocs := testing.AllocsPerRun(100, func() {
			_, err := c.Write(pipeline)
			must(t, err)
			_, err = io.ReadFull(c.r, replies)
			must(t, err)
		})
		if allocs >= depth/4 { // the guards' background work counts too
			t.Errorf("%s: %v allocations for %d commands", command, allocs, depth)
		}
	}
}
