package tables

import (
	"context"
	"errors"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/doorlist-go/doorlist"
)

const (
	// windowBytes is about the most that one request holds of a table's rows at a time.
	windowBytes = 4 << 20

	// loadingBytes bounds the rows that one table or shard loads at a time. While a row is
	// read and encoded, it takes several times its size.
	loadingBytes = 16 << 20

	// alarmingWidth is the size of row from which a batch that was sized for
	// narrower ones is worth abandoning.
	alarmingWidth = 16 << 10
)

// A width estimates the size of a table's rows. It rises at once and falls by halves.
type width struct {
	bytes atomic.Int64 // 0 until a row has been loaded
	alarm atomic.Pointer[alarm]
}

// An alarm is a context that ends when the rows turn out far wider than was thought.
type alarm struct {
	ctx  context.Context
	ring context.CancelFunc
}

func newAlarm() *alarm {
	ctx, cancel := context.WithCancel(context.Background())
	return &alarm{ctx, cancel}
}

func newWidth() *width {
	w := &width{}
	w.alarm.Store(newAlarm())
	return w
}

// estimate takes rows to be as wide as a window until one has been seen.
func (w *width) estimate() int64 {
	if bytes := w.bytes.Load(); bytes > 0 {
		return bytes
	}
	return windowBytes
}

// observe takes the mean size of some rows, or 0 for a load that found none.
func (w *width) observe(mean int64) {
	old := w.bytes.Load()
	w.bytes.Store(max(mean, (old+1)/2))
	if old > 0 && mean > 2*old && mean > alarmingWidth {
		w.alarm.Swap(newAlarm()).ring()
	}
}

// load runs read, which loads the rows of some keys and returns their number and size.
// It waits only for the other loads that take from loading, never for a client.
func (w *width) load(ctx context.Context, loading *semaphore.Weighted, keys int, read func() (rows, bytes int64, err error)) error {
	expected := int64(keys) * w.bytes.Load()
	switch {
	case expected == 0:
		expected = loadingBytes / 2
	case keys > 1 && expected > 2*windowBytes:
		return doorlist.ErrBatchTooLarge // with no query to find that out
	}
	expected = min(expected, loadingBytes)
	if err := loading.Acquire(ctx, expected); err != nil {
		return err
	}
	defer loading.Release(expected)

	rows, bytes, err := read()
	if err == nil {
		w.observe(bytes / max(rows, 1))
	} else if errors.Is(err, doorlist.ErrBatchTooLarge) { // one more row filled about a window
		w.observe(windowBytes / (rows + 1))
	}
	return err
}
