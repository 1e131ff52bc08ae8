package doorlist_test

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/doorlist-go/doorlist"
)

func TestShardsNeverHideARowThatKeepsMoving(t *testing.T) {
	for _, many := range []bool{false, true} {
		shardLayout{servers: 2, tablesEach: 2, many: many}.stage(t, func(t *testing.T, f *shardFixture) {
			random := rand.New(rand.NewPCG(1, 2))
			// Loads read at odd moments, and a list keeps another row in every shard.
			for shard, table := range f.tables {
				f.beforeLoad[shard] = func() { time.Sleep(time.Duration(shard) * 700 * time.Microsecond) }
				if many {
					table.Put("7", "[0]")
				}
			}
			f.tables[0].Put("7", "[1]")
			var readers sync.WaitGroup
			for range 4 {
				readers.Go(func() {
					answered := 0
					for range 100 {
						switch row, err := f.Get(t.Context(), "7"); {
						case bytes.ContainsRune(row, '1'):
							answered++
						case !errors.Is(err, doorlist.ErrOverloaded):
							t.Errorf("got %s, %v", row, err)
							return
						}
						time.Sleep(3 * time.Millisecond)
					}
					if answered < 50 {
						t.Errorf("only %d lookups were answered", answered)
					}
				})
			}
			for from, moves := 0, 0; moves < 200; moves++ {
				to := (from + 1 + random.IntN(len(f.tables)-1)) % len(f.tables)
				if f.tables[to].Put("7", "[1]"); many {
					f.tables[from].Put("7", "[0]")
				} else {
					f.tables[from].Delete("7")
				}
				from = to
				time.Sleep(time.Duration(random.IntN(20_000)) * time.Microsecond)
			}
			readers.Wait()
		})
	}
}
