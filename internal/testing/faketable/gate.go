package faketable

import (
	"context"
	"sync"
)

// A Gate counts calls, and can make them wait or fail. The zero Gate is open.
type Gate struct {
	mu     sync.Mutex
	calls  int
	closed chan struct{}
	err    error
}

// Shut makes the calls that come from now on wait until open is called.
func (g *Gate) Shut() (open func()) {
	closed := make(chan struct{})
	g.mu.Lock()
	defer g.mu.Unlock()
	g.closed = closed
	return sync.OnceFunc(func() { close(closed) })
}

// Fail makes calls return err, until it is called with nil.
func (g *Gate) Fail(err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.err = err
}

// Calls returns how many calls have reached the gate.
func (g *Gate) Calls() int {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.calls
}

func (g *Gate) pass(ctx context.Context) error {
	g.mu.Lock()
	g.calls++
	closed, err := g.closed, g.err
	g.mu.Unlock()
	if closed == nil {
		return err
	}
	select {
	case <-closed:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}
