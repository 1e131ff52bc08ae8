package torture

import (
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/doorlist-go/doorlist"
)

// shownFailures is how many failures of each kind are described.
const shownFailures = 3

// A report holds a run's figures, and the last lines of its log.
type report struct {
	*testing.T
	answers                       [doorlist.Tiers]atomic.Int64
	errors, commits, failedWrites atomic.Int64
	troubles                      atomic.Int64 // errors, and sightings of a guard that is not live

	hidden, stale, disturbances, slowRecoveries, harmedWrites atomic.Int64 // each fails the run

	// These belong to the test's goroutine.
	faults            int
	byFault           map[string]faultFigures
	scans, mismatches uint64

	mu     sync.Mutex
	lines  []string
	writes []time.Duration // those made with no fault in the database
}

type faultFigures struct {
	count         int
	live, drained time.Duration // the longest until every guard was live, and made no errors
}

func (r *report) Write(line []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.lines = append(r.lines[max(0, len(r.lines)-24):], string(line))
	return len(line), nil
}

func (r *report) logger(now func() moment) *slog.Logger {
	return slog.New(slog.NewTextHandler(r, &slog.HandlerOptions{ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
		if a.Key == slog.TimeKey {
			return slog.Duration(a.Key, now().Round(time.Millisecond))
		}
		return a
	}}))
}

func (r *report) recent() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return strings.Join(r.lines, "")
}

func (r *report) fail(count *atomic.Int64, err error) {
	if count.Add(1) <= shownFailures {
		r.Errorf("%v\n%s", err, r.recent())
	}
}

func (r *report) watchWrite(took time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.writes = append(r.writes, took)
}

func (r *report) wrong(err error) {
	if errors.Is(err, errHidden) {
		r.fail(&r.hidden, err)
	} else {
		r.fail(&r.stale, err)
	}
}

func (r *report) answered() (n int) {
	for i := range r.answers {
		n += int(r.answers[i].Load())
	}
	return n
}

func (r *report) recovered(fault string, live, drained time.Duration) {
	f := r.byFault[fault]
	r.byFault[fault] = faultFigures{f.count + 1, max(f.live, live), max(f.drained, drained)}
}

// retire takes the last figures of a guard. The audit repairs what it finds, so
// a mismatch may be the only trace of a wrong answer.
func (r *report) retire(s doorlist.Stats) {
	r.scans += s.Filter.Builds
	if r.mismatches += s.AuditMismatches; s.AuditMismatches > 0 {
		r.Errorf("the audit found %d mismatches", s.AuditMismatches)
	}
}

func (r *report) print(rows int, took time.Duration) {
	var out strings.Builder
	fmt.Fprintf(&out, "%d rows, %v: %d faults, %d commits (%d writes failed), %d scans\n",
		rows, took.Round(time.Second), r.faults, r.commits.Load(), r.failedWrites.Load(), r.scans)
	fmt.Fprintf(&out, "%d lookups answered (", r.answered())
	for tier := doorlist.TierLocal; tier < doorlist.Tiers; tier++ {
		fmt.Fprintf(&out, "%v %d, ", tier, r.answers[tier].Load())
	}
	fmt.Fprintf(&out, "and %d errors)\n", r.errors.Load())
	fmt.Fprintf(&out, "%d rows hidden, %d values left stale, %d audit mismatches\n", r.hidden.Load(), r.stale.Load(), r.mismatches)
	if slices.Sort(r.writes); len(r.writes) > 0 {
		n := len(r.writes)
		fmt.Fprintf(&out, "%d writes watched: %d harmed, p99 %v, the slowest %v\n", n, r.harmedWrites.Load(), r.writes[n*99/100], r.writes[n-1])
	}
	if *long {
		fmt.Fprintf(&out, "%d errors or open guards between faults, %d slow recoveries\n", r.disturbances.Load(), r.slowRecoveries.Load())
	}
	fmt.Fprintf(&out, "%-50s %5s %12s %16s\n", "fault", "times", "live within", "no errors after")
	for _, name := range slices.Sorted(maps.Keys(r.byFault)) {
		f := r.byFault[name]
		fmt.Fprintf(&out, "%-50s %5d %11.2fs %15.2fs\n", name, f.count, f.live.Seconds(), f.drained.Seconds())
	}
	r.Log(out.String())
}
