package doorlist

import (
	"time"

	"github.com/doorlist-go/doorlist/internal/core/keyset"
)

// A Tier is who answered a lookup.
type Tier uint8

// The tiers, in the order of a lookup.
const (
	TierNone     Tier = iota // nobody: the lookup failed
	TierRules                // the key is invalid
	TierLocal                // a value in this process
	TierFilter               // the filter lacks the key
	TierMarker               // a not-found marker in this process
	TierShared               // a value or a marker in the shared Cache
	TierDatabase             // Load

	// Tiers is the number of tiers.
	Tiers = iota
)

func (t Tier) String() string {
	return [Tiers]string{"none", "rules", "local", "filter", "marker", "shared", "database"}[t]
}

// State says whether a guard rejects absent keys. Answers are right in every state.
type State uint8

// The states.
const (
	Building State = iota // scanning the keys: absent ones go to the database
	Live                  // absent keys are rejected
	Open                  // the feed is in doubt: absent keys go to the database
)

func (s State) String() string { return [...]string{"building", "live", "open"}[s] }

// Stats is a snapshot of a guard. Its counts run from the guard's start.
type Stats struct {
	Table  string
	State  State
	Reason string // why it is in that state
	Ready  bool   // it has been live at least once
	// Refused says that the guard stays open until an operator applies the fix in Reason.
	Refused bool
	Alerts  []AlertKind

	// Answers counts lookups by the [Tier] that answered. Of the calls of
	// MayExist, only rejections are counted.
	Answers [Tiers]uint64
	Stale   uint64 // values served stale
	Shed    uint64 // lookups that found the budget spent

	Loads      Histogram // calls of Load
	LoadedKeys uint64    // keys passed to Load
	LoadErrors uint64
	Loading    int // keys being loaded, or waiting to be

	Values  int    // in the local cache
	Markers int    // in this process
	Changes uint64 // keys that the feed reported

	Filter FilterStats

	Audited         uint64 // answers checked against the database
	AuditMismatches uint64

	// SweepAge is the time since the last full scan or sweep of the keys began:
	// a row that bypassed the feed before then has been found. It is 0 until the
	// first scan ends.
	SweepAge time.Duration

	Database DatabaseStats
	Fleet    FleetStats
}

// FilterStats describes a guard's filter.
type FilterStats struct {
	// Kind is "bitmap", "bloom", "remote", or "none" before the first scan ends.
	Kind    string
	Keys    uint64  // estimated, for a Bloom filter
	Deleted uint64  // keys deleted since the scan, which the filter still holds
	Bytes   uint64  // of memory
	Fill    float64 // the share of a Bloom filter's bits that are set
	Builds  uint64  // completed scans

	// FalsePositives counts loads of keys that the filter held and the table did not.
	FalsePositives uint64

	// MeasuredRate is false positives / (false positives + rejections), over the
	// last 10,000 or more absent keys. It is 0 until this filter has seen that many.
	TargetRate, PredictedRate, MeasuredRate float64
}

// DatabaseStats describes what the tables of one database share, so it is the
// same for all their guards but for the lag of one that has lost its table.
type DatabaseStats struct {
	// Lag is the age of the last barrier that succeeded: the feed is at most
	// that far behind. An idle feed is confirmed four times a second. For a
	// table that cannot be followed, it is at least the time since it was lost.
	Lag time.Duration

	Barriers        Histogram // barrier queries, each with its wait for the feed
	BarrierFailures uint64    // those that failed or were too slow
	Settles         uint64    // queries that asked whether changes were visible yet
	LoadsRunning    int
	MaxLoads        int // how many may
}

// A Histogram counts durations.
type Histogram struct {
	Count   uint64
	Sum     time.Duration
	Buckets []Bucket // in rising order
}

// A Bucket counts all durations up to a bound, those of earlier buckets included.
type Bucket struct {
	UpTo  time.Duration
	Count uint64
}

// Stats returns the guard's state and counters.
func (g *Guard[K, V]) Stats() Stats {
	e, m, now := g.epoch.Load(), &g.metrics, g.db.now()
	s := Stats{
		Table:           e.table.Name,
		Ready:           m.builds.Load() > 0,
		Refused:         e.refused(),
		Alerts:          g.alerts.firing(),
		Stale:           m.stale.Load(),
		Shed:            m.shed.Load(),
		Loads:           snapshot(&m.loadTimes),
		LoadedKeys:      m.loadedKeys.Load(),
		LoadErrors:      m.loadErrors.Load(),
		Loading:         e.rows.board.len(),
		Values:          e.cache.values.Len(),
		Markers:         e.cache.markers.Len(),
		Changes:         m.changes.Load(),
		Filter:          filterStats(e.filter, m),
		Audited:         m.audited.Load(),
		AuditMismatches: m.mismatches.Load(),
		Database: DatabaseStats{
			Lag:             min(e.lag(now), now),
			Barriers:        snapshot(&g.db.barriers.Times),
			BarrierFailures: g.db.barriers.Failures.Load(),
			Settles:         snapshot(&g.db.settles.Times).Count,
		},
	}
	s.State, s.Reason = e.state()
	s.Database.LoadsRunning, s.Database.MaxLoads = g.db.budget.Use()
	if e.presence != e.rows {
		s.Loading += e.presence.board.len()
	}
	if s.Ready {
		s.SweepAge = max(now-time.Duration(m.sweptAt.Load()), 0)
	}
	if s.Ready && e.relayed != nil {
		s.SweepAge = e.relayed.SweepAge()
	}
	if source, ok := g.config.Source.(RelayedSource); ok {
		s.Fleet = source.FleetStats()
	}
	for tier := range s.Answers {
		s.Answers[tier] = m.answers.Sum(tier)
	}
	return s
}

func filterStats(f filter, m *metrics) FilterStats {
	s := FilterStats{Kind: f.kind(), Builds: m.builds.Load(), FalsePositives: m.falsePositives.Load(), TargetRate: keyset.TargetRate}
	if set := f.keys(); set != nil {
		of := set.Stats()
		s.Kind, s.Keys, s.Deleted, s.Bytes, s.Fill, s.PredictedRate = of.Kind, of.Keys, of.Deleted, of.Bytes, of.Fill, of.PredictedRate
	}
	if rate := m.measuredRate.Load(); rate != nil {
		s.MeasuredRate = *rate
	}
	return s
}
