package httpapi

import (
	"errors"
	"log/slog"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestExists(t *testing.T) {
	staged(t, Config{}, func(t *testing.T, f *fixture) {
		const exists = "/v1/tables/products/exists/"
		if got := f.get(exists+"7").is(200, "").Body.String(); got != `{"may_exist":true}`+"\n" {
			t.Errorf("got %q", got)
		}
		f.get(exists+"007").is(200, "")
		f.get(exists+"101").is(404, "not_found").has("Cache-Control", "no-store")
		f.products.Put("101", "new")
		f.get(exists+"101").is(200, "")
		f.words.Put("a//b", "")
		f.get("/v1/tables/a%2Fb/exists/a//b").is(200, "")
		f.get("/v1/tables/prodcts/exists/7").is(404, "unknown_table")
		f.get(exists+"7", "Origin", "http://example.com").is(403, "cross_origin")
		f.products.Barriers.Fail(errors.New("the feed is cut"))
		f.get(exists+"102").is(200, "")
		if loads := f.products.Loads.Calls(); loads != 0 {
			t.Errorf("%d loads", loads)
		}
	})
}

func TestHeadCachesNoRow(t *testing.T) {
	staged(t, Config{}, func(_ *testing.T, f *fixture) {
		f.do("HEAD", rows+"/7").is(200, "")
		f.do("HEAD", rows+"/101").is(404, "not_found")
		f.get(rows+"/7").isRow("row 7").has(TierHeader, "database")
	})
}

func TestBatchThatFailsHalfwayIsBrokenOff(t *testing.T) {
	staged(t, Config{}, func(t *testing.T, f *fixture) {
		f.products.Put("1", strings.Repeat("x", 5<<20))
		routes := f.handler
		f.handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			routes.ServeHTTP(hookedWriter{w, func() { f.products.Loads.Fail(errors.New("the database is down")) }}, r)
		})
		defer func() {
			if err, _ := recover().(error); !errors.Is(err, http.ErrAbortHandler) {
				t.Errorf("the answer ended with %v", err)
			}
		}()
		f.get(rows + "?key=1&key=2")
	})
}

type hookedWriter struct {
	http.ResponseWriter
	onHeader func()
}

func (w hookedWriter) WriteHeader(status int) {
	w.onHeader()
	w.ResponseWriter.WriteHeader(status)
}

func TestStartingServerIsAliveButNotReady(t *testing.T) {
	staged(t, Config{}, func(_ *testing.T, f *fixture) {
		server := NewServer(slog.New(slog.DiscardHandler))
		f.handler = server.Handler
		f.get("/healthz").is(200, "")
		f.get("/readyz").is(503, "not_ready")
		f.get(rows+"/7").is(503, "unavailable")

		time.AfterFunc(time.Second, func() { server.Open(f.config) })
		f.get(rows + "/7").isRow("row 7")
		synctest.Wait()
		f.get("/readyz").is(200, "")
	})
}
