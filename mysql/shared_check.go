package mysql

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/doorlist-go/doorlist/internal/sql/sqldb"
	"github.com/doorlist-go/doorlist/setup"
)

// A sharedCheck is a check of the server that the tables of a database share, so
// that starting many costs little more than starting one.
type sharedCheck struct {
	primary *primary
	check   func(context.Context, *sqldb.Report) error

	turn  *semaphore.Weighted
	began time.Time
	term  *term
	err   error
}

func newSharedCheck(p *primary, check func(context.Context, *sqldb.Report) error) *sharedCheck {
	return &sharedCheck{primary: p, check: check, turn: semaphore.NewWeighted(1)}
}

// run returns the check's error or refusal. A pass stands for a second while the
// primary does. A failure stands only for those who asked before it began.
func (c *sharedCheck) run(ctx context.Context) error {
	asked := time.Now()
	if err := c.turn.Acquire(ctx, 1); err != nil {
		return err
	}
	defer c.turn.Release(1)
	if c.began.After(asked) || c.err == nil && time.Since(c.began) < time.Second && c.primary.serves(c.term) {
		return c.err
	}
	began := time.Now()
	var report sqldb.Report
	err := c.check(ctx, &report)
	if err = errors.Join(err, setup.Refusal(report)); ctx.Err() == nil {
		c.began, c.term, c.err = began, c.primary.term(), err
	}
	return err
}
