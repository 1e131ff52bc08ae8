package ratelimit

import (
	"math"
	"net/http"
	"net/netip"
	"testing"
	"testing/synctest"
	"time"
)

func mustNew(t *testing.T, perSecond float64, burst int) *Limiter {
	l, err := New(perSecond, burst)
	if err != nil {
		t.Fatal(err)
	}
	return l
}

func TestRateAndBurst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, client := mustNew(t, 100, 0), netip.MustParseAddr("192.0.2.1")
		take := func() (n int) {
			for ; l.wait(client) == 0; n++ {
				l.charge(client, 1)
			}
			return n
		}
		for _, step := range []struct {
			idle time.Duration
			want int
		}{{0, 1000}, {time.Second, 100}, {time.Hour, 1000}} {
			time.Sleep(step.idle)
			if got := take(); got != step.want {
				t.Errorf("after %v idle, %d keys are allowed, want %d", step.idle, got, step.want)
			}
		}
		l.charge(client, 499)
		if got := l.wait(client); got != 5*time.Second {
			t.Errorf("an overdrawn client waits %v, want 5s", got)
		}
	})
}

func TestAddressesOfOneHostShareABucket(t *testing.T) {
	l := mustNew(t, 0.001, 1)
	l.charge(netip.MustParseAddr("2001:db8::1"), 1)
	l.charge(netip.MustParseAddr("192.0.2.1"), 1)
	for addr, limited := range map[string]bool{"2001:db8::ffff:2": true, "2001:db8:0:1::1": false, "::ffff:192.0.2.1": true, "192.0.2.2": false} {
		if got := l.wait(netip.MustParseAddr(addr)) > 0; got != limited {
			t.Errorf("%s is limited: %v", addr, got)
		}
	}
}

func TestMemoryIsBounded(t *testing.T) {
	l := mustNew(t, 1, 1)
	for i := range maxClients + 10_000 {
		l.charge(netip.AddrFrom4([4]byte{10, byte(i >> 16), byte(i >> 8), byte(i)}), 1)
	}
	if l.fullAt.CleanUp(); l.fullAt.EstimatedSize() > maxClients {
		t.Errorf("%d clients are kept", l.fullAt.EstimatedSize())
	}
}

func TestNewRefusesNonsense(t *testing.T) {
	for rate, burst := range map[float64]int{-1: 0, math.NaN(): 0, math.Inf(1): 0, 0: 5, 1: -1, 2: math.MaxInt} {
		if _, err := New(rate, burst); err == nil {
			t.Errorf("New(%v, %d) succeeded", rate, burst)
		}
	}
	if _, err := ParseProxies([]string{"proxy.internal"}); err == nil {
		t.Error("a host name was taken for a proxy")
	}
}

func TestClient(t *testing.T) {
	proxies, err := ParseProxies([]string{"10.0.0.0/8", " ::1"})
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		remote, want string
		forwarded    []string
	}{
		{"192.0.2.1:9", "192.0.2.1", []string{"192.0.2.2"}},
		{"10.0.0.1:9", "10.0.0.1", nil},
		{"10.0.0.1:9", "192.0.2.2", []string{"192.0.2.3, 192.0.2.2, 10.0.0.2"}},
		{"[::1]:9", "192.0.2.2", []string{"192.0.2.3", "192.0.2.2:4711", "10.0.0.2"}},
		{"10.0.0.1:9", "10.0.0.2", []string{"192.0.2.3, unknown, 10.0.0.2"}},
		{"[::ffff:10.0.0.1]:9", "2001:db8::1", []string{"2001:db8::1"}},
	} {
		r := &http.Request{RemoteAddr: c.remote, Header: http.Header{"X-Forwarded-For": c.forwarded}}
		if got := proxies.Client(r).String(); got != c.want {
			t.Errorf("from %s for %q: got %s, want %s", c.remote, c.forwarded, got, c.want)
		}
	}
}
