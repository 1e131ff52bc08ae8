package redisfilter_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/doorlist-go/doorlist/announce"
	at "github.com/doorlist-go/doorlist/internal/testing/announcetest"
	"github.com/doorlist-go/doorlist/redisfeed"
	"github.com/doorlist-go/doorlist/redisfilter"
)

func TestPrefixBeginsEveryKey(t *testing.T) {
	t.Parallel()
	server := at.Redis(t)
	client := at.Client(t, server.URL())
	feed, err := redisfeed.New(client, "shop", redisfeed.Options{Prefix: "app:"})
	at.Must(t, err)
	filter, err := redisfilter.New[int](client, "users", redisfilter.Options{Prefix: "app:", Capacity: 1000})
	at.Must(t, err)
	at.EndLeases(t, feed)
	rows := &at.Rows[int]{}
	rows.Put("row", old)
	at.Start(t, rows, announce.Options{Feed: feed}, announce.Config[int]{Filter: filter.Shared()}).Guard(t).AwaitRejecting(absent, old)

	keys := server.Admin.Keys(t.Context(), "*").Val()
	if len(keys) < 4 || slices.ContainsFunc(keys, func(key string) bool { return !strings.HasPrefix(key, "app:") }) {
		t.Errorf("the keys are %q", keys)
	}
	if feed.Name() == "shop" || filter.Shared().Name() == "users" {
		t.Error("a name is that of the default prefix, whose cached values it would share")
	}
}
