package torture

import (
	"flag"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/redis/go-redis/v9/logging"
	"golang.org/x/sync/errgroup"

	"github.com/doorlist-go/doorlist/internal/app/database"
	"github.com/doorlist-go/doorlist/internal/testing/testserver"
)

var (
	long     = flag.Bool("long", false, "run the long form: 1M rows, 1M lookups and 100 faults for each scenario")
	seed     = flag.Uint64("seed", 0, "seed the choices; 0 is a fixed seed in the short form and a random one in the long")
	together = flag.Int("together", 0, "how many scenarios run at once; 0 suits two processors")
	only     = flag.String("faults", "", "inject only the faults whose names match this regular expression")
)

// A size is how hard a run is.
type size struct {
	rows, lookups int
	faults        int           // each fault strikes once even if this is fewer
	pause         time.Duration // between one worker's operations
	batch         int           // keys in a batched lookup
	together      int

	// recovery is how soon after a fault's end every guard must be live.
	recovery time.Duration
	// strict fails the run if a guard is ever open, or returns an error, between
	// faults. An overloaded machine causes both, so without it the run just
	// waits until a whole calm spell has passed with neither.
	strict bool
}

var (
	shortSize = size{rows: 5000, lookups: 5000, pause: 40 * time.Millisecond, batch: 40, together: 3, recovery: patience}
	longSize  = size{
		rows: 1_000_000, lookups: 1_000_000, faults: 100, pause: 20 * time.Millisecond, batch: 160, together: 1,
		recovery: 5 * time.Second, strict: true,
	}
)

// patience bounds whatever must happen eventually.
const patience = 90 * time.Second

// A scenario is a database, a feed, and perhaps a Redis that the guards share.
type scenario struct {
	name     string
	start    func(*testing.T, database.FeedKind) server
	feed     database.FeedKind
	textKeys bool // guarded by a Bloom filter, and looked up in another case
	redis    func(*testing.T) sharedCache
	fleet    bool // the guards are one, on that Redis
	// few matches the only faults of the short form, which leaves out a scenario that has none.
	few string
}

func scenarios() []scenario {
	mariaDB, mySQL := startMySQL(testserver.MariaDB), startMySQL(testserver.MySQL9)
	return []scenario{ // the longest first
		{
			name: "fleet-single", start: mariaDB, feed: database.Log, textKeys: true, redis: startRedis, fleet: true,
			few: "Redis killed|reader paused|messages lost",
		},
		{
			name: "fleet-sentinel", start: startPostgres, feed: database.Log, redis: startSentinel, fleet: true,
			few: "failed over|reader killed",
		},
		{
			name: "fleet-cluster", start: mariaDB, feed: database.Triggers, redis: startCluster, fleet: true,
			few: "Redis hung|both readers killed",
		},
		{name: "mariadb-log", start: mariaDB, feed: database.Log, few: "killed|purged|^table altered|cut|large"},
		{name: "mysql-log", start: mySQL, feed: database.Log, textKeys: true, few: "reset|swapped|stalled|rebuilt"},
		{name: "postgres-log", start: startPostgres, feed: database.Log, few: "killed|removed|swapped|black-holed"},
		{name: "sqlite", start: startSQLite, feed: database.Triggers, few: "removed|pruned|vacuumed|swapped"},
		{name: "mariadb-triggers", start: mariaDB, feed: database.Triggers, textKeys: true, few: "pruned|removed|swapped"},
		{name: "mysql-triggers", start: mySQL, feed: database.Triggers},
		{name: "postgres-triggers", start: startPostgres, feed: database.Triggers, textKeys: true, few: "ended|delayed|^table altered"},
		{name: "redis-single", start: mariaDB, feed: database.Log, redis: startRedis, few: "snapshot|memory|guards restarted"},
		{name: "redis-sentinel", start: startPostgres, feed: database.Log, redis: startSentinel},
		{name: "redis-cluster", start: startSQLite, feed: database.Triggers, textKeys: true, redis: startCluster},
	}
}

func TestTorture(t *testing.T) {
	logging.Disable() // go-redis reports every failed dial
	size, seed := shortSize, *seed
	if *long {
		size = longSize
		if seed == 0 {
			seed = rand.Uint64()
		}
	}
	if *together > 0 {
		size.together = *together
	}
	t.Logf("seed %d", seed)

	// Scenarios mostly wait, so more run at once than t.Parallel would allow.
	var group errgroup.Group
	group.SetLimit(size.together)
	for _, s := range scenarios() {
		if s.few == "" && *only == "" && !*long {
			continue
		}
		group.Go(func() error {
			t.Run(s.name, func(t *testing.T) { newRun(t, s, size, seed).torture() })
			return nil
		})
	}
	_ = group.Wait() // failures are reported through t
}
