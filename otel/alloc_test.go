package otel_test

import (
	"testing"
	"time"
)

func TestWarmReadMakesNoSpanAndDoesNotAllocate(t *testing.T) {
	f := live(t, func(_ *fixture, c *config) { c.MaxLag, c.NoAudit = time.Hour, true })
	ctx, _ := f.request()
	for _, key := range []string{"1", "5000"} {
		f.Lookup(ctx, key)
		f.exported.Reset()
		if n := testing.AllocsPerRun(1000, func() { f.Lookup(ctx, key) }); n > 0 || len(f.exported.GetSpans()) > 0 {
			t.Errorf("key %s: %v allocations and %d spans", key, n, len(f.exported.GetSpans()))
		}
	}
}
