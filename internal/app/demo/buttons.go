package demo

import (
	"context"
	"math"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/doorlist-go/doorlist/internal/app/tables"
)

// A flood swells and ebbs, up to floodPeak lookups every floodTick.
const (
	floodTime = 20 * time.Second
	floodTick = 20 * time.Millisecond
	floodPeak = 1000
)

// Buttons do what the dashboard's demo buttons ask.
type Buttons struct {
	shop   *Shop
	floods chan *tables.Served
	stop   func()
}

// NewButtons returns the shop's buttons. Close them before its guards.
func (s *Shop) NewButtons() *Buttons {
	ctx, cancel := context.WithCancel(context.Background())
	var flooder sync.WaitGroup
	b := &Buttons{shop: s, floods: make(chan *tables.Served, 1), stop: func() { cancel(); flooder.Wait() }}
	flooder.Go(func() {
		for {
			select {
			case served := <-b.floods:
				b.flood(ctx, served)
			case <-ctx.Done():
				return
			}
		}
	})
	return b
}

// Close ends any flood.
func (b *Buttons) Close() { b.stop() }

// Flood starts a flood of the table, in place of any that is running.
func (b *Buttons) Flood(served *tables.Served) {
	select {
	case b.floods <- served:
	default: // one is about to start
	}
}

// Insert adds a row to the table by plain SQL, and returns its key.
func (b *Buttons) Insert(ctx context.Context, served *tables.Served) (string, error) {
	t := b.table(served)
	n := t.last.Add(1)
	return t.key(n), b.shop.insert(ctx, t, n, n)
}

func (b *Buttons) table(served *tables.Served) *table {
	if served.Name == b.shop.coupons.name {
		return b.shop.coupons
	}
	return b.shop.products
}

func (b *Buttons) flood(ctx context.Context, served *tables.Served) {
	t := b.table(served)
	mix := newMix(t, rand.Uint64())
	keys, results := make([]string, floodPeak), make([]tables.Result, floodPeak)
	ticker := time.NewTicker(floodTick)
	defer ticker.Stop()
	for start := time.Now(); time.Since(start) < floodTime && len(b.floods) == 0 && ctx.Err() == nil; <-ticker.C {
		swell := math.Sqrt(math.Abs(math.Sin(math.Pi * time.Since(start).Seconds() / floodTime.Seconds())))
		batch := keys[:int(swell*floodPeak)]
		for i := range batch {
			batch[i] = t.key(mix.next().row)
		}
		served.Guard.LookupMany(ctx, batch, results)
	}
}
