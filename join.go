package doorlist

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/doorlist-go/doorlist/internal/core/store"
)

// joins are the other tables that an epoch follows, for its guard's [Config.DependsOn].
type joins[V any] struct {
	subscriptions []Subscription
	rowsOf        []rowsOf[V]
}

func (j *joins[V]) close() {
	for _, s := range j.subscriptions {
		s.Close()
	}
}

// followJoins subscribes e, whose own sink is given, to the tables that its Load joins.
func (e *epoch[K, V]) followJoins(ctx context.Context, own sink[K, V]) error {
	g := e.guard
	for i, d := range g.config.DependsOn {
		to := &joinSink[K, V]{own: own, table: d.lookup.Table, byKey: d.bind == nil, seed: store.Spread(g.seed + uint64(i))}
		subscription, err := d.source(g.config.Source.(Relational)).Follow(ctx, to)
		if err != nil {
			return fmt.Errorf("follow %s, which the guard depends on: %w", d.lookup.Table, err)
		}
		e.joins.subscriptions = append(e.joins.subscriptions, subscription)
		table := subscription.Table()
		to.sameIDs.Store(table.Kind != Text && e.table.Kind != Text || table.Kind == e.table.Kind && table.Fingerprint == e.table.Fingerprint)
		rows, err := d.check(table, e.table, to.seed)
		if err != nil {
			return err
		}
		if rows != nil {
			e.joins.rowsOf = append(e.joins.rowsOf, rows)
		}
	}
	return nil
}

// describeJoins fails on a wrong table or key, which following again would never mend.
func (g *Guard[K, V]) describeJoins(ctx context.Context, own Table) error {
	for _, d := range g.config.DependsOn {
		describer, ok := d.source(g.config.Source.(Relational)).(Describer)
		if !ok {
			continue
		}
		table, err := describer.Describe(ctx)
		if err != nil {
			return fmt.Errorf("describe %s, which the guard depends on: %w", d.lookup.Table, err)
		}
		if _, err := d.check(table, own, 0); err != nil {
			return err
		}
	}
	return nil
}

// check returns what finds a value's rows in the dependency's table, or nil if its key does.
func (d Dependency[V]) check(table, own Table, seed uint64) (rows rowsOf[V], err error) {
	if d.bind != nil {
		rows, err = d.bind(table, seed)
	} else if len(table.Parts) != len(own.Parts) {
		err = fmt.Errorf("name a column for each of the %d in the key of %s", max(len(own.Parts), 1), own.Name)
	}
	if err != nil {
		return nil, fmt.Errorf("depend on %s: %w", d.lookup.Table, err)
	}
	return rows, nil
}

// noteUses records what the outcome of a flight rests on in other tables. An
// absence may rest on any of their rows.
func (e *epoch[K, V]) noteUses(f *flight[K, V]) {
	if e.cache.joined == nil || f.err != nil {
		return
	}
	uses := &store.Uses{AsOf: uint64(f.asOf), All: !f.found}
	if f.entry.Uses = uses; f.found {
		f.err = e.guard.protect("ByValue", func() {
			for _, add := range e.joins.rowsOf {
				add(f.entry.Value, uses)
			}
		})
		slices.Sort(uses.Rows)
		uses.Rows = slices.Compact(uses.Rows)
	}
}

// A joinSink applies the changes of a joined table to an epoch. They never touch its filter.
type joinSink[K Key, V any] struct {
	own   sink[K, V]
	table string
	byKey bool
	seed  uint64
	// sameIDs is set once the table is known to identify keys as the guard's own does.
	sameIDs atomic.Bool
}

func (s *joinSink[K, V]) Written(ids ...ID) {
	switch {
	case !s.byKey:
		s.own.cache.outdate(s.seed, ids)
	case s.sameIDs.Load():
		s.own.cache.forget(s.own.filter.seed, ids)
	default:
		s.DropValues()
	}
}

func (s *joinSink[K, V]) Deleted(ids ...ID) { s.Written(ids...) }

func (s *joinSink[K, V]) DropValues() { s.own.cache.outdateAll() }

func (s *joinSink[K, V]) Hold(...ID) (release func()) {
	s.Lost(errors.New("its source announces writes, which a dependency cannot follow"))
	return func() {}
}

func (s *joinSink[K, V]) Lost(reason error) {
	if reason == nil {
		reason = errLost
	}
	s.own.Lost(fmt.Errorf("%s, which the guard depends on: %w", s.table, reason))
}
