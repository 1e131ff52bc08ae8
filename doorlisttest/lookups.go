package doorlisttest

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/doorlist-go/doorlist"
)

// An Item is a row of a table with the columns id, its primary key; tenant and code, which
// are unique together; v; and hidden. Code and v are text, and the rest are integers.
type Item struct {
	ID, Tenant  int64
	Code, Value string
	Hidden      int64
}

// An ItemStore is a table of items. Each function that writes returns once it has committed.
type ItemStore struct {
	// Source returns the source under test for a lookup, whose Table is empty.
	Source func(lookup doorlist.Lookup) doorlist.Source[string]
	// Items returns all the rows, in order of id.
	Items func(ctx context.Context) ([]Item, error)

	// Insert adds an item. Update and Delete change the one that has the same id.
	Insert, Update, Delete func(ctx context.Context, item Item) error
}

// RunLookups checks a source that has composite keys, lists and row filters. It runs
// each check as a subtest, on an empty store of its own.
func RunLookups(t *testing.T, newStore func(t *testing.T) ItemStore) {
	t.Helper()
	for _, s := range shapes() {
		t.Run(s.name, func(t *testing.T) {
			if err := s.runOn(t.Context(), newStore(t)); err != nil {
				t.Fatal(err)
			}
		})
	}
}

// A shape is a kind of lookup.
type shape struct {
	name   string
	lookup doorlist.Lookup
	keyOf  func(Item) string
}

func shapes() []shape {
	tenant := func(i Item) string { return strconv.FormatInt(i.Tenant, 10) }
	both := func(i Item) string { return doorlist.JoinKey(i.Code, tenant(i)) }
	return []shape{
		{"CompositeKeys", doorlist.Lookup{Key: "code+tenant"}, both},
		{"Lists", doorlist.Lookup{Key: "tenant", Many: true}, tenant},
		{"RowFilters", doorlist.Lookup{Key: "code+tenant", Where: "hidden = 0"}, both},
		{"FilteredLists", doorlist.Lookup{Key: "tenant", Many: true, Where: "hidden = 0"}, tenant},
	}
}

// values returns what each key should find.
func (s shape) values(ctx context.Context, store ItemStore) (map[string]string, error) {
	items, err := store.Items(ctx)
	values := map[string]string{}
	for _, item := range items {
		if s.lookup.Where == "" || item.Hidden == 0 {
			values[s.keyOf(item)] += fmt.Sprintf("[%d %s]", item.ID, item.Value)
		}
	}
	return values, err
}

func (s shape) runOn(ctx context.Context, store ItemStore) error {
	t := trial[string]{patience: time.Minute}
	t.Source = store.Source(s.lookup)
	t.Load = func(ctx context.Context, keys []string) (map[string]string, error) {
		values, err := s.values(ctx, store)
		found := map[string]string{}
		for _, key := range keys {
			if value, ok := values[key]; ok {
				found[key] = value
			}
		}
		return found, err
	}
	var shown, hidden []string
	for n := int64(100); n < 140; n++ {
		item := Item{n, n, `a:\` + strings.Repeat("b", int(n%3)), "old", n % 2}
		if err := store.Insert(ctx, item); err != nil {
			return err
		}
		if item.Hidden == 0 || s.lookup.Where == "" {
			shown = append(shown, s.keyOf(item))
		} else {
			hidden = append(hidden, s.keyOf(item))
		}
	}
	return t.withGuard(ctx, func(g guard[string]) error {
		err := steps(
			func() error { return expectKnown(ctx, g, shown) },
			func() error { return t.expectRejected(ctx, g, hidden) },
			func() error { return s.followsWrites(ctx, t, g, store) },
		)
		if err == nil && g.Stats().Filter.Builds > 1 {
			return errors.New("ordinary writes caused more scans")
		}
		return err
	})
}

// followsWrites looks up the keys that each write touches, before it and after.
func (s shape) followsWrites(ctx context.Context, t trial[string], g guard[string], store ItemStore) error {
	writes := []struct {
		what string
		do   func(context.Context, Item) error
		item Item
	}{
		{"an insert", store.Insert, Item{1, 1, "a", "new", 0}},
		{"a second row of a tenant", store.Insert, Item{2, 1, "a:1", "new", 0}},
		{"an update", store.Update, Item{1, 1, "a", "newer", 0}},
		{"a move to another tenant", store.Update, Item{1, 2, "a", "newer", 0}},
		{"a move to another code", store.Update, Item{1, 2, "b", "newer", 0}},
		{"a move back", store.Update, Item{1, 1, "a", "newer", 0}},
		{"hiding a row", store.Update, Item{2, 1, "a:1", "new", 1}},
		{"showing it again", store.Update, Item{2, 1, "a:1", "new", 0}},
		{"showing a row that was hidden from the scan", store.Update, Item{101, 101, `a:\bb`, "old", 0}},
		{"deleting one row of two", store.Delete, Item{ID: 1}},
		{"deleting the last", store.Delete, Item{ID: 2}},
	}
	var keys []string
	for _, w := range writes {
		keys = append(keys, s.keyOf(w.item))
	}
	for _, w := range writes {
		if _, err := g.GetMany(ctx, keys); err != nil {
			return err
		}
		if err := w.do(ctx, w.item); err != nil {
			return err
		}
		values, err := s.values(ctx, store)
		if key := s.keyOf(w.item); err == nil && values[key] != none {
			if r := g.Lookup(ctx, key); errors.Is(r.Err, doorlist.ErrNotFound) {
				err = fmt.Errorf("the row of %s exists, but tier %v hid it", key, r.Tier)
			}
		}
		if err == nil {
			err = t.eventually(ctx, g.Sync)
		}
		for i := 0; err == nil && i < len(keys); i++ {
			err = t.expect(ctx, g, keys[i], values[keys[i]])
		}
		if err != nil {
			return fmt.Errorf("after %s: %w", w.what, err)
		}
	}
	return nil
}
