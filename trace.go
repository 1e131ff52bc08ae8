package doorlist

import (
	"context"
	"errors"
)

// A Tracer records the steps of lookups that wait: package otel has one. It never
// sees a key, and must be safe for concurrent use.
type Tracer interface {
	// StartBarrier begins a caller's wait for the barrier.
	StartBarrier(ctx context.Context, table string) Span

	// StartWait begins a caller's wait for keys from the shared cache or the database.
	StartWait(ctx context.Context, table string, keys int) Span

	// StartLoad begins a load, and returns the context for Load. The waits are
	// those for it so far; a load in the background has none.
	StartLoad(ctx context.Context, table string, keys int, waits []Span) (context.Context, Span)

	// Link is called once for each wait for a load, those that come while it runs
	// included. Either may have ended.
	Link(load, wait Span)
}

// A Span is one step that a [Tracer] records.
type Span interface {
	// End is told "" for success, "not found" included. Otherwise failure is "timeout",
	// "canceled", "overloaded", "closed", "too_many_rows", "batch_too_large",
	// "unconfirmed" or "failed". It is not the error, whose text may quote a key.
	End(failure string)
}

func failureOf(err error) string {
	switch {
	case err == nil, errors.Is(err, ErrNotFound):
		return ""
	case errors.Is(err, context.DeadlineExceeded):
		return "timeout"
	case errors.Is(err, context.Canceled):
		return "canceled"
	case errors.Is(err, ErrOverloaded):
		return "overloaded"
	case errors.Is(err, ErrClosed):
		return "closed"
	case errors.Is(err, ErrTooManyRows):
		return "too_many_rows"
	case errors.Is(err, ErrBatchTooLarge):
		return "batch_too_large"
	}
	return "failed"
}

// passBarrier is a caller's wait for the barrier. It reports whether that succeeded in time.
func (g *Guard[K, V]) passBarrier(ctx context.Context) bool {
	span := g.traceBarrier(ctx)
	passed := g.db.barriers.Pass(ctx)
	endBarrier(ctx, span, passed)
	return passed
}

// traceBarrier begins the span of a wait for the barrier. It returns nil without a Tracer.
func (g *Guard[K, V]) traceBarrier(ctx context.Context) Span {
	if g.config.Tracer == nil {
		return nil
	}
	return g.config.Tracer.StartBarrier(ctx, g.epoch.Load().table.Name)
}

func endBarrier(ctx context.Context, span Span, passed bool) {
	switch {
	case span == nil:
	case passed:
		span.End("")
	case ctx.Err() != nil:
		span.End(failureOf(ctx.Err()))
	default:
		span.End("unconfirmed")
	}
}
