package doorlist_test

import (
	"testing"
	"time"

	"github.com/doorlist-go/doorlist/internal/testing/faketable"
	"github.com/doorlist-go/doorlist/internal/testing/race"
)

func TestWarmReadsAndRejectionsDoNotAllocate(t *testing.T) {
	race.Skip(t)
	words := faketable.Words()
	words.Put("ann", "")
	for table, lookups := range map[*faketable.Table][]string{faketable.Integers(10): {"1", "99", "x"}, words: {"ANN", "Bob"}} {
		f := live(t, table, func(c *config) { c.MaxLag = time.Hour })
		ctx := t.Context()
		for _, key := range lookups {
			f.Lookup(ctx, key)
			if n := testing.AllocsPerRun(1000, func() { f.Lookup(ctx, key) }); n > 0 {
				t.Errorf("key %q: %v allocations", key, n)
			}
		}
	}
}
