package fleet

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/testing/faketable"
)

func TestAMemberFollowsAJoinedTableThatNobodyScans(t *testing.T) {
	simulate(t, 1, func(r *rig) {
		brands := faketable.Integers(1)
		r.startLive(3, fresh, func(_ *Options, c *config) {
			c.Source.(*faketable.Feed).Join("brands", brands)
			c.DependsOn = []doorlist.Dependency[string]{doorlist.ByValue("brands", "id", func(string) []int { return []int{1} })}
			c.Load = func(ctx context.Context, keys []string) (map[string]string, error) {
				brand, _ := brands.Load(ctx, []string{"1"})
				found, err := r.table.Load(ctx, keys)
				for key := range found {
					found[key] = brand["1"]
				}
				return found, err
			}
		})
		member := r.withRole(roleMember)[0]
		check := func(want string) {
			for _, tier := range []doorlist.Tier{doorlist.TierDatabase, doorlist.TierLocal} {
				if got := member.Lookup(r.Context(), "first"); got.Value != want || got.Tier != tier {
					r.Errorf("got %+v, want %q from %v", got, want, tier)
				}
			}
		}
		check("row 1")
		brands.Put("1", "renamed")
		check("renamed")

		brands.PutUnlogged("1", "altered")
		r.readerOf(member).feed.Sibling(doorlist.Address{Lookup: doorlist.Lookup{Table: "brands"}}).(*faketable.Feed).
			Tell(func(s doorlist.Sink) { s.Lost(errors.New("the table was altered")) })
		r.awaitLive(2 * time.Second)
		check("altered")

		time.Sleep(25 * time.Second) // for a sweep
		if scans := brands.Scans.Calls(); scans != 0 {
			r.Errorf("the joined table was scanned %d times", scans)
		}
	})
}

// A filtered source keeps the address that it was made for.
type filtered struct {
	*faketable.Feed
	address doorlist.Address
}

func (f filtered) Address() doorlist.Address { return f.address }

func (f filtered) Sibling(a doorlist.Address) doorlist.Source[string] { return filtered{f.Feed, a} }

func (f filtered) Describe(ctx context.Context) (doorlist.Table, error) {
	table, err := f.Feed.Describe(ctx)
	table.Scope += f.address.Where
	return table, err
}

func (f filtered) Follow(ctx context.Context, sink doorlist.Sink) (doorlist.Subscription, error) {
	sub, err := f.Feed.Follow(ctx, sink)
	return filteredSubscription{sub, f.address.Where}, err
}

type filteredSubscription struct {
	doorlist.Subscription
	where string
}

func (s filteredSubscription) Table() doorlist.Table {
	table := s.Subscription.Table()
	table.Scope += s.where
	return table
}

func TestReadersScanForEachRowFilterAndNoMore(t *testing.T) {
	simulate(t, 1, func(r *rig) {
		for _, where := range []string{"shown = 1", "shown = 1", "deleted_at IS NULL"} {
			r.startLive(1, func(_ *Options, c *config) {
				c.Source, c.Where = filtered{Feed: c.Source.(*faketable.Feed)}, where
			})
		}
		r.startLive(1, func(_ *Options, c *config) { // the first lookup, spelled with its key
			c.Source, c.Where = filtered{c.Source.(*faketable.Feed), doorlist.Address{Lookup: doorlist.Lookup{Key: "id"}}}, "shown = 1"
		})
		time.Sleep(2 * helloEvery)
		if scans := r.table.Scans.Calls(); scans != 4 {
			r.Errorf("%d scans, want one for each reader and filter", scans)
		}
	})
}

func TestAFailedCopyDoesNotRepeatTheScan(t *testing.T) {
	simulate(t, 1, func(r *rig) {
		r.table.Put("gone", "1")
		r.startLive(3)
		member, spoilt := r.withRole(roleMember)[0], 0
		r.network.change(func() {
			r.network.tamper = func(_ string, b []byte) []byte {
				if f, _ := decode(b); len(f.messages) > 0 && f.messages[0].kind == chunk && spoilt < 3 {
					spoilt++
					f.messages[0].data = make([]byte, 100)
					return f.encode()
				}
				return b
			}
		})
		r.table.Delete("gone")
		for _, want := range []int{4, 6} {
			err := member.Rebuild(r.Context())
			time.Sleep(3 * time.Second)
			if scans := r.table.Scans.Calls(); err != nil || member.Knows("gone") || scans != want || spoilt != 3 {
				r.Errorf("Rebuild gave %v after %d failed copies and %d scans, want %d", err, spoilt, scans, want)
			}
		}
	})
}

// medianRejection is that of 4,000 absent keys a second, at random, over guards.
func (r *rig) medianRejection(guards ...*doorlist.Guard[string, string]) time.Duration {
	random, waits := rand.New(rand.NewPCG(1, 2)), make([]time.Duration, 2000)
	var lookups sync.WaitGroup
	for i := range waits {
		lookups.Go(func() {
			began := time.Now()
			guards[i%len(guards)].Lookup(r.Context(), "absent")
			waits[i] = time.Since(began)
		})
		time.Sleep(time.Duration(random.ExpFloat64() * float64(time.Second/4000)))
	}
	lookups.Wait()
	slices.Sort(waits)
	return waits[len(waits)/2]
}

// In fake time only pauses count, and 100 µs for each message.
func TestAMemberUnderAFloodWaitsForOnePause(t *testing.T) {
	simulate(t, 1, func(r *rig) {
		r.startLive(20)
		var guards []*doorlist.Guard[string, string]
		for _, p := range r.processes {
			guards = append(guards, p.Guard)
		}
		before := r.table.Barriers.Calls()
		member := r.medianRejection(guards...)
		barriers := r.table.Barriers.Calls() - before

		lone, err := doorlist.New(r.Context(), config{Source: r.table.NewFeed(), Load: r.table.Load, Logger: r.processes[0].fleet.log})
		if err != nil {
			r.Fatal(err)
		}
		defer lone.Close()
		time.Sleep(time.Second)
		alone := r.medianRejection(lone)
		r.Logf("a member waits %v, and a lone process %v; %d barriers in half a second", member, alone, barriers)
		if member > 2*alone || barriers > 500 {
			r.Fail()
		}
	})
}
