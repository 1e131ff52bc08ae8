package fleet

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/testing/faketable"
)

func TestMain(m *testing.M) {
	// A closed client goes on dialling for a second.
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("github.com/redis/go-redis/v9/internal/pool.(*ConnPool).tryDial"))
}

// A rig is a fleet on a table and a network in memory.
type rig struct {
	*testing.T
	table     *faketable.Table
	network   *network
	processes []*process
}

type process struct {
	*doorlist.Guard[string, string]
	fleet *Fleet
	link  *link
	feed  *faketable.Feed
}

// simulate runs test in fake time, on a table of text keys.
func simulate(t *testing.T, seed uint64, test func(*rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		r := &rig{T: t, table: faketable.Words(), network: newNetwork(seed)}
		r.table.Put("first", "1")
		defer func() {
			for len(r.processes) > 0 {
				r.stop(r.processes[0])
			}
		}()
		test(r)
	})
}

type (
	config = doorlist.Config[string, string]
	option = func(*Options, *config)
)

func fresh(_ *Options, c *config)      { c.Fresh = true }
func memberOnly(o *Options, _ *config) { o.MemberOnly = true }

func (r *rig) start(options ...option) *process {
	r.Helper()
	quiet := slog.New(slog.DiscardHandler)
	p := &process{link: &link{network: r.network}, feed: r.table.NewFeed()}
	o, c := Options{Logger: quiet}, config{Source: p.feed, Load: r.table.Load, Logger: quiet}
	for _, apply := range options {
		apply(&o, &c)
	}
	p.fleet = newFleet(func(string) transport { return p.link }, o)
	c.Source = Table(p.fleet, c.Source)
	var err error
	if p.Guard, err = doorlist.New(r.Context(), c); err != nil {
		r.Fatal(err)
	}
	r.processes = append(r.processes, p)
	return p
}

// startLive starts two readers and the rest as members, and waits until all are live.
func (r *rig) startLive(n int, options ...option) {
	r.Helper()
	for range n {
		r.start(options...)
	}
	time.Sleep(2 * time.Second)
	r.awaitLive(0)
}

func (r *rig) stop(p *process) {
	r.processes = slices.DeleteFunc(r.processes, func(other *process) bool { return other == p })
	if err := errors.Join(p.Close(), p.fleet.Close()); err != nil {
		r.Error(err)
	}
}

func (r *rig) await(limit time.Duration, what string, done func() bool) {
	r.Helper()
	for end := time.Now().Add(limit); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(end) {
			for _, p := range r.processes {
				s := p.Stats()
				r.Log(s.Fleet, s.State, s.Reason)
			}
			r.Fatalf("not within %v: %s", limit, what)
		}
	}
}

func (r *rig) awaitLive(limit time.Duration) {
	r.Helper()
	r.await(limit, "all reject an absent key", func() bool {
		return !slices.ContainsFunc(r.processes, func(p *process) bool { return !p.rejects() })
	})
}

func (p *process) rejects() bool {
	return p.Lookup(context.Background(), "absent").Tier == doorlist.TierFilter
}

func (r *rig) withRole(role string) (found []*process) {
	for _, p := range r.processes {
		if p.fleet.Stats().Role == role {
			found = append(found, p)
		}
	}
	return found
}

func (r *rig) readerOf(member *process) *process {
	r.Helper()
	i := slices.IndexFunc(r.processes, func(p *process) bool { return p.fleet.id == member.fleet.Stats().Reader })
	if i < 0 {
		r.Fatal("the member has no reader")
	}
	return r.processes[i]
}
