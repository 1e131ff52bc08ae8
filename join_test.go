package doorlist_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/testing/faketable"
)

// A storefront is products whose values are their brands' ids. Its Load joins the brand's
// name and the product's price, and leaves out a product that lacks either.
type storefront struct {
	*fixture
	products, brands, prices *faketable.Table
}

func stageStorefront(t *testing.T, test func(s storefront), options ...func(*config)) {
	synctest.Test(t, func(t *testing.T) {
		s := storefront{products: faketable.Integers(0), brands: faketable.Integers(2), prices: faketable.Integers(4)}
		for product, brand := range map[string]string{"1": "1", "2": "1", "3": "2", "4": "9", "5": "1"} {
			s.products.Put(product, brand)
		}
		s.fixture = live(t, s.products, append([]func(*config){s.join}, options...)...)
		test(s)
	})
}

func (s storefront) join(c *config) {
	feed := c.Source.(*faketable.Feed)
	feed.Join("brands", s.brands)
	feed.Join("prices", s.prices)
	c.DependsOn = []doorlist.Dependency[string]{
		doorlist.ByKey[string]("prices", "product_id"),
		doorlist.ByValue("brands", "id", func(page string) []string { return []string{page[:1]} }),
	}
	c.Load = func(ctx context.Context, keys []string) (map[string]string, error) {
		brands, _ := s.brands.Load(ctx, []string{"1", "2", "9"})
		prices, _ := s.prices.Load(ctx, keys)
		pages, err := s.products.Load(ctx, keys)
		for key, brand := range pages {
			if pages[key] = brand + ", " + brands[brand] + ", " + prices[key]; brands[brand] == "" || prices[key] == "" {
				delete(pages, key)
			}
		}
		return pages, err
	}
}

func (s storefront) warm() {
	s.LookupMany(s.t.Context(), keys(1, 5), make([]result, 5))
	s.expect("3", value("2, row 2, row 3", doorlist.TierLocal))
}

func TestAChangeToAJoinedRowDropsJustWhatUsesIt(t *testing.T) {
	stageStorefront(t, func(s storefront) {
		s.warm()
		s.prices.Put("1", "dearer")
		s.sync()
		s.expect("1", value("1, row 1, dearer", doorlist.TierDatabase))
		s.expect("2", value("1, row 1, row 2", doorlist.TierLocal))

		s.brands.Put("1", "renamed")
		s.sync()
		s.expect("1", value("1, renamed, dearer", doorlist.TierDatabase))
		s.expect("2", value("1, renamed, row 2", doorlist.TierDatabase))
		s.expect("2", value("1, renamed, row 2", doorlist.TierLocal))
		s.expect("3", value("2, row 2, row 3", doorlist.TierLocal))

		pass(time.Minute)
		if stats := s.Stats(); stats.AuditMismatches > 0 || stats.Filter.Builds != 1 || s.brands.Scans.Calls() > 0 {
			t.Errorf("%d scans of the brands; %+v", s.brands.Scans.Calls(), stats)
		}
	})
}

func TestARowThatAJoinLeftOutIsFoundAtOnce(t *testing.T) {
	stageStorefront(t, func(s storefront) {
		s.warm()
		s.expect("4", notFound(doorlist.TierMarker))
		s.expect("5", notFound(doorlist.TierMarker))
		s.prices.Put("5", "priced")
		s.expect("5", value("1, row 1, priced", doorlist.TierDatabase))
		s.brands.Put("9", "new")
		s.expect("4", value("9, new, row 4", doorlist.TierDatabase))
	})
}

func TestAFillThatRacesAJoinedChangeIsNotCached(t *testing.T) {
	for name, want := range map[string]string{"brands": "1, new, row 1", "prices": "1, row 1, new"} {
		joined := func(s storefront) *faketable.Table {
			return map[string]*faketable.Table{"brands": s.brands, "prices": s.prices}[name]
		}
		stageStorefront(t, func(s storefront) { // the change comes during the load
			open := s.products.Loads.Shut()
			first := s.begin("1")
			joined(s).Put("1", "new")
			s.sync()
			late := s.begin("1")
			open()
			s.check(<-first, value("1, row 1, row 1", doorlist.TierDatabase))
			s.check(<-late, value(want, doorlist.TierDatabase))
		})
		stageStorefront(t, func(s storefront) { // it came before, but was not visible
			commit := joined(s).BeginPut("1", "new")
			s.sync()
			s.expect("1", value("1, row 1, row 1", doorlist.TierDatabase))
			commit()
			s.expect("1", value(want, doorlist.TierDatabase))
		})
	}
}

func TestLosingAJoinedTableOpensTheGuard(t *testing.T) {
	stageStorefront(t, func(s storefront) {
		s.warm()
		s.brands.PutUnlogged("2", "missed")
		brands := s.feed.Sibling(doorlist.Address{Lookup: doorlist.Lookup{Table: "brands"}}).(*faketable.Feed)
		brands.Tell(func(sink doorlist.Sink) { sink.Lost(errDown) })
		if reason := s.Stats().Reason; !strings.Contains(reason, "brands") {
			t.Errorf("the reason is %q", reason)
		}
		s.expect("3", value("2, missed, row 3", doorlist.TierDatabase))
		pass(time.Second)
		s.expectState(doorlist.Live)
		subscriptions := 0
		brands.Tell(func(doorlist.Sink) { subscriptions++ })
		if subscriptions != 1 {
			t.Errorf("%d subscriptions to the brands", subscriptions)
		}
	})
}

func TestWithoutDependsOnTheAuditDropsAValueAndSaysWhy(t *testing.T) {
	var detail string
	stageStorefront(t, func(s storefront) {
		s.warm()
		s.brands.Put("2", "renamed")
		pass(7 * time.Second)
		s.expect("3", value("2, renamed, row 3", doorlist.TierDatabase))
		s.expect("1", value("1, row 1, row 1", doorlist.TierLocal))
		if builds := s.Stats().Filter.Builds; builds != 1 || !strings.Contains(detail, "DependsOn") {
			t.Errorf("%d scans; the alert says %q", builds, detail)
		}
	}, func(c *config) { c.DependsOn, c.OnAlert = nil, func(a doorlist.Alert) { detail = a.Detail } })
}

func TestAWrongDependencyFailsNew(t *testing.T) {
	products, brands := faketable.Integers(1), faketable.Words()
	feed := products.NewFeed()
	feed.Join("brands", brands)
	c := config{Source: feed, Load: products.Load}
	c.DependsOn = []doorlist.Dependency[string]{doorlist.ByValue("brands", "name", func(string) []int { return nil })}
	if _, err := doorlist.New(t.Context(), c); err == nil || !strings.Contains(err.Error(), "depend on brands: the key column is not an integer") {
		t.Errorf("with keys of the wrong type: %v", err)
	}
	errMissing := errors.New("no such table")
	brands.Follows.Fail(errMissing)
	brands.Describes.Fail(errMissing)
	if _, err := doorlist.New(t.Context(), c); !errors.Is(err, errMissing) {
		t.Errorf("with no such table: %v", err)
	}
}
