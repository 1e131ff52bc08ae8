package httpapi

import (
	"net"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/doorlist-go/doorlist/internal/adapter/ratelimit"
	"github.com/doorlist-go/doorlist/internal/app/access"
)

func readRoutes() []string {
	return []string{rows + "/7", rows + "?key=7", "/v1/tables", "/v1/tables/products", "/metrics"}
}

func adminRoutes() map[string]int {
	return map[string]int{"/v1/tables/products/rebuild": 202, "/v1/tables/products/invalidate?key=7": 204}
}

func TestTokens(t *testing.T) {
	staged(t, Config{Tokens: access.NewTokens("reader", "admin")}, func(_ *testing.T, f *fixture) {
		for _, route := range readRoutes() {
			for _, wrong := range []string{"", "Bearer ", "Bearer reade", "Basic reader", "reader"} {
				f.get(route, "Authorization", wrong).is(401, "unauthorized").has("WWW-Authenticate", `Bearer realm="doorlist"`)
			}
			f.get(route, "Authorization", "Bearer reader", "Host", "doorlist.internal").is(200, "")
			f.get(route, "Authorization", "bearer admin").is(200, "")
		}
		for route, status := range adminRoutes() {
			f.do("POST", route).is(401, "unauthorized")
			f.do("POST", route, "Authorization", "Bearer reader").is(403, "admin_only")
			f.do("POST", route, "Authorization", "Bearer admin").is(status, "")
		}
		f.get("/v1/tables/unknown/rows/7").is(401, "unauthorized")
		for _, route := range []string{"/healthz", "/readyz", "/", "/assets/app.js"} {
			f.get(route).is(200, "")
		}
	})
}

func TestOneTokenDoesBoth(t *testing.T) {
	for _, tokens := range []access.Tokens{access.NewTokens("only", ""), access.NewTokens("", "only")} {
		staged(t, Config{Tokens: tokens}, func(_ *testing.T, f *fixture) {
			f.get(rows+"/7").is(401, "unauthorized")
			f.do("POST", "/v1/tables/products/rebuild", "Authorization", "Bearer only").is(202, "")
		})
	}
}

func TestWebPagesAreRefused(t *testing.T) {
	staged(t, Config{}, func(_ *testing.T, f *fixture) {
		refuse := func(method, route string) {
			f.do(method, route, "Origin", "https://other.example").is(403, "cross_origin")
			f.do(method, route, "Origin", "http://127.0.0.1:3000").is(403, "cross_origin")
			f.do(method, route, "Origin", "null").is(403, "cross_origin")
			f.do(method, route, "Sec-Fetch-Site", "cross-site").is(403, "cross_origin")
			f.do(method, route, "Sec-Fetch-Site", "same-site").is(403, "cross_origin")
			f.do(method, route, "Host", "rebound.example:8380", "Sec-Fetch-Site", "same-origin").is(403, "wrong_host")
			f.do(method, route, "Host", "127.0.0.1.other.example").is(403, "wrong_host")
			for _, host := range []string{"0.0.0.0:8380", "[::]:8380", "[::ffff:7f00:1]:8380"} {
				f.do(method, route, "Host", host).is(403, "wrong_host")
			}
		}
		for _, route := range readRoutes() {
			refuse("GET", route)
			for _, host := range []string{"localhost:8380", "[::1]:8380", "127.0.0.1"} {
				f.get(route, "Host", host, "Origin", "http://"+host).is(200, "")
			}
			f.get(route, "Sec-Fetch-Site", "none").is(200, "")
		}
		for route := range adminRoutes() {
			refuse("POST", route)
		}
	})
}

func TestRateLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limiter, err := ratelimit.New(0.5, 3)
		if err != nil {
			t.Fatal(err)
		}
		proxies, err := ratelimit.ParseProxies([]string{"10.0.0.0/8"})
		if err != nil {
			t.Fatal(err)
		}
		f := newFixture(t, Config{Limiter: limiter, Proxies: proxies})
		for range 10 {
			f.get(rows + "/7").isRow("row 7")
		}
		f.get(rows+"/500").is(404, "not_found")
		f.get(rows+"?key=501&key=x").is(400, "invalid_key")

		f.get(rows+"/502").is(429, "rate_limited").has("Retry-After", "2")
		f.get(rows+"/x").is(429, "rate_limited")
		f.get(rows + "/8").isRow("row 8")
		if answers := batchOf(f.get(rows+"?key=503&key=9").is(429, "rate_limited")); answers[1].Row["v"] != "row 9" {
			t.Errorf("a client over its limit lost a known row: %+v", answers)
		}

		f.get(rows+"/502", "X-Forwarded-For", "192.0.2.9").is(429, "rate_limited")
		f.get(rows+"/502", "Remote", "10.1.1.1:1", "X-Forwarded-For", "192.0.2.1").is(429, "rate_limited")
		f.get(rows+"/502", "Remote", "10.1.1.1:1", "X-Forwarded-For", "192.0.2.9").is(404, "not_found")

		time.Sleep(2 * time.Second)
		f.get(rows+"/502").is(404, "not_found")
		f.get(rows+"/502").is(429, "rate_limited")
		if limiter.Refused() != 6 {
			t.Errorf("%d keys counted as refused, want 6", limiter.Refused())
		}
	})
}

func TestConnectionsAreLimited(t *testing.T) {
	track := limitConnections(2)
	admitted := func() bool {
		conn, _ := net.Pipe()
		track(conn, http.StateNew)
		if conn.SetDeadline(time.Time{}) != nil {
			track(conn, http.StateClosed)
			return false
		}
		return true
	}
	got := [4]bool{admitted(), admitted(), admitted()}
	track(nil, http.StateClosed)
	if got[3] = admitted(); got != [4]bool{true, true, false, true} {
		t.Errorf("admitted: %v", got)
	}
}
