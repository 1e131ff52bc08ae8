package fleet

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/testing/faketable"
	"github.com/doorlist-go/doorlist/setup"
)

// A moving source is on the server that the test says.
type moving struct {
	*faketable.Feed
	server *atomic.Pointer[string]
}

func (m moving) Server() string { return *m.server.Load() }

func (m moving) Describe(ctx context.Context) (doorlist.Table, error) {
	table, err := m.Feed.Describe(ctx)
	if table.Scope += m.Server(); m.Server() == "standby" {
		err = setup.Refusal([]setup.Finding{{Severity: setup.Problem, Fix: "use the primary"}})
	}
	return table, err
}

func TestAMemberThatFailsOverAloneStopsRejecting(t *testing.T) {
	simulate(t, 1, func(r *rig) {
		var server atomic.Pointer[string]
		server.Store(new(""))
		r.startLive(2)
		member := r.start(func(_ *Options, c *config) { c.Source = moving{c.Source.(*faketable.Feed), &server} })
		r.awaitLive(time.Second)
		if server.Store(new("promoted")); member.rejects() {
			r.Error("it rejects a key by the old primary's log")
		}
		r.network.change(func() { member.link.cut = true })
		server.Store(new("standby"))
		r.await(10*time.Second, "its own refusal shows", func() bool { return member.Stats().Refused })
	})
}

func TestALostInvalidationDropsValues(t *testing.T) {
	simulate(t, 1, func(r *rig) {
		r.startLive(4, func(_ *Options, c *config) { c.NoAudit = true })
		time.Sleep(3 * time.Second)
		for _, p := range r.processes {
			p.Lookup(r.Context(), "first")
		}
		member := r.withRole(roleMember)[0]
		check := func(want string, tier doorlist.Tier) {
			time.Sleep(2 * helloEvery)
			for _, p := range r.processes {
				if got := p.Lookup(r.Context(), "first"); got.Value != want || got.Tier != tier {
					r.Errorf("got %+v, want %s from %v", got, want, tier)
				}
			}
		}
		member.Invalidate("another")
		check("1", doorlist.TierLocal)

		r.network.change(func() {
			r.network.tamper = func(_ string, b []byte) []byte {
				if f, _ := decode(b); len(f.messages) > 0 && f.messages[0].kind == invalidate {
					return nil
				}
				return b
			}
		})
		r.table.PutUnlogged("first", "2")
		member.Invalidate("first")
		check("2", doorlist.TierDatabase)
	})
}

func TestAMemberSaysWhyItsReaderCannotScan(t *testing.T) {
	simulate(t, 1, func(r *rig) {
		r.table.Scans.Fail(errors.New("the disk is full"))
		r.start()
		member := r.start(memberOnly)
		r.await(5*time.Second, "the reason shows", func() bool { return strings.Contains(member.Stats().Reason, "disk") })
		r.table.Scans.Fail(nil)
		r.awaitLive(5 * time.Second)
	})
}

// A second source is the same table under another name, which a reader may be denied.
type second struct {
	*faketable.Feed
	name   string
	denied bool
}

func (s second) Address() doorlist.Address {
	return doorlist.Address{Lookup: doorlist.Lookup{Table: s.name}}
}

func (s second) Sibling(a doorlist.Address) doorlist.Source[string] {
	if s.denied && a.Table != s.name {
		return twisted{Feed: s.Feed, refusal: errors.New("permission denied")}
	}
	return s
}

func TestAMemberMovesToTheReaderThatHasItsTable(t *testing.T) {
	simulate(t, 1, func(r *rig) {
		named := func(name string, denied bool) option {
			return func(_ *Options, c *config) { c.Source = second{c.Source.(*faketable.Feed), name, denied} }
		}
		r.start(named("old", true))
		r.start(named("new", false), memberOnly)
		time.Sleep(2 * time.Second)
		r.start(named("old", false))
		r.awaitLive(5 * time.Second)
	})
}
