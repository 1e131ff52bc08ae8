package doorlisttest

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/doorlist-go/doorlist"
)

// items is a table of items, on the feed of a memory store.
type items struct {
	*memory
	shape shape
	rows  map[int64]Item
}

func (s *items) Follow(ctx context.Context, sink doorlist.Sink) (doorlist.Subscription, error) {
	sub, err := s.memory.Follow(ctx, sink)
	return followingItems{sub, s}, err
}

type followingItems struct {
	doorlist.Subscription
	*items
}

func (followingItems) Table() doorlist.Table {
	return doorlist.Table{Name: "items", Kind: doorlist.Text}
}

func (f followingItems) Scan(_ context.Context, emit func([]doorlist.ID) error) error {
	var ids []doorlist.ID
	for _, item := range f.all() {
		if item.Hidden == 0 || f.shape.lookup.Where == "" || f.flaw == "scan ignores the filter" {
			ids = append(ids, f.id(item))
		}
	}
	return emit(ids)
}

func (s *items) id(item Item) doorlist.ID { return doorlist.ID{Text: s.shape.keyOf(item)} }

func (s *items) all() []Item {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.SortedFunc(maps.Values(s.rows), func(a, b Item) int { return cmp.Compare(a.ID, b.ID) })
}

// write deletes an item that has no value.
func (s *items) write(_ context.Context, item Item) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	old, existed := s.rows[item.ID]
	if s.rows[item.ID] = item; item.Value == none {
		delete(s.rows, item.ID)
	}
	if len(s.sinks) == 0 || s.flaw == "feed leaves out hidden rows" && item.Hidden == 1 || s.flaw == "feed misses a return" && old.Hidden == 1 {
		return nil
	}
	s.queued = append(s.queued, func(sink doorlist.Sink) {
		if existed && (s.flaw != "misses the old key" || item.Value == none) {
			sink.Deleted(s.id(old))
		}
		if item.Value != none {
			sink.Written(s.id(item))
		}
	})
	return nil
}

func itemStore(flaw flaw) ItemStore {
	s := &items{memory: memoryStore(flaw).Source.(*memory), rows: map[int64]Item{}}
	return ItemStore{
		Source: func(lookup doorlist.Lookup) doorlist.Source[string] {
			s.shape = shapes()[slices.IndexFunc(shapes(), func(s shape) bool { return s.lookup == lookup })]
			return s
		},
		Items:  func(context.Context) ([]Item, error) { return s.all(), nil },
		Insert: s.write, Update: s.write, Delete: s.write,
	}
}

func TestASoundSourceOfLookupsPasses(t *testing.T) {
	RunLookups(t, func(*testing.T) ItemStore { return itemStore("none") })
}

func TestEachFlawOfALookupIsCaught(t *testing.T) {
	for flaw, message := range map[flaw]string{
		"misses the old key": "old value", "scan ignores the filter": "rejects only",
		"feed leaves out hidden rows": "after hiding", "feed misses a return": "after showing",
	} {
		for _, s := range shapes()[2:] {
			t.Run(string(flaw)+"/"+s.name, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					if err := s.runOn(t.Context(), itemStore(flaw)); err == nil || !strings.Contains(err.Error(), message) {
						t.Errorf("got %v, want an error with %q", err, message)
					}
				})
			})
		}
	}
}
