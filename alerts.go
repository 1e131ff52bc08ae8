package doorlist

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/doorlist-go/doorlist/internal/core/keyset"
)

// An Alert says that a guard needs attention, or no longer does.
type Alert struct {
	Table    string
	Kind     AlertKind
	Resolved bool
	Detail   string
}

// AlertKind is the condition behind an [Alert].
type AlertKind string

// The kinds of alert.
const (
	// AlertFalsePositives: the measured false-positive rate is over 1%.
	AlertFalsePositives AlertKind = "false_positives"
	// AlertOpen: the guard has been open for 10 s in all since it was last live,
	// or stays open until an operator acts.
	AlertOpen AlertKind = "open"
	// AlertOverloaded: lookups were shed within the last 10 s.
	AlertOverloaded AlertKind = "overloaded"
	// AlertLoadsFailing: the last three loads failed, the last of them within 10 s,
	// or a column that the guard reads has been dropped.
	AlertLoadsFailing AlertKind = "loads_failing"
	// AlertAuditMismatch: the audit or the sweep found a wrong answer, and the guard has not
	// been rebuilt since. For a value of a Load's, which is only dropped, it resolves at once.
	AlertAuditMismatch AlertKind = "audit_mismatch"
	// AlertNoSecondReader: the guard's fleet has had fewer than two readers for 10 s.
	AlertNoSecondReader AlertKind = "no_second_reader"
)

const (
	watchEvery = time.Second
	alertAfter = 10 // ticks

	// rateSamples is how many absent keys make one measurement of the rate.
	rateSamples = 10_000
	alertRate   = 10 * keyset.TargetRate
)

type alertSet struct {
	mu    sync.Mutex
	kinds map[AlertKind]bool
}

// set reports whether that changed anything.
func (a *alertSet) set(kind AlertKind, firing bool) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.kinds[kind] == firing {
		return false
	}
	if a.kinds == nil {
		a.kinds = map[AlertKind]bool{}
	}
	if a.kinds[kind] = true; !firing {
		delete(a.kinds, kind)
	}
	return true
}

func (a *alertSet) firing() []AlertKind {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Sorted(maps.Keys(a.kinds))
}

// watch measures the guard every second, raises alerts, and asks for a rebuild
// when the filter has worn out.
func (g *Guard[K, V]) watch() {
	var last, window, built Stats // at the last tick, the start of the measurement, and the last scan
	var openTicks, shedTicks, errorTicks, oneReaderTicks int
	var wornAt time.Time
	for g.db.tick(g.ctx, watchEvery) {
		s := g.Stats()

		if s.Filter.Builds > built.Filter.Builds {
			built = last
			built.Filter.Builds = s.Filter.Builds
		}
		if s.Filter.Builds > max(window.Filter.Builds, 1) { // the measurement was of another filter
			s.Filter.MeasuredRate, window = 0, s
			g.metrics.measuredRate.Store(nil)
		}
		wrong := s.Filter.FalsePositives - window.Filter.FalsePositives
		if n := wrong + s.Answers[TierFilter] - window.Answers[TierFilter]; n >= rateSamples {
			s.Filter.MeasuredRate, window = float64(wrong)/float64(n), s
			g.metrics.measuredRate.Store(new(s.Filter.MeasuredRate))
		}
		if e := g.epoch.Load(); s.State == Live && time.Since(wornAt) > wornEvery && e.worn(s.Filter, s.Changes-built.Changes) {
			wornAt = time.Now()
			g.rebuilds.request()
		}

		switch s.State {
		case Live:
			openTicks = 0
		case Open:
			openTicks++
		case Building:
		}
		if shedTicks--; s.Shed > last.Shed {
			shedTicks = alertAfter
		}
		if errorTicks--; s.LoadErrors > last.LoadErrors {
			errorTicks = alertAfter
		}
		if oneReaderTicks++; s.Fleet.Role == "" || s.Fleet.Readers >= 2 {
			oneReaderTicks = 0
		}
		failures, loadErr := g.rows.health.failures()
		mismatch := s.AuditMismatches > last.AuditMismatches || s.State != Live && slices.Contains(s.Alerts, AlertAuditMismatch)

		g.alert(s.Table, AlertFalsePositives, s.Filter.MeasuredRate > alertRate,
			func() string { return fmt.Sprintf("%.3g%% of absent keys pass the filter", 100*s.Filter.MeasuredRate) })
		g.alert(s.Table, AlertOpen, openTicks >= alertAfter || s.Refused, func() string { return s.Reason })
		g.alert(s.Table, AlertOverloaded, shedTicks > 0, func() string { return fmt.Sprintf("%d lookups shed so far", s.Shed) })
		_, dropped := errors.AsType[*ColumnError](loadErr)
		g.alert(s.Table, AlertLoadsFailing, failures >= 3 && errorTicks > 0 || failures > 0 && dropped, func() string { return fmt.Sprint(loadErr) })
		g.alert(s.Table, AlertAuditMismatch, mismatch, g.metrics.mismatchDetail)
		g.alert(s.Table, AlertNoSecondReader, oneReaderTicks >= alertAfter,
			func() string { return fmt.Sprintf("the fleet has %d of its 2 readers", s.Fleet.Readers) })
		last = s
	}
}

func (g *Guard[K, V]) alert(table string, kind AlertKind, firing bool, describe func() string) {
	if !g.alerts.set(kind, firing) {
		return
	}
	detail := describe()
	if firing {
		g.log.Error("alert", "alert", kind, "detail", detail)
	} else {
		g.log.Info("alert resolved", "alert", kind, "detail", detail)
	}
	if g.config.OnAlert != nil {
		alert := Alert{Table: table, Kind: kind, Resolved: !firing, Detail: detail}
		_ = g.protect("OnAlert", func() { g.config.OnAlert(alert) }) // it has been logged
	}
}
