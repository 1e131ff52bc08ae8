package tables_test

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/app/tables"
	"github.com/doorlist-go/doorlist/internal/testing/faketable"
	"github.com/doorlist-go/doorlist/internal/testing/tablestest"
)

// serve returns a live table whose first rows have the given size, and whose
// others, up to 1000, are narrow.
func serve(t *testing.T, wideRows, size int) *tables.Served {
	fake, wide := faketable.Integers(1000), strings.Repeat("x", size)
	for id := range wideRows {
		fake.Put(strconv.Itoa(id+1), wide)
	}
	table := tablestest.Serve(t, "rows", fake, tables.NewMeter())
	if err := table.Guard.Ready(t.Context()); err != nil {
		t.Fatal(err)
	}
	return table
}

func find(ctx context.Context, table *tables.Served, first, last int) *tables.Batch {
	b := &tables.Batch{Table: table}
	for id := first; id <= last; id++ {
		b.Keys = append(b.Keys, strconv.Itoa(id))
	}
	b.Find(ctx)
	return b
}

// drain reads every row, and returns how many exist and the most bytes held at once.
func drain(t *testing.T, b *tables.Batch) (found, peak int) {
	defer b.Reset()
	for i := range b.Keys {
		switch r := b.Row(t.Context(), i); {
		case len(r.Value) > 0:
			found++
		case !errors.Is(r.Err, doorlist.ErrNotFound):
			t.Fatalf("key %s has no row, and the error %v", b.Keys[i], r.Err)
		}
		held := 0
		for _, r := range b.Results {
			held += len(r.Value)
		}
		peak = max(peak, held)
	}
	return found, peak
}

func TestBatchHoldsAWindowOfWideRows(t *testing.T) {
	for name, before := range map[string]func(*testing.T, *tables.Served){
		"at the start":       func(*testing.T, *tables.Served) {},
		"after narrow reads": func(t *testing.T, table *tables.Served) { drain(t, find(t.Context(), table, 500, 600)) },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				table := serve(t, 24, 1<<20)
				before(t, table)
				if found, peak := drain(t, find(t.Context(), table, -5, 24)); found != 24 || peak > 5<<20 {
					t.Errorf("found %d rows, and held %d bytes", found, peak)
				}
			})
		})
	}
}

func TestBatchTakesOneBarrier(t *testing.T) {
	for name, wideRows := range map[string]int{"narrow": 0, "wide": 8} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				table := serve(t, wideRows, 1<<20)
				drain(t, find(t.Context(), table, 1, 1))
				before := table.Guard.Stats().Database.Barriers.Count
				found, _ := drain(t, find(t.Context(), table, -499, 500))
				if barriers := table.Guard.Stats().Database.Barriers.Count - before; found != 500 || barriers != 1 {
					t.Errorf("found %d rows with %d barriers", found, barriers)
				}
			})
		})
	}
}

func TestSlowClientsHoldUpOnlyWideRows(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		table := serve(t, 1, 16<<20)
		slow := []*tables.Batch{find(t.Context(), table, 1, 1), find(t.Context(), table, 1, 1)}

		if r := find(t.Context(), table, 1, 1).Row(t.Context(), 0); !errors.Is(r.Err, doorlist.ErrOverloaded) {
			t.Fatalf("with no room, a wide row has %d bytes and the error %v", len(r.Value), r.Err)
		}
		waiting, served := find(t.Context(), table, 1, 1), make(chan int)
		if waiting.Results[0].Value != nil {
			t.Fatal("a row with no room is held")
		}
		go func() { served <- len(waiting.Row(t.Context(), 0).Value) }()

		start := time.Now()
		if found, _ := drain(t, find(t.Context(), table, 990, 1010)); found != 11 || time.Since(start) > 50*time.Millisecond {
			t.Errorf("found %d narrow rows in %v", found, time.Since(start))
		}
		slow[0].Release()
		if size := <-served; size < 16<<20 {
			t.Errorf("the row that waited has %d bytes", size)
		}
	})
}
