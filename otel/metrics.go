package otel

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/instrumentation"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/adapter/series"
)

// A Guard is a [doorlist.Guard] of any key and value type.
type Guard interface {
	Stats() doorlist.Stats
}

// Metrics has the metrics of package prom, under names that OpenTelemetry
// translates to the same: doorlist.answers is doorlist_answers_total.
//
// Give it to a reader of the SDK with metric.WithProducer; a Meter has no
// instrument that could report a guard's histograms. The zero value is ready to
// use, and guards may come and go while it is read.
type Metrics struct {
	mu     sync.Mutex
	tables map[string]measured
}

type measured struct {
	guard Guard
	since time.Time
}

// Add reports guard's metrics with the attribute "table", in place of any guard
// that had that name.
func (m *Metrics) Add(guard Guard, table string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.tables == nil {
		m.tables = map[string]measured{}
	}
	m.tables[table] = measured{guard, time.Now()}
}

// Remove stops reporting a table.
func (m *Metrics) Remove(table string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.tables, table)
}

// Produce returns the current values, which are cumulative. The SDK calls it.
func (m *Metrics) Produce(context.Context) ([]metricdata.ScopeMetrics, error) {
	m.mu.Lock()
	tables := maps.Clone(m.tables)
	m.mu.Unlock()

	var metrics []metricdata.Metrics
	for _, table := range slices.Sorted(maps.Keys(tables)) {
		of, now := tables[table], time.Now()
		for _, s := range series.Of(of.guard.Stats()) {
			name, unit := nameAndUnit(s.Name)
			i := slices.IndexFunc(metrics, func(m metricdata.Metrics) bool { return m.Name == name })
			if i < 0 {
				i, metrics = len(metrics), append(metrics, metricdata.Metrics{Name: name, Description: s.Help, Unit: unit})
			}
			point := metricdata.DataPoint[float64]{Attributes: attributesOf(s, table), StartTime: of.since, Time: now, Value: s.Value}
			metrics[i].Data = withPoint(metrics[i].Data, s, point)
		}
	}
	if metrics == nil {
		return nil, nil
	}
	return []metricdata.ScopeMetrics{{Scope: instrumentation.Scope{Name: scope}, Metrics: metrics}}, nil
}

// nameAndUnit drops the suffixes that an exporter to Prometheus puts back.
func nameAndUnit(name string) (_, unit string) {
	name, seconds := strings.CutSuffix("doorlist."+strings.TrimSuffix(name, "_total"), "_seconds")
	switch {
	case seconds:
		unit = "s"
	case strings.HasSuffix(name, "_bytes"):
		unit = "By"
	}
	return name, unit
}

func attributesOf(s series.Series, table string) attribute.Set {
	if s.Label == "" {
		return attribute.NewSet(attribute.String("table", table))
	}
	return attribute.NewSet(attribute.String("table", table), attribute.String(s.Label, s.Text))
}

// withPoint adds a point to a metric's data, which is nil at first.
func withPoint(data metricdata.Aggregation, s series.Series, point metricdata.DataPoint[float64]) metricdata.Aggregation {
	switch s.Kind {
	case series.Counter:
		sum, _ := data.(metricdata.Sum[float64])
		sum.Temporality, sum.IsMonotonic = metricdata.CumulativeTemporality, true
		sum.DataPoints = append(sum.DataPoints, point)
		return sum
	case series.Gauge:
		gauge, _ := data.(metricdata.Gauge[float64])
		gauge.DataPoints = append(gauge.DataPoints, point)
		return gauge
	default:
		histogram, _ := data.(metricdata.Histogram[float64])
		histogram.Temporality = metricdata.CumulativeTemporality
		histogram.DataPoints = append(histogram.DataPoints, histogramPoint(s.Durations, point))
		return histogram
	}
}

// histogramPoint counts each duration in one bucket; a guard's buckets include the earlier ones.
func histogramPoint(h doorlist.Histogram, at metricdata.DataPoint[float64]) metricdata.HistogramDataPoint[float64] {
	point := metricdata.HistogramDataPoint[float64]{
		Attributes: at.Attributes, StartTime: at.StartTime, Time: at.Time, Count: h.Count, Sum: h.Sum.Seconds(),
	}
	var below uint64
	for _, b := range h.Buckets {
		point.Bounds = append(point.Bounds, b.UpTo.Seconds())
		point.BucketCounts = append(point.BucketCounts, b.Count-below)
		below = b.Count
	}
	point.BucketCounts = append(point.BucketCounts, h.Count-below)
	return point
}
