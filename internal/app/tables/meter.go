package tables

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/doorlist-go/doorlist"
)

const (
	// WideRow is the size above which a row counts in the [Meter].
	WideRow = 256 << 10

	meterBytes = 36 << 20

	// holdWait is how long rows that have been read are kept while they wait for
	// room, and roomWait how long a request waits after it has dropped them.
	holdWait = 100 * time.Millisecond
	roomWait = 30 * time.Second
)

// errNoRoom is a [doorlist.ErrOverloaded] with its own reason.
var errNoRoom = fmt.Errorf("too many wide rows are being sent to slow clients (%w)", doorlist.ErrOverloaded)

// A Meter bounds the bytes of the wide rows that a process is writing to its
// clients. Narrower rows pass it by, so no slow client holds them up.
type Meter struct{ room *semaphore.Weighted }

// NewMeter returns a meter with all its room.
func NewMeter() *Meter { return &Meter{semaphore.NewWeighted(meterBytes)} }

func (m *Meter) take(ctx context.Context, bytes int64, patience time.Duration) bool {
	if bytes == 0 {
		return true
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return m.room.Acquire(ctx, bytes) == nil
}
