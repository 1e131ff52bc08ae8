package doorlist

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/doorlist-go/doorlist/internal/core/keyset"
	"github.com/doorlist-go/doorlist/internal/core/wait"
	"github.com/robfig/cron/v3"
)

// Rebuild scans the table again, which sheds deleted keys from the filter, and
// waits for the new filter. The old one serves meanwhile. Calls made together
// share one scan, and the rebuild goes on if ctx ends.
func (g *Guard[K, V]) Rebuild(ctx context.Context) error {
	select {
	case <-g.rebuilds.request():
		return nil
	case <-g.ctx.Done():
		return ErrClosed
	case <-ctx.Done():
		return ctx.Err()
	}
}

// rebuildRequests holds those who wait for a scan that begins after they asked.
type rebuildRequests struct {
	wake chan struct{}

	mu      sync.Mutex
	waiting chan struct{}   // closed by a scan that has not begun
	taken   []chan struct{} // closed by the next scan to succeed
	ticket  uint64          // names the last of those, or is 0
}

func (r *rebuildRequests) request() <-chan struct{} { //nolint:unparam // Rebuild waits on it, in generic code that the linter skips
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.waiting == nil {
		r.waiting = make(chan struct{})
		r.wake <- struct{}{} // it has room: begin empties it along with waiting
	}
	return r.waiting
}

// begin returns 0 unless anyone has asked for the scan that is about to start. A
// retry gets the same ticket, unless someone has asked since.
func (r *rebuildRequests) begin() (ticket uint64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.waiting != nil {
		r.taken, r.waiting, r.ticket = append(r.taken, r.waiting), nil, rand.Uint64()|1
	}
	select {
	case <-r.wake:
	default:
	}
	return r.ticket
}

func (r *rebuildRequests) succeed() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, done := range r.taken {
		close(done)
	}
	r.taken, r.ticket = nil, 0
}

func (g *Guard[K, V]) rebuildOn(schedule cron.Schedule) {
	for {
		next := schedule.Next(time.Now())
		if next.IsZero() || wait.Sleep(g.ctx, time.Until(next)) != nil {
			return
		}
		g.rebuilds.request()
	}
}

// A scanPace backs off between scans, so that a stream of DDL or of requests
// cannot become a stream of table scans.
type scanPace struct {
	ended time.Time
	pause time.Duration
}

func (p *scanPace) wait(ctx context.Context) error {
	return wait.Sleep(ctx, time.Until(p.ended.Add(p.pause)))
}

// note doubles the pause, up to 2 s after a scan of under 2.5 s, so that such a
// guard is live within 5 s of any fault. Each second of a longer scan adds four
// to that limit, so that long scans take about a fifth of the time. A calm
// minute resets the pause.
func (p *scanPace) note(began time.Time) {
	if began.Sub(p.ended) > p.pause+time.Minute {
		p.pause = 0
	}
	p.ended = time.Now()
	p.pause = min(max(2*p.pause, 100*time.Millisecond), max(2*time.Second, 4*(p.ended.Sub(began)-2*time.Second)))
}

// keepBuilt builds e's filter, and again on each request, until e is lost.
func (g *Guard[K, V]) keepBuilt(e *epoch[K, V], pace *scanPace) {
	var outdated <-chan struct{}
	if e.relayed != nil {
		outdated = e.relayed.Outdated()
	}
	for pace.wait(e.ctx) == nil {
		began, clock := time.Now(), g.db.now()
		err := e.build(g.rebuilds.begin())
		pace.note(began)
		if e.ctx.Err() != nil {
			break
		}
		if err != nil {
			g.log.Warn("cannot build the filter; trying again", "reason", err)
			e.buildFailure.Store(&err)
			continue
		}

		g.metrics.noteSweep(clock)
		e.buildFailure.Store(nil)
		g.metrics.builds.Add(1)
		g.log.Info("the guard is live", "scan", time.Since(began).Round(time.Millisecond))
		select {
		case <-g.ready:
		default:
			close(g.ready)
		}
		g.rebuilds.succeed()
		select {
		case <-g.rebuilds.wake:
		case <-outdated:
		case <-e.ctx.Done():
		}
	}
}

// build makes a new filter beside the old one, and swaps it in.
func (e *epoch[K, V]) build(ticket uint64) error {
	db := e.guard.db
	if err := db.scans.Acquire(e.ctx, 1); err != nil {
		return err
	}
	defer db.scans.Release(1)

	// The feed fills the new filter too by the time that this runs. All that it
	// delivered before is visible once settled, and so is in the scan.
	around := func(scan func() error) error {
		if err := e.cache.changes.Settle(e.ctx, db.settles); err != nil {
			return fmt.Errorf("wait for commits to become visible: %w", err)
		}
		if err := scan(); err != nil {
			return fmt.Errorf("scan the keys: %w", err)
		}
		// The barrier brings the keys that moved during the scan, and word of any DDL.
		if err := db.barriers.Wait(e.ctx); err != nil {
			return fmt.Errorf("catch up with the feed: %w", err)
		}
		return nil
	}
	err := e.filter.build(e.ctx, buildJob{table: e.table, scan: e.subscription.Scan, around: around}, ticket)
	if err == nil {
		e.built.Store(true)
	}
	return err
}

// wornEvery is the shortest time between rebuilds that the guard asks for itself.
const wornEvery = time.Minute

// worn reports whether a rebuild would make the filter better: it lets too many
// absent keys through and has changed since its scan, or most of its memory
// holds deleted keys.
func (e *epoch[K, V]) worn(s FilterStats, changes uint64) bool {
	f := e.filter.keys()
	if f == nil {
		return false
	}
	gone := s.Deleted
	if e.guard.config.Where != "" { // any write may have taken a row out
		gone = changes
	}
	changed := gone > f.Scanned/1000 || s.Keys > 2*f.Scanned
	return changed && s.MeasuredRate > 2*keyset.TargetRate || s.Deleted > max(s.Keys/2, 1_000_000)
}
