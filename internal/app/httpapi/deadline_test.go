package httpapi

import (
	"context"
	"testing"
	"time"

	"github.com/doorlist-go/doorlist/internal/app/tables"
)

func TestAWarmRowStartsNoTimer(t *testing.T) {
	staged(t, Config{}, func(t *testing.T, f *fixture) {
		for _, warm := range []bool{false, true} {
			ctx := &lazyDeadline{parent: context.Background(), at: time.Now().Add(lookupTimeout)}
			b := tables.Batch{Table: f.config.Tables.Find("products"), Keys: []string{"7"}}
			b.Find(ctx)
			must(t, b.Row(ctx, 0).Err)
			if ctx.stop(); (ctx.cancel == nil) != warm || !warm && ctx.Err() == nil {
				t.Errorf("warm: %v; timer: %v, %v", warm, ctx.cancel != nil, ctx.Err())
			}
		}
	})
}
