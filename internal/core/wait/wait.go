// Package wait has the waits that a context can cut short.
package wait

import (
	"context"
	"time"
)

// Sleep returns nil after d, or the cause of ctx's end if that comes first.
func Sleep(ctx context.Context, d time.Duration) error {
	if d <= 0 {
		return context.Cause(ctx)
	}
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return context.Cause(ctx)
}

// Closed waits for done to be closed, or for ctx to end.
func Closed(ctx context.Context, done <-chan struct{}) error {
	cancelled := ctx.Done()
	if cancelled == nil {
		<-done
		return nil
	}
	select {
	case <-done:
		return nil
	case <-cancelled:
		return ctx.Err()
	}
}
