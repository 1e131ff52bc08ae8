package tables

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/doorlist-go/doorlist"
)

// A Shard is one of the database tables behind a served table.
type Shard struct {
	Name string

	table     *Served
	loading   *semaphore.Weighted // its own, so that a shard that hangs holds up no other
	guard     atomic.Pointer[Guard]
	failure   atomic.Pointer[error]          // why it has no guard, once that is known
	described atomic.Pointer[doorlist.Table] // as the guard last learnt it
}

func newShard(table *Served, name string) *Shard {
	return &Shard{Name: name, table: table, loading: semaphore.NewWeighted(loadingBytes)}
}

// Start gives the shard a guard of source. After a failure it may be called again.
func (s *Shard) Start(ctx context.Context, source Source, config Config) error {
	if len(config.Columns) == 0 && !s.table.List {
		s.table.width.observe(1) // a key alone is never wide
	}
	config.Source = watch(source, s)
	guard, err := doorlist.New(ctx, config)
	if err != nil {
		return err
	}
	if err := s.table.Guard.add(s, guard); err != nil {
		return errors.Join(err, guard.Close())
	}
	return nil
}

// CheckPair says why a table cannot be a shard beside another, of the given name.
func CheckPair(table, other doorlist.Table, name string) error {
	switch {
	case table.Scope == other.Scope: // a list would have its rows twice
		return fmt.Errorf("it is the same table as shard %q, under another name or URL: list it once", name)
	case len(table.Parts) != len(other.Parts):
		return fmt.Errorf("its key has %d columns, and that of shard %q has %d: give the table a key that all its shards have",
			max(len(table.Parts), 1), name, max(len(other.Parts), 1))
	}
	return nil
}

// Started reports whether the shard has a guard.
func (s *Shard) Started() bool { return s.guard.Load() != nil }

// Fail records why the shard has no guard yet, and reports whether that is news.
func (s *Shard) Fail(reason error) bool {
	last := s.failure.Swap(&reason)
	return last == nil || (*last).Error() != reason.Error()
}

// FailIfWaiting is [Shard.Fail], unless there is a reason already.
func (s *Shard) FailIfWaiting(reason error) { s.failure.CompareAndSwap(nil, &reason) }

// Stats returns those of the shard's guard. With none, the shard counts as
// building, and from its first failure as open.
func (s *Shard) Stats() doorlist.Stats {
	if guard := s.guard.Load(); guard != nil {
		return guard.Stats()
	}
	stats := doorlist.Stats{State: doorlist.Building, Reason: s.whyUnstarted(), Filter: doorlist.FilterStats{Kind: "none"}}
	if s.failure.Load() != nil {
		stats.State, stats.Alerts = doorlist.Open, []doorlist.AlertKind{doorlist.AlertOpen, doorlist.AlertLoadsFailing}
	}
	return stats
}

func (s *Shard) whyUnstarted() string {
	if failure := s.failure.Load(); failure != nil {
		return "not started: " + (*failure).Error()
	}
	return "not started: waiting for the database"
}

// label puts the shard's name, if it has one, before a message about it.
func (s *Shard) label(message string) string {
	if s.Name == "" {
		return message
	}
	return "shard " + s.Name + ": " + message
}

// Close closes the shard's guard, if it has one.
func (s *Shard) Close() error {
	if guard := s.guard.Load(); guard != nil {
		return guard.Close()
	}
	return nil
}
