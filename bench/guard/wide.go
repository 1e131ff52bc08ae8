package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/doorlist-go/doorlist/bench/internal/report"
	"github.com/doorlist-go/doorlist/internal/testing/testserver"
	"github.com/doorlist-go/doorlist/mysql"
)

// wide times what the other rows do not tune for. Each is set beside the cost
// of its parts, or beside its own smaller case, and should be within twice that.
func wide(ctx context.Context, l *lab) error {
	for _, part := range []struct {
		name    string
		measure func(context.Context, *table[int64], string) error
	}{
		{"working set of 10 caches", largeWorkingSet}, {"GetMany", getMany}, {"Redis tier", redisTier},
		{"during a rebuild", duringRebuild}, {"delay", delayed},
		{"one large transaction", largeTransaction},
	} {
		name := "wide: " + part.name
		err := withTable(ctx, l, denseIDs(), []string{name}, func(ctx context.Context, t *table[int64]) error { return part.measure(ctx, t, name) })
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return errors.Join(largeRows(ctx, l), withPostgres(ctx, l, []string{"wide: UUID keys"}, otherFeeds))
}

// versus prints the rates of two trials, of which ours should reach half.
func (l *lab) versus(name, peer string, ours, theirs report.Trial) error {
	m, err := l.Medians(ours, theirs)
	if err == nil {
		l.Compare(report.Row{Name: name, Unit: "keys/s", Ours: m[0], Peer: peer, Theirs: m[1]}, report.AtLeast(0.5))
	}
	return err
}

func largeWorkingSet(ctx context.Context, t *table[int64], name string) error {
	g, err := t.guard(ctx, config[int64]{CacheSize: int64(len(t.keys) / 10)})
	if err != nil {
		return err
	}
	defer g.Close()
	return t.versus(name, "otter", zipfWith(ctx, g.Get, t.keys, 2*t.trial, 100), zipfWith(ctx, t.otterOf(len(t.keys)/10), t.keys, 2*t.trial, 100))
}

func getMany(ctx context.Context, t *table[int64], name string) error {
	g, err := t.guard(ctx, config[int64]{})
	if err != nil {
		return err
	}
	defer g.Close()
	for _, size := range []int{1, 10_000} {
		cold := func(read func(context.Context, []int64) (map[int64]product, error)) report.Trial {
			return func() (float64, error) {
				batches := min(5000, len(t.keys)/size)
				g.Invalidate(t.keys[:batches*size]...)
				rate, err := drive(1, batches, t.trial, func(i int) error {
					rows, err := read(ctx, t.keys[i*size:][:size])
					if len(rows) != size {
						return errors.Join(err, errors.New("rows are missing"))
					}
					return nil
				})
				return rate * float64(size), err
			}
		}
		if err := t.versus(fmt.Sprintf("%s of %d cold keys", name, size), "one query", cold(g.GetMany), cold(t.load)); err != nil {
			return err
		}
	}
	return nil
}

func redisTier(ctx context.Context, t *table[int64], name string) error {
	g, closeAll, err := t.sharingGuard(ctx, t.redis.URL(), config[int64]{CacheSize: 1})
	if err != nil {
		return err
	}
	defer closeAll()
	keys := t.keys[:len(t.keys)/20]
	if _, err := readAll(ctx, g.Get, keys); err != nil {
		return err
	}
	if err := t.redis.Admin.Set(ctx, "row", `{"Name":"product 100000","Price":100000}`, 0).Err(); err != nil {
		return err
	}
	for _, callers := range []int{1, 1000} {
		err := t.versus(fmt.Sprintf("%s, %d callers", name, callers), "a GET each", func() (float64, error) {
			return drive(callers, len(keys), t.trial, func(i int) error { return found(ctx, g.Get, keys[i]) })
		}, func() (float64, error) {
			return drive(callers, len(keys), t.trial, func(int) error { return t.redis.Admin.Get(ctx, "row").Err() })
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func duringRebuild(ctx context.Context, t *table[int64], name string) error {
	g, err := t.guard(ctx, config[int64]{})
	if err != nil {
		return err
	}
	defer g.Close()
	return t.versus(name+", flood", "no rebuild", func() (float64, error) {
		scanned := make(chan struct{})
		fresh, err := t.guard(ctx, config[int64]{}) // one that has no reason to put off its scan
		if err != nil {
			return 0, err
		}
		defer fresh.Close()
		time.Sleep(100 * time.Millisecond)
		go func() { defer close(scanned); _ = fresh.Rebuild(ctx) }()
		absent := t.absent(1 << 24)
		rate, err := drive(1000, 1<<24, untimed, func(i int) error {
			select {
			case <-scanned:
				return errEnough
			default:
				return notFound(ctx, fresh.Get, absent(i))
			}
		})
		if errors.Is(err, errEnough) {
			err = nil
		}
		return rate, err
	}, t.flood(ctx, g.Get, t.trial))
}

var errEnough = errors.New("the trial is over")

// delayed puts the database 1 ms and 5 ms away, there and back.
func delayed(ctx context.Context, t *table[int64], name string) error {
	proxy, err := testserver.NewProxy(t.mariadb.Addr())
	if err != nil {
		return err
	}
	defer proxy.Close()
	far := *t
	if far.db, err = mysql.Open(ctx, t.mariadb.URLAt(proxy.Addr())); err != nil {
		return err
	}
	defer far.db.Close()
	if err := far.connect(ctx, "root@tcp("+proxy.Addr()+")/"+testserver.MySQLDatabase); err != nil {
		return err
	}
	defer far.pool.Close()
	g, err := far.guard(ctx, config[int64]{})
	if err != nil {
		return err
	}
	defer g.Close()
	for _, delay := range []time.Duration{time.Millisecond, 5 * time.Millisecond} {
		proxy.Delay(delay / 2)
		serial := func(get getter[int64]) report.Trial {
			return func() (float64, error) {
				absent := t.absent(1 << 16)
				return drive(1, 1<<16, t.trial, func(i int) error { return notFound(ctx, get, absent(i)) })
			}
		}
		at := fmt.Sprintf("%s of %v, ", name, delay)
		err := errors.Join(t.versus(at+"one caller", "a direct query", serial(g.Get), serial(far.query)),
			t.versus(at+"flood", "otter", t.flood(ctx, g.Get, t.trial), t.flood(ctx, far.otter(), t.trial)))
		if err != nil {
			return err
		}
	}
	return nil
}

// largeTransaction times the feed through an update of every row.
func largeTransaction(ctx context.Context, t *table[int64], name string) error {
	through := func(follow func() (caughtUp func() error, stop func(), err error)) report.Trial {
		return func() (float64, error) {
			caughtUp, stop, err := follow()
			if err != nil {
				return 0, err
			}
			defer stop()
			if _, err := t.pool.ExecContext(ctx, "UPDATE "+t.table+" SET price = ?", rand.Int64()); err != nil {
				return 0, err
			}
			began := time.Now()
			err = caughtUp()
			return float64(len(t.keys)) / time.Since(began).Seconds(), err
		}
	}
	return t.versus(name, "a bare log reader", through(func() (func() error, func(), error) {
		g, closeAll, err := keyGuard(ctx, t.mariadb.URL(), t.table)
		return func() error { return g.Sync(ctx) }, closeAll, err
	}), through(func() (func() error, func(), error) {
		left, done := len(t.keys), make(chan struct{})
		stop, err := t.readLog(ctx, func(int64) {
			if left--; left == 0 {
				close(done)
			}
		})
		return func() error { <-done; return nil }, stop, err
	}))
}

// largeRows reads cold rows of 100 bytes and of 100 KB.
func largeRows(ctx context.Context, l *lab) error {
	for _, size := range []int{100, 100_000} {
		name, shape, few := fmt.Sprintf("wide: cold rows of %d bytes", size), denseIDs(), *l
		shape.table, few.rows = fmt.Sprint("rows", size), min(l.rows/20, 200*l.rows/size)
		err := withTable(ctx, &few, shape, []string{name}, func(ctx context.Context, t *table[int64]) error {
			if _, err := t.pool.ExecContext(ctx, "UPDATE "+t.table+" SET name = REPEAT('x', ?)", size); err != nil {
				return err
			}
			g, err := t.guard(ctx, config[int64]{CacheSize: 1})
			if err != nil {
				return err
			}
			defer g.Close()
			return t.versus(name, "a query each", func() (float64, error) { return readAll(ctx, g.Get, t.keys) },
				func() (float64, error) { return readAll(ctx, t.query, t.keys) })
		})
		if err != nil {
			return err
		}
	}
	return nil
}
