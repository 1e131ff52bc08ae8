package httpapi

import (
	"net/http"
	"slices"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/app/tables"
)

// Status is [doorlist.Stats] under names that are stable.
type Status struct {
	Name            string               `json:"name"`
	Aliases         []string             `json:"aliases"`
	State           string               `json:"state"`
	Reason          string               `json:"reason"`
	Ready           bool                 `json:"ready"`
	Refused         bool                 `json:"refused"`
	Alerts          []doorlist.AlertKind `json:"alerts"`
	LagSeconds      float64              `json:"lag_seconds"`
	SweepAgeSeconds float64              `json:"sweep_age_seconds"`
	Shared          bool                 `json:"shared"`
	KeyParts        int                  `json:"key_parts"`
	Many            bool                 `json:"many"`

	Answers         map[string]uint64 `json:"answers"`
	Stale           uint64            `json:"stale"`
	Shed            uint64            `json:"shed"`
	Loads           uint64            `json:"loads"`
	LoadedKeys      uint64            `json:"loaded_keys"`
	LoadErrors      uint64            `json:"load_errors"`
	Values          int               `json:"values"`
	Markers         int               `json:"markers"`
	Changes         uint64            `json:"changes"`
	Audited         uint64            `json:"audited"`
	AuditMismatches uint64            `json:"audit_mismatches"`

	Filter   FilterStatus   `json:"filter"`
	Database DatabaseStatus `json:"database"`
	Fleet    FleetStatus    `json:"fleet,omitzero"`
	Shards   []Status       `json:"shards,omitempty"`
}

// FleetStatus is [doorlist.FleetStats] under names that are stable.
type FleetStatus struct {
	Role    string `json:"role"`
	ID      string `json:"id"`
	Reader  string `json:"reader"`
	Readers int    `json:"readers"`
	Size    int    `json:"size"`
}

// FilterStatus is [doorlist.FilterStats] under names that are stable.
type FilterStatus struct {
	Kind           string  `json:"kind"`
	Keys           uint64  `json:"keys"`
	Deleted        uint64  `json:"deleted"`
	Bytes          uint64  `json:"bytes"`
	Fill           float64 `json:"fill"`
	Builds         uint64  `json:"builds"`
	FalsePositives uint64  `json:"false_positives"`
	TargetRate     float64 `json:"target_rate"`
	PredictedRate  float64 `json:"predicted_rate"`
	MeasuredRate   float64 `json:"measured_rate"`
}

// DatabaseStatus is what the tables of one database share.
type DatabaseStatus struct {
	Barriers        uint64 `json:"barriers"`
	BarrierFailures uint64 `json:"barrier_failures"`
	Settles         uint64 `json:"settles"`
	LoadsRunning    int    `json:"loads_running"`
	MaxLoads        int    `json:"max_loads"`
}

func statusOf(table *tables.Served) Status {
	status := newStatus(table, table.Name, table.Guard.Stats())
	status.Aliases = append(status.Aliases, table.Aliases...)
	if table.Sharded() {
		for _, shard := range table.Shards {
			status.Shards = append(status.Shards, newStatus(table, shard.Name, shard.Stats()))
		}
	}
	return status
}

func newStatus(table *tables.Served, name string, s doorlist.Stats) Status {
	f, db := s.Filter, s.Database
	answers := make(map[string]uint64, doorlist.Tiers)
	for tier, n := range s.Answers {
		answers[doorlist.Tier(tier).String()] = n
	}
	return Status{
		Name: name, Aliases: []string{}, KeyParts: table.KeyParts(), Many: table.List,
		State: s.State.String(), Reason: s.Reason, Ready: s.Ready, Refused: s.Refused,
		Alerts:     append([]doorlist.AlertKind{}, s.Alerts...),
		LagSeconds: db.Lag.Seconds(), SweepAgeSeconds: s.SweepAge.Seconds(), Shared: table.Shared,

		Answers: answers, Stale: s.Stale, Shed: s.Shed,
		Loads: s.Loads.Count, LoadedKeys: s.LoadedKeys, LoadErrors: s.LoadErrors,
		Values: s.Values, Markers: s.Markers, Changes: s.Changes,
		Audited: s.Audited, AuditMismatches: s.AuditMismatches,

		Filter: FilterStatus{
			Kind: f.Kind, Keys: f.Keys, Deleted: f.Deleted, Bytes: f.Bytes, Fill: f.Fill,
			Builds: f.Builds, FalsePositives: f.FalsePositives,
			TargetRate: f.TargetRate, PredictedRate: f.PredictedRate, MeasuredRate: f.MeasuredRate,
		},
		Database: DatabaseStatus{
			Barriers: db.Barriers.Count, BarrierFailures: db.BarrierFailures, Settles: db.Settles,
			LoadsRunning: db.LoadsRunning, MaxLoads: db.MaxLoads,
		},
		Fleet: FleetStatus(s.Fleet),
	}
}

func (h *handler) status(w http.ResponseWriter, _ *http.Request, table *tables.Served) {
	writeJSON(w, http.StatusOK, statusOf(table))
}

func (h *handler) list(w http.ResponseWriter, _ *http.Request) {
	list := struct {
		Tables []Status `json:"tables"`
		Demo   bool     `json:"demo,omitempty"`
	}{Tables: []Status{}, Demo: h.Demo != nil}
	for _, table := range h.Tables.All() {
		list.Tables = append(list.Tables, statusOf(table))
	}
	writeJSON(w, http.StatusOK, list)
}

// ready waits for first scans, but not for an open table, which may stay so until
// an operator acts. It stays 200 once reached: a fleet loses or regains its feed
// all at once, and must not all leave the load balancer. It names no table,
// since it needs no token.
func (h *handler) ready(w http.ResponseWriter, _ *http.Request) {
	if !h.wasReady.Load() && slices.ContainsFunc(h.Tables.All(), inFirstScan) {
		fail(w, http.StatusServiceUnavailable, "not_ready", "a table's filter is still being built")
		return
	}
	h.wasReady.Store(true)
	writeJSON(w, http.StatusOK, map[string]string{"status": "ready"})
}

func inFirstScan(table *tables.Served) bool {
	return slices.ContainsFunc(table.Shards, func(shard *tables.Shard) bool {
		s := shard.Stats()
		return !s.Ready && s.State == doorlist.Building
	})
}
