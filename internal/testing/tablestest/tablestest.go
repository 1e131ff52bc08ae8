// Package tablestest serves fake tables, for the tests of the front ends.
package tablestest

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"testing"
	"time"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/app/tables"
	"github.com/doorlist-go/doorlist/internal/testing/faketable"
)

// Serve guards fake until the test ends. Its rows are {"v":VALUE}.
func Serve(t *testing.T, name string, fake *faketable.Table, meter *tables.Meter) *tables.Served {
	t.Helper()
	table := tables.New(name, meter)
	Start(t, table.Shards[0], fake)
	return table
}

// Start is [Serve] for one shard.
func Start(t *testing.T, shard *tables.Shard, fake *faketable.Table) {
	t.Helper()
	config := tables.Config{Columns: []string{"v"}, LoadTimeout: time.Hour, Logger: slog.New(slog.DiscardHandler)}
	if err := shard.Start(t.Context(), source{fake.NewFeed(), fake}, config); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { shard.Close() })
}

type source struct {
	*faketable.Feed
	fake *faketable.Table
}

func (s source) Read(ctx context.Context, query doorlist.Query, each func(doorlist.Row) error) error {
	if len(query.Keys) == 0 {
		return nil
	}
	values, err := s.fake.Load(ctx, query.Keys)
	for key, value := range values {
		err = errors.Join(err, each(row{key, value}))
	}
	return err
}

type row struct{ key, value string }

func (r row) Key() string                    { return r.key }
func (r row) Scan(...any) error              { return nil }
func (r row) JSON() (json.RawMessage, error) { return json.Marshal(map[string]string{"v": r.value}) }
