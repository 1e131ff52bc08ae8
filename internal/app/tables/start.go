package tables

import (
	"context"

	"github.com/doorlist-go/doorlist"
)

// A Source is a table that can be served before it is followed, with no Load.
type Source interface {
	doorlist.Source[string]
	doorlist.Describer
	doorlist.Reader
}

// Start gives t a guard of source. meter is the one that all the process's tables share.
func (t *Served) Start(ctx context.Context, source Source, config Config, meter *Meter) (err error) {
	t.meter, t.width = meter, newWidth()
	if len(config.Columns) == 0 {
		t.width.observe(1) // a key alone is never wide
	}
	config.Source = watchedSource{source, t}
	if relayed, ok := source.(doorlist.RelayedSource); ok {
		config.Source = watchedMember{watchedSource{source, t}, relayed}
	}
	t.Guard, err = doorlist.New(ctx, config)
	return err
}

// A watchedSource tells its table what the guard learns from it.
type watchedSource struct {
	Source
	table *Served
}

// A watchedMember also keeps the methods by which a guard knows that it is in a fleet.
type watchedMember struct {
	watchedSource
	doorlist.RelayedSource
}

func (s watchedSource) Follow(ctx context.Context, sink doorlist.Sink) (doorlist.Subscription, error) {
	subscription, err := s.Source.Follow(ctx, sink)
	if err == nil {
		s.table.followed.Store(new(subscription.Table()))
	}
	return subscription, err
}

func (s watchedSource) Read(ctx context.Context, query doorlist.Query, each func(doorlist.Row) error) error {
	if len(query.Keys) == 0 || len(query.Columns) == 0 {
		return s.Source.Read(ctx, query, each)
	}
	return s.table.width.load(ctx, len(query.Keys), func() (rows, bytes int64, err error) {
		counted := &countedRow{}
		err = s.Source.Read(ctx, query, func(row doorlist.Row) error {
			counted.Row = row
			return each(counted)
		})
		return counted.rows, counted.bytes, err
	})
}

// A countedRow adds up the rows of one read as they are encoded.
type countedRow struct {
	doorlist.Row
	rows, bytes int64
}

func (r *countedRow) JSON() (Row, error) {
	object, err := r.Row.JSON()
	r.rows, r.bytes = r.rows+1, r.bytes+int64(len(object))
	return object, err
}
