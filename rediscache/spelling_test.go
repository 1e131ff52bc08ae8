package rediscache_test

import (
	"errors"
	"strconv"
	"testing"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/testing/faketable"
)

// Keys that differ by "~" share an identity, and so a place in Redis, but not a row.
func TestAnEntryAnswersOnlyItsOwnSpelling(t *testing.T) {
	t.Parallel()
	f := newFleet(t, startRedis(t).URL())
	f.table = faketable.Words()
	for n := range rows {
		f.table.Put("bob"+strconv.Itoa(n), "row")
		f.table.Put("bob"+strconv.Itoa(n)+"~", "another row")
	}
	a, b := f.start(), f.start()
	shared := func(what string, try func(key string) doorlist.Tier) {
		eventually(t, what, func() bool {
			f.used++
			return try("bob"+strconv.Itoa(f.used)) == doorlist.TierShared
		})
	}
	shared("exact spellings share a value, which another's absence does not hide", func(key string) doorlist.Tier {
		a.read("~"+key, "")
		a.read(key, "row")
		b.read("~"+key, "")
		return b.read("B"+key[1:], "row")
	})
	shared("another spelling has a value of its own", func(key string) doorlist.Tier {
		a.read(key+"~", "another row")
		b.read(key, "row")
		b.read("~"+key, "")
		return b.read(key+"~", "another row")
	})
}

func TestEntriesOfFormatTwoAreRead(t *testing.T) {
	t.Parallel()
	server := startRedis(t)
	f := newFleet(t, server.URL())
	f.table = faketable.Words()
	f.table.Put("ann", "")
	f.table.Put("eve", "")
	for n := range 1000 {
		f.table.Put(strconv.Itoa(n), "row "+strconv.Itoa(n))
	}
	a := f.start()
	eventually(t, "the golden entries are served", func() bool {
		b := f.start()
		defer b.Close()
		must(t, b.Ready(t.Context()))
		f.share(a, b)
		plant(t, server, "v2.json")
		value, marker := b.Lookup(t.Context(), "Ann"), b.Lookup(t.Context(), "EVE")
		return value.Value == "golden" && errors.Is(marker.Err, doorlist.ErrNotFound)
	})
}
