package otel

import (
	"context"
	"slices"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/doorlist-go/doorlist"
)

const (
	tableKey   = attribute.Key("doorlist.table")
	keysKey    = attribute.Key("doorlist.key_count")
	failureKey = attribute.Key("error.type")
)

// NewTracer returns a [doorlist.Config.Tracer], which any number of guards may share.
// A nil provider is the global one. Every span gets the attributes, which can tell
// the shards of a table apart. The spans are:
//
//   - doorlist.barrier: a caller's wait for the barrier.
//   - doorlist.wait: a caller's wait for rows. It links to the loads that it waited for.
//   - doorlist.load: one load, which links to each caller that waited for it. It
//     is in the trace of the first of them that is sampled, and is the parent of
//     the spans that Load makes.
func NewTracer(provider trace.TracerProvider, attributes ...attribute.KeyValue) doorlist.Tracer {
	if provider == nil {
		provider = otel.GetTracerProvider()
	}
	return tracer{provider.Tracer(scope), trace.WithAttributes(slices.Clone(attributes)...)}
}

type tracer struct {
	tracer     trace.Tracer
	attributes trace.SpanStartOption
}

func (t tracer) StartBarrier(ctx context.Context, table string) doorlist.Span {
	_, s := t.start(ctx, "doorlist.barrier", tableKey.String(table))
	return s
}

func (t tracer) StartWait(ctx context.Context, table string, keys int) doorlist.Span {
	_, s := t.start(ctx, "doorlist.wait", tableKey.String(table), keysKey.Int(keys))
	return s
}

func (t tracer) StartLoad(ctx context.Context, table string, keys int, waits []doorlist.Span) (context.Context, doorlist.Span) {
	// In a trace of its own, the load would be sampled apart from its callers,
	// and most of their links would lead nowhere.
	var parent trace.SpanContext
	for _, wait := range waits {
		if w, ok := wait.(span); ok && !parent.IsSampled() {
			parent = w.own.SpanContext()
		}
	}
	if parent.IsValid() {
		ctx = trace.ContextWithSpanContext(ctx, parent)
	}
	return t.start(ctx, "doorlist.load", tableKey.String(table), keysKey.Int(keys))
}

func (t tracer) Link(load, wait doorlist.Span) {
	l, isLoad := load.(span)
	w, isWait := wait.(span)
	if isLoad && isWait {
		l.own.AddLink(trace.Link{SpanContext: w.caller})
		// The SDK keeps 128 links a span, so a crowd finds its load only by this one.
		w.own.AddLink(trace.Link{SpanContext: l.own.SpanContext()})
	}
}

func (t tracer) start(ctx context.Context, name string, attributes ...attribute.KeyValue) (context.Context, span) {
	caller := trace.SpanContextFromContext(ctx)
	ctx, own := t.tracer.Start(ctx, name, t.attributes, trace.WithAttributes(attributes...))
	if !caller.IsValid() {
		caller = own.SpanContext()
	}
	return ctx, span{own, caller}
}

type span struct {
	own    trace.Span
	caller trace.SpanContext // the span's parent, or itself if it has none
}

func (s span) End(failure string) {
	if failure != "" {
		s.own.SetAttributes(failureKey.String(failure))
		s.own.SetStatus(codes.Error, failure)
	}
	s.own.End()
}
