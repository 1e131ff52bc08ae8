package httpapi

import (
	"errors"
	"net/url"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/testing/faketable"
)

const rows = "/v1/tables/products/rows"

// staged runs a test on a fake clock, so that no barrier times out on a busy machine.
func staged(t *testing.T, config Config, test func(t *testing.T, f *fixture)) {
	synctest.Test(t, func(t *testing.T) { test(t, newFixture(t, config)) })
}

func TestRow(t *testing.T) {
	staged(t, Config{}, func(t *testing.T, f *fixture) {
		f.get(rows+"/7").isRow("row 7").has(TierHeader, "database").has("Content-Type", "application/json")
		f.get("/v1/tables/p/rows/7").isRow("row 7").has(TierHeader, "local")
		f.get(rows+"/101").is(404, "not_found").has(TierHeader, "filter").has("Cache-Control", "no-store")
		for _, key := range []string{"007", "7abc", "", "7/", "%007", "99999999999999999999"} {
			f.get(rows+"/"+key).is(400, "invalid_key").has(TierHeader, "rules")
		}
		if loads := f.products.Loads.Calls(); loads != 1 {
			t.Errorf("%d loads, want 1", loads)
		}

		f.products.Put("101", "new")
		f.get(rows + "/101").isRow("new")
	})
}

func TestOnlyAMissingRowIsNotFound(t *testing.T) {
	staged(t, Config{}, func(_ *testing.T, f *fixture) {
		f.get("/v1/tables/prodcts/rows/7").is(404, "unknown_table").has(TierHeader, "")
		f.get("/v1/tables/prodcts").is(404, "unknown_table")
		f.get("/v1/tables/products/row/7").is(404, "unknown_route")
		f.do("POST", "/demo/products/flood").is(404, "unknown_route")
		f.do("DELETE", rows+"/7").is(405, "wrong_method").has("Allow", "GET")
		f.get("/v1/tables/products/rebuild").is(405, "wrong_method")

		f.products.Loads.Fail(errors.New("the database is down"))
		f.get(rows+"/7").is(503, "unavailable").has("Retry-After", "1")
	})
}

func TestLookupTimesOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, table := &fixture{t: t}, faketable.Integers(10)
		f.serve(Config{}, guard(t, "products", table))
		defer table.Loads.Shut()()
		start := time.Now()
		f.get(rows+"/7").is(503, "unavailable")
		if took := time.Since(start); took != lookupTimeout {
			t.Errorf("it took %v", took)
		}
	})
}

func TestOddKeys(t *testing.T) {
	staged(t, Config{}, func(_ *testing.T, f *fixture) {
		const words = "/v1/tables/a%2Fb/rows"
		for _, key := range []string{"a/b", "a//b", "..", ".", "../x", "/", "a b", "a+b", "100%", "%2F", "?#&=;", "\x00\xff", "缓存", ""} {
			value := url.QueryEscape(key)
			f.words.Put(key, value)
			f.get(words + "/" + url.PathEscape(key)).isRow(value)
			if got := batchOf(f.get(words+"?key="+value).is(200, ""))[0].Row["v"]; got != value {
				f.t.Errorf("the batch has %q for the key %q", got, key)
			}
		}
		f.get(words + "/a//b").isRow("a%2F%2Fb")
		f.get(words + "/../x").isRow("..%2Fx")
	})
}

func FuzzSplitKeyPath(f *testing.F) {
	f.Add("products", "7", "42")
	f.Add("a/rows/b", `a/:\`, "../%2F\xff")
	f.Add("t", "", ":")
	f.Fuzz(func(t *testing.T, table, first, last string) {
		for _, parts := range [][]string{{last}, {first, last}} {
			segments := []string{"/v1/tables", url.PathEscape(table), "rows"}
			for _, part := range parts {
				segments = append(segments, url.PathEscape(part))
			}
			target := strings.Join(segments, "/")
			u, err := url.ParseRequestURI(target)
			must(t, err)
			path, ok := splitKeyPath(u)
			if key, err := path.key(len(parts)); !ok || err != nil || path.unescape(path.table) != table || key != doorlist.JoinKey(parts...) {
				t.Errorf("%s gives %+v, %q, %v", target, path, key, err)
			}
		}
	})
}

type batchAnswer struct {
	Answer
	Row map[string]string
}

func batchOf(r reply) []batchAnswer { return decode[struct{ Results []batchAnswer }](r).Results }

func TestBatch(t *testing.T) {
	staged(t, Config{}, func(t *testing.T, f *fixture) {
		f.get(rows + "/1") // shows that the rows are narrow
		got := f.get(rows+"?key=2&key=500&key=2").is(200, "").Body.String()
		const found = `{"key":"2","status":200,"tier":"database","row":{"v":"row 2"}}`
		want := `{"results":[` + found + `,{"key":"500","status":404,"tier":"filter","code":"not_found","message":"no such row"},` + found + "]}\n"
		if got != want {
			t.Errorf("got  %swant %s", got, want)
		}

		// A failure shows in the status of the whole, and costs no other key its answer.
		f.get(rows+"?key=2&key=x").is(400, "invalid_key")
		f.products.Loads.Fail(errors.New("the database is down"))
		answers := batchOf(f.get(rows+"?key=2&key=3&key=x&key=500").is(503, "unavailable"))
		for i, status := range []int{200, 503, 400, 404} {
			if answers[i].Status != status {
				t.Errorf("answer %d is %+v, want the status %d", i, answers[i], status)
			}
		}

		for _, query := range []string{"", "?keys=1", "?key=1&ky=2", "?key=1;key=2", "?key=1&key=%zz"} {
			f.get(rows+query).is(400, "bad_query")
		}
		f.get(rows+"?key=2"+strings.Repeat("&key=2", MaxBatch-1)).is(200, "")
		f.get(rows+"?key=2"+strings.Repeat("&key=2", MaxBatch)).is(400, "too_many_keys")
	})
}

func TestNoCacheReadsYourWrites(t *testing.T) {
	staged(t, Config{}, func(_ *testing.T, f *fixture) {
		f.get(rows + "/7").isRow("row 7")
		f.products.Put("7", "second")
		f.get(rows + "/7").isRow("row 7") // the feed has yet to deliver it
		f.get(rows+"/7", "Cache-Control", "max-age=0, No-Cache").isRow("second")
		f.get(rows+"/7", "Cache-Control", "no-cache").has(TierHeader, "local")

		f.products.Barriers.Fail(errors.New("the feed is cut"))
		f.products.Put("7", "third")
		f.get(rows+"/7", "Cache-Control", "no-cache").isRow("third")
	})
}

func TestStaleRowIsMarked(t *testing.T) {
	staged(t, Config{}, func(_ *testing.T, f *fixture) {
		f.get(rows+"/7").has("Doorlist-Stale", "")
		f.products.Barriers.Fail(errors.New("the database is down"))
		f.products.Loads.Fail(errors.New("the database is down"))
		time.Sleep(5 * time.Second)
		f.get(rows+"/7").isRow("row 7").has("Doorlist-Stale", "true")
	})
}

func TestRebuildAndInvalidate(t *testing.T) {
	staged(t, Config{}, func(t *testing.T, f *fixture) {
		f.get(rows + "/7")
		f.products.PutUnlogged("7", "changed")
		f.do("POST", "/v1/tables/products/invalidate?key=7").is(204, "")
		f.get(rows + "/7").isRow("changed")

		open := f.products.Scans.Shut()
		f.do("POST", "/v1/tables/products/rebuild").is(202, "")
		open()
		time.Sleep(time.Minute)
		status := decode[Status](f.get("/v1/tables/products"))
		if status.Filter.Builds != 2 || status.State != "live" || status.Answers["database"] != 2 || status.Filter.Keys != 100 {
			t.Errorf("the status is %+v", status)
		}
	})
}

func TestReadyOnceEveryTableHasBeenLive(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, table := &fixture{t: t}, faketable.Integers(10)
		open := table.Scans.Shut()
		f.serve(Config{}, guard(t, "products", table))
		f.get("/healthz").is(200, "")
		f.get("/readyz").is(503, "not_ready")
		f.get(rows + "/7").isRow("row 7")

		open()
		time.Sleep(time.Second)
		f.get("/readyz").is(200, "")

		table.Barriers.Fail(errors.New("the feed is cut"))
		time.Sleep(5 * time.Second)
		if status := decode[Status](f.get("/v1/tables/products")); status.State != "open" || !strings.Contains(status.Reason, "the feed is cut") {
			t.Errorf("the status is %+v", status)
		}
		f.get("/readyz").is(200, "")
	})
}

func TestMetricsHoldNoKey(t *testing.T) {
	staged(t, Config{}, func(t *testing.T, f *fixture) {
		f.get("/v1/tables/a%2Fb/rows/secret-key")
		f.get("/v1/tables/secret-table/rows/1")
		page := f.get("/metrics").is(200, "").Body.String()
		for _, want := range []string{
			`doorlist_answers_total{table="a/b",tier="filter"} 1`,
			`doorlist_http_lookup_duration_seconds_count{table="a/b",tier="filter"} 1`,
			"go_goroutines",
		} {
			if !strings.Contains(page, want) {
				t.Errorf("no %s", want)
			}
		}
		if strings.Contains(page, "secret") {
			t.Error("a label holds a client's text")
		}
	})
}
