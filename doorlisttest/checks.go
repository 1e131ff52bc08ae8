package doorlisttest

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/doorlist-go/doorlist"
)

const writers = 4

type check[K doorlist.Key] struct {
	name string
	run  func(trial[K], context.Context) error
}

func (c check[K]) runOn(ctx context.Context, suite Suite[K], store Store[K], patience time.Duration) error {
	return c.run(trial[K]{suite, store, patience}, ctx)
}

func checks[K doorlist.Key]() []check[K] {
	return []check[K]{
		{"ScanAndRebuild", trial[K].scanAndRebuild},
		{"InsertsAreSeenAtOnce", trial[K].insertsAreSeenAtOnce},
		{"ValuesFollowTheTable", trial[K].valuesFollowTheTable},
		{"RacingLoadsAreNotCached", trial[K].racingLoadsAreNotCached},
		{"FreshReadsNeedNoSync", trial[K].freshReadsNeedNoSync},
		{"StartsDuringWrites", trial[K].startsDuringWrites},
	}
}

// scanAndRebuild: a scan finds what was written before any guard ran, the feed
// brings a large commit whole, and a rebuild sheds deleted keys and no others.
func (t trial[K]) scanAndRebuild(ctx context.Context) error {
	deleted, old, fresh, absent := t.keys(0, 30), t.keys(30, 1500), t.keys(1500, 2000), t.keys(2000, 2500)
	if err := t.fill(ctx, "old", t.keys(0, 1500)); err != nil {
		return err
	}
	if first, second := t.Source.Database(), t.Source.Database(); first != second {
		return errors.New("each call of Source.Database returns a different barrier")
	}
	return t.withGuard(ctx, func(g guard[K]) error {
		return steps(
			func() error { return t.expectRejected(ctx, g, absent) },
			func() error { return expectKnown(ctx, g, t.keys(0, 1500)) },
			func() error { return t.fill(ctx, "fresh", fresh) },
			func() error { return expectKnown(ctx, g, fresh) },
			func() (err error) {
				for _, key := range deleted {
					err = errors.Join(err, t.Delete(ctx, key))
				}
				return err
			},
			func() error { return t.eventually(ctx, g.Sync) },
			func() error { return t.eventually(ctx, g.Rebuild) },
			func() error { return t.expectRejected(ctx, g, deleted) },
			func() error { return expectKnown(ctx, g, append(old, fresh...)) },
		)
	})
}

// insertsAreSeenAtOnce is the first promise, on two guards. Half of the keys
// are looked up just before their insert, and then deleted and inserted again,
// so that markers as well as the filter stand in the way.
func (t trial[K]) insertsAreSeenAtOnce(ctx context.Context) error {
	return t.withGuard(ctx, func(first guard[K]) error {
		return t.withGuard(ctx, func(second guard[K]) error {
			return inParallel(ctx, 200, func(ctx context.Context, n int) error {
				key, g := t.Key(n), []guard[K]{first, second}[n/2%2]
				if n%2 == 0 {
					return steps(
						func() error { return t.Insert(ctx, "new", key) },
						func() error { return t.expect(ctx, g, t.respell(key), "new") },
					)
				}
				return steps(
					func() error { return t.expect(ctx, g, key, none) },
					func() error { return t.Insert(ctx, "new", key) },
					func() error { return t.expect(ctx, g, key, "new") },
					func() error { return t.Delete(ctx, key) },
					func() error { return t.expectSynced(ctx, g, t.respell(key), none) },
					func() error { return t.Insert(ctx, "new", key) },
					func() error { return t.expect(ctx, g, t.respell(key), "new") },
				)
			})
		})
	})
}

func (t trial[K]) respell(key K) K {
	if t.Respell == nil {
		return key
	}
	return t.Respell(key)
}

// valuesFollowTheTable is the second promise, kept with no rescan.
func (t trial[K]) valuesFollowTheTable(ctx context.Context) error {
	updated, deleted, from, to := t.Key(0), t.Key(1), t.Key(2), t.Key(3)
	if err := t.Insert(ctx, "old", updated, deleted, from); err != nil {
		return err
	}
	return t.withGuard(ctx, func(g guard[K]) error {
		err := steps(
			func() error { return t.expectCached(ctx, g, updated) },
			func() error { return t.expect(ctx, g, t.respell(updated), "old") },
			func() error { return t.Update(ctx, updated, "new") },
			func() error { return t.expectSynced(ctx, g, t.respell(updated), "new") },
			func() error { return t.expect(ctx, g, updated, "new") },
			func() error { return t.expectCached(ctx, g, deleted) },
			func() error { return t.Delete(ctx, deleted) },
			func() error { return t.expectSynced(ctx, g, deleted, none) },
		)
		if err == nil && t.Rename != nil {
			err = steps(
				func() error { return t.expectCached(ctx, g, from) },
				func() error { return t.Rename(ctx, from, to) },
				func() error { return t.expect(ctx, g, to, "old") },
				func() error { return t.expectSynced(ctx, g, from, none) },
			)
		}
		if err == nil {
			err = t.expectRejected(ctx, g, t.keys(100, 200))
		}
		if builds := g.Stats().Filter.Builds; err == nil && builds > 1 {
			return fmt.Errorf("ordinary writes caused %d more scans", builds-1)
		}
		return err
	})
}

// racingLoadsAreNotCached reloads keys as fast as updates drop them. A source
// whose Settle returns too early leaves an old value behind.
func (t trial[K]) racingLoadsAreNotCached(ctx context.Context) error {
	keys := t.keys(0, writers)
	if err := t.Insert(ctx, "0", keys...); err != nil {
		return err
	}
	return t.withGuard(ctx, func(g guard[K]) error {
		read := func(ctx context.Context) error {
			_, err := g.GetMany(ctx, keys)
			time.Sleep(50 * time.Microsecond) // leaves the writers a processor
			return err
		}
		return whileRepeating(ctx, read, func(ctx context.Context) error {
			return inParallel(ctx, len(keys), func(ctx context.Context, n int) (err error) {
				for round := 1; round <= 40 && err == nil; round++ {
					if err = t.Update(ctx, keys[n], strconv.Itoa(round)); err == nil {
						err = t.expectSynced(ctx, g, keys[n], strconv.Itoa(round))
					}
				}
				return err
			})
		})
	})
}

// freshReadsNeedNoSync reads a cached row the moment that its update has returned.
func (t trial[K]) freshReadsNeedNoSync(ctx context.Context) error {
	key := t.Key(0)
	if err := t.Insert(ctx, "0", key); err != nil {
		return err
	}
	return t.withConfig(ctx, doorlist.Config[K, string]{Fresh: true}, func(g guard[K]) (err error) {
		for round := 1; round <= 20 && err == nil; round++ {
			err = steps(
				func() error { return t.expectCached(ctx, g, key) },
				func() error { return t.Update(ctx, key, strconv.Itoa(round)) },
				func() error { return t.expect(ctx, g, key, strconv.Itoa(round)) },
			)
		}
		return err
	})
}

// startsDuringWrites looks for commits that fall between the scan and the feed.
func (t trial[K]) startsDuringWrites(ctx context.Context) error {
	var committed atomic.Int64
	write := func(ctx context.Context) error {
		defer time.Sleep(200 * time.Microsecond) // bounds the table if the store is very fast
		if err := t.Insert(ctx, "new", t.Key(int(committed.Load()))); err != nil {
			return err
		}
		committed.Add(1)
		return nil
	}
	awaitCommits := func(ctx context.Context) error {
		goal := committed.Load() + 2
		return t.eventually(ctx, func(context.Context) error {
			if committed.Load() < goal {
				return errors.New("inserts make no progress")
			}
			return nil
		})
	}
	return whileRepeating(ctx, write, func(ctx context.Context) (err error) {
		for start := 0; start < 6 && err == nil; start++ {
			err = t.withGuard(ctx, func(g guard[K]) error {
				allKnown := func() error { return expectKnown(ctx, g, t.keys(0, int(committed.Load()))) }
				if start > 0 {
					return steps(func() error { return awaitCommits(ctx) }, allKnown)
				}
				return steps(allKnown, func() error { return t.eventually(ctx, g.Rebuild) }, allKnown)
			})
		}
		return err
	})
}

// inParallel calls do for each n below count, a few at a time.
func inParallel(ctx context.Context, count int, do func(ctx context.Context, n int) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(writers)
	for n := 0; n < count && ctx.Err() == nil; n++ {
		group.Go(func() error { return do(ctx, n) })
	}
	return group.Wait()
}

// whileRepeating calls background over and over for as long as run takes.
func whileRepeating(ctx context.Context, background, run func(context.Context) error) error {
	var done atomic.Bool
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		for err == nil && !done.Load() {
			err = background(ctx)
		}
		return err
	})
	group.Go(func() error {
		defer done.Store(true)
		return run(ctx)
	})
	return group.Wait()
}
