package fleet

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/doorlist-go/doorlist"
)

// A history is what has been committed: keys "k1" to the last inserted, of which
// the first few are updated to ever higher numbers.
type history struct {
	inserted atomic.Int64
	versions [4]atomic.Int64
	// These count the answers that did not come from the database.
	rejections, cached atomic.Int64
}

// The seed fixes the faults and the work. The order of goroutines still varies.
func TestSimulation(t *testing.T) {
	for seed := range uint64(4) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			simulate(t, seed, func(r *rig) { r.runSimulation(seed) })
		})
	}
}

func (r *rig) runSimulation(seed uint64) {
	var h history
	for k := range h.versions {
		r.table.Put(fmt.Sprint("hot", k), "0")
	}
	ctx, stop := context.WithCancel(r.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	streams := uint64(1)
	source := func() *rand.Rand { streams++; return rand.New(rand.NewPCG(seed, streams)) }
	start := func() {
		p, random := r.start(fresh), source()
		running.Go(func() { r.check(ctx, p, &h, random) })
	}
	for range 5 {
		start()
	}
	writes, delays, faults := source(), source(), source()
	running.Go(func() { r.write(ctx, &h, writes) })
	running.Go(func() { // barriers take time, so that a request can come during one
		for ctx.Err() == nil {
			open := r.table.Barriers.Shut()
			time.Sleep(upTo(delays, 20*time.Millisecond))
			open()
			time.Sleep(upTo(delays, 20*time.Millisecond))
		}
	})

	for range 15 {
		r.injectFault(faults, start)
		time.Sleep(upTo(faults, 2*time.Second))
	}
	r.network.change(func() { r.network.weather = weather{} })
	stop()
	r.awaitLive(10 * time.Second)
	r.await(10*time.Second, "two readers are left", func() bool { return len(r.withRole(roleReader)) == wantedReaders })
	if h.rejections.Load() < 500 || h.cached.Load() < 200 {
		r.Errorf("only %d rejections and %d cached values were checked", h.rejections.Load(), h.cached.Load())
	}
}

func upTo(random *rand.Rand, d time.Duration) time.Duration {
	return time.Duration(random.Int64N(int64(d)))
}

func (r *rig) injectFault(random *rand.Rand, start func()) {
	n, victim := r.network, r.processes[random.IntN(len(r.processes))]
	if readers := r.withRole(roleReader); len(readers) > 0 && random.IntN(3) > 0 {
		victim = readers[random.IntN(len(readers))]
	}
	chance := func(most float64) float64 { return most * random.Float64() * float64(random.IntN(2)) }
	n.change(func() {
		n.weather = weather{lose: chance(0.01), repeat: chance(0.2), delay: chance(0.01), replay: chance(0.3), leaseToAll: random.IntN(2) == 0}
	})
	switch length := upTo(random, 3*time.Second); random.IntN(8) {
	case 0: // a pause
		n.change(func() { victim.link.stalled = time.Now().Add(length) })
	case 1: // a split
		n.change(func() { victim.link.cut = true })
		time.Sleep(length)
		n.change(func() { victim.link.cut = false })
	case 2: // a crash or a restart
		n.change(func() { victim.link.cut = random.IntN(2) == 0 })
		r.stop(victim)
		start()
	case 3: // a flush
		n.change(func() { clear(n.leases) })
	case 4:
		victim.feed.Tell(func(s doorlist.Sink) { s.Lost(errors.New("the table was altered")) })
	case 5:
		ctx, cancel := context.WithTimeout(r.Context(), length)
		defer cancel()
		_ = victim.Rebuild(ctx) // it goes on in the background
	}
}

// write commits changes that are logged some time before they are visible.
func (r *rig) write(ctx context.Context, h *history, random *rand.Rand) {
	for ; ctx.Err() == nil; time.Sleep(upTo(random, 10*time.Millisecond)) {
		k := random.IntN(4 * len(h.versions))
		key, counter := fmt.Sprint("k", h.inserted.Load()+1), &h.inserted
		if k < len(h.versions) {
			key, counter = fmt.Sprint("hot", k), &h.versions[k]
		}
		commit := r.table.BeginPut(key, fmt.Sprint(counter.Load()+1))
		time.Sleep(upTo(random, 8*time.Millisecond) * time.Duration(random.IntN(2)))
		commit()
		counter.Add(1)
	}
}

// check holds each answer against what was committed before the lookup began.
func (r *rig) check(ctx context.Context, p *process, h *history, random *rand.Rand) {
	for ; ctx.Err() == nil; time.Sleep(upTo(random, 8*time.Millisecond)) {
		last, k := h.inserted.Load(), random.IntN(len(h.versions))
		old := 1 + random.Int64N(last+1)
		keys := []string{fmt.Sprint("k", last), fmt.Sprint("K", old), fmt.Sprint("k", last+1), fmt.Sprint("hot", k)}
		exists, version := []bool{last > 0, old <= last, false, true}, h.versions[k].Load()
		maybe, results := make([]bool, len(keys)), make([]doorlist.Result[string], len(keys))
		if p.LookupMany(ctx, keys, results); errors.Is(p.MayExistMany(ctx, keys, maybe), doorlist.ErrClosed) {
			return
		}
		for i, got := range results {
			if exists[i] && (errors.Is(got.Err, doorlist.ErrNotFound) || !maybe[i]) {
				r.Errorf("row %s was hidden: the tier was %v, and MayExist said %v", keys[i], got.Tier, maybe[i])
				return
			}
		}
		hot := results[3]
		if got, _ := strconv.ParseInt(hot.Value, 10, 64); hot.Err == nil && got < version {
			r.Errorf("%s was %d from tier %v, after the commit of %d", keys[3], got, hot.Tier, version)
			return
		}
		h.rejections.Add(int64(flag(results[2].Tier == doorlist.TierFilter)))
		h.cached.Add(int64(flag(hot.Tier == doorlist.TierLocal)))
	}
}
