package torture

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/fleet"
	"github.com/doorlist-go/doorlist/internal/app/database"
	"github.com/doorlist-go/doorlist/internal/redis/redisurl"
	"github.com/doorlist-go/doorlist/internal/testing/testserver"
	"github.com/doorlist-go/doorlist/rediscache"
)

// maxUnconfirmed is the second promise: with no word from the feed, a value that
// is not marked stale is at most this old.
const maxUnconfirmed = time.Second

// An instance stands for a server process: a guard with its own connections,
// behind its own proxy.
type instance struct {
	*run
	number  int
	proxy   *testserver.Proxy // nil for SQLite
	link    link
	life    atomic.Pointer[life]
	commits chan []int   // keys whose commit has just returned
	busy    sync.RWMutex // read-locked by each lookup
}

type guard = doorlist.Guard[string, json.RawMessage]

// A life lasts from one start of an instance until it is stopped.
type life struct {
	guards map[doorlist.Lookup]*guard
	redis  redis.UniversalClient // nil if there is none
	close  func()
	// synced is a moment by which the guard has taken in every commit.
	synced atomic.Int64
}

func (r *run) newInstance(number int) *instance {
	in := &instance{run: r, number: number, commits: make(chan []int, 1)}
	if r.server.addr != "" {
		var err error
		in.proxy, err = testserver.NewProxy(r.server.addr)
		r.must(err)
		r.Cleanup(func() { in.proxy.Close() })
	}
	in.start()
	r.Cleanup(in.stop)
	return in
}

func (in *instance) start() {
	in.eventually("a guard to start", func(ctx context.Context) error {
		l, err := in.newLife(ctx)
		if err == nil {
			in.life.Store(l)
		}
		return err
	})
}

func (in *instance) stop() { in.life.Load().close() }

func (in *instance) newLife(ctx context.Context) (_ *life, err error) {
	var closers []func() error
	l := &life{close: sync.OnceFunc(func() {
		for i := range closers {
			_ = closers[len(closers)-1-i]() // a fault may have broken its connections
		}
	})}
	defer func() {
		if err != nil {
			l.close()
		}
	}()
	l.synced.Store(int64(in.now()))

	addr := ""
	if in.proxy != nil {
		addr = in.proxy.Addr()
	}
	db, err := database.Open(ctx, in.server.guardURL(addr), in.feed)
	if err != nil {
		return nil, err
	}
	closers = append(closers, db.Close)
	logger := in.log.With("guard", in.number)
	if in.cache.url != "" {
		if l.redis, err = redisurl.Open(in.cache.url); err != nil {
			return nil, err
		}
		closers = append(closers, l.redis.Close)
		in.link.attach(l.redis)
	}
	if in.fleet {
		f, err := fleet.New(l.redis, fleet.Options{MemberOnly: in.number == 1, Logger: logger})
		if err != nil {
			return nil, err
		}
		closers, db = append(closers, f.Close), db.InFleet(f)
	}
	l.guards = map[doorlist.Lookup]*guard{}
	for _, lookup := range []doorlist.Lookup{byKey, byPair, byGroup} {
		config := doorlist.Config[string, json.RawMessage]{
			Source: dawdling(db.Source(lookup)), Columns: []string{"k", "v"}, Fresh: in.fresh(), Logger: logger.With("key", lookup.Key),
		}
		if l.redis != nil {
			config.Cache = rediscache.New(l.redis, rediscache.Options[json.RawMessage]{Variant: "v", Logger: config.Logger})
			config.CacheSize = hotKeys / 8 // so that most lookups go on to Redis
		}
		g, err := doorlist.New(ctx, config)
		if err != nil {
			return nil, err
		}
		l.guards[lookup], closers = g, append(closers, func() error {
			in.report.retire(g.Stats())
			return g.Close()
		})
	}
	return l, nil
}

// fresh reports whether every lookup of the instance must be linearizable.
// Of a fleet's two, one is always a member.
func (in *instance) fresh() bool { return in.number%2 == 1 }

// A dawdler holds some results back, so that writes often overtake a load.
type dawdler struct {
	doorlist.Source[string]
	doorlist.Describer
	doorlist.Reader
	doorlist.Relational
	calls *atomic.Int64
}

func dawdling(source doorlist.Source[string]) doorlist.Source[string] {
	d := dawdler{source, source.(doorlist.Describer), source.(doorlist.Reader), source.(doorlist.Relational), new(atomic.Int64)}
	if relayed, ok := source.(doorlist.RelayedSource); ok {
		return relayedDawdler{d, relayed}
	}
	return d
}

func (d dawdler) Read(ctx context.Context, query doorlist.Query, each func(doorlist.Row) error) error {
	if d.calls.Add(1)%5 == 0 {
		defer time.Sleep(20 * time.Millisecond)
	}
	return d.Reader.Read(ctx, query, each)
}

// read makes one lookup, or one batch of them.
func (in *instance) read(ctx context.Context, random *rand.Rand) {
	keys := make([]int, []int{1, in.batch}[random.IntN(2)])
	for i := range keys {
		keys[i] = in.keyToRead(random)
	}
	switch n := random.IntN(10); { // the errors have been noted
	case n == 0:
		in.askFilter(ctx, keys, random)
	case n < 3:
		_ = in.lookUp(ctx, keys, random)
	default:
		_ = in.lookUpByKey(ctx, keys, random)
	}
}

// chase looks keys up the moment that their commit has returned.
func (in *instance) chase(ctx context.Context, random *rand.Rand) {
	select {
	case <-ctx.Done():
	case keys := <-in.commits:
		// Failures are noted by lookUp, and by watch.
		_ = in.lookUp(ctx, keys, random)
		if random.IntN(2) == 0 && in.sync(ctx) == nil {
			_ = in.lookUp(ctx, keys, random)
		}
	}
}

func (in *instance) watch() {
	spell := in.spell.Load()
	if err := in.isLive(); err != nil {
		in.disturbed(spell, err)
	}
}

func (in *instance) isLive() error {
	for lookup, g := range in.life.Load().guards {
		if s := g.Stats(); s.State != doorlist.Live {
			return fmt.Errorf("guard %d of %s is %v: %s", in.number, lookup.Key, s.State, s.Reason)
		}
	}
	return nil
}

// live passes a barrier first, since a guard that has yet to hear of a fault
// still calls itself live.
func (in *instance) live(ctx context.Context) error {
	if err := in.isLive(); err != nil {
		return err
	}
	if err := in.sync(ctx); err != nil {
		return err
	}
	return in.isLive()
}

func (in *instance) sync(ctx context.Context) error {
	l, began := in.life.Load(), in.now()
	var syncing errgroup.Group // together, so that they share a barrier
	for _, g := range l.guards {
		syncing.Go(func() error { return g.Sync(ctx) })
	}
	err := syncing.Wait()
	if err == nil {
		l.synced.Store(max(l.synced.Load(), int64(began))) // a race only makes it earlier
	}
	return err
}

// drain waits for the lookups that are under way.
func (in *instance) drain() {
	in.busy.Lock()
	defer in.busy.Unlock()
}

func (in *instance) answersFrom(tier doorlist.Tier) func(context.Context) error {
	guard := in.life.Load().guards[byKey]
	before := guard.Stats().Answers[tier]
	return func(context.Context) error {
		if guard.Stats().Answers[tier] == before {
			return fmt.Errorf("guard %d has none", in.number)
		}
		return nil
	}
}
