package httpapi

import (
	"net/http"
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/app/tables"
	"github.com/doorlist-go/doorlist/prom"
)

// metrics adds what only a server knows to the metrics of its guards.
type metrics struct {
	page    http.Handler
	lookups map[*tables.Served]*[doorlist.Tiers]prometheus.Observer // resolved once: a lookup hashes no label
	batches *prometheus.HistogramVec
}

func newMetrics(config Config) *metrics {
	buckets := prometheus.ExponentialBuckets(10e-6, 4, 11) // 10 µs to 10 s
	lookups := prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Name: "doorlist_http_lookup_duration_seconds", Buckets: buckets,
		Help: "Time to look up one key for an HTTP request, by the tier that answered.",
	}, []string{"table", "tier"})
	m := &metrics{
		lookups: make(map[*tables.Served]*[doorlist.Tiers]prometheus.Observer),
		batches: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "doorlist_http_batch_duration_seconds", Buckets: buckets,
			Help: "Time to look up a batch of keys for an HTTP request.",
		}, []string{"table"}),
	}
	refused := prometheus.NewCounterFunc(prometheus.CounterOpts{
		Name: "doorlist_rate_limited_total",
		Help: "Keys refused to clients over their rate limit.",
	}, func() float64 { return float64(config.Limiter.Refused()) })

	registry := prometheus.NewRegistry()
	registry.MustRegister(lookups, m.batches, refused,
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	anySharded := slices.ContainsFunc(config.Tables.All(), (*tables.Served).Sharded)
	for _, table := range config.Tables.All() {
		for _, shard := range table.Shards {
			labels := prometheus.Labels{}
			if anySharded { // a metric has the same labels for every table
				labels["shard"] = shard.Name
			}
			prometheus.WrapRegistererWith(labels, registry).MustRegister(prom.NewCollector(shard, table.Name))
		}
		m.lookups[table] = new([doorlist.Tiers]prometheus.Observer)
		for tier := range doorlist.Tier(doorlist.Tiers) {
			m.lookups[table][tier] = lookups.WithLabelValues(table.Name, tier.String())
		}
	}
	m.page = promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
	return m
}
