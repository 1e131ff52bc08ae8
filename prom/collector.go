// Package prom exports a guard's [doorlist.Stats] as Prometheus metrics:
//
//	prometheus.MustRegister(prom.NewCollector(products, "products"))
//
// Every metric has the label "table", and no label holds a key. The metrics
// named doorlist_database_* describe what the tables of one database share:
// across tables, take their max and not their sum.
package prom

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/adapter/series"
)

// A Guard is a [doorlist.Guard] of any key and value type.
type Guard interface {
	Stats() doorlist.Stats
}

// NewCollector returns a collector of guard's metrics, labelled with table.
// Register one for each guard, each with a different label.
func NewCollector(guard Guard, table string) prometheus.Collector {
	return prometheus.CollectorFunc(func(out chan<- prometheus.Metric) {
		for _, s := range series.Of(guard.Stats()) {
			var labels, texts []string
			if s.Label != "" {
				labels, texts = []string{s.Label}, []string{s.Text}
			}
			desc := prometheus.NewDesc("doorlist_"+s.Name, s.Help, labels, prometheus.Labels{"table": table})
			metric, err := newMetric(desc, s, texts)
			if err != nil { // a label that Prometheus refuses is an error of the registry, not a panic
				metric = prometheus.NewInvalidMetric(desc, err)
			}
			out <- metric
		}
	})
}

func newMetric(desc *prometheus.Desc, s series.Series, texts []string) (prometheus.Metric, error) {
	switch s.Kind {
	case series.Counter:
		return prometheus.NewConstMetric(desc, prometheus.CounterValue, s.Value, texts...)
	case series.Gauge:
		return prometheus.NewConstMetric(desc, prometheus.GaugeValue, s.Value, texts...)
	default:
		buckets := make(map[float64]uint64, len(s.Durations.Buckets))
		for _, b := range s.Durations.Buckets {
			buckets[b.UpTo.Seconds()] = b.Count
		}
		return prometheus.NewConstHistogram(desc, s.Durations.Count, s.Durations.Sum.Seconds(), buckets)
	}
}
