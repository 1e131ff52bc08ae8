// Package series describes a guard's metrics once, for Prometheus and OpenTelemetry.
package series

import (
	"slices"

	"github.com/doorlist-go/doorlist"
)

// Of returns the series of one snapshot. Those that share a name are adjacent.
func Of(stats doorlist.Stats) (all []Series) {
	w := writer{all: &all}
	w.health(stats)
	w.lookups(stats)
	w.filter(stats.Filter)
	w.database(stats.Database)
	w.fleet(stats.Fleet)
	return all
}

func (w writer) health(s doorlist.Stats) {
	for _, state := range []doorlist.State{doorlist.Building, doorlist.Live, doorlist.Open} {
		w.with("state", state.String()).gauge("state", "1 for the guard's state. Only a live guard rejects absent keys.", one(s.State == state))
	}
	for _, kind := range []doorlist.AlertKind{
		doorlist.AlertFalsePositives, doorlist.AlertOpen, doorlist.AlertOverloaded, doorlist.AlertLoadsFailing, doorlist.AlertAuditMismatch,
		doorlist.AlertNoSecondReader,
	} {
		w.with("alert", string(kind)).gauge("alert", "1 while the alert is firing.", one(slices.Contains(s.Alerts, kind)))
	}
	w.gauge("ready", "1 once the guard has been live.", one(s.Ready))
	w.counter("changes_total", "Changed keys that the feed reported.", s.Changes)
	w.counter("audited_total", "Answers checked against the database.", s.Audited)
	w.counter("audit_mismatches_total", "Answers that the audit or the sweep found wrong.", s.AuditMismatches)
	w.gauge("sweep_age_seconds", "The age of the last full scan or sweep of the keys.", s.SweepAge.Seconds())
}

func (w writer) lookups(s doorlist.Stats) {
	var saved uint64
	for i, n := range s.Answers {
		tier := doorlist.Tier(i)
		w.with("tier", tier.String()).counter("answers_total", `Lookups by the tier that answered; "none" is a failure.`, n)
		if tier != doorlist.TierNone && tier != doorlist.TierDatabase {
			saved += n
		}
	}
	w.counter("queries_saved_total", "Lookups answered without loading the key.", saved)
	w.counter("stale_total", "Values served stale.", s.Stale)
	w.counter("shed_total", "Lookups that found the database's budget spent.", s.Shed)
	w.histogram("load_duration_seconds", "Queries that loaded rows.", s.Loads)
	w.counter("loaded_keys_total", "Keys that those queries asked for.", s.LoadedKeys)
	w.counter("load_errors_total", "Those queries that failed.", s.LoadErrors)
	w.gauge("loading_keys", "Keys being loaded, or waiting to be.", float64(s.Loading))
	w.gauge("cached_values", "Values in the local cache.", float64(s.Values))
	w.gauge("markers", "Not-found markers in this process.", float64(s.Markers))
}

func (w writer) filter(f doorlist.FilterStats) {
	w.with("kind", f.Kind).gauge("filter_info", "The kind of filter: bitmap, bloom, remote or none.", 1)
	w.gauge("filter_keys", "Keys in the filter; an estimate for a Bloom filter.", float64(f.Keys))
	w.gauge("filter_deleted_keys", "Deleted keys that the filter still holds.", float64(f.Deleted))
	w.gauge("filter_bytes", "Memory that the filter takes.", float64(f.Bytes))
	w.gauge("filter_fill_ratio", "Share of a Bloom filter's bits that are set.", f.Fill)
	w.counter("filter_builds_total", "Completed scans of the table.", f.Builds)
	w.counter("filter_false_positives_total", "Loads of keys that the filter held and the table did not.", f.FalsePositives)

	const name, help = "filter_false_positive_ratio", "Share of absent keys that pass the filter."
	w.with("kind", "target").gauge(name, help, f.TargetRate)
	w.with("kind", "predicted").gauge(name, help, f.PredictedRate)
	w.with("kind", "measured").gauge(name, help, f.MeasuredRate)
}

func (w writer) database(d doorlist.DatabaseStats) {
	w.gauge("database_lag_seconds", "The most that the feed can be behind.", d.Lag.Seconds())
	w.histogram("database_barrier_duration_seconds", "Barrier queries, each with its wait for the feed.", d.Barriers)
	w.counter("database_barrier_failures_total", "Barriers that failed or were too slow.", d.BarrierFailures)
	w.counter("database_settles_total", "Queries that asked whether changes were visible yet.", d.Settles)
	w.gauge("database_loads_running", "Loads in progress.", float64(d.LoadsRunning))
	w.gauge("database_loads_limit", "The budget: loads that may be in progress.", float64(d.MaxLoads))
}

func (w writer) fleet(f doorlist.FleetStats) {
	if f.Role == "" {
		return
	}
	w.with("role", f.Role).gauge("fleet_role", "The process's role in its fleet: reader or member.", 1)
	w.gauge("fleet_readers", "Readers that follow the database. There should be two.", float64(f.Readers))
	w.gauge("fleet_size", "Processes in the fleet.", float64(f.Size))
}

func one(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
