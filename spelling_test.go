package doorlist_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/testing/faketable"
)

// Keys that differ by "~" share an identity, but not a row.
func TestAnIdentityNeverAnswersForAnotherSpelling(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		table := faketable.Words()
		f := live(t, table)
		random := rand.New(rand.NewPCG(1, 2))
		spellings := []string{"bob", "BOB", "~bob", "~BOB", "b~ob", "bo~b", "bob~", "~~bob", "ann", "~ann"}
		pick := func() string { return spellings[random.IntN(len(spellings))] }
		want := map[string]string{}
		for step := range 3000 {
			switch key := pick(); random.IntN(12) {
			case 0:
				want[strings.ToLower(key)] = strconv.Itoa(step)
				table.Put(key, strconv.Itoa(step))
				f.sync()
			case 1:
				delete(want, strings.ToLower(key))
				table.Delete(key)
				f.sync()
			}
			batch := []string{pick(), pick(), pick()}[:1+random.IntN(3)]
			rows, err := f.GetMany(t.Context(), batch)
			for _, key := range batch {
				if err != nil || rows[key] != want[strings.ToLower(key)] {
					t.Fatalf("step %d: %q of %q is %q, %v; want %q", step, key, batch, rows[key], err, want[strings.ToLower(key)])
				}
			}
		}
		if s := f.Stats(); s.Answers[doorlist.TierLocal] < 500 || s.Answers[doorlist.TierMarker] < 500 || s.AuditMismatches > 0 {
			t.Errorf("stats: %+v", s)
		}
	})
}

func TestOneRowsSpellingsNeitherFillTheCacheNorEvictTheRow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		table := faketable.Words()
		table.Put("bob", "row")
		f := live(t, table)
		f.expect("bob", value("row", doorlist.TierDatabase))
		for n := range 100 {
			f.expect(strings.Repeat("~", n+1)+"bob", notFound(doorlist.TierDatabase))
		}
		f.expect("Bob", value("row", doorlist.TierLocal))
		if markers := f.Stats().Markers; markers > 4 {
			t.Errorf("%d markers", markers)
		}
	})
}

func TestSixteenBytesAreAUUID(t *testing.T) {
	type uuid [16]byte
	id := uuid{0: 0xab, 15: 1}
	for stored, table := range map[string]*faketable.Table{
		"AB000000-0000-0000-0000-000000000001": faketable.Words(),
		"ab000000-0000-0000-0000-000000000001": faketable.New(doorlist.Table{Kind: doorlist.Text}),
		string(id[:]):                          faketable.New(doorlist.Table{Kind: doorlist.Text, Binary: 1}),
	} {
		synctest.Test(t, func(t *testing.T) {
			table.PutUnlogged(stored, "")
			g, err := doorlist.New(t.Context(), doorlist.Config[uuid, int]{
				Source: table.NewFeed(),
				Load:   func(context.Context, []uuid) (map[uuid]int, error) { return map[uuid]int{id: 7}, nil },
			})
			if err != nil || g.Ready(t.Context()) != nil {
				t.Fatal(err)
			}
			defer g.Close()
			for _, tier := range []doorlist.Tier{doorlist.TierDatabase, doorlist.TierLocal} {
				if r := g.Lookup(t.Context(), id); r.Value != 7 || r.Tier != tier {
					t.Errorf("stored as %q: %+v", stored, r)
				}
			}
			if r := g.Lookup(t.Context(), uuid{1}); !errors.Is(r.Err, doorlist.ErrNotFound) || r.Tier != doorlist.TierFilter {
				t.Errorf("stored as %q, another key: %+v", stored, r)
			}
		})
	}
}
