package fleet_test

import (
	"context"
	"log/slog"
	"sync/atomic"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/testing/testserver"
)

// checkSpellings invalidates a value between a guard that names the primary key and
// one that does not, before and after DDL.
func (d deployment) checkSpellings(i instance) {
	var version atomic.Int64 // a change that no feed sees
	var guards []*doorlist.Guard[string, int64]
	for _, key := range []string{"", "sku"} {
		address := i.source.Address()
		address.Table, address.Key = "brands", key
		guard, err := doorlist.New(d.Context(), doorlist.Config[string, int64]{
			Source: i.source.Sibling(address), Logger: slog.New(slog.DiscardHandler), NoAudit: true, // an audit would drop the value too
			Load: func(context.Context, []string) (map[string]int64, error) {
				return map[string]int64{"spelled": version.Load()}, nil
			},
		})
		guards = append(guards, closeLater(d.T, guard, err))
	}
	for _, change := range []string{"INSERT INTO brands (sku) VALUES ('spelled')", "ALTER TABLE brands ADD COLUMN spelled int"} {
		d.exec(change)
		for n, from := range guards {
			to := guards[1-n]
			d.await("the value is cached", i, func() bool {
				return to.Sync(d.Context()) == nil && to.Stats().State == doorlist.Live && to.Lookup(d.Context(), "spelled").Tier == doorlist.TierLocal
			})
			testserver.Require(d, from.Ready(d.Context()))
			want := version.Add(1)
			from.Invalidate("spelled")
			d.await("the invalidation crosses", i, func() bool { got, _ := to.Get(d.Context(), "spelled"); return got == want })
		}
	}
}
