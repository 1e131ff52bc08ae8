package otel_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/common/expfmt"
	exporter "go.opentelemetry.io/otel/exporters/prometheus"
	"go.opentelemetry.io/otel/sdk/metric"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/otel"
	"github.com/doorlist-go/doorlist/prom"
)

type fixed doorlist.Stats

func (f fixed) Stats() doorlist.Stats { return doorlist.Stats(f) }

func scrape(t *testing.T, registry *prometheus.Registry) []string {
	families, err := registry.Gather()
	if err != nil {
		t.Fatal(err)
	}
	var page strings.Builder
	for _, family := range families {
		if _, err := expfmt.MetricFamilyToText(&page, family); err != nil {
			t.Fatal(err)
		}
	}
	return slices.Collect(strings.Lines(page.String()))
}

// So the alert rules in deploy serve both.
func TestMetricsReachPrometheusAsThoseOfProm(t *testing.T) {
	guards := map[string]fixed{"users": {}, "products": {
		State:   doorlist.Open,
		Answers: [doorlist.Tiers]uint64{doorlist.TierLocal: 20, doorlist.TierFilter: 300},
		Loads: doorlist.Histogram{Count: 7, Sum: 1500 * time.Millisecond, Buckets: []doorlist.Bucket{
			{UpTo: time.Millisecond, Count: 2}, {UpTo: time.Second, Count: 6},
		}},
		Filter:   doorlist.FilterStats{Kind: "bloom", Bytes: 4096, MeasuredRate: 0.02},
		Database: doorlist.DatabaseStats{Lag: 250 * time.Millisecond},
		Fleet:    doorlist.FleetStats{Role: "reader", Readers: 2},
	}}
	var metrics otel.Metrics
	direct, translated := prometheus.NewRegistry(), prometheus.NewRegistry()
	reader, err := exporter.New(exporter.WithRegisterer(translated), exporter.WithProducer(&metrics), exporter.WithoutScopeInfo(), exporter.WithoutTargetInfo())
	if err != nil {
		t.Fatal(err)
	}
	metric.NewMeterProvider(metric.WithReader(reader))
	for table, guard := range guards {
		direct.MustRegister(prom.NewCollector(guard, table))
		metrics.Add(guard, table)
	}
	if got, want := scrape(t, translated), scrape(t, direct); !slices.Equal(got, want) {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}

	for table := range guards {
		metrics.Remove(table)
	}
	if left := scrape(t, translated); len(left) > 0 {
		t.Errorf("with no guard there is %s", left)
	}
}
