// Package otel exports guards' metrics and spans through OpenTelemetry:
//
//	products, err := doorlist.New(ctx, doorlist.Config[int64, Product]{
//		Source: source,
//		Tracer: otel.NewTracer(tracerProvider),
//	})
//
//	var metrics otel.Metrics
//	metrics.Add(products, "products")
//	reader := metric.NewPeriodicReader(exporter, metric.WithProducer(&metrics))
//
// A lookup that is answered from memory with no wait makes no span. No attribute
// holds a key, or the text of an error, which might quote one.
package otel

// scope names this instrumentation.
const scope = "github.com/doorlist-go/doorlist/otel"
