package tables

import (
	"slices"

	"github.com/doorlist-go/doorlist"
)

// Stats is [Guard.Stats]. Of several shards it gives the worst state, with that
// shard's reason, database and fleet, the sums of counts, and the highest of rates and ages.
func (r *Router) Stats() doorlist.Stats {
	var total doorlist.Stats
	for i, shard := range r.table.Shards {
		s := shard.Stats()
		if s.State != doorlist.Live {
			s.Reason = shard.label(s.Reason)
		}
		if i == 0 {
			total = s
		} else {
			addState(&total, s)
			addCounts(&total, s)
			addFilter(&total.Filter, s.Filter)
		}
	}
	return total
}

func addState(total *doorlist.Stats, s doorlist.Stats) {
	worsening := []doorlist.State{doorlist.Live, doorlist.Building, doorlist.Open}
	lag := max(total.Database.Lag, s.Database.Lag)
	if slices.Index(worsening, s.State) > slices.Index(worsening, total.State) || s.Refused && !total.Refused {
		total.State, total.Reason, total.Refused, total.Database, total.Fleet = s.State, s.Reason, s.Refused, s.Database, s.Fleet
	}
	total.Database.Lag, total.SweepAge = lag, max(total.SweepAge, s.SweepAge)
	if total.Ready = total.Ready && s.Ready; !total.Ready {
		total.SweepAge = 0 // some shard has had no scan
	}
	total.Alerts = slices.Compact(slices.Sorted(slices.Values(slices.Concat(total.Alerts, s.Alerts))))
}

func addCounts(total *doorlist.Stats, s doorlist.Stats) {
	for tier, n := range s.Answers {
		total.Answers[tier] += n
	}
	total.Stale += s.Stale
	total.Shed += s.Shed
	total.Loads = doorlist.Histogram{Count: total.Loads.Count + s.Loads.Count, Sum: total.Loads.Sum + s.Loads.Sum}
	total.LoadedKeys += s.LoadedKeys
	total.LoadErrors += s.LoadErrors
	total.Loading += s.Loading
	total.Values += s.Values
	total.Markers += s.Markers
	total.Changes += s.Changes
	total.Audited += s.Audited
	total.AuditMismatches += s.AuditMismatches
}

func addFilter(total *doorlist.FilterStats, f doorlist.FilterStats) {
	if total.Kind != "none" && f.Kind != "bitmap" { // the least exact kind stands for all
		total.Kind = f.Kind
	}
	total.Keys += f.Keys
	total.Deleted += f.Deleted
	total.Bytes += f.Bytes
	total.Builds += f.Builds
	total.FalsePositives += f.FalsePositives
	total.Fill = max(total.Fill, f.Fill)
	total.TargetRate = max(total.TargetRate, f.TargetRate)
	total.PredictedRate = max(total.PredictedRate, f.PredictedRate)
	total.MeasuredRate = max(total.MeasuredRate, f.MeasuredRate)
}
