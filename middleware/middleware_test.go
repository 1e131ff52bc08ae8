package middleware_test

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/testing/faketable"
	"github.com/doorlist-go/doorlist/middleware"
)

// passed is the status of the shielded handler.
const passed = http.StatusTeapot

type site struct {
	t     *testing.T
	table *faketable.Table
	close func() error
	mux   *http.ServeMux
}

func newSite[K doorlist.Key](t *testing.T, config middleware.Config) site {
	s := site{t: t, table: faketable.Integers(10), mux: http.NewServeMux()}
	guard, err := doorlist.New(t.Context(), doorlist.Config[K, string]{
		Source: s.table.NewFeed(), Logger: slog.New(slog.DiscardHandler),
		Load: func(context.Context, []K) (map[K]string, error) {
			t.Error("the middleware loaded a row")
			return nil, nil
		},
	})
	if err != nil {
		t.Fatal(err)
	}
	s.close = guard.Close
	t.Cleanup(func() { guard.Close() })
	shield, err := middleware.New(guard, config)
	if err = errors.Join(err, guard.Ready(t.Context())); err != nil {
		t.Fatal(err)
	}
	handler := shield.Wrap("id", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(passed) }))
	s.mux.Handle("/products/{id}", handler)
	s.mux.Handle("/misnamed/{key}", handler)
	return s
}

func (s site) expect(method, path string, status int) http.Header {
	s.t.Helper()
	w := httptest.NewRecorder()
	if s.mux.ServeHTTP(w, httptest.NewRequest(method, path, nil)); w.Code != status {
		s.t.Errorf("%s %s: got %d, want %d", method, path, w.Code, status)
	}
	return w.Header()
}

func TestShield(t *testing.T) {
	for _, test := range []func(*testing.T){testShield[int64], testShield[uint32], testShield[string]} {
		synctest.Test(t, test)
	}
}

func testShield[K doorlist.Key](t *testing.T) {
	s := newSite[K](t, middleware.Config{})
	s.expect("GET", "/products/7", passed)
	s.expect("GET", "/products/11", 404)
	s.expect("HEAD", "/products/11", 404)
	for _, key := range []string{"007", "+7", "seven", "18446744073709551623"} {
		s.expect("GET", "/products/"+key, 400)
	}

	// Nothing that might exist is turned away.
	s.expect("PUT", "/products/11", passed)
	s.expect("GET", "/misnamed/11", passed)
	s.table.Put("11", "just inserted")
	s.expect("GET", "/products/11", passed)
	s.table.Barriers.Fail(errors.New("the feed is cut"))
	s.expect("GET", "/products/12", passed)
	_ = s.close()
	s.expect("GET", "/products/12", passed)
}

func TestRateLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSite[int64](t, middleware.Config{RateLimit: 0.1, RateBurst: 2})
		s.expect("GET", "/products/11", 404)
		s.expect("GET", "/products/x", 400)
		if got := s.expect("GET", "/products/12", 429).Get("Retry-After"); got != "10" {
			t.Errorf("Retry-After is %q", got)
		}
		s.expect("GET", "/products/x", 429)
		s.expect("GET", "/products/7", passed)
	})
}

func TestReject(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSite[int64](t, middleware.Config{Reject: func(w http.ResponseWriter, _ *http.Request, status int) {
			w.WriteHeader(status + 6)
		}})
		s.expect("GET", "/products/11", http.StatusGone)
	})
}
