package torture

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"regexp"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/doorlist-go/doorlist"
)

// calmSpell is how long the guards are watched between two faults.
const calmSpell = 250 * time.Millisecond

// A run is one scenario under way. Its methods that can end the test run only
// on the test's goroutine, which injects the faults.
type run struct {
	*testing.T
	scenario
	size
	seed   uint64
	random *rand.Rand

	server    server
	cache     sharedCache
	instances []*instance
	history   *history
	writes    writes
	swept     int // how many writes have been checked

	began  time.Time
	report *report
	log    *slog.Logger
	// spell is odd while the guards must be live and make no errors.
	spell atomic.Int64
	// writersSpell is odd while the application's writes must succeed, and promptly.
	writersSpell atomic.Int64
}

func newRun(t *testing.T, s scenario, size size, seed uint64) *run {
	r := &run{T: t, scenario: s, size: size, seed: seed, history: newHistory(size.rows)}
	r.random = r.newRandom(0)
	r.server = s.start(t, s.feed)
	guards := 2
	if s.redis != nil {
		r.cache, guards = s.redis(t), 3
	}
	if s.fleet {
		guards, r.recovery = fleetSize, r.recovery+leaseLife
		if !*long {
			r.pause *= 3 // to spare the processors
		}
	}
	r.createTables()

	r.began, r.report = time.Now(), &report{T: t, byFault: map[string]faultFigures{}}
	t.Cleanup(func() { r.report.print(r.rows, r.now()) })
	r.log = r.report.logger(r.now)
	r.setUp()
	for n := range guards {
		r.instances = append(r.instances, r.newInstance(n))
	}
	return r
}

func (r *run) now() moment { return time.Since(r.began) }

func (r *run) newRandom(worker int) *rand.Rand { return rand.New(rand.NewPCG(r.seed, uint64(worker))) }

func (r *run) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *run) torture() {
	stop := r.startWorkers()
	defer stop()

	r.recover("start-up", patience)
	faults := r.chooseFaults()
	for r.report.faults < max(r.faults, len(faults)) || r.report.answered() < r.lookups {
		if r.report.faults%len(faults) == 0 {
			r.random.Shuffle(len(faults), func(i, j int) { faults[i], faults[j] = faults[j], faults[i] })
		}
		r.strike(faults[r.report.faults%len(faults)])
	}

	stop()
	r.swept = 0
	r.sweep()
	r.sweepFilters()
}

func (r *run) chooseFaults() []fault {
	faults := slices.Concat(tableFaults(), outsideDatabase(guardFaults()), r.server.faults)
	if r.server.addr != "" {
		faults = append(faults, outsideDatabase(networkFaults())...)
	}
	if r.redis != nil {
		faults = slices.Concat(outsideDatabase(r.cache.faults), outsideDatabase(guardFaults()), []fault{{name: "table swapped", inject: swapTable}})
	}
	if r.fleet {
		faults = slices.Concat(outsideDatabase(slices.Concat(openingMembers(r.cache.faults), guardFaults(), fleetFaults())),
			[]fault{{name: "table swapped", inject: swapTable}, r.server.killed})
	}
	pattern := *only
	if pattern == "" && !*long {
		pattern = r.few
	}
	wanted, err := regexp.Compile(pattern)
	r.must(err)
	if faults = slices.DeleteFunc(faults, func(f fault) bool { return !wanted.MatchString(f.name) }); len(faults) == 0 {
		r.Skip("no fault matches -faults")
	}
	return faults
}

func (r *run) startWorkers() (stop func()) {
	ctx, cancel := context.WithCancel(r.Context())
	var workers sync.WaitGroup
	count := 0
	repeat := func(step func(context.Context, *rand.Rand)) {
		count++
		random := r.newRandom(count)
		workers.Go(func() {
			for ctx.Err() == nil {
				step(ctx, random)
			}
		})
	}
	for writer := range writers {
		repeat(func(_ context.Context, random *rand.Rand) { r.write(writer, random); time.Sleep(r.pause) })
	}
	for _, in := range r.instances {
		for range 2 {
			repeat(func(ctx context.Context, random *rand.Rand) { in.read(ctx, random); time.Sleep(r.pause) })
		}
		repeat(in.chase)
		repeat(func(context.Context, *rand.Rand) { in.watch(); time.Sleep(20 * time.Millisecond) })
	}
	return func() {
		end(&r.spell)
		cancel()
		workers.Wait()
	}
}

func (r *run) strike(f fault) {
	r.log.Info("fault", "name", f.name)
	r.report.faults++
	if !f.harmless {
		end(&r.spell)
	}
	if !f.sparesDatabase {
		end(&r.writersSpell)
	}
	f.inject(r)
	r.log.Info("fault over")
	r.recover(f.name, r.recovery)
}

func begin(spell *atomic.Int64) { spell.Add(1 - spell.Load()%2) }
func end(spell *atomic.Int64)   { spell.Add(spell.Load() % 2) }

// disturbed notes something that must not happen between faults, and that was
// seen by an operation which began in the given spell.
func (r *run) disturbed(spell int64, err error) {
	r.report.troubles.Add(1)
	if spell%2 == 1 && r.spell.Load() == spell && r.strict {
		r.report.fail(&r.report.disturbances, fmt.Errorf("between faults: %w", err))
	}
}

// recover waits until the guards are well again, checks what was written
// meanwhile, and watches them for a calm spell.
func (r *run) recover(from string, limit time.Duration) {
	ended := r.now()
	for _, in := range r.instances {
		r.eventually("a guard to be live", in.live)
	}
	took := r.now() - ended
	if took > limit {
		r.report.fail(&r.report.slowRecoveries, fmt.Errorf("the guards were live only %v after %q", took, from))
	}

	if r.fleet {
		r.eventually("the fleet to settle", r.settled)
	}

	// A lookup that the fault caught may still fail, along with any that joined it.
	r.eventually("lookups to stop failing", func(context.Context) error {
		return r.untroubled(func() {
			for _, in := range r.instances {
				in.drain()
			}
		})
	})
	r.report.recovered(from, took, r.now()-ended)
	begin(&r.spell)
	r.sweep()
	r.eventually("a calm spell", func(context.Context) error { return r.untroubled(func() { time.Sleep(calmSpell) }) })
	begin(&r.writersSpell) // only now has the pool shed the connections that the fault broke
	if r.redis != nil {
		for _, in := range r.instances {
			r.eventually("an answer from Redis", in.answersFrom(doorlist.TierShared))
		}
	}
}

func (r *run) untroubled(wait func()) error {
	before := r.report.troubles.Load()
	wait()
	if r.report.troubles.Load() != before {
		return errors.New("a guard was open, or a lookup failed")
	}
	return nil
}

func (r *run) eventually(what string, try func(context.Context) error) {
	r.Helper()
	ctx, cancel := context.WithTimeout(r.Context(), patience)
	defer cancel()
	var before error // the last try may fail only for lack of time
	for err := try(ctx); err != nil; before, err = err, try(ctx) {
		if time.Sleep(20 * time.Millisecond); ctx.Err() != nil {
			r.Fatalf("waiting for %s: %v\n%s", what, cmp.Or(before, err), r.report.recent())
		}
	}
}

// sweep looks up every key written since the last sweep, before the next fault
// can cause a rebuild that would mend a hidden row.
func (r *run) sweep() {
	var keys []int
	keys, r.swept = r.history.writtenSince(r.swept)
	for _, in := range r.instances {
		r.eventually("a barrier", in.sync)
		for chunk := range slices.Chunk(keys, 256) {
			r.eventually("answers", func(ctx context.Context) error { return in.lookUp(ctx, chunk, r.random) })
		}
	}
}

// sweepFilters asks each filter about all the rows that the table began with.
func (r *run) sweepFilters() {
	const chunk = 50_000
	for first := 0; first < r.rows; first += chunk {
		var keys []int
		for key := first; key < min(first+chunk, r.rows); key++ {
			keys = append(keys, key)
		}
		for _, in := range r.instances {
			in.askFilter(r.Context(), keys, r.random)
		}
	}
}
