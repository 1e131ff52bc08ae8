package doorlist

import (
	"fmt"
	"sync/atomic"
	"time"

	"github.com/doorlist-go/doorlist/internal/core/metric"
)

type metrics struct {
	answers metric.Counters // by tier

	stale, shed            atomic.Uint64
	loadedKeys, loadErrors atomic.Uint64
	changes, builds        atomic.Uint64
	audited, mismatches    atomic.Uint64
	falsePositives         atomic.Uint64
	mismatch               atomic.Pointer[error] // what the last one means
	measuredRate           atomic.Pointer[float64]
	loadTimes              metric.Histogram
	sweptAt                atomic.Int64 // when the last full scan or sweep began, by the database's clock
}

func (m *metrics) count(tier Tier, stale bool) {
	m.answers.Add(int(tier), 1)
	if stale {
		m.stale.Add(1)
	}
}

func (m *metrics) countLoad(keys int, took time.Duration, failed bool) {
	m.loadTimes.Observe(took)
	m.loadedKeys.Add(uint64(keys))
	if failed {
		m.loadErrors.Add(1)
	}
}

func (m *metrics) noteMismatches(n int, meaning error) {
	m.mismatch.Store(&meaning)
	m.mismatches.Add(uint64(n))
}

// mismatchDetail describes the wrong answers found so far.
func (m *metrics) mismatchDetail() string {
	detail := fmt.Sprintf("%d wrong answers found so far", m.mismatches.Load())
	if meaning := m.mismatch.Load(); meaning != nil {
		detail += ": " + (*meaning).Error()
	}
	return detail
}

// noteSweep records a finished scan or sweep. A slow one may end after a later one.
func (m *metrics) noteSweep(began time.Duration) {
	m.sweptAt.Store(max(int64(began), m.sweptAt.Load()))
}

func snapshot(h *metric.Histogram) (s Histogram) {
	count, sum := h.Read(func(upTo time.Duration, count uint64) { s.Buckets = append(s.Buckets, Bucket{upTo, count}) })
	s.Count, s.Sum = count, sum
	return s
}
