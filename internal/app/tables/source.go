package tables

import (
	"context"
	"strings"

	"github.com/doorlist-go/doorlist"
)

// A Source is a table that can be served before it is followed, with no Load.
type Source interface {
	doorlist.Source[string]
	doorlist.Describer
	doorlist.Reader
	doorlist.Relational
}

// watch returns source as the guard of shard uses it.
func watch(source Source, shard *Shard) doorlist.Source[string] {
	if relayed, ok := source.(doorlist.RelayedSource); ok {
		return watchedMember{watchedSource{source, shard}, relayed}
	}
	return watchedSource{source, shard}
}

// A watchedSource tells its shard what the guard learns from it.
type watchedSource struct {
	Source
	shard *Shard
}

// A watchedMember also keeps the methods by which a guard knows that it is in a fleet.
type watchedMember struct {
	watchedSource
	doorlist.RelayedSource
}

func (s watchedSource) Follow(ctx context.Context, sink doorlist.Sink) (doorlist.Subscription, error) {
	subscription, err := s.Source.Follow(ctx, sink)
	if err == nil {
		s.shard.described.Store(new(subscription.Table()))
	}
	return subscription, err
}

func (s watchedSource) Describe(ctx context.Context) (doorlist.Table, error) {
	table, err := s.Source.Describe(ctx)
	if err == nil && s.shard.guard.Load() == nil { // a running guard keeps its description until it follows again
		s.shard.described.Store(&table)
	}
	return table, err
}

func (s watchedSource) Read(ctx context.Context, query doorlist.Query, each func(doorlist.Row) error) error {
	table := s.shard.table
	if len(query.Keys) == 0 || !query.JSON || len(query.Columns) == 0 && !table.List {
		return s.Source.Read(ctx, query, each)
	}
	return table.width.load(ctx, s.shard.loading, len(query.Keys), func() (values, bytes int64, err error) {
		counted := &countedRow{list: table.List}
		err = s.Source.Read(ctx, query, func(row doorlist.Row) error {
			counted.Row = row
			return each(counted)
		})
		return counted.values, counted.bytes, err
	})
}

// A countedRow adds up the rows of one read as they are encoded. A list counts as one value.
type countedRow struct {
	doorlist.Row
	list          bool
	key           string // of the last row of a list
	values, bytes int64
}

func (r *countedRow) JSON() (Row, error) {
	object, err := r.Row.JSON()
	r.bytes += int64(len(object))
	if !r.list {
		r.values++
	} else if key := r.Key(); r.values == 0 || key != r.key {
		r.values, r.key = r.values+1, strings.Clone(key)
	}
	return object, err
}
