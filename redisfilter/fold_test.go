package redisfilter_test

import (
	"strings"
	"testing"

	"github.com/doorlist-go/doorlist/announce"
	at "github.com/doorlist-go/doorlist/internal/testing/announcetest"
	"github.com/doorlist-go/doorlist/redisfilter"
)

func TestChangedFoldHidesNothing(t *testing.T) {
	t.Parallel()
	url := at.Redis(t).URL()
	for _, shared := range []bool{false, true} {
		t.Run(map[bool]string{false: "local", true: "shared"}[shared], func(t *testing.T) {
			f := newFleet[string](t, url, url, redisfilter.Bloom)
			f.rows.Fold = strings.ToLower
			f.rows.Put("row", "Ada")
			release := func(fold func(string) string) at.Process[string] {
				config := announce.Config[string]{Fold: fold}
				if shared {
					config.Filter = f.filter(t).Shared()
				}
				return at.Start(t, f.rows, announce.Options{Feed: at.Feed(t, url, t.Name())}, config)
			}
			before := release(strings.ToLower)
			at.Must(t, before.Guard(t).Close())

			g := release(strings.ToUpper).Guard(t)
			g.AwaitRejecting("nobody", "Ada")
			// A process of the old release still writes.
			at.Must(t, before.Write(t.Context(), "Grace", f.rows.Set("row", "Grace")))
			g.AwaitRejecting("nobody", "Ada", "Grace")

			scans := f.rows.Scans()
			release(func(key string) string { return strings.ToUpper(key) }).Guard(t).AwaitRejecting("nobody", "Grace") //nolint:gocritic // another function
			if shared && f.rows.Scans() != scans {
				t.Error("a fold that does the same cost a scan")
			}
		})
	}
}
