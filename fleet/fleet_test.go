package fleet

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/testing/faketable"
	"github.com/doorlist-go/doorlist/setup"
)

func TestOnlyReadersScanAndSweep(t *testing.T) {
	simulate(t, 1, func(r *rig) {
		r.startLive(8)
		if scans := r.table.Scans.Calls(); scans != 2 {
			r.Errorf("%d scans, want 2", scans)
		}
		r.table.PutUnlogged("unlogged", "1")
		time.Sleep(25 * time.Second)
		if scans := r.table.Scans.Calls(); scans != 6 {
			r.Errorf("%d scans, want for each reader the first, a sweep and a rebuild", scans)
		}
		for _, p := range r.processes {
			s := p.Stats()
			if _, err := p.Get(r.Context(), "unlogged"); err != nil || s.SweepAge > 10*time.Second || s.AuditMismatches != 1 {
				r.Errorf("after the readers' sweep: %v, a sweep age of %v and %d mismatches", err, s.SweepAge, s.AuditMismatches)
			}
			if s.Fleet.Size != 8 || s.Fleet.Readers != 2 || len(s.Alerts) > 0 {
				r.Errorf("stats: %+v, alerts: %v", s.Fleet, s.Alerts)
			}
		}
	})
}

func TestAFloodCostsEachReader500BarriersASecond(t *testing.T) {
	simulate(t, 1, func(r *rig) {
		r.startLive(8)
		before := r.table.Barriers.Calls()
		var lookups sync.WaitGroup
		for i := range 10_000 {
			lookups.Go(func() { r.processes[i%8].rejects() })
			time.Sleep(50 * time.Microsecond)
		}
		lookups.Wait()
		if n := r.table.Barriers.Calls() - before; n > 520 || n < 250 {
			r.Errorf("%d barriers in half a second", n)
		}
	})
}

func TestALoopOnAMemberIsNotPaced(t *testing.T) {
	simulate(t, 1, func(r *rig) {
		r.startLive(3)
		member, began := r.withRole(roleMember)[0], time.Now()
		for range 1000 {
			member.rejects()
		}
		if took := time.Since(began); took > 500*time.Millisecond {
			r.Errorf("1,000 lookups took %v", took)
		}
	})
}

func TestAMemberOutlivesItsReader(t *testing.T) {
	simulate(t, 1, func(r *rig) {
		r.startLive(4)
		dead := r.readerOf(r.withRole(roleMember)[0])
		r.network.change(func() { dead.link.cut = true })
		r.stop(dead)
		r.awaitLive(1500 * time.Millisecond)
		r.await(5*time.Second, "a new second reader", func() bool { return r.processes[0].Stats().Fleet.Readers == 2 })
	})
}

func TestARollingRestartScansOnlyForNewReaders(t *testing.T) {
	simulate(t, 1, func(r *rig) {
		r.startLive(5)
		readers := 2
		for _, p := range slices.Clone(r.processes) {
			readers += int(flag(p.fleet.Stats().Role == roleReader))
			r.stop(p)
			r.start()
			r.awaitLive(500 * time.Millisecond)
			time.Sleep(2 * time.Second)
		}
		if scans := r.table.Scans.Calls(); scans != readers {
			r.Errorf("%d scans for %d readers", scans, readers)
		}
	})
}

func TestAReaderLeavesOnceTheOtherHasScanned(t *testing.T) {
	simulate(t, 1, func(r *rig) {
		r.startLive(1)
		time.AfterFunc(5*time.Second, r.table.Scans.Shut())
		r.startLive(2)
		r.stop(r.processes[0])
		r.awaitLive(500 * time.Millisecond)
	})
}

func TestWithoutRedisReadersAreLiveAndMembersOpen(t *testing.T) {
	simulate(t, 1, func(r *rig) {
		r.startLive(5)
		cut := func(cut bool) {
			for _, p := range r.processes {
				r.network.change(func() { p.link.cut = cut })
			}
		}
		cut(true)
		time.Sleep(8 * time.Second)
		r.table.Put("new", "1")
		for _, p := range r.processes {
			s := p.Stats()
			if _, err := p.Get(r.Context(), "new"); err != nil || p.rejects() != (s.Fleet.Role == roleReader) || p.Sync(r.Context()) != nil {
				r.Errorf("a %s is %v, and its lookup gave %v", s.Fleet.Role, s.State, err)
			}
		}
		cut(false)
		r.awaitLive(2 * time.Second)
		time.Sleep(5 * time.Second)
		if follows := r.table.Follows.Calls(); follows != 2 {
			r.Errorf("the table was followed %d times", follows)
		}
	})
}

func TestValuesOutlastAnOutageOfTheDatabase(t *testing.T) {
	simulate(t, 1, func(r *rig) {
		r.startLive(4)
		for _, p := range r.processes {
			p.Lookup(r.Context(), "first")
		}
		r.table.Barriers.Fail(faketable.ErrCut)
		r.table.Follows.Fail(faketable.ErrCut)
		r.table.Loads.Fail(faketable.ErrCut)
		time.Sleep(30 * time.Second)
		for _, p := range r.processes {
			if got := p.Lookup(r.Context(), "first"); got.Err != nil || !got.Stale {
				r.Errorf("a %s gave %+v", p.Stats().Fleet.Role, got)
			}
		}
	})
}

func TestReadersThatOutlastAnOutageKeepTheirPlaces(t *testing.T) {
	simulate(t, 1, func(r *rig) {
		r.startLive(4)
		readers, scans := r.withRole(roleReader), r.table.Scans.Calls()
		r.table.Barriers.Fail(faketable.ErrCut)
		r.table.Follows.Fail(faketable.ErrCut)
		time.Sleep(5 * time.Second) // they give up their leases, and the members try for them
		r.table.Barriers.Fail(nil)
		time.Sleep(time.Second)
		r.table.Follows.Fail(nil)
		time.Sleep(5 * time.Second)
		if now := r.withRole(roleReader); !slices.Equal(now, readers) || r.table.Scans.Calls() > scans {
			r.Errorf("%d readers, after %d more scans", len(now), r.table.Scans.Calls()-scans)
		}
	})
}

func TestInvalidateAndRebuildReachAll(t *testing.T) {
	simulate(t, 1, func(r *rig) {
		r.table.Put("gone", "1")
		r.startLive(6)
		for _, p := range r.processes {
			p.Lookup(r.Context(), "first")
		}
		member := r.withRole(roleMember)[0]
		r.table.PutUnlogged("first", "2")
		r.table.Delete("gone")
		member.Invalidate("FIRST")
		if err := member.Rebuild(r.Context()); err != nil || member.Knows("gone") {
			r.Errorf("Rebuild gave %v, or kept a deleted key", err)
		}
		time.Sleep(1500 * time.Millisecond)
		for _, p := range r.processes {
			if got, _ := p.Get(r.Context(), "first"); got != "2" || p.Knows("gone") {
				r.Errorf("the value is %s, and the filter %+v", got, p.Stats().Filter)
			}
		}
		if scans := r.table.Scans.Calls(); scans != 4 {
			r.Errorf("%d scans, want two for each reader", scans)
		}
	})
}

// A twisted source is one that differs from the others of its fleet.
type twisted struct {
	*faketable.Feed
	refusal  error
	describe func(*doorlist.Table)
}

func twist(s twisted) option {
	return func(_ *Options, c *config) {
		s.Feed = c.Source.(*faketable.Feed)
		c.Source = s
	}
}

func (s twisted) Sibling(doorlist.Address) doorlist.Source[string] { return s }

func (s twisted) Follow(ctx context.Context, sink doorlist.Sink) (doorlist.Subscription, error) {
	if s.refusal != nil {
		return nil, s.refusal
	}
	return s.Feed.Follow(ctx, sink)
}

func (s twisted) Describe(ctx context.Context) (doorlist.Table, error) {
	table, err := s.Feed.Describe(ctx)
	if s.describe != nil {
		s.describe(&table)
	}
	return table, err
}

func TestAProcessThatCannotFollowIsNoReader(t *testing.T) {
	simulate(t, 1, func(r *rig) {
		denied := twist(twisted{refusal: setup.Refusal([]setup.Finding{{Severity: setup.Problem, ServerWide: true, Fix: "GRANT"}})})
		first := r.start(denied)
		r.start(denied)
		if s := first.Stats(); s.State != doorlist.Open || !strings.Contains(s.Reason, "GRANT") {
			r.Errorf("with no reader, it is %v: %s", s.State, s.Reason)
		}
		able := r.start()
		r.awaitLive(2 * time.Second)
		time.Sleep(12 * time.Second)
		if s := first.Stats(); s.Fleet.Reader != able.fleet.id || !slices.Equal(s.Alerts, []doorlist.AlertKind{doorlist.AlertNoSecondReader}) {
			r.Errorf("stats: %+v, alerts: %v", s.Fleet, s.Alerts)
		}
		r.start()
		r.await(3*time.Second, "the alert ends", func() bool { return len(first.Stats().Alerts) == 0 })
	})
}

func TestAMemberWithAnotherTableStaysOpen(t *testing.T) {
	simulate(t, 1, func(r *rig) {
		r.startLive(1)
		for name, describe := range map[string]func(*doorlist.Table){
			"scope":       func(t *doorlist.Table) { t.Scope = "staging/things" },
			"fingerprint": func(t *doorlist.Table) { t.Fingerprint = "utf8mb4_bin" },
			"identity":    func(t *doorlist.Table) { t.Identify = nil },
		} {
			p := r.start(memberOnly, twist(twisted{describe: describe}))
			time.Sleep(2 * time.Second)
			if s := p.Stats(); s.State != doorlist.Open || !strings.Contains(s.Reason, "Prefix") {
				r.Errorf("with another %s it is %v: %s", name, s.State, s.Reason)
			}
		}
	})
}

// The frame with a change is spoilt, and the answer that follows it is not.
func TestAFrameThatCannotBeReadIsAGap(t *testing.T) {
	for name, spoil := range map[string]func(frame) []byte{
		"a later version": func(f frame) []byte { return append([]byte{version + 1}, f.encode()[1:]...) },
		"a new kind":      func(f frame) []byte { f.messages[0].kind = kinds; return f.encode() },
		"a repeat":        func(f frame) []byte { f.number--; return f.encode() },
		"cut short":       func(f frame) []byte { return f.encode()[:len(f.encode())-1] },
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, 1, func(r *rig) {
				r.startLive(3)
				r.network.change(func() {
					r.network.tamper = func(_ string, b []byte) []byte {
						if f, _ := decode(b); len(f.messages) > 0 && f.messages[0].kind == written {
							return spoil(f)
						}
						return b
					}
				})
				r.table.Put("new", "1")
				time.Sleep(500 * time.Millisecond)
				if _, err := r.withRole(roleMember)[0].Get(r.Context(), "new"); err != nil {
					r.Error(err)
				}
				r.awaitLive(time.Second)
			})
		})
	}
}

// The filter takes several chunks, which are lost and repeated, while keys are written.
func TestACopyHasEveryKeyAndHoldsUpNobody(t *testing.T) {
	simulate(t, 1, func(r *rig) {
		const keys = 300_000
		for k := range keys {
			r.table.PutUnlogged(fmt.Sprint(k), "")
		}
		r.startLive(3)
		chunks, other := 0, r.withRole(roleMember)[0]
		r.network.change(func() {
			r.network.weather.repeat = 0.5
			r.network.tamper = func(_ string, b []byte) []byte {
				if f, _ := decode(b); len(f.messages) > 0 && f.messages[0].kind == chunk {
					if chunks++; chunks%4 != 0 {
						return nil
					}
				}
				return b
			}
		})
		p, written := r.start(memberOnly), 0
		for ; p.Stats().State != doorlist.Live; written++ {
			r.table.Put(fmt.Sprint(keys+written), "")
			began := time.Now()
			if !other.rejects() || time.Since(began) > 10*time.Millisecond || written > 1000 {
				r.Fatal("the copy held up another member, or never ended")
			}
			time.Sleep(10 * time.Millisecond)
		}
		if err := p.Sync(r.Context()); err != nil || written < 20 || r.table.Scans.Calls() != 2 {
			r.Errorf("Sync gave %v, after %d writes and %d scans", err, written, r.table.Scans.Calls())
		}
		for k := range keys + written {
			if !p.Knows(fmt.Sprint(k)) {
				r.Fatalf("the copy lacks key %d", k)
			}
		}
	})
}

func TestUnfitSourcesAreRefused(t *testing.T) {
	simulate(t, 1, func(r *rig) {
		f := r.start().fleet
		for want, source := range map[string]Source{"one DB": r.table.NewFeed(), "only a table": struct{ Source }{r.table.NewFeed()}} {
			if _, err := doorlist.New(r.Context(), config{Source: Table(f, source), Load: r.table.Load}); !strings.Contains(fmt.Sprint(err), want) {
				r.Errorf("got %v, want %q", err, want)
			}
		}
	})
}

func FuzzDecode(f *testing.F) {
	f.Add(frame{"reader/1", 7, []message{{kind: written, ref: 1 << 60, ids: []doorlist.ID{{Int: -1}, {Text: "\xff"}}}, {kind: chunk, data: []byte("x")}}}.encode())
	f.Fuzz(func(t *testing.T, b []byte) {
		first, err := decode(b)
		if err != nil {
			return
		}
		again, err := decode(first.encode())
		if _, cut := decode(b[:len(b)-1]); err != nil || fmt.Sprint(again) != fmt.Sprint(first) || !errors.Is(cut, errMalformed) {
			t.Errorf("%v became %v (%v), and its beginning gave %v", first, again, err, cut)
		}
	})
}

// Releases talk to each other during a restart, so these bytes change only with the version.
func TestVersion1(t *testing.T) {
	const golden = "\x01\x01r\x07\x09\x02\x03\x04\x02\x05\x00\x00\x01k\x01d\x00"
	f := frame{"r", 7, []message{{written, 2, 3, 4, []byte("d"), []doorlist.ID{{Int: 5}, {Text: "k"}}}}}
	if got := f.encode(); string(got) != golden || kinds != 22 {
		t.Errorf("got %q, and %d kinds", got, kinds)
	}
}
