package tables

import (
	"context"
	"net/netip"
	"slices"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/adapter/ratelimit"
)

// smallBatch is how many keys are looked up with no watch on the width of their rows.
const smallBatch = 4

// A Batch looks up one request's keys in one table, and holds only a window of
// their rows at a time. Call [Batch.Find] or [Batch.Exist], then [Batch.Row] in
// the order of the keys, and [Batch.Reset] at the end.
//
// Rows that fit in a window take one lookup. For wider ones, Find learns which
// exist, so that absent keys still share one barrier and most failures are
// known before the reply begins, and Row loads them as they are needed.
type Batch struct {
	Table   *Served
	Limiter *ratelimit.Limiter
	Client  netip.Addr
	Keys    []string

	// Results has the outcome for each key. A row that exists has no Value while
	// it is outside the window.
	Results []Result

	// BeforeWait, if set, must release the request's other batches. Two requests
	// that each kept some of the meter's room could wait for each other.
	BeforeWait func()

	from, to int   // the window
	width    int64 // of the rows that this batch expects
	metered  int64 // taken from the meter
}

// Find learns the outcome for each key.
func (b *Batch) Find(ctx context.Context) {
	n := len(b.Keys)
	b.Results = slices.Grow(b.Results[:0], n)[:n]
	if b.width = b.Table.width.estimate(); n <= b.windowKeys() && b.lookUp(ctx, b.Limiter, b.Keys, b.Results) {
		b.from, b.to = 0, n
		b.meter(ctx)
		return
	}
	if b.Exist(ctx); b.Table.List {
		b.measureLists(ctx)
	}
}

// measureLists loads each list and lets it go, so that one that is too long
// fails its key before the reply begins, rather than break the reply off.
func (b *Batch) measureLists(ctx context.Context) {
	for i := 0; i < len(b.Keys); {
		if b.Results[i].Err != nil {
			i++
		} else if b.fill(ctx, i) {
			i = b.to
			b.Release()
		}
	}
}

// Exist is Find for a request that needs no rows.
func (b *Batch) Exist(ctx context.Context) {
	found := make([]doorlist.Result[struct{}], len(b.Keys))
	ratelimit.ExistsMany(ctx, b.Limiter, b.Client, b.Table.Guard, b.Keys, found)
	b.Results = b.Results[:0]
	for _, r := range found {
		b.Results = append(b.Results, Result{Err: r.Err, Tier: r.Tier, Stale: r.Stale})
	}
}

// Row returns the result for key i, with its row. That may take a load, so the
// row can still turn out deleted, or fail. It is valid until the next call.
func (b *Batch) Row(ctx context.Context, i int) *Result {
	r := &b.Results[i]
	if r.Err == nil && r.Value == nil {
		b.slideTo(ctx, i)
	}
	return r
}

// slideTo moves the window until it holds the outcome for key i. Nobody knows
// how wide a row is before it is read. So rows are read first, and if there is
// no room for them they are dropped, and read again once there is.
func (b *Batch) slideTo(ctx context.Context, i int) {
	b.Release()
	for {
		if !b.fill(ctx, i) {
			continue
		}
		needed, ok := b.meter(ctx)
		if ok {
			return
		}
		if b.BeforeWait != nil {
			b.BeforeWait()
		}
		if !b.Table.meter.take(ctx, needed, roomWait) {
			b.failFrom(i, errNoRoom)
			return
		}
		b.metered = needed
	}
}

// fill loads a window of the rows that exist, from key i on.
func (b *Batch) fill(ctx context.Context, i int) bool {
	var keys []string
	var positions []int
	for j := i; j < len(b.Keys) && len(keys) < b.windowKeys(); j++ {
		if b.Results[j].Err == nil {
			keys, positions = append(keys, b.Keys[j]), append(positions, j)
		}
	}
	results := make([]Result, len(keys))
	if !b.lookUp(ctx, nil, keys, results) { // Find has applied the client's limit
		return false
	}
	var bytes int64
	for j, r := range results {
		b.Results[positions[j]], bytes = r, bytes+int64(len(r.Value))
	}
	b.from, b.to = i, positions[len(keys)-1]+1
	mean := bytes / int64(len(keys))
	b.width = max(mean, b.width/16, 1)
	if len(b.Keys) > 1 {
		b.Table.width.observe(mean)
	}
	return true
}

func (b *Batch) windowKeys() int { return int(max(1, windowBytes/b.width)) }

// lookUp gives up, and reports false, if the table's rows turn out far wider
// than the number of keys allows for.
func (b *Batch) lookUp(ctx context.Context, limiter *ratelimit.Limiter, keys []string, results []Result) bool {
	if len(keys) <= smallBatch {
		ratelimit.LookupMany(ctx, limiter, b.Client, b.Table.Guard, keys, results)
		return true
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stop := context.AfterFunc(b.Table.width.alarm.Load().ctx, cancel)
	ratelimit.LookupMany(ctx, limiter, b.Client, b.Table.Guard, keys, results)
	if stop() {
		return true
	}
	clear(results)
	b.width = max(2*b.width, b.Table.width.estimate()) // ever smaller windows, so retries end
	return false
}

// meter takes room for the window's wide rows. If there is none it drops the
// window, and returns how much it needs.
func (b *Batch) meter(ctx context.Context) (needed int64, ok bool) {
	for i := b.from; i < b.to; i++ {
		if size := int64(len(b.Results[i].Value)); size > WideRow {
			needed += size
		}
	}
	if needed == 0 {
		return 0, true
	}
	b.width = max(b.width, needed/int64(b.to-b.from))
	needed = min(needed, meterBytes)
	if !b.Table.meter.take(ctx, max(needed-b.metered, 0), holdWait) {
		b.Release()
		return needed, false
	}
	b.metered = max(b.metered, needed)
	return needed, true
}

func (b *Batch) failFrom(i int, err error) {
	for ; i < len(b.Results); i++ {
		if b.Results[i].Err == nil {
			b.Results[i] = Result{Err: err}
		}
	}
}

// Release drops the window's rows. [Batch.Row] loads them again if need be.
func (b *Batch) Release() {
	for i := b.from; i < b.to; i++ {
		b.Results[i].Value = nil
	}
	if b.metered > 0 {
		b.Table.meter.room.Release(b.metered)
	}
	b.from, b.to, b.metered = 0, 0, 0
}

// Reset releases the batch and empties it, for other keys.
func (b *Batch) Reset() {
	b.Release()
	clear(b.Keys)
	b.Keys, b.Results = b.Keys[:0], b.Results[:0]
}
