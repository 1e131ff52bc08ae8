package doorlist

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/doorlist-go/doorlist/internal/core/clock"
	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"
)

const (
	// Rate and burst add up to the 500 barriers that any one second may hold.
	barrierRate, barrierBurst = 490, 10
	settleRate, settleBurst   = 190, 10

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
	clock    *clock.Clock
	barriers *rounds // of Feed.CatchUp
	settles  *rounds // of Feed.Settle
	budget   *budget
	scans    *semaphore.Weighted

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
	db := &Database{clock: clock.New(), budget: &budget{limit: limits.Loads()}, scans: semaphore.NewWeighted(maxScans)}
	db.confirmed.Store(int64(-forever))
	db.settles = newRounds(feed.Settle, rate.NewLimiter(settleRate, settleBurst), forever)
	db.barriers = newRounds(func(ctx context.Context) error {
		began := db.now()
		if err := feed.CatchUp(ctx); err != nil {
			return err
		}
		db.confirmed.Store(int64(began))
		return nil
	}, rate.NewLimiter(barrierRate, barrierBurst), heartbeat)
	return db
}

// now is the monotonic clock of the database's guards.
func (db *Database) now() time.Duration { return db.clock.Now() }

// lag is how far behind the table the guards may be.
func (db *Database) lag(now time.Duration) time.Duration {
	return now - time.Duration(db.confirmed.Load())
}

// pass is the barrier of a lookup. It reports whether every commit that
// returned before the call has been delivered. It gives up on a slow feed, and
// later lookups do not wait until the feed has caught up.
func (db *Database) pass(ctx context.Context) bool {
	if db.barriers.trouble() != nil {
		return false
	}
	r := db.barriers.join()
	return await(ctx, r.decided) == nil && r.inTime
}

// attach counts a guard in. The last one to detach stops the goroutines.
func (db *Database) attach() (detach func()) {
	db.mu.Lock()
	defer db.mu.Unlock()
	if db.guards++; db.guards == 1 {
		ctx, cancel := context.WithCancel(context.Background())
		var running sync.WaitGroup
		db.barriers.start(ctx, &running)
		db.settles.start(ctx, &running)
		db.stop = func() { cancel(); running.Wait() }
	}
	return func() {
		db.mu.Lock()
		defer db.mu.Unlock()
		if db.guards--; db.guards == 0 {
			db.stop()
		}
	}
}

// await waits for done to be closed, or for ctx to end.
func await(ctx context.Context, done <-chan struct{}) error {
	cancelled := ctx.Done()
	if cancelled == nil {
		<-done
		return nil
	}
	select {
	case <-done:
		return nil
	case <-cancelled:
		return ctx.Err()
	}
}
