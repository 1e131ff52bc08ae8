package doorlist_test

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/testing/race"
)

func TestShardsDoNotAllocate(t *testing.T) {
	race.Skip(t)
	f := shardLayout{servers: 1, tablesEach: 16, configure: func(_ int, c *doorlist.Config[string, json.RawMessage]) {
		c.MaxLag = time.Hour // a barrier allocates, for all who share it
	}}.start(t)
	ctx := t.Context()
	f.tables[9].Put("7", "1")
	f.must(f.Sync(ctx))
	for _, key := range []string{"7", "8"} {
		f.Lookup(ctx, key)
		if n := testing.AllocsPerRun(1000, func() { f.Lookup(ctx, key) }); n > 0 {
			t.Errorf("key %q: %v allocations", key, n)
		}
	}
}
