package doorlist_test

import (
	"context"
	"encoding/json"
	"errors"
	"log"
	"log/slog"
	"strconv"
	"time"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/testing/faketable"
)

// A shop is the examples' table of products. It is in memory because "go mod
// tidy" fetches, for every user, what this package's tests import.
type shop struct {
	*faketable.Feed
	*faketable.Table
}

func newShop() shop {
	table := faketable.Integers(0)
	table.Put("1", "lamp")
	table.Put("2", "desk")
	return shop{table.NewFeed(), table}
}

func (s shop) Read(ctx context.Context, query doorlist.Query, each func(doorlist.Row) error) error {
	names, err := s.Load(ctx, query.Keys)
	for id, name := range names {
		err = errors.Join(err, each(shopRow{id, name}))
	}
	return err
}

type shopRow struct{ id, name string }

func (r shopRow) Key() string { return r.id }

func (r shopRow) Scan(dest ...any) (err error) {
	*dest[0].(*int64), err = strconv.ParseInt(r.id, 10, 64)
	*dest[1].(*string) = r.name
	return err
}

func (shopRow) JSON() (json.RawMessage, error) { return nil, errors.ErrUnsupported }

// guardShop returns a live guard of a new shop.
func guardShop(rules doorlist.Rules) (*doorlist.Guard[int64, Product], shop) {
	ctx, table := context.Background(), newShop()
	products, err := doorlist.New(ctx, doorlist.Config[int64, Product]{
		Source: table,
		Rules:  rules,
		MaxLag: time.Minute, // or a stalled machine would change who answers
		Logger: slog.New(slog.DiscardHandler),
	})
	if err == nil {
		err = products.Ready(ctx)
	}
	if err != nil {
		log.Panic(err)
	}
	return products, table
}
