package redisfeed_test

import (
	"log/slog"
	"testing"

	"github.com/doorlist-go/doorlist"
	at "github.com/doorlist-go/doorlist/internal/testing/announcetest"
	"github.com/doorlist-go/doorlist/rediscache"
)

func TestSharedCacheFollowsAnnouncements(t *testing.T) {
	t.Parallel()
	const keys = 10_000
	ctx, url, rows := t.Context(), at.Redis(t).URL(), &at.Rows[int]{}
	for key := range keys {
		rows.Put("old", key)
	}
	at.EndLeases(t, at.Feed(t, url, "shop"))
	writer, quiet := join(t, url, rows), slog.New(slog.DiscardHandler)
	var guards [2]*doorlist.Guard[int, string]
	for i := range guards {
		g, err := doorlist.New(ctx, doorlist.Config[int, string]{
			Source: join(t, url, rows).Table, Load: rows.Load, Logger: quiet,
			Cache: rediscache.New(at.Client(t, url), rediscache.Options[string]{Variant: "row", Logger: quiet}),
		})
		at.Must(t, err)
		t.Cleanup(func() { g.Close() })
		at.Must(t, g.Ready(ctx))
		guards[i] = g
	}

	key := -1
	nextSharedKey := func() {
		at.Eventually(t, "one guard takes a value from the other", func() bool {
			key++
			guards[0].Lookup(ctx, key)
			return guards[1].Lookup(ctx, key).Tier == doorlist.TierShared
		})
	}
	expect := func(want string) {
		t.Helper()
		for _, g := range guards {
			at.Must(t, g.Rebuild(ctx)) // it passes the barrier, and keeps the values
			if r := g.Lookup(ctx, key); r.Value != want {
				t.Fatalf("Lookup(%d) = %+v, want %q", key, r, want)
			}
		}
	}

	nextSharedKey()
	at.Must(t, writer.Write(ctx, key, rows.Set("new", key)))
	expect("new")

	nextSharedKey()
	writer.Hang(t, key)
	expect("old")
	rows.Put("new", key)
	expect("new")

	nextSharedKey()
	rows.Put("imported", key)
	at.Must(t, writer.Rescan(ctx))
	expect("imported")
}
