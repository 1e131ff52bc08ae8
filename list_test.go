package doorlist_test

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/testing/faketable"
)

func TestAListThatALoadSplitsBySpellingIsNeverServedShort(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		table := faketable.Words()
		table.Many = true
		table.Put("bob", "")
		table.Put("ann", "")
		f := live(t, table, func(c *config) {
			c.Load = func(_ context.Context, keys []string) (map[string]string, error) {
				lists := map[string]string{}
				for _, key := range keys {
					if lists[key] = "some rows"; key == "bob" {
						lists["BOB"] = "the rest"
					}
				}
				return lists, nil
			}
		})
		results := make([]result, 2)
		f.LookupMany(t.Context(), []string{"ann", "bob"}, results)
		f.check(results[0], value("some rows", doorlist.TierDatabase))
		if err := results[1].Err; err == nil || !strings.Contains(err.Error(), "several spellings") {
			t.Errorf("got %+v", results[1])
		}
	})
}
