package doorlist_test

import (
	"context"
	"errors"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/doorlist-go/doorlist"
)

// A keysOnlyShop fails a read of any column but the key.
type keysOnlyShop struct{ shop }

func (s keysOnlyShop) Read(ctx context.Context, query doorlist.Query, each func(doorlist.Row) error) error {
	if len(query.Keys) > 0 && len(query.Columns) > 0 {
		return errors.New("a column was read")
	}
	return s.shop.Read(ctx, query, each)
}

func TestExistsReadsNoColumnAndFollowsTheTable(t *testing.T) {
	for _, fresh := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			table := newShop()
			g, err := doorlist.New(t.Context(), doorlist.Config[int64, Product]{Source: keysOnlyShop{table}, Fresh: fresh, Logger: slog.New(slog.DiscardHandler)})
			if err != nil || g.Ready(t.Context()) != nil {
				t.Fatal(err)
			}
			defer g.Close()
			expect := func(key int64, want error, tier doorlist.Tier) {
				t.Helper()
				var r [1]doorlist.Result[struct{}]
				if g.ExistsMany(t.Context(), []int64{key}, r[:]); !errors.Is(r[0].Err, want) || r[0].Tier != tier {
					t.Fatalf("key %d: %+v", key, r[0])
				}
			}
			expect(3, doorlist.ErrNotFound, doorlist.TierFilter)
			for _, key := range []int64{1, 2} {
				expect(key, nil, doorlist.TierDatabase)
				expect(key, nil, doorlist.TierLocal)
			}
			if table.Delete("1"); !fresh {
				pass(time.Second)
			}
			expect(1, doorlist.ErrNotFound, doorlist.TierDatabase)
			table.DeleteUnlogged("2")
			pass(7 * time.Second)
			expect(2, doorlist.ErrNotFound, doorlist.TierFilter)
		})
	}
}
