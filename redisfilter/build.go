package redisfilter

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/announce"
	"github.com/doorlist-go/doorlist/internal/core/wait"
)

const (
	// buildLease is how long a builder that died keeps others waiting. Only
	// progress depends on it: one that was overtaken finds out when it finishes.
	buildLease = 15 * time.Second
	busyPause  = 100 * time.Millisecond
	// cleanupTimeout bounds work that goes on after its caller's context has ended.
	cleanupTimeout = 5 * time.Second
)

var (
	errBusy      = errors.New("another build is running")
	errOvertaken = errors.New("the new filter was evicted, or replaced by another build's: try again")
)

// A build is a filter that takes adds but does not answer yet.
type build interface {
	// add may buffer ids, and does not keep the slice.
	add(ctx context.Context, ids []doorlist.ID) error
	// renew extends the lease. It may run beside the other methods.
	renew(ctx context.Context) error
	// finish swaps the filter in, and reports whether it has too many keys.
	finish(ctx context.Context) (outgrown bool, err error)
	// abort removes the filter, unless it has been swapped in.
	abort(ctx context.Context)
}

// rebuild builds a filter from scan. Unless forced, it accepts one that is
// whole and has that label, so that a fleet scans once.
func (c *core) rebuild(ctx context.Context, label string, force bool, scan announce.Scan) (outgrown bool, err error) {
	err = whileBusy(ctx, func() error {
		if !force {
			if _, err := c.backend.inspect(ctx, label); !errors.Is(err, ErrUnbuilt) {
				return err
			}
		}
		b, err := c.backend.begin(ctx, label)
		if err == nil {
			outgrown, err = complete(ctx, b, scan)
		}
		return err
	})
	return outgrown, err
}

func whileBusy(ctx context.Context, try func() error) error {
	for {
		if err := try(); err != errBusy { //nolint:errorlint // wrapped, it is the error of a scan
			return err
		}
		if wait.Sleep(ctx, busyPause) != nil {
			return errors.Join(errBusy, ctx.Err())
		}
	}
}

// complete fills a build from scan and finishes it, or else aborts it.
func complete(ctx context.Context, b build, scan announce.Scan) (outgrown bool, err error) {
	renewing, stop := context.WithCancel(ctx)
	var renewer sync.WaitGroup
	renewer.Go(func() {
		for wait.Sleep(renewing, buildLease/5) == nil {
			_ = b.renew(renewing) // there are four more tries
		}
	})
	finished := false
	defer func() { // also if scan panics
		stop()
		renewer.Wait()
		if !finished {
			abort(ctx, b)
		}
	}()

	// A scan that drops emit's error, or stops with its context, may look complete.
	var failure error
	err = scan(ctx, func(ids []doorlist.ID) error {
		if failure == nil {
			failure = b.add(ctx, ids)
		}
		return failure
	})
	for _, err := range []error{err, failure, ctx.Err()} {
		if err != nil {
			return false, err
		}
	}
	outgrown, err = b.finish(ctx)
	finished = err == nil
	return outgrown, err
}

func abort(ctx context.Context, b build) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
	defer cancel()
	b.abort(ctx)
}

// roomFor returns the capacity of the build after one that found some keys.
func (o Options) roomFor(keys uint64) uint64 {
	if keys > o.Capacity {
		return keys + keys/2
	}
	return o.Capacity
}
