// Package ratelimit limits how many absent and invalid keys each client may ask
// for. A client over its limit still gets the keys that the filter knows.
package ratelimit

import (
	"fmt"
	"net/netip"
	"sync/atomic"
	"time"

	"github.com/maypok86/otter/v2"
)

// maxClients bounds memory to about 10 MB. Past it the clients that ask least
// often are forgotten, which only ever lets them through.
const maxClients = 100_000

// A Limiter keeps a token bucket for each client. A nil Limiter limits nobody.
type Limiter struct {
	interval time.Duration // in which one key is earned
	slack    time.Duration // the debt that the burst allows
	start    time.Time

	// A bucket is stored as the time, since start, at which it is full again.
	fullAt  *otter.Cache[netip.Addr, *atomic.Int64]
	refused atomic.Uint64
}

// New returns a limiter of perSecond keys, of which burst may come at once. A
// burst of 0 is ten seconds' worth. For a rate of 0 the limiter is nil.
func New(perSecond float64, burst int) (*Limiter, error) {
	switch {
	case perSecond == 0 && burst == 0:
		return nil, nil
	case !(perSecond >= 0.001 && perSecond <= 1e9):
		return nil, fmt.Errorf("the rate limit is %v keys a second: it must be between 0.001 and 1e9", perSecond)
	case burst < 0 || float64(burst) > perSecond*1e6:
		return nil, fmt.Errorf("the rate limit's burst is %d: it must be between 1 and a million seconds' worth of keys", burst)
	case burst == 0:
		burst = max(1, int(10*perSecond))
	}
	interval := time.Duration(float64(time.Second) / perSecond)
	clients, err := otter.New(&otter.Options[netip.Addr, *atomic.Int64]{MaximumSize: maxClients})
	return &Limiter{interval: interval, slack: time.Duration(burst-1) * interval, start: time.Now(), fullAt: clients}, err
}

// Refused returns how many keys have been refused.
func (l *Limiter) Refused() uint64 {
	if l == nil {
		return 0
	}
	return l.refused.Load()
}

// wait returns how long client must wait until it may ask for unknown keys.
func (l *Limiter) wait(client netip.Addr) time.Duration {
	if l == nil {
		return 0
	}
	fullAt, ok := l.fullAt.GetIfPresent(bucketOf(client))
	if !ok {
		return 0
	}
	return max(0, time.Duration(fullAt.Load())-time.Since(l.start)-l.slack)
}

// charge takes keys from client's bucket. Whether a key is absent is known only
// after its lookup, so a batch can overdraw the bucket; the client then waits longer.
func (l *Limiter) charge(client netip.Addr, keys int) {
	if l == nil || keys == 0 {
		return
	}
	fullAt, _ := l.fullAt.ComputeIfAbsent(bucketOf(client), func() (*atomic.Int64, bool) { return new(atomic.Int64), false })
	for now := int64(time.Since(l.start)); ; {
		old := fullAt.Load()
		if fullAt.CompareAndSwap(old, max(old, now)+int64(keys)*int64(l.interval)) {
			return
		}
	}
}

// bucketOf joins the addresses of an IPv6 /64, which one host can use at will.
func bucketOf(client netip.Addr) netip.Addr {
	if client = client.Unmap(); client.Is6() {
		return netip.PrefixFrom(client, 64).Masked().Addr()
	}
	return client
}
