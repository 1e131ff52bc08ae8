package doorlist

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/doorlist-go/doorlist/internal/core/barrier"
	"github.com/doorlist-go/doorlist/internal/core/budget"
	"github.com/doorlist-go/doorlist/internal/core/clock"
	"github.com/doorlist-go/doorlist/internal/core/wait"
)

const (
	// floodBarriers is the most barriers in a second of a flood, and maxSettles
	// the most checks that a change is visible.
	floodBarriers = 500
	maxSettles    = 200

	// heartbeat is how often an idle feed is confirmed.
	heartbeat = 250 * time.Millisecond

	// maxUnconfirmed is how long a value is trusted with no word from the feed.
	maxUnconfirmed = time.Second

	maxScans = 2

	// forever is beyond any process's life, and a few of it still fit a Duration.
	forever = 50 * 365 * 24 * time.Hour
)

// A Database is what the guards of one database share: the barrier and the
// budget. A source creates one for each feed. It runs only while it has guards.
type Database struct {
	limits   Limits
	clock    *clock.Clock
	barriers *barrier.Rounds // of Feed.CatchUp
	settles  *barrier.Rounds // of Feed.Settle
	budget   *budget.Budget
	scans    *semaphore.Weighted
	sweeps   *sweepTurns
	classify func(error) Failure

	// confirmed is when the last successful barrier began. All that was
	// committed by then has been delivered.
	confirmed atomic.Int64

	mu     sync.Mutex
	guards int
	stop   func()
}

// NewDatabase returns the barrier and the budget for the tables on feed.
func NewDatabase(feed Feed) *Database { return NewDatabaseWithLimits(feed, Limits{}) }

// NewDatabaseWithLimits is [NewDatabase] with other limits, which must be valid.
func NewDatabaseWithLimits(feed Feed, limits Limits) *Database {
	return newDatabase(feed, limits, floodBarriers)
}

func newDatabase(feed Feed, limits Limits, flood int) *Database {
	db := &Database{
		clock: clock.New(), budget: budget.New(limits.Loads()), scans: semaphore.NewWeighted(maxScans), sweeps: newSweepTurns(),
		classify: func(error) Failure { return FailureOther }, limits: limits,
	}
	if classifier, ok := feed.(FailureClassifier); ok {
		db.classify = classifier.Classify
	}
	db.confirmed.Store(int64(-forever))
	db.settles = barrier.New(feed.Settle, barrier.Pace{Flood: maxSettles, Ceiling: maxSettles}, forever)
	db.barriers = barrier.New(func(ctx context.Context) error {
		began := db.now()
		if err := feed.CatchUp(ctx); err != nil {
			return err
		}
		db.confirmed.Store(int64(began))
		return nil
	}, barrier.Pace{Flood: flood, Ceiling: limits.BarrierRate}, heartbeat)
	return db
}

// now is the monotonic clock of the database's guards.
func (db *Database) now() time.Duration { return db.clock.Now() }

// tick waits for the next multiple of a period, unless ctx ends first. The guards of
// a database then wake together: apart, waking would be most of what an idle one costs.
func (db *Database) tick(ctx context.Context, period time.Duration) bool {
	return wait.Sleep(ctx, period-db.now()%period) == nil
}

// lag is how far behind the table the guards may be.
func (db *Database) lag(now time.Duration) time.Duration {
	return now - time.Duration(db.confirmed.Load())
}

// attach counts a guard in. The last one to detach stops the goroutines.
func (db *Database) attach() (detach func()) {
	db.mu.Lock()
	defer db.mu.Unlock()
	if db.guards++; db.guards == 1 {
		ctx, cancel := context.WithCancelCause(context.Background())
		var running sync.WaitGroup
		db.barriers.Start(ctx, &running)
		db.settles.Start(ctx, &running)
		db.stop = func() { cancel(ErrClosed); running.Wait() }
	}
	return func() {
		db.mu.Lock()
		defer db.mu.Unlock()
		if db.guards--; db.guards == 0 {
			db.stop()
		}
	}
}
