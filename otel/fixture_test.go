package otel_test

import (
	"context"
	"log/slog"
	"slices"
	"testing"
	"testing/synctest"

	"go.opentelemetry.io/otel/attribute"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/testing/faketable"
	"github.com/doorlist-go/doorlist/otel"
)

// A fixture is a traced guard of the keys 1 to 1,000.
type fixture struct {
	*doorlist.Guard[string, string]
	t        *testing.T
	table    *faketable.Table
	provider *sdktrace.TracerProvider
	exported *tracetest.InMemoryExporter
}

type config = doorlist.Config[string, string]

func live(t *testing.T, options ...func(*fixture, *config)) *fixture {
	t.Helper()
	f := &fixture{t: t, table: faketable.Integers(1000), exported: tracetest.NewInMemoryExporter()}
	f.provider = sdktrace.NewTracerProvider(sdktrace.WithSyncer(f.exported))
	f.Guard = f.guard(f.table, options...)
	return f
}

func (f *fixture) guard(table *faketable.Table, options ...func(*fixture, *config)) *doorlist.Guard[string, string] {
	f.t.Helper()
	c := config{
		Source: table.NewFeed(), Load: table.Load, Logger: slog.New(slog.DiscardHandler),
		Tracer: otel.NewTracer(f.provider, attribute.String("shard", "east")),
	}
	for _, option := range options {
		option(f, &c)
	}
	g, err := doorlist.New(f.t.Context(), c)
	if err != nil {
		f.t.Fatal(err)
	}
	f.t.Cleanup(func() { g.Close() })
	if err := g.Ready(f.t.Context()); err != nil {
		f.t.Fatal(err)
	}
	return g
}

// request begins a trace, as a server's handler would.
func (f *fixture) request() (context.Context, trace.SpanContext) {
	ctx, span := f.provider.Tracer("test").Start(f.t.Context(), "request")
	return ctx, span.SpanContext()
}

// begin starts a lookup, and returns once it has ended or is waiting.
func (f *fixture) begin(ctx context.Context, key string) {
	go f.Lookup(ctx, key)
	synctest.Wait()
}

// spans returns the ended spans of a name, of which there must be count.
func (f *fixture) spans(name string, count int) tracetest.SpanStubs {
	f.t.Helper()
	synctest.Wait()
	spans := slices.DeleteFunc(f.exported.GetSpans(), func(s tracetest.SpanStub) bool { return s.Name != name })
	if len(spans) != count {
		f.t.Fatalf("%d spans named %s, want %d", len(spans), name, count)
	}
	return spans
}

func attributeOf(span tracetest.SpanStub, key attribute.Key) string {
	set := attribute.NewSet(span.Attributes...)
	if value, ok := set.Value(key); ok {
		return value.String()
	}
	return ""
}

func linksExactly(span tracetest.SpanStub, to ...trace.SpanContext) bool {
	return slices.EqualFunc(span.Links, to, func(l sdktrace.Link, c trace.SpanContext) bool { return l.SpanContext.Equal(c) })
}
