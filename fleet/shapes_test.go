package fleet_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"testing"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/testing/testserver"
	"github.com/doorlist-go/doorlist/rediscache"
)

type (
	itemKey struct {
		Tenant int64
		SKU    string
	}
	item struct {
		SKU   string `json:"-"`
		Brand string
	}
)

// startLookup returns a live guard of a lookup on the database of an instance.
func startLookup[K doorlist.Key, V any](d deployment, i instance, lookup doorlist.Lookup, config doorlist.Config[K, V]) *doorlist.Guard[K, V] {
	d.Helper()
	address := i.source.Address()
	address.Lookup = lookup
	options := rediscache.Options[V]{Logger: slog.New(slog.DiscardHandler)}
	if config.Load != nil {
		options.Variant = "joined"
	}
	config.Source, config.Cache = i.source.Sibling(address), rediscache.New(i.client, options)
	config.Fresh, config.Logger = true, options.Logger
	guard, err := doorlist.New(d.Context(), config)
	closeLater(d.T, guard, err)
	d.await("a lookup of "+lookup.Table+" is live", i, func() bool { return guard.Stats().State == doorlist.Live })
	return guard
}

func want[K doorlist.Key, V any](t *testing.T, guard *doorlist.Guard[K, V], key K, expected string) {
	t.Helper()
	value, err := guard.Get(t.Context(), key)
	got := fmt.Sprint(value)
	if errors.Is(err, doorlist.ErrNotFound) {
		got, err = "absent", nil
	}
	if err != nil || got != expected {
		t.Errorf("%v gave %s, %v: want %s", key, got, err, expected)
	}
}

// checkShapes gives a member a composite key with a row filter, a list and a join,
// none of which a reader has a guard of.
func (d deployment) checkShapes(member instance) {
	d.exec("INSERT INTO items VALUES (7, 'a:1', 'first', 0), (7, 'b', 'first', 0)")
	items := startLookup(d, member, doorlist.Lookup{Table: "items"}, doorlist.Config[itemKey, item]{Where: "hidden = 0"})
	lists := startLookup(d, member, doorlist.Lookup{Table: "items", Key: "tenant", Many: true}, doorlist.Config[int64, []item]{})
	joined := startLookup(d, member, doorlist.Lookup{Table: "items"}, doorlist.Config[itemKey, string]{
		DependsOn: []doorlist.Dependency[string]{doorlist.ByValue("brands", "sku", func(string) []string { return []string{"first"} })},
		Load: func(ctx context.Context, _ []itemKey) (map[itemKey]string, error) {
			var name string
			err := d.app.QueryRowContext(ctx, "SELECT name FROM brands WHERE sku = 'first'").Scan(&name)
			return map[itemKey]string{{7, "a:1"}: name}, err
		},
	})
	want(d.T, items, itemKey{7, "a:1"}, "{a:1 first}")
	want(d.T, items, itemKey{8, "b"}, "absent")
	want(d.T, lists, 7, "[{a:1 first} {b first}]")
	want(d.T, lists, 8, "absent")
	want(d.T, joined, itemKey{7, "a:1"}, "old")

	d.exec("UPDATE items SET tenant = 8 WHERE sku = 'b'", "UPDATE brands SET name = 'renamed'")
	want(d.T, items, itemKey{8, "b"}, "{b first}")
	want(d.T, lists, 7, "[{a:1 first}]")
	want(d.T, lists, 8, "[{b first}]")
	want(d.T, joined, itemKey{7, "a:1"}, "renamed")

	d.exec("UPDATE items SET hidden = 1")
	want(d.T, items, itemKey{8, "b"}, "absent")
	testserver.Require(d, items.Rebuild(d.Context()))
	if items.Knows(itemKey{8, "b"}) || !lists.Knows(8) {
		d.Error("each lookup should have a filter of its own")
	}
	d.exec("UPDATE items SET hidden = 0")
	want(d.T, items, itemKey{8, "b"}, "{b first}")
}
