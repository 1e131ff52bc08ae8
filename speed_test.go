package doorlist_test

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/testing/faketable"
)

// These time the paths that touch no database, for profiling. bench/ has the comparisons.
func BenchmarkLookup(b *testing.B) {
	b.Run("dense", func(b *testing.B) { benchmarkLookup(b, faketable.Integers(0), func(i int) int { return i }) })
	b.Run("sparse", func(b *testing.B) {
		benchmarkLookup(b, faketable.Integers(0), func(i int) int { return i * 1_000_003 })
	})
	b.Run("text", func(b *testing.B) {
		benchmarkLookup(b, faketable.Words(), func(i int) string { return fmt.Sprintf("%016x", i*1_000_003) })
	})
}

func benchmarkLookup[K int | string](b *testing.B, table *faketable.Table, key func(int) K) {
	const rows = 100_000
	ranks := rand.NewZipf(rand.New(rand.NewPCG(1, 2)), 1.01, 1, rows-1)
	warm, absent := make([]K, 1<<18), make([]K, 1<<18)
	for i := range warm {
		table.PutUnlogged(fmt.Sprint(key(i%rows)), "")
		warm[i], absent[i] = key(int(ranks.Uint64())), key(rows+i)
	}
	g, err := doorlist.New(b.Context(), doorlist.Config[K, [3]int]{
		Source: table.NewFeed(), MaxLag: time.Second, Logger: slog.New(slog.DiscardHandler),
		Load: func(_ context.Context, keys []K) (map[K][3]int, error) {
			found := map[K][3]int{}
			for _, k := range keys {
				found[k] = [3]int{}
			}
			return found, nil
		},
	})
	if err != nil || g.Ready(b.Context()) != nil {
		b.Fatal(err)
	}
	defer g.Close()
	for name, keys := range map[string][]K{"warm": warm, "absent": absent} {
		if _, err := g.GetMany(b.Context(), keys); err != nil {
			b.Fatal(err)
		}
		b.Run(name, func(b *testing.B) {
			ctx := b.Context()
			for i := 0; b.Loop(); i++ {
				_, _ = g.Get(ctx, keys[i&(len(keys)-1)])
			}
		})
	}
}
