package drill

import (
	"math"
	"slices"
	"time"

	"github.com/doorlist-go/doorlist/internal/app/httpapi"
)

// A Report is the outcome of a drill.
type Report struct {
	Pattern  Pattern `json:"pattern"`
	Table    string  `json:"table"`
	Seconds  float64 `json:"seconds"`
	Requests uint64  `json:"requests"`
	Expiries uint64  `json:"expiries"` // times that the drill dropped its keys from the cache

	// EndedEarly is why the drill could not go on, if it could not.
	EndedEarly string `json:"ended_early,omitempty"`

	Statuses map[string]uint64 `json:"statuses"`
	Tiers    map[string]uint64 `json:"tiers"`
	Latency  Latency           `json:"latency_ms"`

	// These are the server's figures, so they include its other clients' traffic.
	Loads      uint64 `json:"loads"`
	FeedChecks uint64 `json:"feed_checks"`
	State      string `json:"state"`

	latencies []float32 // in milliseconds
}

// Latency is in milliseconds, from the sending of a request to the end of its answer.
type Latency struct {
	P50 float32 `json:"p50"`
	P90 float32 `json:"p90"`
	P99 float32 `json:"p99"`
	Max float32 `json:"max"`
}

func newReport(c Config) Report {
	return Report{Pattern: c.Pattern, Table: c.Table, Statuses: map[string]uint64{}, Tiers: map[string]uint64{}}
}

func (r *Report) add(status, tier string, took time.Duration) {
	r.Requests++
	r.Statuses[status]++
	if tier != "" {
		r.Tiers[tier]++
	}
	r.latencies = append(r.latencies, float32(took.Microseconds())/1000)
}

func (r *Report) finish(elapsed time.Duration, before, after httpapi.Status) {
	r.Seconds, r.State = elapsed.Round(time.Millisecond).Seconds(), after.State
	r.Loads = growth(before.Loads, after.Loads)
	r.FeedChecks = growth(before.Database.Barriers, after.Database.Barriers) + growth(before.Database.Settles, after.Database.Settles)
	if len(r.latencies) == 0 {
		return
	}
	slices.Sort(r.latencies)
	quantile := func(q float64) float32 { return r.latencies[int(math.Ceil(q*float64(len(r.latencies))))-1] }
	r.Latency = Latency{quantile(0.5), quantile(0.9), quantile(0.99), quantile(1)}
}

// growth is how far a counter has risen, from zero if the server has restarted.
func growth(before, after uint64) uint64 {
	if after < before {
		return after
	}
	return after - before
}
